from types import SimpleNamespace

import torch

import graphsiege
from graphsiege.defenses.edge_free import EdgeFree
from graphsiege.defenses.mlp import Mlp
from tests.helpers import generated, imbalanced, without_features


def test_edges_change_nothing_in_training_or_after(small):
    for dataset in (small, without_features(small)):
        bare = dataset.with_graph(dataset.graph.with_edges(dataset.graph.edges[:0]))
        with_edges, without = (EdgeFree(epochs=10).fit(each.task()) for each in (dataset, bare))
        assert torch.equal(with_edges.log_probabilities(), without.log_probabilities(dataset.graph))


def test_unlabelled_nodes_lift_it_above_the_perceptron():
    dataset = generated(num_nodes=600, num_classes=3, num_features=300, words_per_node=10)
    floor, control = (graphsiege.fit(dataset, model(epochs=50), runs=1).test_score[0] for model in (EdgeFree, Mlp))
    assert floor > control + 0.03


def test_misleading_guesses_are_not_learnt(small, monkeypatch):
    wrong = SimpleNamespace(guesses=torch.eye(3)[(small.labels + 1) % 3])
    monkeypatch.setattr("graphsiege.defenses.edge_free.SelfTraining", lambda task, rounds: wrong)
    floor, control = (graphsiege.fit(small, model(epochs=30), runs=3).val_score for model in (EdgeFree, Mlp))
    assert sum(floor) >= sum(control)


def test_it_finds_a_rare_class():
    fitted = graphsiege.fit(imbalanced(), EdgeFree(epochs=40), runs=1)
    assert fitted.metric == "balanced_accuracy" and fitted.test_score[0] > 0.55
