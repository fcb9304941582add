"""The members of `gnat_plus`, each of which classifies any graph, and the weights that validation gives them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from graphsiege.defenses.communities import community_logits
from graphsiege.defenses.known_nodes import KnownNodes
from graphsiege.defenses.self_training import SelfTraining
from graphsiege.defenses.votes import agreement_across, voted_logits
from graphsiege.graph.dataset import Task
from graphsiege.graph.graph import Graph
from graphsiege.numerics.sparse import SparseMatrix
from graphsiege.training.predictor import Predictor

# The members that are no networks, with the factor on the weight of a vote in each.
VOTES = {"votes": 1.0, "weak votes": 0.25, "features": 0.0}
COMMUNITIES = "communities"
READ_NO_EDGES = ("features", "mlp")
# A member's weight grows by the factor e with each 1 / (this x the root of the validation nodes' number) of score.
DECISIVENESS = 6.0
SMALLEST_WEIGHT = 0.05
# What the features' guesses must reach, with the validation labels and across the edges, for the votes to stand alone.
GOOD_AGREEMENT = 0.4


@dataclass(frozen=True)
class _Padded:
    """An adjacency, for signals that have further rows for nodes without edges."""

    adjacency: SparseMatrix

    def __matmul__(self, signal: Tensor) -> Tensor:
        size = self.adjacency.shape[0]
        return torch.cat([self.adjacency @ signal[:size], torch.zeros_like(signal[size:])])


@dataclass(eq=False)
class Panel:
    """On another graph its members judge afresh, from the labelled nodes and none of the old edges."""

    known: KnownNodes
    rounds: int
    trust: float
    balanced: bool
    networks: dict[str, Predictor] = field(default_factory=dict)
    weights: dict[str, float] = field(default_factory=lambda: {"votes": 1.0})
    has_good_features: bool = False
    _features: WeakKeyDictionary[SparseMatrix, SelfTraining] = field(default_factory=WeakKeyDictionary, repr=False)

    def to_dict(self) -> dict[str, Any]:
        stored = {name: value for name, value in vars(self).items() if name != "_features"}
        return stored | {"known": self.known.to_dict()}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Panel:
        stored = stored | {"known": KnownNodes.from_dict(stored["known"])}
        return cls(**stored)

    def log_probabilities(self, graph: Graph) -> Tensor:
        """[nodes, classes], of the weighted mean of the members' probabilities."""
        if list(self.weights) == ["votes"] or self.vouches_for(graph):
            return self.opinion("votes", graph)
        opinions = torch.stack([self.opinion(member, graph) for member in self.weights])
        return (opinions + opinions.new_tensor(list(self.weights.values())).log()[:, None, None]).logsumexp(0)

    def vouches_for(self, graph: Graph) -> bool:
        """Whether the features are good, and the edges mostly join nodes that they put in one class.

        Then the votes stand alone, whatever the weights. A few dozen flips can make a GCN look best on the validation
        nodes, or spoil the agreement in a small training graph, so this asks all edges of the graph at hand.
        """
        if not self.has_good_features:
            return False
        return agreement_across(graph.adjacency, self.guesses(graph), self.known.num_classes) >= GOOD_AGREEMENT

    def guesses(self, graph: Graph) -> Tensor:
        """Each node's class by its features."""
        return self.opinion("features", graph).argmax(1)

    def opinion(self, member: str, graph: Graph) -> Tensor:
        """One member's log-probabilities [nodes, classes]."""
        if network := self.networks.get(member):
            needs_gradients = graph.adjacency.values.requires_grad or graph.x.values.requires_grad
            runs = network.differentiable(graph) if needs_gradients else network.log_probabilities(graph)
            return runs.logsumexp(1).log_softmax(1)
        if member == COMMUNITIES:
            task = self.known.task_on(graph)
            logits = community_logits(task, task.graph.adjacency, task.graph.adjacency)
        else:
            features = self._self_trained(graph)
            logits = voted_logits(features, _Padded(graph.adjacency), VOTES[member] * self.trust)
            if self.balanced:
                logits = logits - features.shares.log()
        return logits[: graph.num_nodes].log_softmax(1)

    def _self_trained(self, graph: Graph) -> SelfTraining:
        if graph.x.values.requires_grad:
            return SelfTraining(self.known.task_on(graph), self.rounds)
        if graph.x not in self._features:
            # What is first asked for during testing must serve for gradients too.
            with torch.inference_mode(False), torch.no_grad():
                self._features[graph.x] = SelfTraining(self.known.task_on(graph), self.rounds)
        return self._features[graph.x]

    def standing(self, member: str, task: Task) -> float:
        """The logarithm of the weight that its validation score earns it, up to a constant."""
        scores = self.opinion(member, task.graph).exp()[task.val, None]
        merit = task.metric.merit(scores, task.val_labels).nan_to_num(0).item()
        return DECISIVENESS * len(task.val) ** 0.5 * merit

    def weigh(self, members: list[str], task: Task) -> None:
        """By their validation scores. What the trust lacks of 1 goes to the members that read no edges."""
        standings = torch.tensor([self.standing(member, task) for member in members], device="cpu")
        reads_edges = torch.tensor([member not in READ_NO_EDGES for member in members], device="cpu")
        without_edges = standings.masked_fill(reads_edges, -torch.inf).softmax(0)
        weights = torch.lerp(without_edges, standings.softmax(0), min(self.trust, 1.0))
        # The least of them would cost time in each prediction, and change next to nothing.
        weights[weights < SMALLEST_WEIGHT] = 0
        shares = (weights / weights.sum()).tolist()
        self.weights = {member: share for member, share in zip(members, shares, strict=True) if share}
        self.networks = {member: network for member, network in self.networks.items() if member in self.weights}
