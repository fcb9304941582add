"""The search for new nodes. Each round decides anew who gets edges, and then improves the features."""

import math
from dataclasses import replace

import torch
from torch import Tensor

from graphsiege.attacks.engine.voices import Voices
from graphsiege.attacks.inject.allocation import Allocation
from graphsiege.attacks.inject.disguise import Disguise
from graphsiege.attacks.inject.links import Links, matched, ranks_within
from graphsiege.attacks.rows.climb import Climb, by_largest, linear_guide
from graphsiege.attacks.rows.judge import Judge, Seen
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.perturbations.new_nodes import NewNodes
from graphsiege.numerics.memory import block_rows
from graphsiege.numerics.randomness import generator, sample_indices
from graphsiege.numerics.sparse import SparseMatrix
from graphsiege.progress import progress

ROUNDS = 8
MIN_ROUNDS = 3
STEPS_PER_ROUND = 4
PAIRINGS = 3
# How far a new row starts from its host's. The first is at the edge of what is allowed, which a defense may ignore.
FIRST_STEPS = (30.0, 3.0, 1.0)


class InjectionSearch(Climb):
    """A new node has up to `degree` edges. The real nodes at their other ends are its hosts."""

    step_range = (0.3, 30.0)

    def __init__(self, judge: Judge, disguise: Disguise, constraints: Constraints, degree: int, seed: int) -> None:
        self.judge, self.disguise, self.constraints, self.degree = judge, disguise, constraints, degree
        self.graph, self.source = judge.clean.graph, generator(seed, 12)
        self.units, self.free = disguise.units, disguise.free

    def best(self, budget: int, most_nodes: int, length: float) -> NewNodes:
        for inwards, voices in self._voices().items():
            self.guide = linear_guide(self.graph, self.units, voices)
            self._search(budget, most_nodes, length, inwards)
        graph, size = self.judge.worst.graph, self.graph.num_nodes
        rows = graph.x.rows(torch.arange(size, graph.num_nodes, device=graph.device)).dense
        edges = graph.edges[(graph.edges >= size).any(1)]
        return NewNodes(rows, edges if graph.directed else edges.flip(1))

    def _voices(self) -> dict[bool, Tensor]:
        """What each real node does to the logits of its only neighbour, by whether their edge starts at it.

        A model may listen along its edges, against them, or both ways, and each way that differs gets a search.
        """
        along, against = Voices(self.judge.scores, self.judge.damage, self.graph, self.source).by_direction(PAIRINGS)
        if torch.allclose(along, against, atol=1e-3) or against.abs().max() < 1e-3:
            return {True: along}
        return {True: along, False: against}

    def _search(self, budget: int, most_nodes: int, length: float, inwards: bool) -> None:
        graph, seen, nothing = self.graph, self.judge.clean, self.graph.degree[:0]
        self.links = Links(graph.x.rows(nothing), nothing, nothing)
        self.allocation = Allocation(self.judge, self.constraints)
        if not len(self.allocation.hosts):
            return
        wanted = self.allocation.wanted(seen, self._counts(), budget, most_nodes)
        some_hosts = wanted.nonzero()[: min(budget, most_nodes, block_rows(len(self.units))), 0]
        self.first_step = max(FIRST_STEPS, key=lambda step: self._harm_of_start(some_hosts, step, inwards))
        rounds = max(MIN_ROUNDS, round(ROUNDS * length**0.5))
        with progress("Inject", rounds, "round") as bar:
            for done in range(rounds):
                wanted = self.allocation.wanted(seen, self._counts(), budget, most_nodes)
                self._relink(seen, wanted, most_nodes)
                seen = self.judge(self.links.added_to(graph, inwards=inwards))
                nodes = torch.arange(graph.num_nodes, seen.graph.num_nodes, device=graph.device)
                seen = self.climbed(seen, nodes, math.ceil(STEPS_PER_ROUND * length**0.5), done / (rounds - 1))
                self.links = replace(self.links, rows=seen.graph.x.rows(nodes))
                self.allocation.learn(seen, self._counts(), wanted)
                bar.update()

    def _harm_of_start(self, hosts: Tensor, step: float, inwards: bool) -> float:
        links = self._made_for(self.judge.clean, hosts, step)
        return self.judge(links.added_to(self.graph, inwards=inwards)).harm(0).sum().item()

    def _counts(self) -> Tensor:
        return torch.bincount(self.links.hosts, minlength=self.graph.num_nodes)

    def _relink(self, seen: Seen, wanted: Tensor, most_nodes: int) -> None:
        """Brings each real node as near to its `wanted` number of new edges as the disguise allows."""
        self.links = self.links.only(ranks_within(self.links.hosts) < wanted[self.links.hosts])
        waiting = torch.repeat_interleave(wanted - self._counts())
        drawn = sample_indices(len(waiting), most_nodes - len(self.links), self.source)
        first_hosts = waiting[drawn.to(waiting.device)]
        if len(first_hosts):
            for hosts in first_hosts.split(block_rows(len(self.units))):
                self.links += self._made_for(seen, hosts, self.first_step)
        if self.degree > 1:
            self._share(seen, wanted, hopeful=True)
            self._share(seen, wanted, hopeful=False)

    def _made_for(self, seen: Seen, hosts: Tensor, step: float) -> Links:
        """One new node for each of the hosts."""
        slopes = by_largest(seen.wishes[self.allocation.clients[hosts]] @ self.guide.T * self.free)
        wished = self.graph.x.rows(hosts).dense + step * slopes * self.units
        owners = torch.arange(len(hosts), device=hosts.device)
        rows, passing = self.disguise.blended_in(wished, torch.full_like(wished[:, :1], step), owners, hosts)
        if not passing.all():
            # A copy of the host is a poor start, but one that passes.
            copies = self.disguise.nearest(self.graph.x.rows(hosts).dense)
            rows = torch.where(passing[:, None], rows, copies)
            passing = self.disguise.passes(rows, owners, hosts)
        return Links(SparseMatrix.from_dense(rows), owners, hosts).only(passing)

    def _share(self, seen: Seen, wanted: Tensor, *, hopeful: bool) -> None:
        """Gives the new nodes' spare edges to the hosts that lack some. If `hopeful`, rows change to suit them."""
        if not len(self.links):
            return
        parts, lacking = [], wanted - self._counts()
        for nodes in torch.arange(len(self.links), device=wanted.device).split(block_rows(max(self.graph.x.shape))):
            links, hosts = self.links.only(torch.isin(self.links.owners, nodes)), lacking.nonzero()[:, 0]
            if len(hosts):
                before = torch.bincount(links.hosts, minlength=len(wanted))
                links = self._linked_further(seen, links, hosts, lacking[hosts], hopeful)
                lacking -= torch.bincount(links.hosts, minlength=len(wanted)) - before
            parts.append(links)
        self.links = sum(parts[1:], parts[0])

    def _linked_further(self, seen: Seen, links: Links, hosts: Tensor, lacking: Tensor, hopeful: bool) -> Links:
        voices = (links.rows.dense - self.disguise.typical) / self.units @ self.guide
        likeness = self.disguise.likeness(links.rows, hosts).clamp(0, 1)
        scores = by_largest(seen.wishes[self.allocation.clients[hosts]] @ voices.T).T + likeness / 2
        if not hopeful:
            scores[likeness < 1] = -torch.inf
        present = torch.isin(links.hosts, hosts)
        scores[links.owners[present], torch.searchsorted(hosts, links.hosts[present])] = -torch.inf
        owners, places = matched(scores, self.degree - torch.bincount(links.owners), lacking)
        links = Links(links.rows, torch.cat([links.owners, owners]), torch.cat([links.hosts, hosts[places]]))
        return self._suited(seen, links) if hopeful else links

    def _suited(self, seen: Seen, links: Links) -> Links:
        """With rows that resemble all their hosts, and without the edges at which that fails."""
        old, wishes = links.rows.dense, seen.wishes[self.allocation.clients[links.hosts]]
        summed = wishes.new_zeros(len(old), wishes.shape[1]).index_add_(0, links.owners, wishes)
        wished = old + by_largest(summed @ self.guide.T) * self.units
        rows, passing = self.disguise.blended_in(wished, torch.ones_like(old[:, :1]), links.owners, links.hosts)
        return replace(links, rows=SparseMatrix.from_dense(rows)).only(passing)

    def _edges_of(self, nodes: Tensor) -> tuple[Tensor, Tensor]:
        """For each edge of these new nodes, the place of its owner among them, and its host."""
        places = nodes.new_full((len(self.links),), -1)
        places[nodes - self.graph.num_nodes] = torch.arange(len(nodes), device=nodes.device)
        owners = places[self.links.owners]
        return owners[owners >= 0], self.links.hosts[owners >= 0]

    def placed(self, nodes: Tensor, old: Tensor, wished: Tensor, steps: Tensor) -> Tensor:
        owners, hosts = self._edges_of(nodes)
        rows, passing = self.disguise.blended_in(wished, steps, owners, hosts)
        failing = owners[~passing].unique()
        return rows.index_copy_(0, failing, old[failing])

    def credit(self, nodes: Tensor, values: Tensor) -> Tensor:
        owners, hosts = self._edges_of(nodes)
        shares = values[self.allocation.clients[hosts]] / self._counts()[hosts, None]
        return values.new_zeros(len(nodes), values.shape[1]).index_add_(0, owners, shares)

    def teams(self, nodes: Tensor) -> Tensor:
        owners, hosts = self._edges_of(nodes)
        first_hosts = torch.zeros_like(nodes).scatter_reduce_(0, owners, hosts, "amin", include_self=False)
        return first_hosts.unique(return_inverse=True)[1]
