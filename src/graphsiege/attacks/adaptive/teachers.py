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


@dataclass(frozen=True, eq=False)
class Opinion:
    """Class probabilities [nodes, classes], and the change through which they depend on the graph."""

    beliefs: Tensor
    change: Change


class Teachers:
    """They run as in the defender. The gradient holds the descriptions and each edge's trust fixed.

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
        if clean.has_identity_features:
            descriptions, others = Descriptions.of(rounded, self.task.num_classes), [self._communities(matrix, rounded)]
        else:
            descriptions, others = self._clean_descriptions, []
        trust = Trust(rounded, descriptions)
        alike = matrix.with_values(matrix.values * trust.by_likeness(matrix.pattern.sample(trust.unit, trust.unit)))
        return [self._diffusion(alike, trust, descriptions, restart) for restart in self.defender.restarts] + others

    def _diffusion(self, alike: SparseMatrix, trust: Trust, descriptions: Descriptions, restart: float) -> Opinion:
        change = Change()

        def step_for(beliefs: Tensor) -> Step:
            agreement = alike.pattern.sample(beliefs, beliefs) + TRUST_FLOOR
            return Adjacency(alike.with_values(alike.values * agreement), change).gcn

        beliefs = diffused_beliefs(self.task, descriptions, step_for, restart, self.defender.rounds)
        # A new pair is trusted in all rounds as it is after the last.
        change.weights = partial(self._trusted, trust, beliefs.detach())
        return Opinion(beliefs, change)

    def _trusted(self, trust: Trust, beliefs: Tensor, first: Tensor, second: Tensor) -> Tensor:
        likeness = trust.by_likeness(products(trust.unit, trust.unit, first, second))
        weights = likeness * (products(beliefs, beliefs, first, second) + TRUST_FLOOR)
        return weights * self.passes(first, second) if self.passes else weights

    def _communities(self, matrix: SparseMatrix, rounded: Graph) -> Opinion:
        """An eigenvector's entry follows the sum over the node's neighbours. The gradient holds those fixed."""
        communities, degree = Communities(self.task, rounded), rounded.degree[:, None].to(matrix.values)
        change = Change(self.passes)
        sums = Adjacency(matrix, change) @ (communities.points * degree / (degree + degree.mean()))
        return Opinion(communities.beliefs(normalize(sums, eps=0.1)), change)
