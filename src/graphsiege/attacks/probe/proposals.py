"""Which flips to try next: the best of many thousands, by the learnt guess of what each would do."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from graphsiege.attacks.engine.damage import Damage, soft_error
from graphsiege.attacks.probe.observation import CLAIM_SHARE, Observation, matching
from graphsiege.attacks.probe.response import Response, Traits
from graphsiege.attacks.rules import Rules
from graphsiege.graph.graph import Graph
from graphsiege.graph.similarity import pair_products, unit_rows
from graphsiege.numerics.randomness import gumbel, random_neighbours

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
# How much of a change in a node's logits is taken to reach its neighbours.
SPILL = 0.5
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


class Stakes:
    """What a change in each node's logits would add to the damage, at the node and around it."""

    def __init__(self, damage: Damage, seen: Observation, temperature: float) -> None:
        self.damage, self.logits = damage, seen.logits
        own = one_hot(damage.labels, seen.logits.shape[1])
        self.others = seen.logits.masked_fill(own.bool(), -math.inf)
        self.margins = seen.margins.mean(1)
        # The guess is about the runs' mean, which says no more than the runs agree on.
        self.temperature = temperature + damage.goal.mean(seen.margins[damage.goal.nodes].std(1, correction=0)).item()
        scaled = self.margins / self.temperature
        self.errors = soft_error(scaled)
        slopes = damage.weights * (soft_error(scaled - 0.5) - soft_error(scaled + 0.5)) / self.temperature
        gradient = slopes[:, None] * (one_hot(self.others.argmax(1), own.shape[1]) - own)
        self.around = SPILL * seen.neighbour_sums(gradient * seen.sizes.rsqrt()) * seen.sizes.rsqrt()
        still_right = (1 + self.margins.relu() * seen.sizes[:, 0]) ** -0.75
        weakness = damage.weights * torch.where(scaled > 0, still_right, scaled.exp())
        self.interest = weakness + 0.05 * seen.handed_back(weakness[:, None])[:, 0] + 1e-9

    def gains(self, nodes: Tensor, change: Tensor) -> Tensor:
        """[nodes, k] from changes [classes, nodes, k]."""
        labels, rows = self.damage.labels[nodes], torch.arange(len(nodes), device=nodes.device)
        around = (change * self.around[nodes].T[:, :, None]).sum(0)
        own = change[labels, rows] + self.logits[nodes, labels][:, None]
        margins = own - (change + self.others[nodes].T[:, :, None]).amax(0)
        gains = soft_error(margins / self.temperature) - self.errors[nodes, None]
        return torch.addcmul(around, gains, self.damage.weights[nodes, None])


class Proposer:
    def __init__(self, clean: Observation, fixed: list[Tensor], source: torch.Generator) -> None:
        graph = clean.graph
        self.fixed, self.source, self.unit = fixed, source, unit_rows(graph.x)
        some_pairs = torch.randint(graph.num_nodes, (4000, 2), generator=source, device="cpu")
        cosines = pair_products(self.unit, some_pairs)
        self.band_limits = cosines.quantile(cosines.new_tensor(SIMILARITY_QUANTILES)).unique() + 1e-6
        self.at_source = Response(Traits(clean, fixed), len(self.band_limits) + 1)
        self.at_target = Response(Traits(clean, fixed), len(self.band_limits) + 1) if graph.directed else self.at_source

    def propose(self, seen: Observation, stakes: Stakes, rules: Rules, flips: Tensor) -> Trials:
        """Flips that `rules` allows, best first. Each starts at its own anchor, a node that the attacker controls."""
        traits, anchors = Traits(seen, self.fixed), self._draw(stakes.interest * rules.active, anchor_count(rules))
        is_open = (rules.room > 0) & ~rules.has_quota
        # A good partner is weak itself, or has a loud voice.
        loudness = self.at_source.loudness(traits).clamp(1e-6, 1e6) ** 4
        appeal = (stakes.interest / stakes.interest.sum() + loudness / loudness.sum()) * is_open
        appeal[anchors] *= 1e-3
        proven = flips.flatten()[is_open[flips.flatten()]]
        found = [self._deletions(seen.graph, traits, stakes, anchors)]
        for group in anchors.chunk(math.ceil(len(anchors) / ANCHORS_PER_GROUP)) if len(anchors) else ():
            partners = self._partners(appeal, proven, PAIRS_PER_GROUP // len(group))
            found.append(self._additions(traits, stakes, rules, group, partners, len(found)))
        pairs, bands, guesses, seats = (torch.cat(part) for part in zip(*found, strict=True))
        order = guesses.argsort(descending=True, stable=True)
        order = order[rules.allows(pairs[order]) & (rules.graph.has_edges(pairs[order]) == (bands[order] == DELETION))]
        order = order[matching(torch.stack([pairs[order, 0], seats[order]], 1))]
        return Trials(pairs[order], bands[order], guesses[order], traits)

    def learn(self, trials: Trials, changes: Tensor) -> None:
        """From the change in all nodes' logits, at the ends that took part in one added edge and nothing else."""
        alone = torch.bincount(trials.pairs.flatten(), minlength=len(changes)) == 1
        for end, response in enumerate((self.at_source, self.at_target)):
            usable = (trials.bands != DELETION) & alone[trials.pairs[:, end]]
            receivers, senders = trials.pairs[usable, end], trials.pairs[usable, 1 - end]
            response.learn(trials.traits.terms(receivers, senders), trials.bands[usable], changes[receivers])

    def _draw(self, weights: Tensor, count: int) -> Tensor:
        """Distinct nodes, with chances in proportion to their weights."""
        return (weights.log() + gumbel(weights, self.source)).topk(min(count, int((weights > 0).sum()))).indices

    def _partners(self, appeal: Tensor, proven: Tensor, count: int) -> Tensor:
        """A node that comes up twice may serve two anchors."""
        fresh = self._draw(appeal, count)
        if not len(proven):
            return fresh
        repeats = min(len(proven), math.ceil(PROVEN_SHARE * len(fresh)))
        return torch.cat([fresh, proven[torch.randint(len(proven), (repeats,), generator=self.source, device="cpu")]])

    def _additions(
        self, traits: Traits, stakes: Stakes, rules: Rules, anchors: Tensor, partners: Tensor, group: int
    ) -> tuple[Tensor, ...]:
        """Each anchor's best pairs, their bands and guesses, and a negative number for each partner's seat."""
        cosines = self.unit.rows(partners) @ self.unit.rows(anchors).dense.T
        bands_by_partner = torch.bucketize(cosines, self.band_limits)
        bands = bands_by_partner.T.contiguous()
        here = self.at_source.change(traits, anchors, partners[None]).mul_(self.at_source.gates.take(bands))
        there = self.at_target.change(traits, partners, anchors[None]).mul_(self.at_target.gates.take(bands_by_partner))
        at_partners = stakes.gains(partners, there).T
        guesses, places = (stakes.gains(anchors, here) + at_partners).topk(min(CHOICES_PER_ANCHOR, len(partners)))
        pairs = torch.stack([anchors[:, None].expand_as(places), partners[places]], 2).view(-1, 2)
        # A partner that has nothing to gain itself can serve several anchors.
        is_shared = at_partners.gather(1, places) < CLAIM_SHARE * guesses
        seat = is_shared * (torch.arange(len(anchors), device=anchors.device)[:, None] % SEATS)
        seats = -(group * 2 * PAIRS_PER_GROUP + places) * SEATS - seat
        return pairs, bands.gather(1, places).flatten(), guesses.flatten(), seats.flatten()

    def _deletions(self, graph: Graph, traits: Traits, stakes: Stakes, anchors: Tensor) -> tuple[Tensor, ...]:
        """One edge of each anchor. Losing it is taken to undo what gaining it would do."""
        anchors = anchors[graph.degree[anchors] > 0]
        others = random_neighbours(graph.adjacency.pattern, anchors, self.source)
        guesses = stakes.margins.new_zeros(len(anchors))
        for response, receivers, senders in ((self.at_source, anchors, others), (self.at_target, others, anchors)):
            # The fewer edges are left, the more the lost one weighed.
            weight = 1 / (1 - 1.5 * traits.receiving[receivers, :1])
            guesses += stakes.gains(receivers, -weight * response.change(traits, receivers, senders[:, None]))[:, 0]
        return torch.stack([anchors, others], 1), torch.full_like(anchors, DELETION), guesses, others
