"""GF-Attack."""

import math

import torch
from pydantic import PositiveInt
from torch import Tensor

from graphsiege.attacks.attacker import Attacker, require_possible
from graphsiege.attacks.knowledge import Knowledge
from graphsiege.attacks.rules import Rules
from graphsiege.attacks.threat import ThreatModel
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.flips import Flips
from graphsiege.graph.graph import Graph
from graphsiege.numerics.memory import block_rows, require_memory
from graphsiege.progress import progress

# Eigenvalues past the `count` lowest that the fast pass looks at.
SPARE = 40
BYTES_PER_PAIR = 40


class Spectrum:
    """The solutions of (A + I) u = λ D u in ascending order, and the score of a flip from first-order changes of λ."""

    def __init__(self, graph: Graph, order: int, count: int) -> None:
        self.graph, self.power, self.count = graph, 2 * order, min(count, graph.num_nodes)
        # Through a copy, or the graph would keep the dense matrix.
        self.values, vectors = torch.linalg.eigh(graph.normalized.with_values(graph.normalized.values).dense)
        self.vectors = (vectors * (graph.degree + 1).to(vectors).rsqrt()[:, None]).contiguous()
        self.energies = (graph.x.row_sums() @ self.vectors).square()
        self.width = width = min(self.count + SPARE, graph.num_nodes)
        self._low = self.vectors[:, :width].contiguous()
        # Past `width`, 1 + λ stays above this floor unless one of the two nodes is heavy in its vector.
        self._floor = 1 + self.values[(self.count + width) // 2].item() if width < graph.num_nodes else math.inf
        self._is_heavy = (1 + self.values[width:]) * (1 - 2 * self.vectors[:, width:].square()) < self._floor
        self._heavy = self._is_heavy.nonzero(as_tuple=True)

    def _shifted(self, first: Tensor, second: Tensor, values: Tensor, sign: Tensor | int = 1) -> Tensor:
        """1 + λ after the flip, from the two nodes' entries of the eigenvectors."""
        own = 1 + values - sign * values * first.square()
        return torch.addcmul(own, second, torch.addcmul(2 * sign * first, second, -sign * values))

    def scores(self, pairs: Tensor) -> Tensor:
        """From the whole spectrum."""
        parts = []
        for block in pairs.split(block_rows(4 * len(self.values))):
            sign = 1 - 2 * self.graph.has_edges(block)[:, None]
            shifted = self._shifted(self.vectors[block[:, 0]], self.vectors[block[:, 1]], self.values, sign)
            lowest, chosen = shifted.abs_().topk(self.count, largest=False, sorted=False)
            parts.append(lowest.pow_(self.power).sum(1) * self.energies[chosen].sum(1))
        return torch.cat(parts)

    def row_scores(self, node: int, others: Tensor) -> Tensor:
        """The same for the pairs (node, others), mostly from the low end of the spectrum.

        An addition leaves 1 + λ at least (1 + λ)(1 − u_i² − u_j²). So a later eigenvalue can fall among the lowest
        only where its vector is concentrated. Those few are checked, and the pairs where it happens are redone.
        """
        width = self.width
        shifted = self._shifted(self._low[node], self._low.index_select(0, others), self.values[:width])
        highest, dropped = shifted.topk(width - self.count + 1)
        kept = shifted.scatter_(1, dropped[:, :-1], 0)
        energies = self.energies[:width].sum() - self.energies[dropped[:, :-1]].sum(1)
        scores = kept.square_().pow_(self.power // 2).sum(1) * energies
        redo = self.graph.adjacency.has(torch.full_like(others, node), others)
        redo |= highest[:, -1] > self._floor_of_rest(node)[others]
        if redo.any():
            scores[redo] = self.scores(torch.stack([torch.full_like(others[redo], node), others[redo]], 1))
        return scores

    def _floor_of_rest(self, node: int) -> Tensor:
        """For each partner, a value that no 1 + λ past `width` falls below."""
        width, floors = self.width, torch.full_like(self.values, self._floor)
        if len(own := self._is_heavy[node].nonzero()[:, 0] + width):
            floors = floors.minimum(
                self._shifted(self.vectors[node, own], self.vectors[:, own], self.values[own]).amin(1)
            )
        partner, k = self._heavy[0], self._heavy[1] + width
        theirs = self._shifted(self.vectors[node, k], self.vectors[partner, k], self.values[k])
        return floors.scatter_reduce_(0, partner, theirs, "amin")


class GfAttack(Attacker):
    """Chang et al. (AAAI 2020): score each flip by its effect on the low end of a graph filter's spectrum.

    Scores come from the clean graph alone, and the best ones that isolate no node are taken.
    """

    order: PositiveInt = 2
    """K, the order of the filter."""
    eigenvalues: PositiveInt = 128
    """T, how many of the lowest count."""
    degree_test: bool = False

    @property
    def threat(self) -> ThreatModel:
        return ThreatModel()

    def attack(self, knowledge: Knowledge, budget: int, constraints: Constraints, seed: int) -> Flips:
        graph = knowledge.scaled().graph
        rules = Rules(graph, constraints, singleton_filter=True, degree_test=self.degree_test)
        require_possible(budget, rules.possible_edge_flips())
        require_memory(
            BYTES_PER_PAIR * math.pow(graph.num_nodes, 2), graph.device, "GF-Attack", "attacker=peega_parallel fits"
        )
        with progress("Eigenvectors", 1, "step"):
            spectrum, active = Spectrum(graph, self.order, self.eigenvalues), rules.active
        nodes, pairs, scores = torch.arange(graph.num_nodes, device=graph.device), [], []
        with progress("GfAttack", int(active.sum()), "node") as bar:
            for node in nodes[active].tolist():
                others = nodes[(nodes > node) | ~active]
                pairs.append(torch.stack([torch.full_like(others, node), others], 1))
                scores.append(spectrum.row_scores(node, others))
                bar.update()
        order = torch.cat(scores).argsort(descending=True, stable=True)
        edges = rules.accept(torch.cat(pairs)[order], budget)
        require_possible(budget, len(edges))
        return Flips(edges)
