"""Which flips to try next: the best of many thousands, by the learnt guess of what each would do."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from graphsiege.attacks.probe.observation import CLAIM_SHARE, Observation, matching
from graphsiege.attacks.probe.response import Response, Traits
from graphsiege.attacks.probe.stakes import Stakes
from graphsiege.attacks.rules import Rules
from graphsiege.graph.graph import Graph
from graphsiege.graph.similarity import pair_products, unit_rows
from graphsiege.numerics.randomness import gumbel

# So many of the nodes start a flip in one query. With more, their effects could not be told apart.
ANCHOR_SHARE = 0.08
MIN_ANCHORS = 8
# Each group of anchors is paired with partners of its own, so that the work grows only with the number of nodes.
ANCHORS_PER_GROUP = 256
PAIRS_PER_GROUP = 50_000
CHOICES_PER_ANCHOR = 8
SEATS = 4
# The share of the partners that is drawn from the ends of the present flips.
PROVEN_SHARE = 0.2
SIMILARITY_QUANTILES = (0.1, 0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.995)
DELETION = -1


@dataclass(frozen=True, eq=False)
class Trials:
    pairs: Tensor
    bands: Tensor
    """Of each added pair's similarity. `DELETION` for the others."""
    guesses: Tensor
    traits: Traits


def anchor_count(rules: Rules) -> int:
    return min(int(rules.active.sum()), max(MIN_ANCHORS, round(ANCHOR_SHARE * rules.graph.num_nodes)))


class Proposer:
    """`fixed` holds vectors [nodes, classes] that describe each node by its features alone."""

    def __init__(self, clean: Observation, fixed: list[Tensor], source: torch.Generator) -> None:
        graph = clean.graph
        self.fixed, self.source, self.unit = fixed, source, unit_rows(graph.x)
        some_pairs = torch.randint(graph.num_nodes, (4000, 2), generator=source, device="cpu")
        cosines = pair_products(self.unit, some_pairs)
        self.band_limits = cosines.quantile(cosines.new_tensor(SIMILARITY_QUANTILES)).unique() + 1e-6
        at_source, at_target = (Response(Traits(clean, fixed), len(self.band_limits) + 1) for _ in range(2))
        self.responses = (at_source, at_target if graph.directed else at_source)

    def propose(self, seen: Observation, stakes: Stakes, rules: Rules, flips: Tensor) -> Trials:
        """Flips that `rules` allows, best first. Each starts at its own anchor, a node that the attacker controls."""
        traits, anchors = Traits(seen, self.fixed), self.draw(stakes.interest * rules.active, anchor_count(rules))
        is_open = (rules.room > 0) & ~rules.has_quota
        # A good partner is weak itself, or has a loud voice.
        appeal = (stakes.interest / stakes.interest.sum() + self.loudness(traits)) * is_open
        appeal[anchors] *= 1e-3
        proven = flips.flatten()[is_open[flips.flatten()]]
        found = [self._deletions(seen.graph, traits, stakes, anchors)]
        for group in anchors.chunk(math.ceil(len(anchors) / ANCHORS_PER_GROUP)) if len(anchors) else ():
            partners = self._partners(appeal, proven, PAIRS_PER_GROUP // len(group))
            found.append(self._additions(traits, stakes, group, partners, len(found)))
        pairs, bands, guesses, seats = (torch.cat(part) for part in zip(*found, strict=True))
        order = guesses.argsort(descending=True, stable=True)
        order = order[rules.allows(pairs[order]) & (rules.graph.has_edges(pairs[order]) == (bands[order] == DELETION))]
        order = order[matching(torch.stack([pairs[order, 0], seats[order]], 1))]
        return Trials(pairs[order], bands[order], guesses[order], traits)

    def learn(self, traits: Traits, pairs: Tensor, bands: Tensor, changes: Tensor) -> None:
        """From the change in all nodes' logits, at the ends that took part in one added edge and nothing else."""
        alone = torch.bincount(pairs.flatten(), minlength=len(changes)) == 1
        for end, response in enumerate(self.responses):
            usable = (bands != DELETION) & alone[pairs[:, end]]
            receivers, senders = pairs[usable, end], pairs[usable, 1 - end]
            response.learn(traits, receivers, senders, bands[usable], changes[receivers])

    def draw(self, weights: Tensor, count: int) -> Tensor:
        """Distinct nodes, with chances in proportion to their weights."""
        return (weights.log() + gumbel(weights, self.source)).topk(min(count, int((weights > 0).sum()))).indices

    def _partners(self, appeal: Tensor, proven: Tensor, count: int) -> Tensor:
        """A node that comes up twice may serve two anchors."""
        fresh = self.draw(appeal, count)
        if not len(proven):
            return fresh
        repeats = min(len(proven), math.ceil(PROVEN_SHARE * len(fresh)))
        return torch.cat([fresh, proven[torch.randint(len(proven), (repeats,), generator=self.source, device="cpu")]])

    def bands(self, rows: Tensor, columns: Tensor) -> Tensor:
        """[rows, columns]: how alike the two nodes' features are. The columns should be the fewer."""
        return torch.bucketize(self.unit.rows(rows) @ self.unit.rows(columns).dense.T, self.band_limits)

    def loudness(self, traits: Traits, end: int = 0) -> Tensor:
        """Chances that favour the nodes which move that end of a new edge most."""
        loudness = self.responses[end].loudness(traits).clamp(1e-4, 1e4) ** 4
        return loudness / loudness.sum()

    def after_addition(self, traits: Traits, end: int, nodes: Tensor, partners: Tensor, bands: Tensor) -> Tensor:
        """[classes, nodes, partners]: the guessed change at nodes that become this end of an edge."""
        response = self.responses[end]
        return response.change(traits, nodes, partners[None]).mul_(response.gates.take(bands))

    def after_deletion(self, traits: Traits, end: int, nodes: Tensor, neighbours: Tensor) -> Tensor:
        """[classes, nodes, 1]. It is taken to undo an addition, which weighed the more the fewer edges are left."""
        weight = 1 / (1 - 1.5 * traits.receiving[nodes, :1])
        return -weight * self.responses[end].change(traits, nodes, neighbours[:, None])

    def _additions(
        self, traits: Traits, stakes: Stakes, anchors: Tensor, partners: Tensor, group: int
    ) -> tuple[Tensor, ...]:
        """Each anchor's best pairs, their bands and guesses, and a negative number for each partner's seat."""
        bands = self.bands(partners, anchors)
        at_partners = stakes.gains(partners, self.after_addition(traits, 1, partners, anchors, bands)).T
        at_anchors = stakes.gains(anchors, self.after_addition(traits, 0, anchors, partners, bands.T))
        guesses, places = (at_anchors + at_partners).topk(min(CHOICES_PER_ANCHOR, len(partners)))
        pairs = torch.stack([anchors[:, None].expand_as(places), partners[places]], 2).view(-1, 2)
        # A partner that has nothing to gain itself can serve several anchors.
        is_shared = at_partners.gather(1, places) < CLAIM_SHARE * guesses
        seat = torch.where(is_shared, torch.arange(len(anchors), device=anchors.device)[:, None] % SEATS, 0)
        seats = -(group * 2 * PAIRS_PER_GROUP + places) * SEATS - seat
        return pairs, bands.T.gather(1, places).flatten(), guesses.flatten(), seats.flatten()

    def _deletions(self, graph: Graph, traits: Traits, stakes: Stakes, anchors: Tensor) -> tuple[Tensor, ...]:
        """The same for the anchors' edges, whose seats are their other ends."""
        edges = graph.adjacency.rows(anchors)
        anchors, others = anchors[edges.row], edges.col
        at_anchors = stakes.gains(anchors, self.after_deletion(traits, 0, anchors, others))
        at_others = stakes.gains(others, self.after_deletion(traits, 1, others, anchors))
        pairs = torch.stack([anchors, others], 1)
        return pairs, torch.full_like(anchors, DELETION), (at_anchors + at_others)[:, 0], others
