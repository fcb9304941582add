"""The attacker's loss on an imitation of the defender, for flips that may be partial."""

from dataclasses import replace

import torch
from torch import Tensor

from graphsiege.attacks.adaptive.adjacency import Adjacency, LowRankAdjacency, partly_flipped
from graphsiege.attacks.adaptive.filters import PairMeasures
from graphsiege.attacks.adaptive.gradient import Change, PairGradient
from graphsiege.attacks.adaptive.imitation import Imitation
from graphsiege.attacks.adaptive.ridge import Ridge
from graphsiege.attacks.adaptive.teachers import Opinion, Teachers
from graphsiege.graph.dataset import Task
from graphsiege.graph.goal import Goal
from graphsiege.numerics.sparse import SparseMatrix

# The defender leans on the teacher that is left most accurate. One that is this much worse gets 1/e of the effort.
ACCURACY_SCALE = 0.03
SMALLEST_SHARE = 0.05
# Over a search the sharpness grows by this multiple of itself, so that the loss turns into the count of errors.
SHARPENING = 3


class Objective:
    """`task` has scaled features and an undirected graph. If `retrains`, the stand-in learns from the flips."""

    def __init__(
        self, imitation: Imitation, task: Task, goal: Goal, *, retrains: bool, sharpness: float, steps: int
    ) -> None:
        self.imitation, self.retrains, self.sharpness = imitation, retrains, sharpness
        self.measures, self.clean = PairMeasures(task.graph), task.graph.adjacency
        self.passes = self._passes if imitation.filters else None
        if self.passes:
            self.clean = self.clean.filtered(self.passes(self.clean.row, self.clean.col))
        adjacency = self._adjacency(self.clean)
        self.ridge = Ridge(imitation.stand_in, task, adjacency, steps)
        # A defender that weighs its classes sets its threshold afresh, which undoes a shift of all scores.
        self.level = self.ridge.scores(adjacency).detach().mean(0) if task.balanced and retrains else None

        # Filters and low rank only make the guesses worse.
        whole = Adjacency(task.graph.adjacency, Change())
        guesses = Ridge(imitation.stand_in, task, whole, steps).scores(whole).argmax(1)
        self.teachers = None
        if imitation.teachers:
            guessed = replace(task, val=torch.arange(len(guesses), device=guesses.device), val_labels=guesses)
            self.teachers = Teachers(imitation.teachers, guessed, self.passes)
            if opinions := self.teachers.opinions(self.clean):
                guesses = torch.stack([opinion.beliefs for opinion in opinions]).sum(0).argmax(1)
        self.goal = goal.sparing(task.train).guessing(guesses)

    def _passes(self, first: Tensor, second: Tensor) -> Tensor:
        return torch.stack([rule.passes(self.measures, first, second) for rule in self.imitation.filters]).all(0)

    def _adjacency(self, matrix: SparseMatrix) -> Adjacency:
        change, rank = Change(self.passes), self.imitation.rank
        return LowRankAdjacency(matrix, change, rank) if rank else Adjacency(matrix, change)

    def __call__(self, pairs: Tensor, amounts: Tensor, done: float) -> tuple[float, PairGradient]:
        """The loss, which the attacker raises, and its gradient by every pair, at the share `done` of a search."""
        if self.passes:
            passing = self.passes(*pairs.T)
            pairs, amounts = pairs[passing], amounts[passing]
        matrix = partly_flipped(self.clean, pairs, amounts)
        adjacency = self._adjacency(matrix)
        if self.retrains:
            self.ridge.fit(adjacency)
        scores = self.ridge.scores(adjacency)
        sharpness = self.sharpness * (1 + SHARPENING * done**2)
        opinions = [Opinion((sharpness * self._standardised(scores)).softmax(1), adjacency.change)]
        if self.teachers:
            opinions += self.teachers.opinions(matrix)
        own, *others = losses = self._weighted_losses(opinions)
        total = sum(others, own)
        if self.retrains and own.requires_grad:
            total = total + self.ridge.through_training(adjacency, scores, own)
        changes = list(dict.fromkeys(opinion.change for opinion in opinions))
        return sum(loss.item() for loss in losses), PairGradient(total, changes)

    def _standardised(self, scores: Tensor) -> Tensor:
        """Scores are brought to one size, since merely shrinking them changes no prediction."""
        if self.level is not None:
            scores = scores - scores.mean(0) + self.level
        scores = scores - scores.mean(1, keepdim=True)
        sizes = scores.square().mean(1, keepdim=True)
        # A node's own size counts too, or a few hubs would set the scale.
        return scores * (sizes.mean() + sizes / 2).clamp(min=1e-20).rsqrt()

    def _weighted_losses(self, opinions: list[Opinion]) -> list[Tensor]:
        """Each opinion's part of a soft maximum of the accuracies. The small parts pass no gradient, to save time."""
        goal, labels = self.goal, self.goal.known_labels
        aimed_at = torch.stack([opinion.beliefs.index_select(0, goal.nodes) for opinion in opinions], 1)
        accuracies = goal.mean((aimed_at.argmax(2) == labels[:, None]).to(aimed_at))
        shares = (accuracies / ACCURACY_SCALE).softmax(0)
        losses = []
        for opinion, share in zip(opinions, shares, strict=True):
            loss = -share * goal.mean(opinion.beliefs.index_select(0, goal.nodes).gather(1, labels[:, None])[:, 0])
            losses.append(loss if share >= SMALLEST_SHARE * shares.max() else loss.detach())
        return losses
