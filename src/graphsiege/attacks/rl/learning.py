"""The environment and the training loop of the attackers that query the victim."""

from abc import ABC, abstractmethod
from typing import ClassVar

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import normalize, one_hot

from graphsiege.attacks.attacker import Access, Attacker
from graphsiege.attacks.engine.snapshot import Snapshot
from graphsiege.attacks.knowledge import Knowledge
from graphsiege.attacks.rules import Rules
from graphsiege.attacks.threat import Mode, ThreatModel
from graphsiege.errors import NotApplicable
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.flips import Flips
from graphsiege.graph.graph import Graph
from graphsiege.graph.reduction import tf_idf
from graphsiege.graph.similarity import nearest_neighbours
from graphsiege.numerics.randomness import generator, uniform
from graphsiege.progress import progress

SIMILAR_NODES = 15
OWN_WEIGHT = 0.1


class Environment:
    """One episode: edits pile up on the clean graph, and the victim is asked what it makes of them."""

    def __init__(
        self, knowledge: Knowledge, constraints: Constraints, budget: int, clean: Snapshot, worth: Tensor
    ) -> None:
        self.knowledge, self.budget, self.state, self.worth = knowledge, budget, clean, worth
        self.rules = Rules(knowledge.graph, constraints)
        self.edges = knowledge.graph.edges[:0]
        self.harm = torch.zeros_like(worth[:, 0])

    @property
    def remaining(self) -> int:
        return self.budget - len(self.edges)

    @property
    def score(self) -> float:
        return self.harm[self.knowledge.goal.nodes].sum().item()

    def edit(self, pairs: Tensor) -> None:
        """Makes those of the flips, in order, that the rules and the budget allow."""
        taken = self.rules.accept(pairs, self.remaining)
        self.edges = torch.cat([self.edges, taken])
        self.state = self.state.after(Flips(taken))

    def ask(self) -> Tensor:
        """One query. Returns the worth of each node's prediction now, which is 0 where it is the clean one."""
        graph = Flips(self.edges).apply(self.knowledge.graph)
        classes = self.knowledge.oracle.predict(graph).clamp(max=self.worth.shape[1] - 1)
        self.harm = self.worth.gather(1, classes[:, None])[:, 0]
        return self.harm


def prediction_worth(graph: Graph, predictions: Tensor) -> Tensor:
    """[nodes, classes]: what it is worth to the attacker that the clean prediction turns into each class.

    The nodes that give way most easily are often wrong already, and a change would correct them. So a change counts
    by how much less likely it makes the prediction, going by the victim's answers for nodes with similar features.
    """
    own = one_hot(predictions, int(predictions.max()) + 1).to(graph.x.values)
    beliefs = normalize(nearest_neighbours(tf_idf(graph.x), SIMILAR_NODES) @ own, p=1) + OWN_WEIGHT * own
    # One more column, for classes that the victim predicts nowhere on the clean graph.
    return beliefs.gather(1, predictions[:, None]) - torch.constant_pad_nd(beliefs, (0, 1))


class Policy(nn.Module, ABC):
    def __init__(self, source: torch.Generator) -> None:
        super().__init__()
        self.source = source

    def glorot(self, inputs: int, outputs: int) -> nn.Parameter:
        return nn.Parameter(uniform((inputs, outputs), (6 / (inputs + outputs)) ** 0.5, self.source))

    @abstractmethod
    def play(self, environment: Environment, elapsed: float) -> Tensor | None:
        """Plays an episode, `elapsed` of the way through training, and returns the loss if there was any choice."""


class QueryAttacker(Attacker):
    """Trains a policy against the victim, and returns the best episode that it played."""

    default_mode: ClassVar[Mode] = "evasion"

    episodes: PositiveInt = 100
    lr: NonNegativeFloat = 0.01
    """With 0 the policy stays untrained, which is the control at the same number of queries."""
    hidden: PositiveInt = 64

    @property
    def threat(self) -> ThreatModel:
        return ThreatModel(victim="predictions")

    @property
    def target_access(self) -> Access:
        return "any"

    @abstractmethod
    def policy(self, knowledge: Knowledge, predictions: Tensor, source: torch.Generator) -> Policy: ...

    @torch.enable_grad()
    def attack(self, knowledge: Knowledge, budget: int, constraints: Constraints, seed: int) -> Flips:
        if constraints.add_only:
            raise NotApplicable("each of its actions removes an edge, so it cannot obey add_only")
        scaled = knowledge.scaled()
        clean, predictions = Snapshot.of(scaled.graph), knowledge.oracle.predict(knowledge.graph)
        worth = prediction_worth(scaled.graph, predictions)
        policy = self.policy(scaled, predictions, generator(seed)).to(clean.x.values)
        optimizer, best = torch.optim.Adam(policy.parameters(), lr=self.lr, fused=True), None
        with progress(type(self).__name__, self.episodes, "episode") as bar:
            for episode in range(self.episodes):
                environment = Environment(knowledge, constraints, budget, clean, worth)
                if (loss := policy.play(environment, episode / self.episodes)) is not None:
                    optimizer.zero_grad()
                    loss.backward()
                    optimizer.step()
                if best is None or environment.score >= best.score:
                    best = environment
                bar.update()
        return Flips(best.edges) if best else Flips()


def best_in_groups(scores: Tensor, groups: Tensor) -> Tensor:
    """For each group that occurs, in ascending order, the position of its highest score."""
    order = scores.argsort(descending=True, stable=True)
    _, counts = (by_group := groups[order].sort(stable=True)).values.unique_consecutive(return_counts=True)
    return order[by_group.indices[counts.cumsum(0) - counts]]
