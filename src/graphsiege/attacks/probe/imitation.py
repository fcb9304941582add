"""A quick imitation of a slow victim, on which a search can get most of the way."""

import torch
from torch import Tensor

from graphsiege.graph.graph import Graph

HOPS = 5
RIDGE = 0.02


class Imitation:
    """Spreads the victim's edge-free logits over a few hops, weighted to fit its logits on the clean graph."""

    def __init__(self, graph: Graph, logits: Tensor, edge_free: Tensor) -> None:
        """Both are [nodes, classes]."""
        self.edge_free = edge_free
        hops = self._hops(graph)
        terms = hops.flatten(0, 1).double()
        gram = terms.T @ terms
        gram = gram + torch.diag(RIDGE * gram.diagonal() + 1e-12)
        self.weights = torch.linalg.solve(gram, terms.T @ logits.flatten().double()).to(logits)
        # With what the fit misses added back, the two agree on the clean graph.
        self.remainder = logits - hops @ self.weights

    def _hops(self, graph: Graph) -> Tensor:
        hops = [self.edge_free]
        for _ in range(HOPS):
            hops.append(graph.undirected.normalized @ hops[-1])
        return torch.stack(hops, 2)

    def __call__(self, graph: Graph) -> Tensor:
        """Log-probabilities [nodes, 1, classes]."""
        return (self._hops(graph) @ self.weights + self.remainder).log_softmax(1)[:, None]
