"""DICE."""

import torch
from torch import Tensor

from graphsiege.attacks.attacker import Attacker, require_possible
from graphsiege.attacks.engine.sampling import draw_deletions, draw_pairs
from graphsiege.attacks.knowledge import Knowledge
from graphsiege.attacks.objectives.surrogates import guessed_labels, train_surrogate
from graphsiege.attacks.rules import Rules
from graphsiege.attacks.threat import ThreatModel
from graphsiege.defenses.gcn import Gcn
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.flips import Flips
from graphsiege.numerics.randomness import generator


class Dice(Attacker):
    """Waniek et al. (2018): at random, delete edges within a class and add edges between classes."""

    oracle: bool = False
    """Use every node's true label, test nodes included, in place of a GCN's predictions."""

    @property
    def threat(self) -> ThreatModel:
        return ThreatModel(features=not self.oracle, labels="all" if self.oracle else "train")

    def attack(self, knowledge: Knowledge, budget: int, constraints: Constraints, seed: int) -> Flips:
        graph, task, source = knowledge.graph, knowledge.task, generator(seed)
        rules = Rules(graph, constraints)
        require_possible(budget, rules.possible_edge_flips())
        labels = knowledge.labels if self.oracle else guessed_labels(train_surrogate(Gcn(), task, seed), task)

        def within(pairs: Tensor) -> Tensor:
            return (labels[pairs[:, 0]] == labels[pairs[:, 1]]) & (labels[pairs[:, 0]] >= 0)

        def across(pairs: Tensor) -> Tensor:
            return (labels[pairs[:, 0]] != labels[pairs[:, 1]]) & (labels[pairs] >= 0).all(1) & ~graph.has_edges(pairs)

        deletions = int(torch.randint(2, (budget,), generator=source, device="cpu").sum())
        edges = draw_deletions(rules, deletions, source, within)
        # What one kind cannot spend goes to the other.
        for draw, wanted in ((draw_pairs, across), (draw_deletions, within)):
            edges = torch.cat([edges, draw(rules, budget - len(edges), source, wanted)])
        require_possible(budget, len(edges))
        return Flips(edges)
