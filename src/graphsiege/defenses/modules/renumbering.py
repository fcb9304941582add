"""A test that a model reads the graph that it is given.

Such a model gives each node the same scores however the nodes are numbered. One that keeps any part of an earlier
graph does not, wherever it keeps it.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from graphsiege.defenses.modules.state import Override, overridden
from graphsiege.graph.edge_list import EdgeList
from graphsiege.numerics.randomness import generator, sample_indices

# For rounding errors, which may also send a few nodes down another branch of a tree. A share of the scores' spread.
TOLERANCE = 0.01

Predict = Callable[[Tensor, EdgeList], Tensor]


class Renumbering:
    """`predict` gives log-probabilities [nodes, classes], and may write into its arguments."""

    def __init__(self, predict: Predict, x: Tensor, edges: EdgeList) -> None:
        self.predict, self.x, self.edges = predict, x, edges
        self.order = sample_indices(len(x), len(x), generator(0)).to(x.device)
        given = x.clone()
        self.scores = predict(given, edges.cloned())
        self.writes_features = not torch.equal(given, x)
        self.noise = self._distance(self.on(edges))
        """Above zero for a model that draws random numbers also when it predicts."""

    def on(self, edges: EdgeList) -> Tensor:
        return self.predict(self.x.clone(), edges.cloned())

    def _distance(self, scores: Tensor) -> float:
        return (scores - self.scores).abs().mean().item()

    def _is_same(self, scores: Tensor) -> bool:
        return self._distance(scores) <= 1.5 * self.noise + TOLERANCE * self._distance(self.scores.mean(0)) + 1e-6

    def reads_edges(self) -> bool:
        return not self._is_same(self.on(self.edges.renumbered(torch.full_like(self.order, -1))))

    def changes_nothing(self, layers: list[nn.Module], *, came_trained: bool) -> bool:
        """Parameters with a row for each node, such as embeddings, may have to be renumbered too.

        A frozen one in a module that we train has not been learnt here, and may have come from the clean graph.
        """
        per_node = [
            Override(layer._parameters, name, parameter.detach()[self.order.to(parameter.device)])
            for layer in layers
            for name, parameter in layer._parameters.items()
            if parameter is not None and not nn.parameter.is_lazy(parameter) and parameter.shape[:1] == (len(self.x),)
            if came_trained or parameter.requires_grad
        ]
        return self._passes([]) or (bool(per_node) and self._passes(per_node))

    def _passes(self, overrides: list[Override]) -> bool:
        x, edges, numbers = self.x.clone(), self.edges.cloned(), self.order.argsort()
        self.predict(x, edges)
        # The same tensors get the new graph, which also exposes a cache that goes by their address.
        torch.index_select(self.x, 0, self.order, out=x)
        edges.index.copy_(numbers[self.edges.index])
        with overridden(overrides):
            return self._is_same(self.predict(x, EdgeList(edges.index, self.edges.cloned().weights))[numbers])
