from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn import metrics as reference

import graphsiege
from graphsiege.attacks.random import RandomFlips
from graphsiege.defenses.gcn import Gcn
from graphsiege.errors import InputError
from graphsiege.graph.dataset import Split
from graphsiege.metrics.auto import AutoMetric
from graphsiege.metrics.names import as_metric, built_in_metrics
from graphsiege.pipeline.attack import Attack
from graphsiege.pipeline.job import Job
from graphsiege.training.threshold import class_offsets
from tests.helpers import imbalanced, options

REFERENCES = {
    "accuracy": lambda y, scores, _: reference.accuracy_score(y, scores.argmax(1)),
    "balanced_accuracy": lambda y, scores, _: reference.balanced_accuracy_score(y, scores.argmax(1)),
    "macro_f1": lambda y, scores, _: reference.f1_score(y, scores.argmax(1), average="macro"),
    "recall": lambda y, scores, c: reference.recall_score(y == c, scores.argmax(1) == c),
    "roc_auc": lambda y, scores, c: reference.roc_auc_score(y == c, scores[:, c]),
    "average_precision": lambda y, scores, c: reference.average_precision_score(y == c, scores[:, c]),
}


def run(folder, dataset, metric, hide=None, **settings):
    attack = Attack(attacker=RandomFlips(), hide=hide)
    record = Job(dataset=dataset, attack=attack, defender=Gcn(epochs=12), metric=as_metric(metric), runs=2, **settings)
    return record.run(folder), np.load(folder / "predictions.npz")


def test_python_and_the_command_line_know_the_same_metrics():
    assert sorted(built_in_metrics()) == options("metric") == sorted([*REFERENCES, "auto"])
    with pytest.raises(InputError, match="no metric 'auc'"):
        as_metric("auc")


@pytest.mark.parametrize("name", REFERENCES)
def test_each_metric_equals_scikit_learns_on_the_stored_scores(small, tmp_path, name):
    for dataset, hide, positive in ((imbalanced(), None, 1), (small, 2, 2)):
        record, stored = run(tmp_path / str(hide), dataset, name, hide)
        test = dataset.split.test.numpy()
        wanted = [REFERENCES[name](dataset.labels.numpy()[test], scores[test], positive) for scores in stored["scores"]]
        assert (record.metric, record.test_score) == (name, pytest.approx(wanted, abs=1e-12))
        assert (stored["scores"].argmax(2) == stored["predictions"]).all()


def test_a_ranking_of_several_equal_classes_is_each_against_the_rest(small, tmp_path):
    record, stored = run(tmp_path, small, "roc_auc")
    test = small.split.test.numpy()
    wanted = [reference.roc_auc_score(small.labels[test], run[test], multi_class="ovr") for run in stored["scores"]]
    assert record.test_score == pytest.approx(wanted)


@pytest.mark.parametrize(
    ("sizes", "name"),
    [
        ([344, 214, 406, 726, 379, 285, 131], "accuracy"),
        ([586, 636], "accuracy"),
        ([60, 40], "accuracy"),
        ([78, 22], "balanced_accuracy"),
        ([48, 48, 4], "balanced_accuracy"),
        ([300] * 18 + [20], "accuracy"),
    ],
)
def test_auto_sees_a_rare_class(sizes, name):
    assert AutoMetric().resolved(sizes).name == name


def test_on_imbalanced_data_a_default_model_finds_the_rare_class():
    dataset = imbalanced()
    rare = dataset.split.test[dataset.labels[dataset.split.test] == 1]
    default, plain = (graphsiege.fit(dataset, Gcn(epochs=40), runs=2, metric=name) for name in ("auto", "accuracy"))
    assert default.metric == "balanced_accuracy"
    assert default.predict()[:, rare].double().mean() > 0.6 > plain.predict()[:, rare].double().mean()


def test_no_choice_depends_on_a_test_label():
    dataset = imbalanced()
    other = replace(dataset, labels=dataset.labels.index_fill(0, dataset.split.test, 1))
    assert torch.equal(*(graphsiege.fit(data, Gcn(epochs=10), runs=1).scores() for data in (dataset, other)))


def test_the_threshold_is_the_best_on_the_validation_nodes():
    task = replace(imbalanced().task(), val_labels=torch.tensor([0, 0, 0, 1, 1]))
    rare = torch.tensor([0.01, 0.05, 0.1, 0.2, 0.4])
    scores = torch.stack([1 - rare, rare], 1).log()[:, None]
    assert (scores + class_offsets(scores, task)).argmax(2).flatten().tolist() == [0, 0, 0, 1, 1]


def test_a_metric_that_the_test_nodes_cannot_show_is_refused(tmp_path):
    dataset = imbalanced()
    train, val, test = dataset.split.train, dataset.split.val, dataset.split.test
    dataset = replace(dataset, split=Split(train, val, test[dataset.labels[test] == 0]))
    record = Job(dataset=dataset, attack=Attack(attacker=RandomFlips()), defender=Gcn(), metric=as_metric("recall"))
    assert "lack a class that recall needs" in record.run(tmp_path).reason
