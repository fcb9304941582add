"""How many new edges each real node gets."""

import torch
from torch import Tensor

from graphsiege.attacks.rows.judge import Judge, Seen
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.permissions import Permissions

# Networks divide a message by the receiver's degree or by its root.
DEGREE_POWER = 0.75
# What was measured at a node counts this much, beside what its degree predicts.
MEASURED_SHARE = 0.7
# How far beyond the boundary a node is to be pushed, in typical margins. An order of scores needs more.
OVERSHOOT = 0.02
RANKING_OVERSHOOT = 0.3
# A node that has turned is worth this many that only promise to.
CERTAINTY = 1.4
# What is left of a host's priority each time that no new node could be made to resemble it.
SETBACK = 0.6
HOPS = 2


def first_within(counts: Tensor, priorities: Tensor, total: int) -> Tensor:
    """As much of each count as fits into `total`, if those of the highest priority go first."""
    order = priorities.argsort(descending=True, stable=True)
    ranked = counts[order]
    left = total - (ranked.cumsum(0) - ranked)
    return torch.empty_like(counts).index_copy_(0, order, ranked.minimum(left.clamp(min=0)))


class Allocation:
    """A host is a node that may get edges. They serve its client: itself, or else a nearby node that is aimed at."""

    def __init__(self, judge: Judge, constraints: Constraints) -> None:
        self.clean, self.damage = judge.clean, judge.damage
        graph = self.clean.graph.undirected
        allowed = Permissions(graph, constraints)
        self.room = allowed.room * allowed.controlled
        self.clients = self._clients(graph.edge_index, graph.degree)
        self.hosts = (self.clients >= 0).nonzero()[:, 0]
        sizes = graph.degree.to(self.clean.margins) + 2
        is_own = self.clients[self.hosts] == self.hosts
        distance = torch.where(is_own, 1, sizes[self.clients[self.hosts]])
        # In proportion to how much of its client's margin one edge at a host takes away.
        self.exposure = (sizes[self.hosts] * distance) ** -DEGREE_POWER
        self.strength, self.prospects = 1.0, torch.ones_like(self.exposure)
        self.measured = torch.full_like(self.exposure, torch.nan)

    def _clients(self, edge_index: Tensor, degree: Tensor) -> Tensor:
        """For each node, the one that it serves, or -1."""
        size, is_open, is_aimed_at = len(degree), self.room > 0, self.damage.weights > 0
        nodes, (ends, others) = torch.arange(size, device=degree.device), edge_index
        clients = torch.where(is_open & is_aimed_at, nodes, -1)
        # The nodes that cannot be linked to pass their rank on to their neighbours, which serve the weakest.
        margins = self.clean.margins.mean(1)
        order = torch.where(margins > 0, margins * (degree + 1), torch.inf).argsort(stable=True)
        ranks = torch.where(is_aimed_at & ~is_open, order.argsort(), size)
        for _ in range(HOPS):
            ranks = ranks.scatter_reduce(0, others, ranks[ends], "amin")
            is_new = is_open & (clients < 0) & (ranks < size)
            clients[is_new] = order[ranks[is_new]]
        return clients

    def learn(self, seen: Seen, counts: Tensor, wanted: Tensor) -> None:
        """From the victim's answer to a graph in which each node has `counts` of its `wanted` new edges."""
        self.prospects[(counts < wanted)[self.hosts]] *= SETBACK
        clients, counts = self.clients[self.hosts], counts[self.hosts]
        lost = (self.clean.margins - seen.margins)[clients].mean(1) / counts.clamp(min=1)
        self.measured = torch.where(counts > 0, lost.clamp(min=0), self.measured)
        if (usable := (counts > 0) & (lost > 0)).any():
            self.strength = (lost / self.exposure)[usable].median().item()

    def wanted(self, seen: Seen, counts: Tensor, budget: int, most: int) -> Tensor:
        """For each node: enough edges to turn the clients that need fewest, and then the rest of the budget."""
        clients, room = self.clients[self.hosts], self.room[self.hosts].clamp(max=most)
        predicted = self.strength * self.exposure
        effects = torch.where(self.measured.isnan(), predicted, predicted.lerp(self.measured, MEASURED_SHARE))
        margins, weights = seen.margins[clients], self.damage.weights[clients]
        overshoot = RANKING_OVERSHOOT if self.damage.ranking else OVERSHOOT
        needed = counts[self.hosts] + (margins.mean(1) + margins.std(1, correction=0) + overshoot) / effects
        certainty = torch.where(margins.mean(1) < 0, CERTAINTY, 1)
        priorities = self.prospects * certainty * weights / (needed.ceil() + needed).clamp(min=1)
        enough = first_within(needed.ceil().clamp(min=0).minimum(room).long(), priorities, budget)

        spare, more, depth = min(budget, int(room.sum())) - int(enough.sum()), torch.zeros_like(enough), overshoot
        while more.sum() < spare:
            depth *= 1.5
            more = (needed + depth / effects).ceil().clamp(min=0).minimum(room).long() - enough
        more = first_within(more, margins.mean(1), spare)
        return torch.zeros_like(counts).index_copy_(0, self.hosts, enough + more)
