import csv
import json
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
import torch

from graphsiege.attacks.none import NoAttack
from graphsiege.attacks.peega import Peega, PeegaObjective
from graphsiege.attacks.precomputed import Precomputed
from graphsiege.attacks.random import RandomFlips
from graphsiege.data.splits import draw_split
from graphsiege.data.synthetic import Synthetic
from graphsiege.defenses.gcn import Gcn
from graphsiege.defenses.gnat_plus import GnatPlus
from graphsiege.defenses.jaccard import Jaccard
from graphsiege.defenses.prognn import ProGnn
from graphsiege.defenses.trained import Trained
from graphsiege.graph.flips import Flips
from graphsiege.metrics.macro_f1 import MacroF1
from graphsiege.pipeline import loading
from graphsiege.pipeline.attack import Attack
from graphsiege.pipeline.job import Job
from graphsiege.pipeline.targets import Targets
from graphsiege.store.record import Record
from graphsiege.store.reuse import reusing
from tests.helpers import generated, without_features

GCN = Gcn(epochs=15)


@pytest.fixture
def run(small, tmp_path):
    def job(attacker=None, rate=None, folder="job", mode=None, targets=None, **settings):
        attack = Attack(attacker=attacker or Peega(), rate=rate, mode=mode, targets=targets)
        settings = {"dataset": small, "defender": GCN, "runs": 2, "cache_dir": tmp_path / "cache"} | settings
        return Job(attack=attack, **settings).run(tmp_path / folder)

    return job


def stored_flips(folder):
    with np.load(folder / "flips.npz") as arrays:
        return Flips(torch.from_numpy(arrays["edges"]), torch.from_numpy(arrays["features"]))


def test_modes_train_and_test_on_the_right_graphs(run, small, tmp_path):
    for mode in ("poisoning", "evasion"):
        record = run(mode=mode)
        attacked = stored_flips(tmp_path / "job").apply(small.graph)
        wanted = GCN.fit(small.task(attacked if mode == "poisoning" else None), runs=2).predict(attacked)
        assert np.load(tmp_path / "job/predictions.npz")["predictions"].tolist() == wanted.tolist()
        assert record.test_accuracy == (wanted == small.labels)[:, small.split.test].double().mean(1).tolist()
        assert (record.mode, record.budget, record.edge_flips + record.feature_flips) == (mode, 37, 37)
        assert sum(record.statistics["flip_kinds"].values()) == record.edge_flips


def test_rate_zero_is_the_clean_graph(run):
    clean, zero = run(NoAttack()), run(rate=0)
    assert (zero.edge_flips, zero.job_cached, zero.test_accuracy) == (0, True, clean.test_accuracy)


def test_one_greedy_search_serves_all_rates_and_defenders(run, tmp_path, monkeypatch):
    steps, gradients = [], PeegaObjective.gradients
    monkeypatch.setattr(PeegaObjective, "gradients", lambda self, step: steps.append(step) or gradients(self, step))
    records = [run(rate=0.05), run(rate=0.1), run(rate=0.02), run(defender=Gcn(epochs=3), folder="resumed")]
    assert steps == list(range(37))
    assert [record.attack_cached for record in records] == [False, False, True, True]
    assert records[2].attack_seconds < records[0].attack_seconds < records[1].attack_seconds
    assert not run(cache_dir=None, folder="fresh").attack_cached
    assert torch.equal(stored_flips(tmp_path / "fresh").edges, stored_flips(tmp_path / "resumed").edges)


def test_the_cache_goes_by_content(run, small):
    first = run()
    assert run(folder="elsewhere").job_cached
    changes = [{"dataset": replace(small, split=draw_split(small.labels, 1))}, {"attacker": Peega(lam=0.01)}]
    assert not any(run(**change).attack_cached for change in changes)
    again = run(model_seed=1)
    assert again.attack_cached and not again.job_cached and again.test_accuracy != first.test_accuracy


def test_an_attack_is_not_reused_for_another_mode_or_metric(run):
    targets = Targets(select="degree", min_degree=8, budget=1)
    assert [run(RandomFlips(), targets=targets, mode="evasion").attack_cached for _ in range(2)] == [False, True]
    assert not run(RandomFlips(), targets=targets, mode="poisoning").attack_cached
    assert not run(RandomFlips(), targets=targets, mode="evasion", metric=MacroF1()).attack_cached


def test_a_command_chooses_its_targets_once(small, monkeypatch):
    fits, fit = [], Gcn.fit
    monkeypatch.setattr(Gcn, "fit", lambda _, *given, **named: fits.append(1) or fit(GCN, *given, **named))
    with reusing():
        first, again, other = (Targets().choose(small, Peega(), seed).nodes for seed in (0, 0, 1))
    assert len(fits) == 2 and torch.equal(first, again) and not torch.equal(first, other)


def test_data_sets_are_read_once_as_far_as_they_fit(monkeypatch):
    source = Synthetic(num_nodes=130)
    first, second, again = (loading.loaded(source, None, seed) for seed in (1, 2, 1))
    assert again is first and first.split.fingerprint != second.split.fingerprint
    monkeypatch.setattr(loading, "MOST_KEPT_ENTRIES", 0)
    loading.loaded(source, None, 3)
    assert loading.loaded(source, None, 1) is not first


def test_an_export_that_cannot_work_is_refused_before_the_attack(run, tmp_path):
    trained = Trained(lambda x, edge_index: x[:, :3])
    assert "trained already" in run(defender=trained, export=["model"]).reason
    assert run(defender=ProGnn(epochs=1), export=["node_costs"]).status == "not_applicable"
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize(
    "damage", [lambda data: data[:200], lambda data: data[:150] + bytes(40) + data[190:], lambda _: b""]
)
def test_a_damaged_entry_is_computed_again(run, tmp_path, damage):
    first = run()
    for path in (tmp_path / "cache").rglob("*.npz"):
        path.write_bytes(damage(path.read_bytes()))
    again = run()
    assert not again.attack_cached and again.test_accuracy == first.test_accuracy


def test_precomputed_spends_what_its_file_holds(run, small, tmp_path):
    made = run(RandomFlips(), 0.2, "made")
    sp.save_npz(tmp_path / "adj.npz", stored_flips(tmp_path / "made").apply(small.graph).adjacency.to_scipy())
    for path in (tmp_path / "made/flips.npz", tmp_path / "adj.npz"):
        record = run(Precomputed(path=path))
        assert (record.rate, record.edge_flips, record.test_accuracy) == (0.2, 75, made.test_accuracy)
        other_split = replace(small, split=draw_split(small.labels, 1), has_own_split=False)
        assert "split" in run(Precomputed(path=path), dataset=other_split).reason
        assert "another graph" in run(Precomputed(path=path), dataset=generated(num_nodes=150, seed=4)).reason
    assert Record.load(tmp_path / "job") == record


def test_what_cannot_apply_is_recorded_with_its_reason(run, small):
    record = run(NoAttack(), dataset=without_features(small), defender=Gcn(cleaner=Jaccard()))
    assert record.status == "not_applicable" and "share a feature" in record.reason
    assert run(defender=ProGnn(), mode="evasion").status == "not_applicable"


def test_tuning_can_take_fewer_runs_than_the_job(run):
    grid = {"lr": [0.01, 0.05]}
    brief, single = run(NoAttack(), tuning=grid, runs=3, tuning_runs=1), run(NoAttack(), tuning=grid, runs=1)
    assert brief.tuning["trials"] == single.tuning["trials"] != run(NoAttack(), tuning=grid, runs=3).tuning["trials"]
    assert len(brief.test_score) == 3


def test_tuning_follows_validation_accuracy_alone(run, small):
    grid = {"lr": [1e-6, 0.05], "cleaner.threshold": [0.0, 1.0]}
    record = run(NoAttack(), defender=GCN.replace(cleaner=Jaccard()), tuning=grid)
    scores = [trial["val_accuracy"] for trial in record.tuning["trials"]]
    assert record.tuning["grid"] == grid and len(scores) == 4 and np.mean(record.val_accuracy) == max(scores)
    assert record.tuning["choice"] == {"lr": 0.05, "cleaner.threshold": 0.0}
    scrambled = replace(small, labels=small.labels.index_fill(0, small.split.test, 0))
    again = run(NoAttack(), defender=GCN.replace(cleaner=Jaccard()), tuning=grid, dataset=scrambled)
    assert again.tuning["trials"] == record.tuning["trials"]


def test_targets_are_chosen_and_reported(run, small, tmp_path):
    record = run(targets=Targets(budget=2))
    targets = record.statistics["target_nodes"]
    assert len(targets) == 40 and set(targets) <= set(small.split.test.tolist())
    assert (record.budget, record.targets) == (80, "40 targets (nettack), 2 flips each, direct access")
    wrong = np.load(tmp_path / "job/predictions.npz")["predictions"][:, targets] != small.labels[targets].numpy()
    assert record.statistics["success_rate"] == pytest.approx(wrong.mean(1))
    assert all(
        margin < 0 for margin, lost in zip(record.statistics["target_margins"], wrong.all(0), strict=True) if lost
    )


def test_outputs_are_in_the_users_terms(run, small, tmp_path):
    ids = [f"={node}+<b>" for node in range(150)]
    exports = ("predictions", "graph", "model")
    record = run(
        RandomFlips(action="flip"), 1, dataset=replace(small, node_ids=ids), defender=GnatPlus(epochs=9), export=exports
    )

    def rows(name):
        return list(csv.DictReader((tmp_path / "job" / name).open()))

    flips = stored_flips(tmp_path / "job")
    actions = ["remove" if present else "add" for present in small.graph.has_edges(flips.edges)]
    wanted = [
        {"source": f"'{ids[a]}", "target": f"'{ids[b]}", "action": action}
        for (a, b), action in zip(flips.edges, actions, strict=True)
    ]
    assert rows("flips.csv") == wanted and set(actions) == {"add", "remove"}
    assert len(rows("predictions.csv")) == 150 and len(rows("poisoned_edges.csv")) == flips.apply(small.graph).num_edges
    added = {frozenset((row["source"], row["target"])) for row in wanted if row["action"] == "add"}
    flagged = {frozenset(row.values()) for row in rows("distrusted.csv")}
    assert record.statistics["distrust_precision"] == pytest.approx(len(added & flagged) / len(flagged))
    assert record.statistics["distrust_recall"] == pytest.approx(len(added & flagged) / len(added))
    assert torch.load(tmp_path / "job/model.pt", weights_only=True)["log_factor"].numel() == 1
    assert json.loads((tmp_path / "job/result.json").read_text())["format_version"] == 1
