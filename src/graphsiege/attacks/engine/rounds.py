"""The search that takes many flips from each gradient, and scores only a sample of the pairs."""

import math
from itertools import count
from typing import Annotated, Protocol

import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt
from torch import Tensor

from graphsiege.attacks.attacker import Attacker, require_possible
from graphsiege.attacks.engine.sampling import draw_pairs
from graphsiege.attacks.rules import Rules
from graphsiege.graph.flips import Flips
from graphsiege.graph.graph import Graph
from graphsiege.numerics.randomness import generator, gumbel, sample_indices
from graphsiege.progress import progress

ROWS_PER_SAMPLE = 512
PARTNERS_PER_ROW = 48
# The share of the flips that the first revision takes back. Later ones take ever fewer.
REVISED_SHARE = 0.25
WEAKEST_SHARE = 0.2


def weakest_nodes(graph: Graph, share: float = WEAKEST_SHARE) -> Tensor:
    """Those with the fewest edges, which one flip moves furthest."""
    return graph.degree.argsort(stable=True)[: max(1, round(share * graph.num_nodes))].sort().values


class SampledGradient(Protocol):
    """The part of `PairGradient` that this search reads."""

    def block(self, rows: Tensor, columns: Tensor) -> Tensor: ...

    def at(self, pairs: Tensor) -> Tensor: ...

    def edges_below(self, ceiling: float) -> tuple[Tensor, Tensor]: ...


class RoundObjective(Protocol):
    """A loss to be maximised, which follows the graph through its changes."""

    def apply(self, flips: Flips) -> None: ...

    def pair_gradient(self, step: int) -> SampledGradient:
        """At the current state. `step` counts the gradients taken so far."""


class RoundsAttacker(Attacker):
    """Each round flips the best pairs on distinct nodes, since flips that share a node change each other's worth."""

    round_share: Annotated[float, Field(gt=0, le=1)] = 0.25
    """Flips per round, as a share of the nodes whose embedding the attack works on."""
    partners: PositiveInt = 2560
    """How many randomly drawn nodes each of those is scored against. All of them, in a smaller graph."""
    temperature: NonNegativeFloat = 0.0
    """Gumbel noise on the scores, in units of their spread, to sample the flips. 0 takes the best."""
    revisions: NonNegativeInt = 0
    """How often, once the budget is spent, the flips that have come to be worth least are chosen again."""

    def search(self, objective: RoundObjective, nodes: Tensor, rules: Rules, budget: int, seed: int) -> Flips:
        require_possible(budget, rules.possible_edge_flips())
        source, per_round = generator(seed, 2), max(1, round(self.round_share * len(nodes)))
        revised = [math.ceil(budget * REVISED_SHARE * left / self.revisions) for left in range(self.revisions, 0, -1)]
        edges, gradients = rules.graph.edges[:0], map(objective.pair_gradient, count())
        with progress(type(self).__name__, budget + sum(revised)) as bar:
            for weakest in [0, *revised]:
                if weakest:
                    worth = next(gradients).at(edges) * (1 - 2 * rules.graph.has_edges(edges))
                    keep = worth.argsort(stable=True).argsort() >= weakest
                    rules.undo(edges[~keep])
                    objective.apply(Flips(edges[~keep]))
                    edges = edges[keep]
                while (wanted := min(per_round, budget - len(edges))) > 0:
                    ranked = self._ranked(next(gradients), nodes, rules, wanted, source)
                    if not len(taken := rules.accept(ranked, wanted, distinct_nodes=True)):
                        # The constraints leave so little that the sample missed it.
                        taken = draw_pairs(rules, wanted, source)
                        require_possible(budget, budget if len(taken) else len(edges))
                    objective.apply(Flips(taken))
                    edges = torch.cat([edges, taken])
                    bar.update(len(taken))
        return Flips(edges)

    def _ranked(
        self, gradient: SampledGradient, nodes: Tensor, rules: Rules, wanted: int, source: torch.Generator
    ) -> Tensor:
        """Candidate additions and deletions, best first."""
        found = []
        active, has_room = rules.active, (rules.room > 0) & ~rules.has_quota
        # An addition joins one of `nodes` to a partner, and one of its two ends must be the attacker's.
        for rows, pool in ((nodes[active[nodes]], has_room), (nodes[has_room[nodes] & ~active[nodes]], active)):
            pool = pool.nonzero()[:, 0]
            for some in rows.split(ROWS_PER_SAMPLE) if len(rows) and len(pool) else ():
                columns = pool[sample_indices(len(pool), self.partners, source).to(pool.device)]
                block = gradient.block(some, columns).masked_fill_(rules.closed_block(some, columns), -math.inf)
                scores, places = block.topk(min(PARTNERS_PER_ROW, len(columns)))
                found.append((torch.stack([some[:, None].expand_as(places), columns[places]], 2), scores))
        best = torch.cat([rules.graph.x.values[:0], *(scores[:, 0] for _, scores in found)])
        floor = best.topk(min(wanted, len(best))).values[-1].item() if len(best) else 0
        edges, values = gradient.edges_below(-max(0, floor / 2))
        pairs = torch.cat([edges, *(pairs.view(-1, 2) for pairs, _ in found)])
        scores = torch.cat([-values, *(scores.flatten() for _, scores in found)])
        pairs, scores = pairs[scores.isfinite()], scores[scores.isfinite()]
        if self.temperature and len(scores) > 1:
            scores = scores + self.temperature * scores.std() * gumbel(scores, source)
        return pairs[scores.argsort(descending=True, stable=True)]
