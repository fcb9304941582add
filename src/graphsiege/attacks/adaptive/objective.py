"""The attacker's loss on an imitation of the defender, for flips that may be partial."""

import torch
from torch import Tensor

from graphsiege.attacks.adaptive.adjacency import Adjacency, LowRankAdjacency, partly_flipped
from graphsiege.attacks.adaptive.filters import PairMeasures
from graphsiege.attacks.adaptive.gradient import Change, PairGradient
from graphsiege.attacks.adaptive.imitation import Imitation
from graphsiege.attacks.adaptive.ridge import Ridge
from graphsiege.attacks.adaptive.votes import Votes
from graphsiege.graph.dataset import Task
from graphsiege.graph.goal import Goal
from graphsiege.numerics.sparse import SparseMatrix

# Over a search the sharpness grows by this multiple of itself, so that the loss turns into the count of errors.
SHARPENING = 3
# The votes are the real model and no stand-in, so even a narrow win against them is worth having.
VOTE_SHARPNESS = 2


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
        self.votes = Votes(imitation.votes, task, guesses) if imitation.votes else None
        if self.votes:
            guesses = self.votes.logits(whole).argmax(1)
            self.level, self.sharpness = None, VOTE_SHARPNESS * sharpness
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
        adjacency = self._adjacency(partly_flipped(self.clean, pairs, amounts))
        learns = self.retrains and not self.votes
        if learns:
            self.ridge.fit(adjacency)
        scores = self.votes.logits(adjacency) if self.votes else self.ridge.scores(adjacency)
        sharpness = self.sharpness * (1 + SHARPENING * done**2)
        beliefs = (sharpness * self._standardised(scores)).softmax(1).index_select(0, self.goal.nodes)
        total = loss = -self.goal.mean(beliefs.gather(1, self.goal.known_labels[:, None])[:, 0])
        if learns:
            total = loss + self.ridge.through_training(adjacency, scores, loss)
        return loss.item(), PairGradient(total, [adjacency.change])

    def _standardised(self, scores: Tensor) -> Tensor:
        """Scores are brought to one size, since merely shrinking them changes no prediction."""
        if self.level is not None:
            scores = scores - scores.mean(0) + self.level
        scores = scores - scores.mean(1, keepdim=True)
        sizes = scores.square().mean(1, keepdim=True)
        # A node's own size counts too, or a few hubs would set the scale.
        return scores * (sizes.mean() + sizes / 2).clamp(min=1e-20).rsqrt()
