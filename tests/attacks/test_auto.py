"""The worst of several attacks, and the signs of an unsound evaluation."""

import pytest
import torch
from torch.nn.functional import one_hot

from graphsiege.attacks.auto import Auto
from graphsiege.attacks.knowledge import Knowledge
from graphsiege.attacks.probe import Probe
from graphsiege.attacks.victim import Victim
from graphsiege.attacks.white_box import WhiteBox
from graphsiege.defenses.gcn import Gcn
from graphsiege.defenses.trained import Trained
from graphsiege.graph.flips import Flips
from tests.attacks.test_probe import attacked, goal_of
from tests.helpers import planned

AUTO = Auto(effort=0.1)


@pytest.fixture(scope="module")
def victim(small):
    return Victim(small, Gcn(epochs=40))


@pytest.fixture(scope="module")
def mean_of_neighbours(small):
    """A model that needs no training: each class's words, at a node and on average around it."""
    words = one_hot(small.labels).float().T @ small.graph.x.dense

    def model(x, edge_index):
        own = x @ (words / words.norm(dim=1, keepdim=True)).T
        sums = own.index_add(0, edge_index[1], own[edge_index[0]])
        return 4 * sums / torch.ones(len(x)).index_add(0, edge_index[1], torch.ones(edge_index.shape[1]))[:, None]

    return model


def test_it_returns_the_worst_member_and_records_them_all(victim):
    result, harm = attacked(victim, AUTO, budget=15)
    findings = result.found.details
    scores = {name: member["score"] for name, member in findings["members"].items()}
    assert {"random", "white_box", "probe"} <= set(scores) and findings["warnings"] == []
    left = goal_of(victim.dataset).merit(victim.predictor().log_probabilities(result.graph))
    assert left == scores[findings["chosen"]] == min(scores.values()) < scores["random"]
    for member in (Probe, WhiteBox):
        assert harm >= attacked(victim, member(oracle=True, effort=0.1), budget=15)[1]


def test_poison_is_judged_by_retraining_on_other_seeds(small):
    victim = Victim(small, Gcn(epochs=40), runs=2)
    plan = planned(AUTO, small, victim.defender, budget=25, mode="poisoning")
    members = plan.run().found.details["members"]
    assert min(member["score"] for member in members.values()) < members["random"]["score"] - 0.1
    judged = Knowledge.granted(AUTO.threat, small, victim).retrained(Flips(), 2)
    assert not torch.allclose(judged, victim.predictor().log_probabilities(), atol=1e-2)


def findings_on(small, function):
    result, harm = attacked(Victim(small, Trained(function)), AUTO, budget=20)
    return result.found.details, harm


def test_random_scores_are_flagged(small, mean_of_neighbours):
    source = torch.Generator().manual_seed(0)
    findings, _ = findings_on(small, lambda *graph: mean_of_neighbours(*graph) + torch.randn(150, 3, generator=source))
    assert "random" in findings["warnings"][0]


def test_a_model_that_ignores_the_edges_is_noted(small, mean_of_neighbours):
    findings, harm = findings_on(small, lambda x, edge_index: mean_of_neighbours(x, edge_index[:, :0]))
    assert harm == 0 and "without any edge" in findings["notes"][0]


def test_hard_labels_are_flagged_and_still_attacked(small, mean_of_neighbours):
    findings, harm = findings_on(small, lambda *graph: one_hot(mean_of_neighbours(*graph).argmax(1), 3).float())
    assert harm > 0.08 and "hard labels" in findings["warnings"][0]
    assert "gradient" in findings["members"]["white_box"]["skipped"]


def test_masked_gradients_are_noted_and_got_round(small, mean_of_neighbours):
    findings, harm = findings_on(small, lambda *graph: (mean_of_neighbours(*graph) * 1e4).round() / 1e4)
    assert harm > 0.1 and "gradients are zero" in findings["notes"][0] and findings["warnings"] == []
