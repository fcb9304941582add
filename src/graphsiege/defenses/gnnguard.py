"""GNNGuard."""

from typing import ClassVar

import torch
from torch import Tensor
from torch.nn.functional import normalize

from graphsiege.defenses.defender import Defender
from graphsiege.defenses.gcn import GcnShape
from graphsiege.errors import NotApplicable
from graphsiege.graph.dataset import Task
from graphsiege.graph.graph import Graph
from graphsiege.graph.similarity import cosine, remembered
from graphsiege.networks.gcn import GcnNetwork
from graphsiege.networks.replicas import Replicas, linear
from graphsiege.numerics.normalize import with_loops
from graphsiege.numerics.sparse import SparseMatrix
from graphsiege.numerics.stacked import StackedProduct, row_adder
from graphsiege.settings import Share


def guarded_weights(looped: SparseMatrix, similarities: Tensor, threshold: float) -> Tensor:
    """From the cosines [entries of A + I, runs] to normalised weights. Node i aggregates row i."""
    add_up, is_loop = row_adder(looped.pattern, similarities), (looped.row == looped.col)[:, None]
    kept = (similarities >= threshold) & (similarities > 0) & ~is_loop
    # An attacker's relaxed graph has edges that are only partly there.
    present = looped.values[:, None] * kept
    similarities = similarities * present
    shares = similarities / (add_up @ similarities).clamp(min=1e-12).index_select(0, looped.row)
    own = 1 / (add_up @ present + 1)
    weights = torch.where(is_loop, own.index_select(0, looped.row), shares).exp() * (present + is_loop)
    scale = (add_up @ weights).rsqrt()
    return weights * scale.index_select(0, looped.row) * scale.index_select(0, looped.col)


GuardInputs = tuple[SparseMatrix, SparseMatrix, SparseMatrix]
"""The features, the first layer's weights, and A + I on the edges that it keeps."""


class GnnGuard(Defender, GcnShape):
    """Zhang and Zitnik (NeurIPS 2020), as in their code: each layer weights and prunes edges by their ends' cosine."""

    own_query_cost: ClassVar[float] = 2.0

    threshold: Share = 0.1

    def inputs(self, graph: Graph) -> GuardInputs:
        if graph.has_identity_features:
            raise NotApplicable("no two nodes share a feature, so GNNGuard would remove every edge")
        looped = with_loops(graph.adjacency)
        cosines = remembered(cosine, graph.x, torch.stack([looped.row, looped.col], 1))
        kept = (looped.row == looped.col) | ((cosines >= self.threshold) & (cosines > 0))
        looped, cosines = looped.filtered(kept), cosines[kept]
        return graph.x, looped.with_values(guarded_weights(looped, cosines[:, None], self.threshold)[:, 0]), looped

    def network(self, task: Task, inputs: GuardInputs, replicas: Replicas) -> "GuardNetwork":
        network = GuardNetwork([inputs[0].shape[1], self.hidden, task.num_classes], self.dropout, replicas)
        network.threshold = self.threshold
        return network


class GuardNetwork(GcnNetwork):
    threshold: float

    def focus(self, inputs: GuardInputs, nodes: Tensor) -> tuple:  # type: ignore[override]
        x, first, looped = inputs
        rows, places = first.pattern.select(nodes)
        return x, first, looped, places, StackedProduct(rows, len(self.replicas))

    lasting_focus = focus  # type: ignore[assignment]

    def forward(self, focus: tuple) -> Tensor:
        x, first, looped, places, product = focus
        hidden = (first @ linear(x, self.weights[0]) + self.biases[0]).relu()
        unit = normalize(hidden.detach(), dim=2)
        cosines = torch.stack([first.pattern.sample(run, run) for run in unit.unbind(1)], 1)
        weights = guarded_weights(looped, cosines, self.threshold)[places]
        return product(weights, linear(self.dropouts[0](hidden), self.weights[1])) + self.biases[1]
