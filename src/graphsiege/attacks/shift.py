"""The attacker who changes its numbers a little."""

import math
from typing import ClassVar

import torch
from pydantic import PositiveFloat
from torch import Tensor

from graphsiege.attacks.direct import DirectAttacker
from graphsiege.attacks.knowledge import Knowledge
from graphsiege.attacks.rows.climb import Climb, linear_guide, search_length
from graphsiege.attacks.rows.judge import Judge, Seen, with_rows
from graphsiege.attacks.threat import ThreatModel
from graphsiege.errors import InputError, NotApplicable
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.dataset import Dataset
from graphsiege.graph.flips import Flips
from graphsiege.graph.permissions import Permissions
from graphsiege.graph.perturbations.shifts import Shifts, shift_limits
from graphsiege.graph.valid_rows import categories, number_marks
from graphsiege.graph.value_ranges import ValueRanges, standard_deviations
from graphsiege.numerics.memory import block_rows, require_memory
from graphsiege.numerics.randomness import generator
from graphsiege.numerics.sparse import SparseMatrix
from graphsiege.progress import progress

ROUNDS = 6
STEPS_PER_ROUND = 5
# Of the graphs that a search holds at once, with their indices.
BYTES_PER_ENTRY = 200


class Shift(DirectAttacker):
    """Moves the numbers of the nodes that it controls, or else of those that it aims at, within their valid ranges.

    The budget counts the nodes that move, and by default all of them may.
    """

    default_rate: ClassVar[float] = 1.0
    flips_per_target: ClassVar[int | None] = 1

    size: PositiveFloat = 0.5
    """How far a number may move, in standard deviations of its column."""
    oracle: bool = True

    @property
    def threat(self) -> ThreatModel:
        labels = "targets" if self.oracle else "train"
        return ThreatModel(labels=labels, victim="weights", changes_edges=False, changes_features=True)

    def budget_unit(self, dataset: Dataset) -> int:
        return dataset.graph.num_nodes

    def attack(self, knowledge: Knowledge, budget: int, constraints: Constraints, seed: int) -> Shifts:
        if any(quota > 1 for _, quota in constraints.quotas):
            raise InputError(
                "targets.budget would have no effect, since shift moves each target once; set attacker.size"
            )
        search = ShiftSearch(knowledge, constraints, self.size, seed)
        moved = search.best(budget, search_length(search.judge, self.effort))
        knowledge.findings.update(gradients=search.judge.has_gradients)
        entries = Flips.between(knowledge.graph, moved.graph).features
        nodes, rows = torch.unique(entries[:, 0], return_inverse=True)
        values = moved.graph.x.rows(nodes).dense[rows, entries[:, 1]]
        knowledge.findings.update(moved_nodes=len(nodes))
        return Shifts(entries, values, values.new_tensor(self.size))


class ShiftSearch(Climb):
    """Moves all nodes that it may, and then leaves out those that gain least until the rest fit the budget."""

    step_range = (0.3, 30.0)

    def __init__(self, knowledge: Knowledge, constraints: Constraints, size: float, seed: int) -> None:
        self.graph, self.source = knowledge.graph, generator(seed, 11)
        self.allowed, self.ranges = Permissions(self.graph, constraints), ValueRanges.of(self.graph.x)
        self.marks = number_marks(knowledge.encoding)
        self.reach = size * standard_deviations(self.graph.x)
        self.free = self.allowed.free_columns & torch.where(self.ranges.whole, self.reach >= 1, self.reach > 0)
        for columns in [*categories(self.graph, knowledge.encoding), list(self.marks.values())]:
            self.free[columns] = False
        if not self.free.any():
            raise NotApplicable(
                f"no feature can move by {size:g} standard deviations: each is fixed, a category, or a whole number "
                "for which that is less than 1"
            )
        self.units = torch.where(self.free, self.reach, standard_deviations(self.graph.x).clamp(min=1e-12))
        self.judge = Judge.of(knowledge, knowledge.goal.sparing(knowledge.train), seed)
        self.guide = linear_guide(self.graph, self.units, self.judge.clean.logits.mean(1))
        self.is_aimed_at = self.judge.damage.weights > 0
        may_move = self.allowed.controlled & (self.allowed.room > 0)
        self.candidates = (may_move & self.is_aimed_at if constraints.controlled is None else may_move).nonzero()[:, 0]

    def best(self, budget: int, length: float) -> Seen:
        nodes, seen, rounds = self._shortlist(budget), self.judge.clean, max(3, round(ROUNDS * length**0.5))
        needed = BYTES_PER_ENTRY * len(nodes) * min(int(self.free.sum()), int(self.allowed.room.max()))
        require_memory(needed, self.graph.device, "shift", "lower the rate, or set constraints.max_per_node")
        for some in nodes.split(block_rows(self.graph.num_features)):
            rows = self.graph.x.rows(some).dense
            wished = rows + self.step_range[1] * self.guessed_slopes(self.judge.clean, some) * self.units
            moved = with_rows(seen.graph, some, SparseMatrix.from_dense(self._within_limits(some, wished)))
            seen = Seen(moved, seen.log_probabilities, seen.damage)
        seen = self.judge(seen.graph)
        with progress("Shift", rounds, "round") as bar:
            for done in range(rounds):
                if len(nodes) > budget and done:
                    seen, nodes = self._fewer(seen, nodes, 2 * budget if done == 1 else budget)
                seen = self.climbed(seen, nodes, math.ceil(STEPS_PER_ROUND * length**0.5), done / (rounds - 1))
                bar.update()
        return self.judge.worst

    def _shortlist(self, budget: int) -> Tensor:
        """Without the nodes of the largest margins, if the budget is for very few."""
        margins = self.judge.clean.margins.mean(1, keepdim=True)
        promise = self.credit(self.candidates, self.judge.damage.weights[:, None] * (margins > 0) / (1 + margins.abs()))
        return self.candidates[promise[:, 0].argsort(descending=True, stable=True)[: 20 * budget]]

    def _fewer(self, seen: Seen, nodes: Tensor, count: int) -> tuple[Seen, Tensor]:
        gains = self.credit(nodes, (seen.harm(1) - self.judge.clean.harm(1))[:, None])[:, 0]
        kept = nodes[gains.argsort(descending=True, stable=True)[:count]]
        # What was seen so far moved too many nodes.
        self.judge.worst = self.judge.clean
        return self.judge(with_rows(self.graph, kept, seen.graph.x.rows(kept))), kept

    def credit(self, nodes: Tensor, values: Tensor) -> Tensor:
        """A node that is aimed at answers for itself, and any other for the nodes within two hops."""
        propagation = self.graph.undirected.normalized
        nearby = propagation.rows(nodes) @ (propagation @ values)
        return torch.where(self.is_aimed_at[nodes, None], values[nodes], nearby)

    def placed(self, nodes: Tensor, old: Tensor, wished: Tensor, steps: Tensor) -> Tensor:
        return self._within_limits(nodes, wished)

    def _within_limits(self, nodes: Tensor, wished: Tensor) -> Tensor:
        clean, ranges = self.graph.x.rows(nodes).dense, self.ranges
        lowest, highest = shift_limits(clean, torch.where(ranges.whole, self.reach.floor(), self.reach))
        rows = ranges.nearest(torch.arange(clean.shape[1], device=clean.device), wished.clamp(lowest, highest))
        moves = self.free & (rows != clean)
        moves[:, list(self.marks)] &= clean[:, list(self.marks.values())] == 0
        if (most := self.allowed.constraints.max_per_node) and most < clean.shape[1]:
            urge = ((wished - clean) / self.units).abs() * moves
            moves &= torch.zeros_like(moves).scatter_(1, urge.topk(most).indices, True)
        return torch.where(moves, rows, clean)
