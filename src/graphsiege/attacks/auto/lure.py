"""The poisoning of `gnat_plus` that first makes it choose its GCN, and then attacks that."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from graphsiege.attacks.engine.block import BlockSearch
from graphsiege.attacks.engine.damage import Scores
from graphsiege.attacks.knowledge import Knowledge
from graphsiege.attacks.objectives.surrogates import train_surrogate
from graphsiege.attacks.probe.search import ProbeSearch, rounds_for
from graphsiege.attacks.rules import Rules
from graphsiege.attacks.victim import affordable_share
from graphsiege.defenses.gcn import Gcn
from graphsiege.defenses.gnat_plus import panel_of
from graphsiege.errors import NotApplicable
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.flips import Flips
from graphsiege.graph.goal import Goal
from graphsiege.graph.graph import Graph
from graphsiege.numerics.randomness import generator

# The shares of the budget that it tries for spoiling the agreement across the edges.
DISCORD_SHARES = (0.0, 0.05, 0.1, 0.2, 0.35, 0.5, 0.7)
DRAWS_PER_FLIP = 100


class Lure:
    """Three steps share the budget.

    Discord ends the agreement that lets the votes stand alone. Flattery makes a GCN right on the validation nodes,
    which choose the members. The probe then spends the rest on the defender that was trained on those flips.
    """

    def __init__(self, knowledge: Knowledge, budget: int, constraints: Constraints, seed: int, effort: float) -> None:
        self.knowledge, self.graph, self.task = knowledge, knowledge.graph, knowledge.task
        self.budget, self.constraints, self.seed, self.effort = budget, constraints, seed, effort
        self.labelled = torch.cat([self.task.train, self.task.val])

    def flips(self, flattery_share: float) -> Flips:
        """Flattery gets that share of what discord has left."""
        flips = self._with_discord(self.graph.edges[:0])
        flattery = self._flattery(flips, max(1, round(flattery_share * (self.budget - len(flips)))))
        # Flattering edges raise the agreement again.
        flips = self._with_discord(self._joined(flips, flattery))
        predictor, lured = self.knowledge.poisoned(Flips(flips), seed=self.seed)
        if left := self.budget - len(flips):
            goal, effort = self.knowledge.goal, self.effort * affordable_share(predictor)
            search = ProbeSearch(predictor.log_probabilities, lured, goal, self.constraints, self.seed)
            flips = self._joined(flips, search.best(left, rounds_for(search.rules, left, effort)).edges)
        return Flips(flips)

    def _joined(self, *flips: Tensor) -> Tensor:
        return Rules(self.graph, self.constraints).accept(torch.cat(flips), self.budget)

    def _with_discord(self, flips: Tensor) -> Tensor:
        """Adds edges between labelled nodes of one class that the features put in two. They do a GCN no harm."""
        panel, labels = panel_of(self.knowledge.predictor), torch.cat([self.task.train_labels, self.task.val_labels])
        shape, source = (DRAWS_PER_FLIP * self.budget, 2), generator(self.seed, 6)
        places = torch.randint(len(labels), shape, generator=source, device="cpu").to(labels.device)
        pairs = self.labelled[places[labels[places[:, 0]] == labels[places[:, 1]]]]
        guesses = panel.guesses(self.graph)[pairs]
        listed = self._joined(flips, pairs[(guesses[:, 0] != guesses[:, 1]) & ~self.graph.has_edges(pairs)])
        for share in DISCORD_SHARES:
            some = listed[: len(flips) + round(share * self.budget)]
            if not panel.vouches_for(self.graph.toggled(some)):
                return some
        raise NotApplicable("the budget is too small to make it leave its votes")

    def _flattery(self, earlier: Tensor, budget: int) -> Tensor:
        graph, constraints, task = self.graph.toggled(earlier), self.constraints, self.task
        if self.knowledge.victim.inductive:
            # It chooses before it has seen the scored nodes or their edges.
            scored = self.knowledge.goal.nodes
            unseen = scored[~torch.isin(scored, self.labelled)]
            graph = graph.with_edges(graph.edges[~torch.isin(graph.edges, unseen).any(1)])
            constraints = constraints.replace(untouchable=(*constraints.untouchable, *unseen.tolist()))
        gcn = train_surrogate(Gcn(), replace(task, graph=graph), self.seed)
        goal = Goal(task.val, task.val_labels, balanced=task.balanced, metric=task.metric)
        scores, differentiable = (_inverted(model, goal) for model in (gcn.log_probabilities, gcn.differentiable))
        return BlockSearch(scores, differentiable, graph, goal, constraints, self.seed).best(budget, self.effort).edges


def _inverted(scores: Scores, goal: Goal) -> Scores:
    """A model that is wrong on the goal's nodes where this one is right, so that an attack on it helps this one."""

    def inverted(graph: Graph) -> Tensor:
        logits = scores(graph)
        is_label = one_hot(goal.known_labels, logits.shape[2])[:, None]
        margins = goal.margins(logits)[:, :, None]
        return logits.index_copy(0, goal.nodes, -margins * is_label).log_softmax(2)

    return inverted
