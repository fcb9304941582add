"""The quick attack that adversarial training practises against. It needs only scores, so it suits every defender."""

from collections.abc import Callable

import torch
from torch import Tensor

from graphsiege.graph.goal import margins
from graphsiege.graph.graph import Graph
from graphsiege.numerics.randomness import random_neighbours

TRIALS = 3
PARTNERS = 16
DELETION_SHARE = 0.25


@torch.no_grad()
def one_flip_each(
    graph: Graph, scores: Callable[[Graph], Tensor], nodes: Tensor, labels: Tensor, source: torch.Generator
) -> Graph:
    """Each of the nodes gets the most harmful of a few flips. A trial tries one for all of them at once.

    `scores` gives logits [all nodes, classes].
    """

    def flipped(partners: Tensor) -> Graph:
        # Messages follow an edge's direction, so it must end at the node.
        return graph.toggled(torch.stack([partners, nodes], 1))

    clean = scores(graph)
    trials = torch.stack([_partners(graph, clean, nodes, labels, source) for _ in range(TRIALS)])
    leads = torch.stack([margins(scores(flipped(partners))[nodes], labels) for partners in trials])
    return flipped(trials.gather(0, leads.argmin(0, keepdim=True))[0])


def _partners(graph: Graph, logits: Tensor, nodes: Tensor, labels: Tensor, source: torch.Generator) -> Tensor:
    """Mostly a stranger with few edges whose scores speak against the node's label, and else a neighbour."""
    drawn = torch.randint(len(logits), (len(nodes), PARTNERS), generator=source, device="cpu").to(nodes.device)
    pulls = logits / (graph.degree[:, None] + 1).sqrt()
    leads = margins(logits[nodes, None] + pulls[drawn], labels)
    strangers, incoming = drawn.gather(1, leads.argmin(1, keepdim=True))[:, 0], graph.adjacency.T.pattern
    cuts = torch.rand(len(nodes), generator=source, device="cpu").to(nodes.device) < DELETION_SHARE
    cuts &= incoming.counts[nodes] > 0
    return strangers.masked_scatter(cuts, random_neighbours(incoming, nodes[cuts], source))
