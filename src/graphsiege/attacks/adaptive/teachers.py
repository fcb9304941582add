"""Gradients through the teachers of `gnat_plus`. Each kind gives opinions, then the gradient of a loss on them."""

from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn.functional import normalize

from graphsiege.attacks.engine.factors import DenseFactor
from graphsiege.attacks.engine.scores import PairGradient
from graphsiege.attacks.engine.snapshot import Snapshot
from graphsiege.defenses.communities import Communities
from graphsiege.defenses.gnat_plus import GnatPlus
from graphsiege.defenses.trusted_diffusion import TRUST_FLOOR, Descriptions, Step, Trust, diffused_beliefs
from graphsiege.graph.dataset import Task
from graphsiege.graph.graph import Graph

# The defender leans on the teacher that is left most accurate. One that is this much worse gets 1/e of the effort.
ACCURACY_SCALE = 0.03


@dataclass
class Round:
    """A weighted graph, and the signals that it has spread."""

    state: Snapshot
    signals: list[Tensor] = field(default_factory=list)
    results: list[Tensor] = field(default_factory=list)

    def step(self, signal: Tensor) -> Tensor:
        self.signals.append(signal.detach())
        self.results.append(self.state.propagate(signal).requires_grad_())
        return self.results[-1]


class DiffusingTeachers:
    """They run as in the defender. The gradient holds the descriptions and each edge's trust fixed."""

    def __init__(self, defender: GnatPlus, task: Task) -> None:
        self.defender, self.task = defender, task
        self._describe(task.graph)

    def _describe(self, graph: Graph) -> None:
        self.descriptions = Descriptions.of(graph, self.task.num_classes)
        trust = Trust(graph, self.descriptions)
        self.likeness = trust.by_likeness(trust.unit @ trust.unit.T)

    def opinions(self, graph: Graph) -> list[Tensor]:
        if graph.has_identity_features:
            self._describe(graph)
        trust, self.rounds = Trust(graph, self.descriptions), list[Round]()

        def step_for(beliefs: Tensor) -> Step:
            self.rounds.append(Round(Snapshot(trust.weighted(beliefs), graph.x, graph.x.T)))
            return self.rounds[-1].step

        restarts, rounds = self.defender.restarts, self.defender.rounds
        opinions = [diffused_beliefs(self.task, self.descriptions, step_for, restart, rounds) for restart in restarts]
        self.beliefs = torch.stack(opinions).detach().mean(0)
        return opinions

    def gradient(self, loss: Tensor) -> Tensor:
        """A pair is trusted in all rounds as it is after the last."""
        by_results = iter(torch.autograd.grad(loss, [result for round in self.rounds for result in round.results]))
        factors, node_term = [], torch.zeros_like(self.beliefs[:, 0])
        for round in self.rounds:
            left = torch.cat([next(by_results) for _ in round.results], 1).mul_(round.state.scale)
            factors.append(DenseFactor(left, torch.cat(round.signals, 1).mul_(round.state.scale)))
            node_term += PairGradient(round.state, factors[-1:]).node_term
        left, right = torch.cat([each.left for each in factors], 1), torch.cat([each.right for each in factors], 1)
        half = torch.addmm(node_term, left, right.T)
        return (half + half.T).mul_(self.likeness).mul_((self.beliefs @ self.beliefs.T).add_(TRUST_FLOOR))


class CommunityTeacher:
    """An eigenvector's entry follows the sum over the node's neighbours. The gradient holds those fixed."""

    def __init__(self, task: Task) -> None:
        self.task = task

    def opinions(self, graph: Graph) -> list[Tensor]:
        communities, degree = Communities(self.task, graph), graph.degree[:, None].to(graph.x.values)
        self.pulls = communities.points * degree / (degree + degree.mean())
        self.sums = (graph.adjacency @ self.pulls).requires_grad_()
        return [communities.beliefs(normalize(self.sums, eps=0.1))]

    def gradient(self, loss: Tensor) -> Tensor:
        half = torch.autograd.grad(loss, self.sums)[0] @ self.pulls.T
        return half + half.T


class AllTeachers:
    """`task` has the attacker's guesses, for the nodes that it aims at, in place of validation labels."""

    def __init__(self, defender: GnatPlus, task: Task) -> None:
        self.task = task
        self.kinds: list[DiffusingTeachers | CommunityTeacher] = []
        if defender.restarts:
            self.kinds.append(DiffusingTeachers(defender, task))
        if task.graph.has_identity_features:
            self.kinds.append(CommunityTeacher(task))

    @torch.enable_grad()
    def gradient(self, graph: Graph, gnat_logits: Tensor, gnat_gradient: Tensor) -> Tensor:
        """[N, N], of a soft maximum over the teachers, given what the plain GNAT among them contributes."""
        nodes, labels = self.task.val, self.task.val_labels
        opinions = [gnat_logits[None], *(torch.stack(kind.opinions(graph)) for kind in self.kinds)]
        accuracies = (torch.cat(opinions)[:, nodes].argmax(2) == labels).to(gnat_logits).mean(1)
        shares = (accuracies / ACCURACY_SCALE).softmax(0).split([len(some) for some in opinions])
        total = gnat_gradient * shares[0]
        for kind, some, share in zip(self.kinds, opinions[1:], shares[1:], strict=True):
            total += kind.gradient(-share @ some[:, nodes, labels].mean(1))
        return total
