"""What RWCS and InfMax share: choose a few nodes from the edges alone, and add one vector to their features."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Annotated, ClassVar, Literal

import torch
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor

from graphsiege.attacks.attacker import Attacker
from graphsiege.attacks.engine.snapshot import Snapshot
from graphsiege.attacks.knowledge import Knowledge
from graphsiege.attacks.objectives.gcn import GcnObjective
from graphsiege.attacks.objectives.surrogates import gcn_layers, guessed_labels, train_surrogate
from graphsiege.attacks.rules import Rules
from graphsiege.attacks.threat import Mode, ThreatModel
from graphsiege.defenses.gcn import Gcn
from graphsiege.errors import InputError, NotApplicable
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.flips import Flips, exact
from graphsiege.graph.value_ranges import ValueRanges
from graphsiege.numerics.randomness import generator, sample_indices
from graphsiege.progress import progress
from graphsiege.settings import DropoutRate


class FeatureVectorAttacker(Attacker):
    """Each changed feature entry costs `beta`, so the budget buys budget / (beta · columns) nodes."""

    default_mode: ClassVar[Mode] = "evasion"

    walk_length: PositiveInt = 4
    hub_share: DropoutRate = 0.1
    """This share of the nodes, those of highest degree, is out of reach."""
    column_share: Annotated[float, Field(gt=0, le=1)] = 0.02
    magnitude: PositiveFloat = 1.0
    """In units of the mean sum of a node's features, since the papers add 1 to rows that sum to 1."""
    perturbation: tuple[tuple[NonNegativeInt, float], ...] | None = None
    """(column, amount) pairs to add, in the user's units. None: the signs of the gradient of the attacker's own GCN."""
    valid_values: bool = True
    """Each sum is moved to the nearest value that its column can take, unless `perturbation` names the amounts.

    The papers add the vector regardless.
    """
    beta: PositiveFloat = 1.0
    at_random: bool = False
    """The control: the same vector, added at randomly chosen nodes within reach."""

    def idle_settings(self) -> dict[str, str]:
        idle = super().idle_settings()
        if self.perturbation:
            idle |= dict.fromkeys(("column_share", "magnitude"), "perturbation names the columns and amounts")
        if self.at_random:
            idle["walk_length"] = "at_random=true"
        return idle

    @property
    def threat(self) -> ThreatModel:
        labels: Literal["none", "train"] = "none" if self.perturbation else "train"
        any_values = bool(self.perturbation) or not self.valid_values
        return ThreatModel(labels=labels, changes_edges=False, changes_features=True, any_values=any_values)

    @property
    def feature_cost(self) -> float:
        return self.beta

    @abstractmethod
    def select(self, state: Snapshot, eligible: Tensor, count: int) -> Tensor:
        """`count` nodes out of the mask `eligible`."""

    def attack(self, knowledge: Knowledge, budget: int, constraints: Constraints, seed: int) -> Flips:
        if knowledge.targets is not None:
            raise NotApplicable("it chooses nodes by their reach over the whole graph, so it has no targeted form")
        graph, rules, state = knowledge.graph, Rules(knowledge.graph, constraints), Snapshot.of(knowledge.graph)
        affordable = int(budget / exact(self.beta))
        columns, amounts = self._vector(
            knowledge, rules, state, min(affordable, constraints.max_per_node or affordable), seed
        )
        count = affordable // max(1, len(columns))
        ceiling = graph.degree.sort(descending=True).values[int(self.hub_share * graph.num_nodes)]
        eligible = rules.active & (graph.degree <= ceiling)
        pool = eligible.nonzero()[:, 0]
        _require_nodes(count, len(pool))
        if self.at_random:
            nodes = pool[sample_indices(len(pool), count, generator(seed)).to(graph.device)]
        else:
            nodes = self.select(state, eligible, count)
        before = graph.x.rows(nodes).dense[:, columns]
        after = before + amounts
        if not self.threat.any_values:
            after = ValueRanges.of(graph.x).nearest(columns, after)
        changed = (after != before).flatten()
        return Flips(graph.edges[:0], torch.cartesian_prod(nodes, columns)[changed], after.flatten()[changed])

    def _vector(
        self, knowledge: Knowledge, rules: Rules, state: Snapshot, most: int, seed: int
    ) -> tuple[Tensor, Tensor]:
        """At most `most` columns, and what is added in each."""
        x, free = state.x, rules.free_columns.nonzero()[:, 0]
        if self.perturbation:
            columns = free.new_tensor([column for column, _ in self.perturbation])
            if not torch.isin(columns, free).all() or len(columns.unique()) < len(columns):
                raise InputError("attacker.perturbation names a column twice, or one that is fixed or does not exist")
            if len(columns) > most:
                raise InputError(f"attacker.perturbation has {len(columns)} columns, but a node may change only {most}")
            return columns, x.values.new_tensor([amount for _, amount in self.perturbation])
        if not len(free):
            raise NotApplicable("it changes only features, and every feature column is fixed")
        slopes = _summed_gradient(knowledge.scaled(), seed)
        amounts = slopes.sign() * self.magnitude * x.values.abs().sum() / state.num_nodes
        gains = slopes.abs()
        if self.valid_values:
            # A column is of no use in a direction in which most nodes are at its end already.
            ranges, means = ValueRanges.of(x), x.column_sums(x.values) / state.num_nodes
            room = torch.where(slopes > 0, ranges.highest - means, means - ranges.lowest)
            gains = gains * room / (ranges.highest - ranges.lowest).clamp(min=torch.finfo(room.dtype).tiny)
        columns = free[gains[free].topk(min(most, max(1, round(self.column_share * len(free))))).indices]
        return columns, amounts[columns]

    def arrivals(self, state: Snapshot) -> Tensor:
        """For each node, how many walks are expected to end there if one starts at every node."""
        arrivals = torch.ones_like(state.scale)
        for _ in range(self.walk_length):
            arrivals = state.walk.T @ arrivals
        return arrivals[:, 0]


@torch.enable_grad()
def _summed_gradient(knowledge: Knowledge, seed: int) -> Tensor:
    """Of the goal's loss under a GCN by the features, summed over the nodes: the effect of adding one vector to all."""
    task, state = knowledge.task, Snapshot.of(knowledge.graph)
    model = train_surrogate(Gcn(), task, seed)
    objective = GcnObjective(gcn_layers(model), knowledge.goal.guessing(guessed_labels(model, task)), "ce")
    first = objective.layers[0][0]
    shift = first.new_zeros(len(first), requires_grad=True)
    loss = objective.loss(objective.logits(state.x @ first + shift @ first, state.propagate))
    return torch.autograd.grad(loss, shift)[0]


def _require_nodes(count: int, available: int) -> None:
    if count > available:
        raise InputError(f"the budget buys {count} nodes, but only {available} can be chosen; lower the rate")


def spread_greedily(
    state: Snapshot, eligible: Tensor, count: int, gains: Callable[[list[int], Tensor], Tensor]
) -> Tensor:
    """Takes the node of highest gain given those chosen, the last of equals, and rules out its neighbours.

    `gains` gets the chosen nodes and a mask of those still eligible.
    """
    chosen: list[int] = []
    eligible = eligible.clone()
    with progress("Choosing nodes", count, "node") as bar:
        while len(chosen) < count:
            if not eligible.any():
                _require_nodes(count, len(chosen))
            chosen.append(len(eligible) - 1 - int(gains(chosen, eligible).masked_fill(~eligible, -1).flip(0).argmax()))
            eligible[state.looped.rows(state.looped.col.new_tensor(chosen[-1:])).col] = False
            bar.update()
    return state.looped.col.new_tensor(chosen)
