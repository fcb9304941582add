import math

import pytest
import torch

from graphsiege.attacks.check import checked_apply
from graphsiege.attacks.knowledge import Knowledge
from graphsiege.attacks.rules import Rules
from graphsiege.attacks.threat import ThreatModel
from graphsiege.errors import ContractError
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.dataset import Dataset, Split
from graphsiege.graph.flips import Flips
from tests.helpers import graph_of

PATH = graph_of([[0, 1], [1, 2], [2, 3]], 5, [[1, 0.5], [0, 1], [1, 1], [0, 0], [1, 0]])


@pytest.mark.parametrize(
    ("edges", "features", "constraints", "message"),
    [
        ([[0, 2], [0, 3], [0, 4]], [], {}, "costs 3, and the budget is 2"),
        ([[1, 1]], [], {}, "self-loop"),
        ([[0, 2], [2, 0]], [], {}, "flips twice"),
        ([[0, 5]], [], {}, "node does not exist"),
        ([[0, -1]], [], {}, "node does not exist"),
        ([[0, 1]], [], {"add_only": True}, "against the constraints"),
        ([[0, 2]], [], {"controlled": [4]}, "against the constraints"),
        ([[0, 2]], [], {"protected": [(2, 0)]}, "against the constraints"),
        ([[0, 2]], [[0, 0]], {"max_per_node": 1}, "more flips than it may"),
        ([[0, 2], [0, 3]], [], {"quotas": [(0, 1)]}, "more flips than it may"),
        ([], [[0, 1]], {}, "not binary"),
        ([], [[0, 0]], {"fixed_features": [0]}, "fixed feature"),
        ([], [[0, 0]], {"controlled": [4]}, "does not control"),
    ],
)
def test_the_gate_refuses(edges, features, constraints, message):
    flips = Flips(*(torch.tensor(part, dtype=torch.long).view(-1, 2) for part in (edges, features)))
    with pytest.raises(ContractError, match=message):
        checked_apply(Dataset(PATH, torch.arange(5) % 2, Split.of([0], [1], [2])), flips, 2, Constraints(**constraints))


def likelihood_ratio(before, after):
    def log_likelihood(degrees):
        tail = [degree for degree in degrees if degree >= 2]
        count, total = len(tail), sum(map(math.log, tail))
        alpha = 1 + count / (total - count * math.log(1.5))
        return count * math.log(alpha) + count * alpha * math.log(2) - (alpha + 1) * total

    return 2 * (log_likelihood(before) + log_likelihood(after) - log_likelihood(before + after))


@pytest.mark.parametrize("seed", range(3))
def test_accepting_in_batches_equals_going_one_by_one(small, seed):
    graph, source = small.graph, torch.Generator().manual_seed(seed)
    pairs = torch.cat([torch.randint(30, (150, 2), generator=source), graph.edges[:150]])
    pairs = pairs[torch.randperm(300, generator=source)]
    degree, used, wanted, edges = graph.degree.tolist(), [0] * 150, [], set(map(tuple, graph.edges.tolist()))
    for a, b in pairs.tolist():
        present, done = (min(a, b), max(a, b)) in edges, [a, b] in wanted or [b, a] in wanted
        if a != b and not done and max(used[a], used[b]) < 3 and not (present and 1 in (degree[a], degree[b])):
            wanted.append([a, b])
            for node in (a, b):
                used[node], degree[node] = used[node] + 1, degree[node] + 1 - 2 * present
    rules = Rules(graph, Constraints(max_per_node=3), singleton_filter=True)
    assert rules.accept(pairs, 1000).tolist() == wanted


def test_degree_test_equals_the_formula(small, monkeypatch):
    monkeypatch.setattr("graphsiege.attacks.engine.degree_test.CUTOFF", 0.0005)
    graph, rules = small.graph, Rules(small.graph, Constraints(), degree_test=True)
    pairs = torch.cat([torch.cartesian_prod(torch.tensor([0]), torch.arange(1, 150)), graph.edges[:60]])
    wanted = [
        likelihood_ratio(graph.degree.tolist(), Flips(p[None]).apply(graph).degree.tolist()) < 0.0005 for p in pairs
    ]
    assert rules.allows(pairs).tolist() == wanted
    assert 0 < sum(wanted) < len(wanted)
    additions = rules.mask_additions(torch.tensor([0]), torch.zeros(1, 150))[0, 1:] == 0
    assert additions.tolist() == (torch.tensor(wanted[:149]) & ~graph.has_edges(pairs[:149])).tolist()


def test_an_attacker_gets_only_what_it_declares(small):
    knowledge = Knowledge.granted(ThreatModel(features=False), small)
    assert knowledge.graph.has_identity_features
    for part in ("train", "task", "labels", "oracle", "victim", "predictor"):
        with pytest.raises(ContractError, match="threat model"):
            getattr(knowledge, part)
    assert not len(Knowledge.granted(ThreatModel(labels="train"), small).task.val_labels)
