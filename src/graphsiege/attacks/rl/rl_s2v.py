"""RL-S2V."""

from typing import ClassVar, NamedTuple

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor

from graphsiege.attacks.engine.snapshot import Snapshot
from graphsiege.attacks.knowledge import Knowledge
from graphsiege.attacks.rl.learning import Environment, Policy, QueryAttacker, best_in_groups
from graphsiege.numerics.randomness import gumbel
from graphsiege.numerics.sparse import Pattern, offsets
from graphsiege.numerics.stacked import picker

FINAL_EXPLORATION = 0.05
MARKERS = 3


class RlS2v(QueryAttacker):
    """Dai et al. (ICML 2018): Q-learning picks a node beside the target, then one of that node's edges to delete.

    All targets are played in one graph, so one query rewards them all and each episode is a batch, with no replay.
    """

    needs_targets: ClassVar[bool] = True
    flips_per_target: ClassVar[int | None] = 1

    episodes: PositiveInt = 500
    lr: NonNegativeFloat = 0.003

    def policy(self, knowledge: Knowledge, predictions: Tensor, source: torch.Generator) -> Policy:
        return QPolicy(knowledge, predictions, self.hidden, source)


class Choices(NamedTuple):
    """One entry for each target and each first node beside it that has an edge to delete."""

    slot: Tensor
    """The target's position."""
    firsts: Tensor
    seconds: Pattern
    """A row for each entry, with the other ends of those edges."""


def _choices(environment: Environment, step: int) -> Choices:
    targets, budgets = environment.knowledge.required_targets()
    looped = environment.state.looped.pattern
    near, _ = looped.select(targets)
    edges, _ = looped.select(near.col)
    usable = environment.rules.allows(torch.stack([near.col[edges.row], edges.col], 1))
    usable &= (budgets > step)[near.row][edges.row]
    entries, counts = edges.row[usable].unique_consecutive(return_counts=True)
    seconds = Pattern(offsets(counts), edges.col[usable], (len(entries), looped.shape[1]))
    return Choices(near.row[entries], near.col[entries], seconds)


class QPolicy(Policy):
    def __init__(self, knowledge: Knowledge, predictions: Tensor, hidden: int, source: torch.Generator) -> None:
        super().__init__(source)
        self.predictions, self.degree = predictions, knowledge.graph.degree
        self.opening: Choices | None = None
        self.embed, self.mix = self.glorot(knowledge.graph.num_features, hidden), self.glorot(hidden, hidden)
        # One head values the first node. The other values the second, given the first.
        self.heads = torch.nn.ParameterList(self.glorot(count * (hidden + MARKERS), hidden) for count in (1, 2))
        self.outputs = torch.nn.ParameterList(self.glorot(hidden, hidden) for _ in range(2))

    def node_states(self, state: Snapshot) -> Tensor:
        sizes = state.x.with_values(state.x.values.abs()).row_sums().clamp(min=1)
        own = (state.x @ self.embed) * sizes.rsqrt()[:, None]
        return (own + (state.walk @ own.relu()) @ self.mix).relu()

    def q(self, states: Tensor, targets: Tensor, *chosen: Tensor) -> Tensor:
        target, *others = (picker(nodes, len(states), states) @ states for nodes in (targets, *chosen))
        for nodes in chosen:
            markers = [nodes == targets, self.predictions[nodes] == self.predictions[targets], 1 / self.degree[nodes]]
            others.append(torch.stack([marker.to(states) for marker in markers], 1))
        head = len(chosen) - 1
        return (((torch.cat(others, 1) @ self.heads[head]).relu() @ self.outputs[head]) * target).sum(1)

    def pick(self, values: Tensor, groups: Tensor, exploration: float) -> Tensor:
        draws = torch.rand(int(groups.max()) + 1, generator=self.source, device="cpu").to(values)
        return best_in_groups(torch.where(draws[groups] < exploration, gumbel(values, self.source), values), groups)

    def play(self, environment: Environment, elapsed: float) -> Tensor | None:
        targets, budgets = environment.knowledge.required_targets()
        # Every episode starts from the clean graph.
        self.opening = self.opening or _choices(environment, 0)
        exploration, steps = max(FINAL_EXPLORATION, 1 - elapsed / 0.8), []
        for step in range(int(budgets.max())):
            slot, firsts, seconds = _choices(environment, step) if step else self.opening
            if not len(slot):
                break
            states = self.node_states(environment.state)
            with torch.no_grad():
                by_first = self.q(states, targets[slot], firsts)
                chosen = self.pick(by_first, slot, exploration)
                edges, _ = seconds.select(chosen)
                pairs, owner = torch.stack([firsts[chosen][edges.row], edges.col], 1), slot[chosen][edges.row]
                by_second = self.q(states, targets[owner], *pairs.T)
            pairs, playing = pairs[self.pick(by_second, owner, exploration)], targets[slot[chosen]]
            first_error = self.q(states, playing, pairs[:, 0]) - by_second[best_in_groups(by_second, owner)]
            prospect = by_first[best_in_groups(by_first, slot)]
            steps.append((slot[chosen], first_error, self.q(states, playing, *pairs.T), prospect))
            environment.edit(pairs)
        if not steps:
            return None
        # One-step targets, undiscounted: the best value of the next step, or after the last step the reward.
        future, errors = 2 * (environment.ask()[targets] > 0).to(self.mix) - 1, []
        for slots, first_error, value, prospect in reversed(steps):
            errors += [first_error, value - future[slots]]
            future = future.index_copy(0, slots, prospect)
        return torch.cat(errors).square().mean()
