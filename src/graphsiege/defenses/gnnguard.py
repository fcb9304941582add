"""GNNGuard."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from graphsiege.defenses.defender import Defender
from graphsiege.defenses.gcn import GcnShape
from graphsiege.errors import NotApplicable
from graphsiege.graph.dataset import Task
from graphsiege.graph.graph import Graph
from graphsiege.graph.similarity import pair_products, unit_rows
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
    similarities = similarities * kept
    shares = similarities / (add_up @ similarities).clamp(min=1e-12)[looped.row]
    own = 1 / (add_up @ kept.to(similarities) + 1)
    weights = torch.where(is_loop, own[looped.row], shares).exp() * (kept | is_loop)
    scale = (add_up @ weights).rsqrt()
    return weights * scale[looped.row] * scale[looped.col]


GuardInputs = tuple[SparseMatrix, SparseMatrix]


class GnnGuard(Defender, GcnShape):
    """Zhang and Zitnik (NeurIPS 2020), as in their code: each layer weights and prunes edges by their ends' cosine."""

    threshold: Share = 0.1

    def inputs(self, graph: Graph) -> GuardInputs:
        if graph.has_identity_features:
            raise NotApplicable("no two nodes share a feature, so GNNGuard would remove every edge")
        looped = with_loops(graph.adjacency)
        cosines = pair_products(unit_rows(graph.x), torch.stack([looped.row, looped.col], 1))
        first = looped.with_values(guarded_weights(looped, cosines[:, None], self.threshold)[:, 0])
        return graph.x, first.filtered(first.values > 0)

    def network(self, task: Task, inputs: GuardInputs, replicas: Replicas) -> "GuardNetwork":
        network = GuardNetwork([inputs[0].shape[1], self.hidden, task.num_classes], self.dropout, replicas)
        network.threshold = self.threshold
        return network


class GuardNetwork(GcnNetwork):
    threshold: float

    def focus(self, inputs: GuardInputs, nodes: Tensor) -> tuple:  # type: ignore[override]
        x, first = inputs
        rows, places = first.pattern.select(nodes)
        return x, first, places, StackedProduct(rows, len(self.replicas))

    def forward(self, focus: tuple) -> Tensor:
        x, first, places, product = focus
        hidden = (first @ linear(x, self.weights[0]) + self.biases[0]).relu()
        unit = normalize(hidden.detach(), dim=2)
        cosines = torch.stack([first.pattern.sample(run, run) for run in unit.unbind(1)], 1)
        weights = guarded_weights(first, cosines, self.threshold)[places]
        return product(weights, linear(self.dropouts[0](hidden), self.weights[1])) + self.biases[1]
