"""What every defender in conf/ must do."""

from dataclasses import replace

import pytest
import torch
from torch.testing import assert_close

from graphsiege.errors import NotApplicable, TooLarge
from graphsiege.graph.flips import Flips
from graphsiege.numerics.fingerprint import fingerprint
from tests.helpers import DEFENDERS, configured, options, quick_defender, without_features

EDGELESS = ("mlp", "edge_free")


@pytest.mark.parametrize("name", DEFENDERS)
def test_contract(small, name):
    defender, graph, test = quick_defender(name), small.graph, small.split.test

    def inputs():
        return fingerprint(graph.adjacency.col, graph.adjacency.values, graph.x.col, graph.x.values, small.labels)

    before, stream = inputs(), torch.random.get_rng_state()
    model = defender.fit(small.task(), runs=2, seed=1)
    beliefs = model.log_probabilities()
    assert inputs() == before and torch.equal(stream, torch.random.get_rng_state())
    assert beliefs.shape == (150, 2, 3)
    assert torch.equal(beliefs[:, 0], beliefs[:, 1]) == (name == "gnat_plus")
    assert (beliefs.argmax(2)[test] == small.labels[test, None]).double().mean() > (0.35 if name in EDGELESS else 0.45)

    # The first run again: alone, with other test labels, and with a default device that has no data.
    other = replace(small, labels=small.labels.index_fill(0, test, 2))
    with torch.device("cpu" if name == "graphsage" else "meta"):
        alone = defender.fit(other.task(), runs=1, seed=1).log_probabilities()
    assert_close(alone[:, 0], beliefs[:, 0], atol=2e-3, rtol=0)

    if defender.predicts_on_other_graphs:
        assert_close(model.log_probabilities(Flips().apply(graph)), beliefs, atol=1e-4, rtol=0)
        moved = not torch.equal(model.log_probabilities(Flips(graph.edges[::3]).apply(graph)), beliefs)
        assert moved == (name not in EDGELESS)


@pytest.mark.parametrize("name", DEFENDERS)
def test_without_features_it_works_or_says_why_not(small, name):
    defender, task = quick_defender(name).replace(epochs=2), without_features(small).task()
    if name in ("jaccard", "gnnguard"):
        with pytest.raises(NotApplicable, match="share a feature"):
            defender.fit(task)
    else:
        assert defender.fit(task).log_probabilities().isfinite().all()


@pytest.mark.parametrize("name", ["prognn", "gnat"])
def test_a_method_that_cannot_fit_refuses_at_once(small, name, monkeypatch):
    monkeypatch.setattr("graphsiege.numerics.memory.available_bytes", lambda device: 1000)
    with pytest.raises(TooLarge, match=r"needs about .* GB.*; .*defender"):
        quick_defender(name).fit(small.task())


@pytest.mark.parametrize("cleaner", options("cleaner"))
@pytest.mark.parametrize("name", ["gat", "gnat", "rgcn", "graphsage"])
def test_cleaners_combine_with_any_network(small, name, cleaner):
    cleaned = configured("defender", name, f"cleaner={cleaner}", "defender.epochs=2")
    with_it, without = (d.fit(small.task()).log_probabilities() for d in (cleaned, cleaned.replace(cleaner=None)))
    assert not torch.allclose(with_it, without)
