"""The probe search. A graph network is local, so one query can try hundreds of flips at once."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from graphsiege.attacks.engine.damage import Damage, Scores, with_guesses
from graphsiege.attacks.engine.voices import Voices
from graphsiege.attacks.probe.imitation import Imitation
from graphsiege.attacks.probe.observation import Observation, claims, credit, matching
from graphsiege.attacks.probe.proposals import Proposer, anchor_count
from graphsiege.attacks.probe.stakes import Stakes
from graphsiege.attacks.rules import Rules
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.flips import Flips
from graphsiege.graph.goal import Goal
from graphsiege.graph.graph import Graph
from graphsiege.numerics.randomness import generator, gumbel
from graphsiege.numerics.sparse import contains
from graphsiege.progress import progress

MIN_ROUNDS = 12
MAX_ROUNDS = 400
# Up to this many nodes and edges, a query is so quick that all rounds are worth making.
QUICK_SIZE = 20_000
# The budget is spent after this share of the rounds. The others improve on the choice.
FILLING_SHARE = 0.25
REVISED_SHARE = 0.05
# A step may lose this much damage, which lets the search leave a dead end.
TOLERANCE = 0.3
GUESS_SHARE = 0.05
# Random pairings of all nodes, from which each node's effect on a neighbour is read.
PAIRINGS = 5


def rounds_for(rules: Rules, budget: int, effort: float) -> int:
    """More for a larger budget, fewer on a larger graph, and always enough to spend the budget."""
    size = rules.graph.num_nodes + rules.graph.num_edges
    budget = min(budget, rules.possible_edge_flips())
    wanted = min(MAX_ROUNDS, 36 * math.sqrt(budget)) * min(1, QUICK_SIZE / size) ** (1 / 3)
    return math.ceil(max(MIN_ROUNDS, effort * wanted, 3 * budget / max(1, anchor_count(rules))))


class ProbeSearch:
    """Holds a set of flips, and what each is worth at its two ends. A round makes three queries."""

    def __init__(self, scores: Scores, graph: Graph, goal: Goal, constraints: Constraints, seed: int) -> None:
        self.scores, self.graph, self.source = scores, graph, generator(seed, 3)
        self.rules = Rules(graph, constraints)
        clean = scores(graph)
        self.goal = with_guesses(goal, clean)
        self.damage = Damage(self.goal, clean)
        self.flips, self.worth = graph.edges[:0], clean.new_zeros(0, 2)
        self.seen = self.clean = self._observation(graph, clean)
        self.temperature = self.damage.temperature(0)
        voices = Voices(scores, self.damage, graph, self.source)
        self.proposer = Proposer(self.clean, [voices.alone, voices.both_ways(PAIRINGS)], self.source)

    def _observation(self, graph: Graph, log_probabilities: Tensor) -> Observation:
        logits = self.damage.logits(log_probabilities)
        return Observation(graph, log_probabilities, logits.mean(1), self.damage.margins(logits))

    def observe(self, *flips: Tensor) -> Observation:
        graph = self.graph.toggled(torch.cat(flips))
        return self._observation(graph, self.scores(graph))

    def gains(self, before: Observation, after: Observation) -> Tensor:
        damage, temperature = self.damage, self.temperature
        return damage.of_nodes(after.margins, temperature) - damage.of_nodes(before.margins, temperature)

    def credit(self, before: Observation, after: Observation, pairs: Tensor) -> Tensor:
        return credit(before, after, pairs, self.gains(before, after))

    def imitation(self) -> Imitation:
        return Imitation(self.graph, self.clean.logits, self.proposer.fixed[0])

    def start_from(self, flips: Tensor) -> None:
        self.flips = self.rules.accept(flips, len(flips))
        self.seen = self.observe(self.flips)
        self.worth = self.credit(self.clean, self.seen, self.flips)

    def steps(self, budget: int, rounds: int) -> Iterator[float]:
        """Yields what the victim has left after each round."""
        started = len(self.flips)
        for done in range(1, rounds + 1):
            self.temperature = self.damage.temperature(done / rounds)
            allowed = min(budget, started + math.ceil(budget * done / (FILLING_SHARE * rounds)))
            # A short search must change more in each round.
            self.revise(allowed, max(REVISED_SHARE, 2 / rounds))
            yield self.goal.merit(self.seen.log_probabilities)

    def best(self, budget: int, rounds: int) -> Flips:
        lowest, best = self.goal.merit(self.seen.log_probabilities), self.flips
        with progress("Probe", rounds, "round") as bar:
            for merit in self.steps(budget, rounds):
                if merit <= lowest:
                    lowest, best = merit, self.flips
                bar.update()
        return Flips(best)

    def revise(self, allowed: int, share: float) -> None:
        """Takes some flips back, tries new ones, and keeps the worthiest of both, up to `allowed` in all."""
        doubted = self._doubted(share)
        kept, old = self.flips[~doubted], self.flips[doubted]
        base = self.observe(kept) if len(old) else self.seen
        self.worth[doubted] = self.credit(base, self.seen, old)
        self.rules.undo(old)
        new, new_worth = self.tried(base, kept, old)
        chosen = self._chosen(torch.cat([old, new]), torch.cat([self.worth[doubted], new_worth]), allowed - len(kept))
        result = self.observe(kept, chosen)
        is_no_worse = self.gains(self.seen, result).sum() >= -TOLERANCE * min(1, len(self.flips) / 100)
        if is_no_worse and not result.log_probabilities.isnan().any():
            self.flips, self.seen = torch.cat([kept, chosen]), result
            self.worth = torch.cat([self.worth[~doubted], self.credit(base, result, chosen)])
        else:
            self.rules.undo(chosen)
            self.rules.record(Flips(old))

    def _doubted(self, share: float) -> Tensor:
        """A mask of flips to take back, mostly of little worth, and no two that serve the same node."""
        worth = self.worth.sum(1)
        doubted = torch.zeros_like(worth, dtype=torch.bool)
        if len(worth):
            noisy = worth - 1.2 * worth.std(correction=0) * gumbel(worth, self.source)
            some = noisy.argsort(stable=True)[: math.ceil(share * len(worth))]
            doubted[some[matching(claims(self.flips[some], self.worth[some]), 1)]] = True
        return doubted

    def tried(self, base: Observation, kept: Tensor, old: Tensor) -> tuple[Tensor, Tensor]:
        """New flips on top of the kept ones, and what each was found to be worth."""
        trials = self.proposer.propose(base, Stakes(self.damage, base, self.temperature), self.rules, kept)
        result = self.observe(kept, trials.pairs)
        self.proposer.learn(trials.traits, trials.pairs, trials.bands, result.logits - base.logits)
        # The guess decides where the scores stay put, as those of decision trees do.
        worth = self.credit(base, result, trials.pairs).lerp(trials.guesses[:, None] / 2, GUESS_SHARE)
        fresh = ~contains(self.graph.keys(old).sort().values, self.graph.keys(trials.pairs))
        return trials.pairs[fresh], worth[fresh]

    def _chosen(self, pairs: Tensor, worth: Tensor, limit: int) -> Tensor:
        totals, order = worth.sum(1).sort(descending=True, stable=True)
        order = order[totals >= 0]
        return self.rules.accept(pairs[order[matching(claims(pairs[order], worth[order]))]], limit)
