"""Adversarial training."""

import pytest
import torch
from torch.testing import assert_close

from graphsiege.attacks.probe import Probe
from graphsiege.attacks.victim import Victim
from graphsiege.errors import NotApplicable
from graphsiege.pipeline.attack import Attack
from graphsiege.training.practice_attack import one_flip_each
from graphsiege.training.sparring import merit_under_attack
from tests.helpers import DEFENDERS, configured, quick_defender

# They read no edges, cannot predict on another graph, or on this graph use no network.
LEFT_OUT = ("mlp", "edge_free", "prognn", "gnat_plus")


def accuracy(model, dataset, graph):
    return (model.predict(graph)[0] == dataset.labels)[dataset.split.test].double().mean().item()


@pytest.mark.parametrize("name", [name for name in DEFENDERS if name not in LEFT_OUT])
def test_it_changes_what_every_defender_learns(small, name):
    plain = quick_defender(name).replace(epochs=3)
    hardened = plain.replace(adversarial=True, adversarial_loss="pairing")
    with torch.device("cpu" if name == "graphsage" else "meta"):
        scores = hardened.fit(small.task()).log_probabilities()
    assert scores.isfinite().all() and not torch.allclose(scores, plain.fit(small.task()).log_probabilities())


def test_runs_stay_independent(small):
    hardened = quick_defender("gcn").replace(epochs=4, adversarial=True)
    two, one = (hardened.fit(small.task(), runs=runs).log_probabilities() for runs in (2, 1))
    assert_close(two[:, :1], one)
    with pytest.raises(NotApplicable, match="cannot be trained against"):
        quick_defender("prognn").replace(adversarial=True).fit(small.task())


def test_its_attack_does_more_harm_than_random_flips(small):
    model, graph = quick_defender("gcn").fit(small.task()), small.graph
    nodes, source = small.split.test[::3], torch.Generator().manual_seed(0)
    attacked = one_flip_each(graph, lambda it: model.log_probabilities(it)[:, 0], nodes, small.labels[nodes], source)
    at_random = graph.toggled(torch.stack([nodes, torch.randint(150, nodes.shape, generator=source)], 1))
    clean, worst, random = (
        model.log_probabilities(each)[nodes, 0, small.labels[nodes]].mean() for each in (graph, attacked, at_random)
    )
    assert clean - worst > 2 * (clean - random) > 0


def test_the_loss_is_chosen_on_attacked_validation_nodes(small):
    hardened = quick_defender("gcn").replace(adversarial=True)
    merits = {
        loss: merit_under_attack(hardened.replace(adversarial_loss=loss).fit(small.task()))
        for loss in ("labels", "pairing")
    }
    assert merit_under_attack(hardened.fit(small.task())) == max(merits.values()) > min(merits.values())


def test_a_users_module_loses_less(small):
    losses = []
    for settings in ({}, {"adversarial": True, "adversarial_loss": "pairing"}):
        victim = Victim(small, configured("defender", "graphsage").replace(**settings))
        attacked = Attack(attacker=Probe(oracle=True, effort=0.1), rate=0.1, mode="evasion").plan(small, victim).run()
        clean, after = (accuracy(victim.predictor(), small, graph) for graph in (small.graph, attacked.graph))
        assert clean > 0.5
        losses.append(clean - after)
    assert losses[1] < 0.75 * losses[0]
