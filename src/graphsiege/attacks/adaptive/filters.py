"""Defenders that drop edges: which pairs get through, and how to find that out by trying."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

import torch
from torch import Tensor

from graphsiege.attacks.rules import Rules
from graphsiege.defenses.defender import Cleaner
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.graph import Graph
from graphsiege.graph.similarity import binarized, pair_products, unit_rows
from graphsiege.numerics.randomness import generator, sample_indices
from graphsiege.numerics.sparse import SparseMatrix
from graphsiege.training.predictor import Predictor

Measure = Literal["cosine", "jaccard", "shared_neighbours", "lower_degree", "higher_degree"]

TRIED_EDGES = 20_000
# An edge counts as ignored if it moves its ends by less than this share of what the strongest edges do.
IGNORED_SHARE = 0.05
# A few edges between twins move nothing in any model.
FEWEST_IGNORED = 0.03


def _products(matrix: SparseMatrix, first: Tensor, second: Tensor) -> Tensor:
    if first.dim() == 2:
        return (matrix.rows(second[0]) @ matrix.rows(first[:, 0]).T.dense).T
    return pair_products(matrix, torch.stack([first, second], 1)) if len(first) else matrix.values[:0]


class PairMeasures:
    """What a defender may judge a pair by, on the clean graph. Nodes come in the shapes of `PairWeights`."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    @cached_property
    def _unit(self) -> SparseMatrix:
        return unit_rows(self.graph.x)

    def cosine(self, first: Tensor, second: Tensor) -> Tensor:
        return _products(self._unit, first, second)

    def jaccard(self, first: Tensor, second: Tensor) -> Tensor:
        x = self.graph.x
        shared = _products(binarized(x), first, second)
        return shared / (x.pattern.counts[first] + x.pattern.counts[second] - shared).clamp(min=1)

    def shared_neighbours(self, first: Tensor, second: Tensor) -> Tensor:
        return _products(self.graph.adjacency, first, second)

    def lower_degree(self, first: Tensor, second: Tensor) -> Tensor:
        return torch.minimum(self.graph.degree[first], self.graph.degree[second])

    def higher_degree(self, first: Tensor, second: Tensor) -> Tensor:
        return torch.maximum(self.graph.degree[first], self.graph.degree[second])


@dataclass(frozen=True)
class PairFilter:
    """A pair gets through if its measure is at least the threshold, or with `at_most` if it is no more than that."""

    measure: Measure
    threshold: float
    at_most: bool = False

    def passes(self, measures: PairMeasures, first: Tensor, second: Tensor) -> Tensor:
        values = getattr(measures, self.measure)(first, second)
        return values <= self.threshold if self.at_most else values >= self.threshold


def explaining(graph: Graph, pairs: Tensor, passed: Tensor) -> list[PairFilter]:
    """The filter that best says which of the pairs passed. None, unless it makes half the mistakes of a constant."""
    measures, found = PairMeasures(graph), []
    fewest = min(int(passed.sum()), int((~passed).sum())) / 2
    for measure in get_args(Measure) if fewest else ():
        for at_most in (False, True):
            values, order = getattr(measures, measure)(*pairs.T).sort(descending=not at_most, stable=True)
            # Those of a filter that lets through the pairs up to each place, which must be the last of its value.
            mistakes = (~passed[order]).cumsum(0) + passed.sum() - passed[order].cumsum(0)
            mistakes[:-1].masked_fill_(values[:-1] == values[1:], len(pairs))
            if (least := mistakes.min().item()) < fewest:
                fewest, found = least, [PairFilter(measure, values[mistakes.argmin()].item(), at_most)]
    return found


def _trial_pairs(graph: Graph) -> tuple[Tensor, Tensor]:
    """Some of the edges, and random pairs that share no node."""
    source, size = generator(0), graph.num_nodes
    edges = graph.edges[sample_indices(graph.num_edges, TRIED_EDGES, source).to(graph.device)]
    return edges, sample_indices(size, size // 2 * 2, source).view(-1, 2).to(graph.device)


def filter_of_cleaner(cleaner: Cleaner, graph: Graph) -> list[PairFilter]:
    edges, strangers = _trial_pairs(graph)
    tried = graph.with_edges(torch.cat([graph.edges, strangers]))
    pairs = torch.cat([edges, strangers])
    return explaining(tried, pairs, cleaner(tried).has_edges(pairs))


def filter_of_model(predictor: Predictor, graph: Graph, readable: Graph) -> list[PairFilter]:
    """Shows it edges that share no node, so that the effect of each stands alone. `readable` has scaled features."""
    edges, strangers = _trial_pairs(graph)
    listed = torch.cat([edges[: graph.num_nodes // 2], strangers])
    pairs = Rules(graph, Constraints()).accept(listed, graph.num_nodes // 2, distinct_nodes=True)
    alone, joined = (predictor.log_probabilities(graph.with_edges(some))[:, 0] for some in (pairs[:0], pairs))
    effects = (joined - alone).norm(dim=1)[pairs].sum(1)
    ignored = effects <= IGNORED_SHARE * effects.quantile(0.9)
    return explaining(readable, pairs, ~ignored) if ignored.sum() > FEWEST_IGNORED * len(pairs) else []
