"""The attacker who changes its numbers a little."""

import math
from typing import ClassVar

import torch
from pydantic import PositiveFloat
from torch import Tensor

from graphsiege.attacks.knowledge import Knowledge
from graphsiege.attacks.rows.attacker import RowAttacker
from graphsiege.attacks.rows.climb import Climb, linear_guide
from graphsiege.attacks.rows.judge import Judge, Seen, with_rows
from graphsiege.attacks.threat import ThreatModel
from graphsiege.errors import InputError, NotApplicable
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.dataset import Dataset
from graphsiege.graph.flips import Flips
from graphsiege.graph.permissions import UNLIMITED, Permissions
from graphsiege.graph.perturbations.shifts import Shifts, shift_limits
from graphsiege.graph.valid_rows import categories, number_marks
from graphsiege.graph.value_ranges import ValueRanges, standard_deviations
from graphsiege.numerics.memory import block_rows, require_memory
from graphsiege.numerics.randomness import generator
from graphsiege.numerics.sparse import SparseMatrix
from graphsiege.progress import progress

ROUNDS = 6
STEPS_PER_ROUND = 4
JOINT_STEPS = 12
# Of the graphs that a search holds at once, with their indices.
BYTES_PER_ENTRY = 200


class Shift(RowAttacker):
    """Moves the numbers of the nodes that it controls, or else of those that it aims at, within their valid ranges.

    The budget counts the nodes that move, and by default all of them may.
    """

    default_rate: ClassVar[float] = 1.0
    flips_per_target: ClassVar[int | None] = 1

    size: PositiveFloat = 0.5
    """How far a number may move, in standard deviations of its column."""

    @property
    def threat(self) -> ThreatModel:
        return ThreatModel(
            labels="targets" if self.oracle else "train", victim="weights", changes_edges=False, changes_features=True
        )

    def budget_unit(self, dataset: Dataset) -> int:
        return dataset.graph.num_nodes

    def attack(self, knowledge: Knowledge, budget: int, constraints: Constraints, seed: int) -> Shifts:
        if any(quota > 1 for _, quota in constraints.quotas):
            raise InputError(
                "targets.budget would have no effect, since shift moves each target once; set attacker.size"
            )
        leeway = Leeway(knowledge, constraints, self.size)

        def search(judge: Judge, length: float) -> Shifts:
            moved = ShiftSearch(judge, leeway, seed).best(budget, length).graph
            entries = Flips.between(knowledge.graph, moved).features
            nodes, rows = torch.unique(entries[:, 0], return_inverse=True)
            values = moved.x.rows(nodes).dense[rows, entries[:, 1]]
            return Shifts(entries, values, values.new_tensor(self.size))

        found = self.strongest(search, knowledge, seed)
        knowledge.findings.update(moved_nodes=found.cost())
        return found


class Leeway:
    """Which numbers may move, and how far."""

    def __init__(self, knowledge: Knowledge, constraints: Constraints, size: float) -> None:
        self.x, self.allowed = knowledge.graph.x, Permissions(knowledge.graph, constraints)
        self.ranges, self.marks = ValueRanges.of(self.x), number_marks(knowledge.encoding)
        reach = size * standard_deviations(self.x)
        self.units = torch.where(reach > 0, reach, 1)
        self.reach = torch.where(self.ranges.whole, reach.floor(), reach)
        self.free = self.allowed.free_columns & (self.reach > 0)
        for columns in [*categories(knowledge.graph, knowledge.encoding), list(self.marks.values())]:
            self.free[columns] = False
        if not self.free.any():
            raise NotApplicable(
                f"no feature can move by {size:g} standard deviations: each is fixed, a category, or a whole number "
                "for which that is less than 1"
            )
        self.most_columns = min(int(self.free.sum()), constraints.max_per_node or UNLIMITED)

    def nearest(self, nodes: Tensor, wished: Tensor) -> Tensor:
        """The allowed rows of these nodes that are closest to the wished ones. A missing number stays missing."""
        clean = self.x.rows(nodes).dense
        columns = torch.arange(clean.shape[1], device=clean.device)
        rows = self.ranges.nearest(columns, wished.clamp(*shift_limits(clean, self.reach)))
        moves = self.free & (rows != clean)
        moves[:, list(self.marks)] &= clean[:, list(self.marks.values())] == 0
        if self.most_columns < self.free.sum():
            urge = ((wished - clean) / self.units).abs() * moves
            moves &= torch.zeros_like(moves).scatter_(1, urge.topk(self.most_columns).indices, True)
        return torch.where(moves, rows, clean)


class ShiftSearch(Climb):
    """Moves all nodes that it may, and then leaves out those that gain least until the rest fit the budget."""

    step_range = (0.3, 30.0)

    def __init__(self, judge: Judge, leeway: Leeway, seed: int) -> None:
        self.judge, self.leeway, self.graph, self.source = judge, leeway, judge.clean.graph, generator(seed, 11)
        self.units, self.free = leeway.units, leeway.free
        self.guide = linear_guide(self.graph, self.units, judge.clean.logits.mean(1))
        self.is_aimed_at, allowed = judge.damage.weights > 0, leeway.allowed
        may_move = self.is_aimed_at if allowed.constraints.controlled is None else allowed.controlled
        self.candidates = (may_move & allowed.controlled & (allowed.room > 0)).nonzero()[:, 0]

    def best(self, budget: int, length: float) -> Seen:
        nodes, seen, rounds = self._shortlist(budget), self.judge.clean, max(3, round(ROUNDS * length**0.5))
        needed = BYTES_PER_ENTRY * len(nodes) * self.leeway.most_columns
        require_memory(needed, self.graph.device, "shift", "lower the rate, or set constraints.max_per_node")
        graph = self.graph
        for some in nodes.split(block_rows(graph.num_features)):
            wished = graph.x.rows(some).dense + self.step_range[1] * self.guessed_slopes(seen, some) * self.units
            graph = with_rows(graph, some, SparseMatrix.from_dense(self.leeway.nearest(some, wished)))
        seen = self.judge(graph)
        with progress("Shift", rounds, "round") as bar:
            for done in range(rounds):
                if len(nodes) > budget and done:
                    seen, nodes = self._fewer(seen, nodes, 2 * budget if done == 1 else budget)
                seen = self.climbed(seen, nodes, math.ceil(STEPS_PER_ROUND * length**0.5), done / (rounds - 1))
                bar.update()
        self._move_together(nodes, math.ceil(JOINT_STEPS * length))
        return self.judge.worst

    def _move_together(self, nodes: Tensor, steps: int) -> None:
        """Signed gradient steps on the whole harm, in which a node that has turned may help a neighbour."""
        graph, nodes = self.judge.worst.graph, nodes[: block_rows(len(self.units))]
        for done in range(steps if len(nodes) else 0):
            gradient = self.judge.gradient(graph, nodes, done / steps)
            if gradient is None:
                return
            wished = graph.x.rows(nodes).dense + (1 - done / steps) * gradient.sign() * self.units
            graph = self.judge(
                with_rows(graph, nodes, SparseMatrix.from_dense(self.leeway.nearest(nodes, wished)))
            ).graph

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
        return self.leeway.nearest(nodes, wished)
