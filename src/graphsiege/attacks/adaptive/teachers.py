"""Gradients through the teachers of `gnat_plus`."""

from dataclasses import dataclass
from functools import cached_property, partial

import torch
from torch import Tensor
from torch.nn.functional import normalize

from graphsiege.attacks.adaptive.adjacency import Adjacency
from graphsiege.attacks.adaptive.gradient import Change, PairWeights, products
from graphsiege.defenses.communities import Communities
from graphsiege.defenses.gnat_plus import GnatPlus
from graphsiege.defenses.trusted_diffusion import TRUST_FLOOR, Descriptions, Step, Trust, diffused_beliefs
from graphsiege.graph.dataset import Task
from graphsiege.graph.graph import Graph
from graphsiege.numerics.sparse import SparseMatrix

# The defender's later rounds change few beliefs, and would double the time.
ROUNDS = 3
LEVELS = 1024


@dataclass(frozen=True, eq=False)
class Opinion:
    """Class probabilities [nodes, classes], and the change through which they depend on the graph."""

    beliefs: Tensor
    change: Change


class SettlingChange(Change):
    """For hops that converge: all of one diffusion count as having spread the last signal, which keeps factors thin."""

    def __matmul__(self, signal: Tensor) -> Tensor:
        # A new diffusion begins with its degrees, which have another shape.
        if not self.signals or self.signals[-1].shape != signal.shape:
            return super().__matmul__(signal)
        self.signals[-1] = signal.detach()
        return self.results[-1]


class Teachers:
    """They run about as in the defender. The gradient holds the descriptions and each edge's trust fixed.

    `task` has the attacker's guesses in place of validation labels.
    """

    def __init__(self, defender: GnatPlus, task: Task, passes: PairWeights | None) -> None:
        self.defender, self.task, self.passes = defender, task, passes

    @cached_property
    def _clean_descriptions(self) -> Descriptions:
        return Descriptions.of(self.task.graph, self.task.num_classes)

    def opinions(self, matrix: SparseMatrix) -> list[Opinion]:
        """On a graph with partial flips."""
        clean = self.task.graph
        rounded = clean.with_edges(torch.stack([matrix.row, matrix.col], 1)[matrix.values > 0.5])
        if not clean.has_identity_features:
            return self._diffusions(matrix, rounded, self._clean_descriptions)
        descriptions = Descriptions.of(rounded, self.task.num_classes)
        return [*self._diffusions(matrix, rounded, descriptions), self._communities(matrix, rounded)]

    def _diffusions(self, matrix: SparseMatrix, rounded: Graph, descriptions: Descriptions) -> list[Opinion]:
        trust, change, rounds = Trust(rounded, descriptions), SettlingChange(), min(ROUNDS, self.defender.rounds)
        alike = matrix.values * trust.by_likeness(matrix.pattern.sample(trust.unit, trust.unit))

        def step_for(beliefs: Tensor) -> Step:
            agreement = matrix.pattern.sample(beliefs, beliefs) + TRUST_FLOOR
            return Adjacency(matrix.with_values(alike * agreement), change).gcn

        found = [diffused_beliefs(self.task, descriptions, step_for, each, rounds) for each in self.defender.restarts]
        if found:
            # A new pair is trusted throughout as the teachers trust it in the end.
            change.weights = partial(self._trusted, trust, torch.stack(found).detach().mean(0))
        return [Opinion(beliefs, change) for beliefs in found]

    def _trusted(self, trust: Trust, beliefs: Tensor, first: Tensor, second: Tensor) -> Tensor:
        # Looking a cosine up in a table is several times faster than ranking it.
        table = trust.by_likeness(torch.linspace(-1, 1, 2 * LEVELS + 1, dtype=beliefs.dtype, device=beliefs.device))
        likeness = table.take(((products(trust.unit, trust.unit, first, second) + 1) * LEVELS + 0.5).long())
        weights = likeness * (products(beliefs, beliefs, first, second) + TRUST_FLOOR)
        return weights * self.passes(first, second) if self.passes else weights

    def _communities(self, matrix: SparseMatrix, rounded: Graph) -> Opinion:
        """An eigenvector's entry follows the sum over the node's neighbours. The gradient holds those fixed."""
        communities, degree = Communities(self.task, rounded), rounded.degree[:, None].to(matrix.values)
        change = Change(self.passes)
        sums = Adjacency(matrix, change) @ (communities.points * degree / (degree + degree.mean()))
        return Opinion(communities.beliefs(normalize(sums, eps=0.1)), change)
