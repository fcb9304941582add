"""What it costs to change each node alone. Unlike a budget for all, that carries over to the unlabelled nodes."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from graphsiege.attacks.engine.damage import Scores
from graphsiege.attacks.probe.observation import Observation, matching
from graphsiege.attacks.probe.proposals import DELETION, PAIRS_PER_GROUP
from graphsiege.attacks.probe.response import Traits
from graphsiege.attacks.probe.search import ProbeSearch
from graphsiege.attacks.probe.stakes import Stakes
from graphsiege.attacks.rules import Rules
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.goal import Goal
from graphsiege.graph.graph import Graph, pair_keys
from graphsiege.numerics.randomness import sample_indices
from graphsiege.progress import progress
from graphsiege.training.predictor import Predictor

MOST_EDITS = 16
LEARNING_ROUNDS = 8
# The share of all nodes that is tried in one query.
BATCH_SHARE = 0.02
MIN_BATCH = 6
RANKINGS = 4
TRIES_PER_RANKING = 4
CHOICES = 64


@dataclass(frozen=True, eq=False)
class NodeCost:
    node: int
    edits: Tensor | None
    """Flips [k, 2] at the node that alone make it wrong. Empty if it is wrong already, None if none were found."""

    @property
    def cost(self) -> int | None:
        return None if self.edits is None else len(self.edits)


@torch.no_grad()
def node_costs(
    predictor: Predictor, graph: Graph, goal: Goal, constraints: Constraints, seed: int = 0, most: int = MOST_EDITS
) -> list[NodeCost]:
    """For each of the goal's nodes, the fewest flips of its own edges that were found, up to `most`.

    Each result is checked by a query with only those flips. The victim's class is that of its runs' mean probabilities.
    """
    return CostSearch(predictor.log_probabilities, graph, goal, constraints, seed).costs(most)


class CostSearch:
    """Gives each node that is still right one more flip at a time. Nodes that are no neighbours share a query."""

    def __init__(self, scores: Scores, graph: Graph, goal: Goal, constraints: Constraints, seed: int) -> None:
        # A cost is about the predicted class, whatever metric the job has.
        self.probe = ProbeSearch(scores, graph, Goal(goal.nodes, goal.labels), constraints, seed)
        self.graph, self.rules, self.labels = graph, Rules(graph, constraints), self.probe.damage.labels
        self.edits = dict.fromkeys(goal.nodes.tolist(), graph.edges[:0])
        for _ in range(LEARNING_ROUNDS):
            self.probe.tried(self.probe.clean, graph.edges[:0], graph.edges[:0])

    def costs(self, most: int) -> list[NodeCost]:
        nodes = self.probe.goal.nodes
        waiting = nodes[~self._is_wrong(self.probe.clean)[nodes]]
        found = {node: self.edits[node] for node in set(self.edits) - set(waiting.tolist())}
        with progress("Node costs", len(waiting), "node") as bar:
            for spent in range(most):
                for batch in self._batches(waiting[self.rules.room[waiting] > spent]):
                    for node in self._extended(batch).tolist():
                        if self._turns(node, self.edits[node]):
                            found[node] = self._shortened(node, self.edits[node])
                            bar.update()
                waiting = waiting[~torch.isin(waiting, waiting.new_tensor(list(found)))]
        return [NodeCost(node, found.get(node)) for node in nodes.tolist()]

    def _is_wrong(self, seen: Observation) -> Tensor:
        return seen.log_probabilities.exp().mean(1).argmax(1) != self.labels

    def _turns(self, node: int, edits: Tensor) -> bool:
        return bool(self._is_wrong(self.probe.observe(edits))[node])

    def _shortened(self, node: int, edits: Tensor) -> Tensor:
        """The other nodes' flips in a batch may have hidden that fewer were enough."""
        while len(edits) > 1 and self._turns(node, edits[:-1]):
            edits = edits[:-1]
        return edits

    def _batches(self, nodes: Tensor) -> list[Tensor]:
        graph, batches = self.graph.undirected, []
        size = max(MIN_BATCH, round(BATCH_SHARE * graph.num_nodes))
        nodes = nodes[sample_indices(len(nodes), len(nodes), self.probe.source).to(nodes.device)]
        while len(nodes):
            first = nodes[:size]
            joined = graph.has_edges(torch.cartesian_prod(first, first).view(-1, 2)).view(len(first), -1)
            follows_neighbour = joined.tril().any(1)
            batches.append(first[~follows_neighbour])
            nodes = torch.cat([first[follows_neighbour], nodes[size:]])
        return batches

    def _extended(self, batch: Tensor) -> Tensor:
        """Adds to each node's edits the best of its tries, and returns the nodes that then seemed wrong."""
        made = torch.cat([self.edits[node] for node in batch.tolist()])
        base = self.probe.observe(made)
        lowest = base.logits.new_full((len(base.logits),), torch.inf)
        best, is_wrong = batch.new_zeros(len(lowest), 2), torch.zeros_like(lowest, dtype=torch.bool)
        for nodes, pairs, seen in self._tries(batch, base, made, is_wrong):
            margins, wrong = seen.margins[nodes].mean(1), self._is_wrong(seen)[nodes]
            better = (margins < lowest[nodes]) | wrong
            lowest[nodes[better]], best[nodes[better]], is_wrong[nodes] = margins[better], pairs[better], wrong
        for node in batch[lowest[batch].isfinite()].tolist():
            self.edits[node] = torch.cat([self.edits[node], best[node, None]])
        return batch[is_wrong[batch]]

    def _tries(
        self, batch: Tensor, base: Observation, made: Tensor, is_done: Tensor
    ) -> Iterator[tuple[Tensor, Tensor, Observation]]:
        """Nodes that are not yet done, one more flip at each, and the result. The guess learns from every try."""
        proposer, closed = self.probe.proposer, made
        traits, stakes = Traits(base, proposer.fixed), Stakes(self.probe.damage, base, 1.0)
        for _ in range(RANKINGS):
            if is_done[batch].all():
                return
            nodes, pairs, bands = self._candidates(batch[~is_done[batch]], traits, stakes, closed)
            for _ in range(TRIES_PER_RANKING):
                # Each node once, and each partner once. A pair's sum less the node is its partner.
                now = matching(torch.stack([nodes, pairs.sum(1) - nodes], 1))
                if not len(now):
                    break
                seen = self.probe.observe(made, pairs[now])
                proposer.learn(traits, pairs[now], bands[now], seen.logits - base.logits)
                yield nodes[now], pairs[now], seen
                closed, left = torch.cat([closed, pairs[now]]), (~is_done[nodes]).index_fill_(0, now, False)
                nodes, pairs, bands = nodes[left], pairs[left], bands[left]

    def _candidates(self, batch: Tensor, traits: Traits, stakes: Stakes, closed: Tensor) -> tuple[Tensor, ...]:
        """Nodes, a flip at each and its band, with those first that are guessed to leave the lowest margin."""
        # In a directed graph the node may be either end.
        ends = (0, 1) if self.graph.directed else (0,)
        found = [kind(batch, end, traits, stakes) for end in ends for kind in (self._additions, self._deletions)]
        nodes, pairs, bands, margins = (torch.cat(part) for part in zip(*found, strict=True))
        # Closed both ways round, so that no partner is used twice for one node.
        is_open = ~torch.isin(pair_keys(pairs, len(self.labels)), pair_keys(closed, len(self.labels)))
        is_open &= self.rules.allows(pairs) & (self.graph.has_edges(pairs) == (bands == DELETION))
        order = margins.argsort(stable=True)
        order = order[is_open[order]]
        return nodes[order], pairs[order], bands[order]

    def _additions(self, batch: Tensor, end: int, traits: Traits, stakes: Stakes) -> tuple[Tensor, ...]:
        proposer, rules = self.probe.proposer, self.rules
        loudness = proposer.loudness(traits, end).index_fill(0, batch, 0) * (rules.room > 0) * ~rules.has_quota
        # Drawn twice, since a node that the attacker does not control needs a partner that it does.
        pools = [proposer.draw(loudness * wanted, PAIRS_PER_GROUP // len(batch) + 1) for wanted in (1, rules.active)]
        partners = torch.cat(pools).unique()
        bands = proposer.bands(partners, batch).T
        margins = stakes.margins_after(batch, proposer.after_addition(traits, end, batch, partners, bands))
        needs_own_partner = torch.ones_like(batch, dtype=torch.bool) if end else ~rules.active[batch]
        margins.masked_fill_(needs_own_partner[:, None] & ~rules.active[partners], torch.inf)
        margins, places = margins.topk(min(CHOICES, len(partners)), largest=False)
        nodes = batch.repeat_interleave(places.shape[1])
        pairs = torch.stack([nodes, partners[places].flatten()], 1).roll(end, 1)
        return nodes, pairs, bands.gather(1, places).flatten(), margins.flatten()

    def _deletions(self, batch: Tensor, end: int, traits: Traits, stakes: Stakes) -> tuple[Tensor, ...]:
        edges = (self.graph.adjacency.T if end else self.graph.adjacency).rows(batch)
        nodes = batch[edges.row]
        margins = stakes.margins_after(nodes, self.probe.proposer.after_deletion(traits, end, nodes, edges.col))
        return nodes, torch.stack([nodes, edges.col], 1).roll(end, 1), torch.full_like(nodes, DELETION), margins[:, 0]
