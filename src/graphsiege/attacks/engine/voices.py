"""What a node does to a neighbour, read from the victim's answers to graphs in which each node has just one."""

from collections.abc import Iterator

import torch
from torch import Tensor

from graphsiege.attacks.engine.damage import Damage, Scores
from graphsiege.graph.graph import Graph
from graphsiege.numerics.randomness import sample_indices


class Voices:
    """All logits are [nodes, classes], in typical margins and averaged over the runs."""

    def __init__(self, scores: Scores, damage: Damage, graph: Graph, source: torch.Generator) -> None:
        self.scores, self.damage, self.graph, self.source = scores, damage, graph, source
        self.alone = self._logits(graph.edges[:0])
        """Without any edge."""

    def both_ways(self, pairings: int) -> Tensor:
        """Each node's mean effect on a partner, with edges in both directions."""
        sent = torch.zeros_like(self.alone)
        for pairs in self._pairings(pairings):
            edges = torch.cat([pairs, pairs.flip(1)])
            sent[edges[:, 0]] += (self._logits(edges) - self.alone)[edges[:, 1]] / pairings
        return sent

    def by_direction(self, pairings: int) -> tuple[Tensor, Tensor]:
        """Each node's summed effect on its partners if their edge starts at it, and if it ends at it."""
        along, against = torch.zeros_like(self.alone), torch.zeros_like(self.alone)
        for pairs in self._pairings(pairings):
            for edges in (pairs, pairs.flip(1)):
                (sources, targets), change = edges.T, self._logits(edges) - self.alone
                along[sources] += change[targets]
                against[targets] += change[sources]
        return along, against

    def _pairings(self, count: int) -> Iterator[Tensor]:
        size = self.graph.num_nodes
        for _ in range(count):
            yield sample_indices(size, size // 2 * 2, self.source).to(self.graph.device).view(-1, 2)

    def _logits(self, edges: Tensor) -> Tensor:
        return self.damage.logits(self.scores(self.graph.with_edges(edges))).mean(1).nan_to_num(0, 0, 0)
