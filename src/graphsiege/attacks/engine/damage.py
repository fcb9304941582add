"""A smooth count of the victim's errors, for the searches that attack the victim itself."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from graphsiege.defenses.modules.outputs import SMALLEST_PROBABILITY
from graphsiege.graph.goal import Goal
from graphsiege.graph.graph import Graph

Scores = Callable[[Graph], Tensor]
"""A victim: from a graph to log-probabilities [nodes, runs, classes]."""

# Temperatures, in typical margins. An order of scores has no boundary to close in on, so its search stays warm.
FIRST_TEMPERATURE = 0.38
LAST_TEMPERATURE = 0.005
RANKING_TEMPERATURE = 0.3


def soft_error(margins: Tensor) -> Tensor:
    """From 1 far below a margin of 0, to 0 far above. A sigmoid's short tails would hide nodes that need more flips."""
    return 0.5 - 0.5 * margins / (2 + margins.abs())


def with_guesses(goal: Goal, clean: Tensor) -> Goal:
    """With the victim's clean predictions for the labels, unless the attacker knows the true ones."""
    scores = clean.exp().mean(1)
    guessed = goal.guessing(scores.argmax(1))
    if math.isnan(guessed.merit(clean)):
        # It never predicts the rare class, but an order of scores can be harmed all the same.
        return goal.guessing((scores - scores.mean(0)).argmax(1))
    return guessed


def _is_impossible(log_probabilities: Tensor) -> Tensor:
    return log_probabilities.isneginf() | ((log_probabilities - math.log(SMALLEST_PROBABILITY)).abs() < 1e-4)


class Damage:
    """Measures a goal in units of one aimed-at node, on logits scaled so that a typical clean margin is 1."""

    def __init__(self, goal: Goal, clean: Tensor) -> None:
        self.goal = goal
        # A probability of 0, as trees give, counts as a little less than the least that is not.
        self.floor = clean.masked_fill(_is_impossible(clean), 0).min().item() - 1
        logits = self._centred(clean)
        self.ranking = not goal.metric.uses_threshold and goal.hidden is None
        # For an order of scores, the boundary that matters lies between the classes, wherever the victim draws its own.
        self.offset = goal.mean(logits[goal.nodes]) if self.ranking else torch.zeros_like(logits[0])
        sizes = goal.margins(logits - self.offset).abs()
        self.scale = sizes[sizes > 0].median().item() if sizes.any() else 1.0
        self.weights = goal.weights_of_all(clean) * len(goal.nodes)
        self.labels = goal.nodes.new_zeros(len(clean)).index_copy_(0, goal.nodes, goal.known_labels)

    def _centred(self, log_probabilities: Tensor) -> Tensor:
        logits = log_probabilities.masked_fill(_is_impossible(log_probabilities), self.floor)
        # A model may divide by a degree of zero. The searches never return flips that make it do so.
        logits = logits.masked_fill(logits.isnan(), 0)
        return logits - logits.mean(-1, keepdim=True)

    def logits(self, log_probabilities: Tensor) -> Tensor:
        return (self._centred(log_probabilities) - self.offset) / self.scale

    def margins(self, logits: Tensor) -> Tensor:
        """[all nodes, runs], with 0 for the nodes that are not aimed at."""
        return logits.new_zeros(logits.shape[:-1]).index_copy(0, self.goal.nodes, self.goal.margins(logits))

    def of_nodes(self, margins: Tensor, temperature: float) -> Tensor:
        return soft_error(margins / temperature).mean(1) * self.weights

    def temperature(self, progress: float) -> float:
        """It falls as `progress` goes from 0 to 1, so that the damage turns into the count of errors."""
        last = RANKING_TEMPERATURE if self.ranking else LAST_TEMPERATURE
        return FIRST_TEMPERATURE * (last / FIRST_TEMPERATURE) ** progress
