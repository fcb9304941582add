"""Gradients through `gnat_plus` itself: its votes, or on a graph without features its communities."""

from dataclasses import replace

import torch
from torch import Tensor

from graphsiege.attacks.adaptive.adjacency import Adjacency
from graphsiege.defenses.communities import community_logits
from graphsiege.defenses.gnat_plus import GnatPlus
from graphsiege.defenses.self_training import SelfTraining
from graphsiege.defenses.votes import agreement_across, voted_logits
from graphsiege.graph.dataset import Task

# Below this agreement of the features' guesses across the edges, the defender's GCN nearly always takes the lead.
LEAST_AGREEMENT = 0.2


class Votes:
    """Runs the defender's own code. No weights are trained in it, so poisoning and evasion are the same attack."""

    def __init__(self, defender: GnatPlus, task: Task, guesses: Tensor) -> None:
        """The attacker's `guesses` for all nodes name the communities, since it lacks the validation labels."""
        self.trust = defender.edge_trust or 1.0
        self.features = None if task.graph.has_identity_features else SelfTraining(task, defender.rounds)
        self.task = task
        self.guessed = replace(task, val=torch.arange(len(guesses), device=guesses.device), val_labels=guesses)

    def logits(self, adjacency: Adjacency) -> Tensor:
        """[nodes, classes]."""
        if self.features is None:
            return community_logits(self.guessed, adjacency.matrix, adjacency)
        logits = voted_logits(self.features, adjacency, self.trust)
        return logits - self.features.shares.log() if self.task.balanced else logits


def may_lean_on_votes(defender: GnatPlus, task: Task) -> bool:
    if task.graph.has_identity_features:
        return True
    guesses = SelfTraining(task, defender.rounds).guesses.argmax(1)
    return agreement_across(task.graph.adjacency, guesses, task.num_classes) >= LEAST_AGREEMENT
