"""What it costs to change each node alone. Unlike a budget for all, that carries over to the unlabelled nodes."""

from dataclasses import dataclass

import torch
from torch import Tensor

from graphsiege.attacks.engine.damage import Scores
from graphsiege.attacks.probe.observation import Observation, matching
from graphsiege.attacks.probe.proposals import CHOICES_PER_ANCHOR, PAIRS_PER_GROUP
from graphsiege.attacks.probe.response import Traits
from graphsiege.attacks.probe.search import ProbeSearch
from graphsiege.attacks.probe.stakes import Stakes
from graphsiege.attacks.rules import Rules
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.goal import Goal
from graphsiege.graph.graph import Graph
from graphsiege.numerics.randomness import sample_indices
from graphsiege.progress import progress
from graphsiege.training.predictor import Predictor

MOST_EDITS = 16
LEARNING_ROUNDS = 8
# The share of all nodes that is tried in one query.
BATCH_SHARE = 0.02
TRIES = 4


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
        size = max(1, round(BATCH_SHARE * graph.num_nodes))
        nodes = nodes[sample_indices(len(nodes), len(nodes), self.probe.source).to(nodes.device)]
        while len(nodes):
            first = nodes[:size]
            joined = graph.has_edges(torch.cartesian_prod(first, first).view(-1, 2)).view(len(first), -1)
            follows_neighbour = joined.tril().any(1)
            batches.append(first[~follows_neighbour])
            nodes = torch.cat([first[follows_neighbour], nodes[size:]])
        return batches

    def _extended(self, batch: Tensor) -> Tensor:
        """Adds to each node's edits the best of a few tries, and returns the nodes that then seemed wrong."""
        made = torch.cat([self.edits[node] for node in batch.tolist()])
        owners, pairs = self._candidates(batch, self.probe.observe(made), made)
        lowest = self.probe.clean.logits.new_full((len(batch),), torch.inf)
        best, is_wrong = pairs.new_zeros(len(batch), 2), torch.zeros_like(batch, dtype=torch.bool)
        for _ in range(TRIES):
            # Each node once, and each partner once. A pair's sum less its owner is its partner.
            tried = matching(torch.stack([batch[owners], pairs.sum(1) - batch[owners]], 1))
            if not len(tried):
                break
            seen, at = self.probe.observe(made, pairs[tried]), owners[tried]
            margins, wrong = seen.margins[batch[at]].mean(1), self._is_wrong(seen)[batch[at]]
            better = (margins < lowest[at]) | wrong
            lowest[at[better]], best[at[better]], is_wrong[at] = margins[better], pairs[tried[better]], wrong
            left = (~is_wrong[owners]).index_fill_(0, tried, False)
            owners, pairs = owners[left], pairs[left]
        for node, pair in zip(batch[lowest.isfinite()].tolist(), best[lowest.isfinite()], strict=True):
            self.edits[node] = torch.cat([self.edits[node], pair[None]])
        return batch[is_wrong]

    def _candidates(self, batch: Tensor, seen: Observation, made: Tensor) -> tuple[Tensor, Tensor]:
        """Places in the batch, and a flip at each, with those first that are guessed to leave the lowest margin."""
        proposer, rules = self.probe.proposer, self.rules
        traits, stakes = Traits(seen, proposer.fixed), Stakes(self.probe.damage, seen, 1.0)
        rows, found = torch.arange(len(batch), device=batch.device), []
        # In a directed graph the node may be either end.
        for end in (0, 1) if self.graph.directed else (0,):
            loudness = proposer.loudness(traits, end).index_fill(0, batch, 0)
            # Drawn twice, since a node that the attacker does not control needs a partner that it does.
            count = PAIRS_PER_GROUP // (2 * len(batch)) + 1
            pools = [proposer.draw(loudness * wanted, count) for wanted in (rules.room > 0, rules.active)]
            partners = torch.cat(pools).unique()
            change = proposer.after_addition(traits, end, batch, partners, proposer.bands(partners, batch).T)
            margins = stakes.margins_after(batch, change)
            pairs = torch.cartesian_prod(batch, partners).view(-1, 2).roll(end, 1)
            is_new = self._is_open(pairs, made) & ~self.graph.has_edges(pairs)
            margins = margins.masked_fill(~is_new.view_as(margins), torch.inf)
            margins, places = margins.topk(min(TRIES * CHOICES_PER_ANCHOR, len(partners)), largest=False)
            pairs = pairs[(rows[:, None] * len(partners) + places).flatten()]
            found.append((rows.repeat_interleave(places.shape[1]), pairs, margins.flatten()))

            edges = (self.graph.adjacency.T if end else self.graph.adjacency).rows(batch)
            nodes = batch[edges.row]
            margins = stakes.margins_after(nodes, proposer.after_deletion(traits, end, nodes, edges.col))[:, 0]
            pairs = torch.stack([nodes, edges.col], 1).roll(end, 1)
            found.append((edges.row, pairs, margins.masked_fill(~self._is_open(pairs, made), torch.inf)))
        owners, pairs, margins = (torch.cat(part) for part in zip(*found, strict=True))
        order = margins.argsort(stable=True)[: int(margins.isfinite().sum())]
        return owners[order], pairs[order]

    def _is_open(self, pairs: Tensor, made: Tensor) -> Tensor:
        # Also closed the other way round, so that no partner is used twice for one node.
        closed = torch.cat([made, made.flip(1)])
        return self.rules.allows(pairs) & ~torch.isin(self.graph.keys(pairs), self.graph.keys(closed))
