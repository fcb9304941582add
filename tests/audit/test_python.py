import sys

import pytest
import torch
from torch_geometric.data import Data

import graphsiege
from graphsiege.attacks.random import RandomFlips
from graphsiege.errors import InputError
from graphsiege.pipeline.audit import AuditSettings
from graphsiege.pipeline.limits import Limits
from graphsiege.store.manifest import load_jobs
from tests.audit.graphs import RARE, name, write_tables
from tests.helpers import Terminal


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return write_tables(tmp_path_factory.mktemp("tables")).load()


def neighbours_mean(x, edge_index):
    """Class 0 is the rare one, whose features are higher. It gives no gradients."""
    total = x.sum(1).detach()
    sums = total.index_add(0, edge_index[1], total[edge_index[0]])
    means = sums / (1 + torch.bincount(edge_index[1], minlength=len(x)))
    return torch.stack([means - 2, 2 - means], 1)


def audited(dataset, function, folder, **more):
    names = set(more) & set(AuditSettings.model_fields)
    settings = AuditSettings(**{"defenses": [], "seconds_per_attack": 0.01} | {name: more.pop(name) for name in names})
    return graphsiege.audit(dataset, graphsiege.Trained(function), out=folder, settings=settings, **more)


def test_a_trained_function_is_attacked_from_the_rare_class_alone(dataset, tmp_path):
    verdict = audited(dataset, neighbours_mean, tmp_path, threats=["evasion", "injection", "shift"])
    assert verdict.status == "measured" and verdict.interval[0] < verdict.interval[1] == verdict.edits
    assert verdict.threats["poisoning"] == {"reason": "the model came trained"}
    assert all(verdict.threats[threat]["edits"] for threat in ("evasion", "injection", "shift"))
    rare = {name for name, label in zip(dataset.node_ids, dataset.labels, strict=True) if label == 0}
    lines = [line.split(",") for path in tmp_path.rglob("flips.csv") for line in path.read_text().splitlines()[1:]]
    assert lines and all(rare & set(line) for line in lines)


def test_each_fragile_node_is_freed_by_its_own_edits(dataset, tmp_path):
    verdict = audited(dataset, neighbours_mean, tmp_path, threats=["evasion"])
    costs = load_jobs(tmp_path)[int(verdict.node_costs["job"])][1].statistics["node_costs"]
    freed = [cost for cost in costs if cost["edits"]]
    assert len(freed) > len(costs) / 2
    for cost in freed:
        graph = dataset.graph.toggled(torch.tensor(cost["edits"]))
        assert (
            dataset.labels[cost["node"]] == 0
            and neighbours_mean(graph.x.dense, graph.edge_index)[cost["node"]].argmax() == 1
        )


@pytest.mark.parametrize(("answer", "metric"), [(1, "auto"), (1, "accuracy"), (0, "recall"), (None, "auto")])
def test_a_model_that_guesses_is_undecided(dataset, tmp_path, answer, metric):
    def guess(x, edge_index):
        classes = (x[:, 0] * 1000).long() % 2 if answer is None else torch.full((len(x),), answer)
        return torch.nn.functional.one_hot(classes, 2).float()

    verdict = audited(dataset, guess, tmp_path, min_edits=5, metric=metric)
    assert verdict.status == "undecided" and "no better than guessing" in verdict.reason
    assert verdict.threshold_missed and verdict.edits is None


def test_a_model_that_holds_passes_and_one_that_hides_its_scores_does_not(dataset, tmp_path):
    def hard_labels(x, edge_index):
        return torch.nn.functional.one_hot(neighbours_mean(x, edge_index).argmax(1), 2).float()

    common = {"min_edits": 3, "threats": ["evasion"], "points": 30, "rates": [0.02]}
    assert audited(dataset, neighbours_mean, tmp_path / "a", **common).status == "pass"
    efforts = {
        r.budget: r.changed_settings["attacker.effort"] for _, r in load_jobs(tmp_path / "a") if r.attacker == "auto"
    }
    assert efforts[2] > efforts[3]
    verdict = audited(dataset, hard_labels, tmp_path / "b", **common)
    assert verdict.status == "undecided" and "hard labels" in verdict.reason


def test_edge_free_can_be_recommended_where_the_edges_are_listed_one_way(dataset, tmp_path):
    one_way = Data(dataset.graph.x.dense, dataset.graph.edges.T, y=dataset.labels)
    for part in ("train", "val", "test"):
        one_way[f"{part}_mask"] = torch.isin(torch.arange(150), getattr(dataset.split, part))
    # With 15 rare test nodes only a wide lead is clear, so the attack must be large.
    settings = {"threats": ["evasion", "injection"], "defenses": ["edge_free"], "rates": [0.2]}
    verdict = audited(one_way, neighbours_mean, tmp_path, **settings)
    assert {record.status for _, record in load_jobs(tmp_path)} == {"ok"}
    assert verdict.recommendation["name"] == "edge_free"


def test_a_failed_attack_is_no_pass(dataset, tmp_path):
    class Broken(RandomFlips):
        def attack(self, *_):
            raise RuntimeError("out of luck")

    verdict = audited(dataset, neighbours_mean, tmp_path, min_edits=2, attackers={"broken": Broken()})
    assert verdict.status == "undecided" and "broken failed (RuntimeError: out of luck)" in verdict.reason


def test_the_budgets_stay_within_what_the_constraints_allow(dataset, tmp_path):
    limits = Limits(controlled_nodes=dataset.node_ids[:10], max_per_node=3)
    audited(dataset, neighbours_mean, tmp_path, rates=[0.5], limits=limits, attackers={"random": RandomFlips()})
    assert max(record.edge_flips for _, record in load_jobs(tmp_path)) == 15


def test_a_terminal_shows_step_count_and_time_left(dataset, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    audited(dataset, neighbours_mean, tmp_path, rates=[0.1], attackers={"random": RandomFlips()})
    assert "evasion of model by random, budget 28 | 1 of about" in terminal.getvalue()
    assert "00:00 left" in terminal.getvalue()


def test_a_class_as_the_controlled_nodes(dataset):
    members = tuple(sorted(dataset.node_ids.index(name(node)) for node in range(0, 150, 5)))
    assert Limits(controlled_class=RARE).resolve(dataset, 0).controlled == members
    some = Limits(controlled_class=RARE, controlled_share=0.5).resolve(dataset, 0).controlled
    assert len(some) == 15 and set(some) < set(members)
    with pytest.raises(InputError, match="controlled_class=spam names no class"):
        Limits(controlled_class="spam").resolve(dataset, 0)
