"""Hill climbing for many rows of features at once. A graph network is local, so one query judges them all."""

from abc import ABC, abstractmethod

import torch
from sklearn.linear_model import Ridge
from torch import Tensor

from graphsiege.attacks.rows.judge import Judge, Seen, with_rows
from graphsiege.graph.graph import Graph
from graphsiege.numerics.randomness import sample_indices
from graphsiege.numerics.sparse import SparseMatrix

RIDGE = 10.0
# Of the rows that move in one step. Their gradient needs every entry stored.
ENTRIES_PER_STEP = 2**21
# A query without a gradient is cheaper and learns less, so there are this many times more.
BLIND_STEPS = 3
# About so many columns of a row move at random in one blind step.
RANDOM_COLUMNS = 3
# A gradient may be flat or misleading, so this share of the rows moves blindly even where there is one.
BLIND_SHARE = 0.2


def linear_guide(graph: Graph, units: Tensor, logits: Tensor) -> Tensor:
    """[columns, classes]: what one unit more of each feature goes with in `logits` [nodes, classes]."""
    x = graph.x.scaled(columns=1 / units).to_scipy().astype(float)
    fitted = Ridge(RIDGE, solver="sparse_cg").fit(x, logits.nan_to_num(0, 0, 0).double().cpu().numpy())
    return torch.from_numpy(fitted.coef_.T).to(units)


def by_largest(slopes: Tensor) -> Tensor:
    """Each row divided by its largest size."""
    return slopes / slopes.abs().amax(1, keepdim=True).clamp(min=torch.finfo(slopes.dtype).tiny)


class Climb(ABC):
    """Each step moves every row along its slopes or at random, and keeps the moves that the victim suffered from."""

    judge: Judge
    source: torch.Generator
    units: Tensor
    """[columns]: what a step of 1 is in each."""
    free: Tensor
    """[columns]: a mask of those that may move."""
    guide: Tensor
    """A `linear_guide`, which stands in for gradients."""
    step_range: tuple[float, float]

    @abstractmethod
    def placed(self, nodes: Tensor, old: Tensor, wished: Tensor, steps: Tensor) -> Tensor:
        """Allowed rows for these nodes, near the `wished` ones, which are `steps` away from the `old`."""

    @abstractmethod
    def credit(self, nodes: Tensor, values: Tensor) -> Tensor:
        """[nodes, width]: what each of these rows answers for, of `values` [real nodes, width]."""

    def teams(self, nodes: Tensor) -> Tensor:
        """Numbers below `len(nodes)`. Rows that share their credit learn only if they draw the same moves."""
        return torch.arange(len(nodes), device=nodes.device)

    def climbed(self, seen: Seen, nodes: Tensor, steps: int, progress: float) -> Seen:
        done = 0.0
        while done < steps and len(nodes):
            some = sample_indices(len(nodes), max(1, ENTRIES_PER_STEP // len(self.units)), self.source).to(nodes.device)
            seen = self._stepped(seen, nodes[some], progress)
            done += 1 if self.judge.has_gradients else 1 / BLIND_STEPS
        return seen

    def _stepped(self, seen: Seen, nodes: Tensor, progress: float) -> Seen:
        old, teams = seen.graph.x.rows(nodes).dense, self.teams(nodes)
        shortest, longest = self.step_range
        steps = shortest * (longest / shortest) ** self._uniform(teams, 1)
        wished = old + steps * self._directions(seen, nodes, teams, progress) * self.units
        new = self.placed(nodes, old, wished, steps)
        tried = self.judge(with_rows(seen.graph, nodes, SparseMatrix.from_dense(new)))
        gains = tried.harm(progress) - seen.harm(progress)
        better = torch.where(self.credit(nodes, gains[:, None]) > 0, new, old)
        choices = [seen, tried]
        if not torch.equal(better, old) and not torch.equal(better, new):
            choices.append(self.judge(with_rows(seen.graph, nodes, SparseMatrix.from_dense(better))))
        return max(choices, key=lambda choice: choice.harm(progress).sum().item())

    def _directions(self, seen: Seen, nodes: Tensor, teams: Tensor, progress: float) -> Tensor:
        slopes = self.guessed_slopes(seen, nodes) * self._uniform(teams, 1).square()
        draws = self._uniform(teams, len(self.units)) * max(1, int(self.free.sum()) / RANDOM_COLUMNS)
        blind = slopes + torch.where(draws < 1, 2 * draws - 1, 0)
        gradient = self.judge.gradient(seen.graph, nodes, progress)
        if gradient is None:
            return blind
        is_blind = (self._uniform(teams, 1) < BLIND_SHARE) | ~gradient.any(1, keepdim=True)
        return torch.where(is_blind, blind, by_largest(gradient * self.units * self.free))

    def guessed_slopes(self, seen: Seen, nodes: Tensor) -> Tensor:
        wishes = seen.wishes * seen.damage.weights[:, None]
        return by_largest(self.credit(nodes, wishes) @ self.guide.T * self.free)

    def _uniform(self, teams: Tensor, width: int) -> Tensor:
        return torch.rand(len(teams), width, generator=self.source, device="cpu").to(self.units)[teams]
