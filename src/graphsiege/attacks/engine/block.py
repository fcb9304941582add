"""Projected gradient ascent through the victim itself, on a block of pairs that is drawn anew at each step."""

from collections.abc import Callable

import torch
from torch import Tensor

from graphsiege.attacks.engine.damage import Damage, Scores, with_guesses
from graphsiege.attacks.engine.projected import projection_shift
from graphsiege.attacks.rules import Rules
from graphsiege.errors import NotApplicable
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.flips import Flips
from graphsiege.graph.goal import Goal
from graphsiege.graph.graph import Graph, key_pairs
from graphsiege.numerics.randomness import generator, sample_indices
from graphsiege.numerics.sparse import SparseMatrix
from graphsiege.progress import progress

STEPS = 32
MIN_STEPS = 8
STEPS_PER_ROUNDING = 4
MIN_BLOCK = 20_000
PAIRS_PER_FLIP = 16
STEP_SIZE = 0.6
# No slope counts for more than this many typical ones, since a steep one soon levels off.
CLIP = 1.5
# By the last step each variable grows by this share of itself, which forces them towards 0 or 1.
HARDENING = 1.0
# The relaxation is too coarse for the lowest temperatures.
COOLING = 0.4
# By how many typical margins pairs of weight 0 may move the logits on average, for rounding errors.
NEUTRAL = 1e-2


def partly_flipped(graph: Graph, pairs: Tensor, shares: Tensor) -> Graph:
    """The graph whose adjacency has moved by `shares` at `pairs`. It stores an entry for each, even a zero."""
    changes, adjacency = torch.where(graph.has_edges(pairs), -shares, shares), graph.adjacency
    if not graph.directed:
        pairs, changes = torch.cat([pairs, pairs.flip(1)]), changes.repeat(2)
    moved = adjacency + SparseMatrix.from_entries(pairs[:, 0], pairs[:, 1], changes, adjacency.shape)
    return Graph(moved, graph.x, graph.directed, graph.given)


class BlockSearch:
    """After Geisler et al. (NeurIPS 2021), with a block that favours weak nodes and the ends of the best pairs so far.

    `differentiable` gives the victim's scores on a graph with any weights in its adjacency.
    """

    def __init__(
        self,
        scores: Scores,
        differentiable: Callable[[Graph], Tensor],
        graph: Graph,
        goal: Goal,
        constraints: Constraints,
        seed: int,
    ) -> None:
        self.scores, self.differentiable, self.graph = scores, differentiable, graph
        self.constraints, self.rules, self.source = constraints, Rules(graph, constraints), generator(seed, 4)
        self.clean = scores(graph)
        self.goal = with_guesses(goal, self.clean)
        self.damage = Damage(self.goal, self.clean)
        self.margins = self.damage.margins(self.damage.logits(self.clean))
        self.pairs, self.shares = graph.edges[:0], self.clean.new_zeros(0)
        self.steepest = self.pairs
        self.removable = graph.edges[self.rules.allows(graph.edges)]

    def best(self, budget: int, effort: float) -> Flips:
        steps = max(MIN_STEPS, round(effort * STEPS))
        lowest, best = self.goal.merit(self.clean), Flips(self.pairs)
        with progress("Gradient ascent", steps, "step") as bar:
            for step in range(steps):
                self._refill(max(MIN_BLOCK, PAIRS_PER_FLIP * budget))
                if not len(self.pairs):
                    break
                self._ascend(budget, step / (steps - 1))
                if (steps - 1 - step) % STEPS_PER_ROUNDING == 0:
                    ranked = self.pairs[self.shares.argsort(descending=True, stable=True)]
                    flips = Flips(Rules(self.graph, self.constraints).accept(ranked, budget))
                    scores = self.scores(flips.apply(self.graph))
                    if not scores.isnan().any() and (merit := self.goal.merit(scores)) <= lowest:
                        lowest, best = merit, flips
                bar.update()
        return best

    def _draw(self, weights: Tensor, count: int) -> Tensor:
        return torch.multinomial(weights.cpu() + 1e-30, count, True, generator=self.source).to(weights.device)

    def _refill(self, count: int) -> None:
        """Adds allowed pairs, with a share of 0."""
        graph, rules = self.graph, self.rules
        weakness = self.damage.weights / (1 + self.margins.abs().mean(1) * (graph.degree + 1))
        near_weak = weakness + 0.05 * (graph.undirected.normalized @ weakness[:, None])[:, 0] + 1e-9
        proven = torch.bincount(self.steepest.flatten(), minlength=graph.num_nodes) + 1e-9
        anyone, is_open = torch.ones_like(weakness), (rules.room > 0) & ~rules.has_quota
        drawn = [self.removable[sample_indices(len(self.removable), count // 4, self.source)]]
        kinds = [(near_weak, anyone), (near_weak, proven), (proven, near_weak), (proven, proven)]
        for own, other in kinds:
            ends = [self._draw(weights, count // len(kinds)) for weights in (own * rules.active, other * is_open)]
            drawn.append(torch.stack(ends, 1))
        fresh = torch.cat(drawn)
        keys, places = graph.keys(torch.cat([self.pairs, fresh[rules.allows(fresh)]])).unique(return_inverse=True)
        self.shares = self.shares.new_zeros(len(keys)).index_copy_(0, places[: len(self.pairs)], self.shares)
        self.pairs = key_pairs(keys, graph.num_nodes)

    @torch.enable_grad()
    def _gradient(self, elapsed: float) -> Tensor:
        shares = self.shares.clone().requires_grad_()
        try:
            logits = self.damage.logits(self.differentiable(partly_flipped(self.graph, self.pairs, shares)))
            margins = self.damage.margins(logits)
            damage = self.damage.of_nodes(margins, self.damage.temperature(COOLING * elapsed)).sum()
            gradient = torch.autograd.grad(damage, shares, allow_unused=True)[0] if damage.requires_grad else None
        except (RuntimeError, TypeError, IndexError) as error:
            # It has answered without gradients, so they are the cause: it may leave PyTorch, or count with floats.
            raise NotApplicable(f"the model fails when asked for gradients: {error}") from None
        if not elapsed and not (logits - self.damage.logits(self.clean)).abs().mean() < NEUTRAL:
            raise NotApplicable("the model takes an edge of weight 0 for an edge, so it has no usable gradient")
        if gradient is None:
            raise NotApplicable("the model's scores have no gradient by the edges")
        self.margins = margins.detach()
        return gradient.nan_to_num(0, 0, 0)

    def _ascend(self, budget: int, elapsed: float) -> None:
        gradient = self._gradient(elapsed)
        slopes, places = gradient.topk(min(budget, len(gradient)))
        self.steepest, shares = self.pairs[places], self.shares * (1 + HARDENING * elapsed)
        if slopes[0] > 0:
            typical = slopes[slopes > 0].median().item()
            shares += (gradient / typical).clamp(-CLIP, CLIP) * STEP_SIZE * (1 - elapsed / 2)
        shares = self._within_room(shares)
        shares = (shares - projection_shift(shares, budget)).clamp(0, 1)
        self.pairs, self.shares = self.pairs[shares > 0], shares[shares > 0]

    def _within_room(self, shares: Tensor) -> Tensor:
        """Lowers the shares at each node by one amount, found by bisection, until they fit what the node may spend."""
        room = self.rules.room.to(shares)
        if room.min() > len(shares):
            return shares
        pairs, raised = self.pairs[shares > 0], shares[shares > 0]
        low, high = torch.zeros_like(room), torch.full_like(room, shares.max().item())
        for _ in range(10):
            middle = (low + high) / 2
            at_ends = (raised[:, None] - middle[pairs]).clamp(0, 1)
            over = torch.zeros_like(room).index_add_(0, pairs.flatten(), at_ends.flatten()) > room
            low, high = torch.where(over, middle, low), torch.where(over, high, middle)
        return shares - low[self.pairs].amax(1)
