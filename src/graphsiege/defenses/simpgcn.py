"""SimP-GCN."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor, nn

from graphsiege.defenses.defender import Defender
from graphsiege.graph.dataset import Task
from graphsiege.graph.graph import Graph, key_pairs, pair_keys
from graphsiege.graph.similarity import binarized, cosine_blocks, nearest_neighbours, pair_products, unit_rows
from graphsiege.networks.network import Network
from graphsiege.networks.replicas import Replicas, RunDropout, linear
from graphsiege.numerics.normalize import normalized
from graphsiege.numerics.sparse import SparseMatrix
from graphsiege.settings import DropoutRate

# Each node is paired with this many of its most, and of its least, similar nodes.
PAIRS_PER_SIDE = 5
# Edge flips leave the features the same object, so their similarities are found once for as long as they live.
_from_features: WeakKeyDictionary[SparseMatrix, dict[int, tuple]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class SimilarityInputs:
    x: SparseMatrix
    by_edges: SparseMatrix
    by_features: SparseMatrix
    differences: SparseMatrix
    """[pairs, nodes]: takes the difference of each pair's states."""
    similarities: Tensor


def extreme_pairs(x: SparseMatrix) -> Tensor:
    size = x.shape[0]
    count, pairs = min(PAIRS_PER_SIDE, size - 1), []
    for nodes, block in cosine_blocks(x):
        for signed in (-block, block):
            others = signed.scatter_(1, nodes[:, None], -torch.inf).topk(count).indices
            pairs.append(torch.stack([nodes.repeat_interleave(count), others.flatten()], 1))
    return key_pairs(pair_keys(torch.cat(pairs), size).unique(), size)


class SimPGcn(Defender):
    """Jin et al. (WSDM 2021): gates mix the graph with a graph of similar features, and a side task keeps them."""

    hidden: PositiveInt = 16
    dropout: DropoutRate = 0.5
    lam: NonNegativeFloat = 5.0
    """The weight of predicting feature similarity from the hidden states."""
    gamma: NonNegativeFloat = 0.1
    """The weight of the learnt self-loops."""
    k: PositiveInt = 20
    relu: bool = False
    """The authors have a ReLU in the first layer; DeepRobust does not."""

    def inputs(self, graph: Graph) -> SimilarityInputs:
        known = _from_features.setdefault(graph.x, {})
        if self.k not in known:
            known[self.k] = self._similarities(graph)
        return SimilarityInputs(graph.x, graph.normalized, *known[self.k])

    def _similarities(self, graph: Graph) -> tuple[SparseMatrix, SparseMatrix, Tensor]:
        binary = binarized(graph.x)
        pairs = extreme_pairs(binary)
        rows = torch.arange(len(pairs), device=graph.device).repeat_interleave(2)
        signs = binary.values.new_tensor([1, -1]).repeat(len(pairs))
        return (
            normalized(nearest_neighbours(binary, self.k), loop_weight=0),
            SparseMatrix.from_entries(rows, pairs.flatten(), signs, (len(pairs), graph.num_nodes)),
            pair_products(unit_rows(binary), pairs),
        )

    def network(self, task: Task, inputs: SimilarityInputs, replicas: Replicas) -> "SimPGcnNetwork":
        return SimPGcnNetwork(self, inputs.x.shape[1], task.num_classes, replicas)

    def bytes_per_run(self, task: Task, inputs: SimilarityInputs) -> float:
        return 24 * self.hidden * (len(inputs.similarities) + 3 * sum(inputs.x.shape))


class GatedLayer(nn.Module):
    def __init__(self, inputs: int, width: int, gamma: float, relu: bool, replicas: Replicas) -> None:
        super().__init__()
        self.gamma, self.relu = gamma, relu
        self.weight, self.bias = (replicas.parameter(rows, width, width**-0.5) for rows in (inputs, 1))
        self.gates, self.gate_bias = replicas.parameter(inputs, 2, 1), replicas.parameter(1, 2, 0)

    def forward(
        self,
        state: SparseMatrix | Tensor,
        by_edges: SparseMatrix,
        by_features: SparseMatrix,
        nodes: Tensor | slice,
    ) -> Tensor:
        projected = linear(state, self.weight)
        mix, own = (linear(state, self.gates)[nodes] + self.gate_bias).chunk(2, 2)
        parts = [part + self.bias for part in (by_edges @ projected, by_features @ projected, projected[nodes])]
        edges, features, itself = (part.relu() for part in parts) if self.relu else parts
        return torch.lerp(features, edges, mix.sigmoid()).addcmul(own, itself, value=self.gamma)


SimPGcnFocus = tuple[SimilarityInputs, SparseMatrix, SparseMatrix, Tensor]


class SimPGcnNetwork(Network):
    def __init__(self, settings: SimPGcn, features: int, classes: int, replicas: Replicas) -> None:
        super().__init__(replicas)
        hidden, self.lam = settings.hidden, settings.lam
        self.first = GatedLayer(features, hidden, settings.gamma, settings.relu, replicas)
        self.second = GatedLayer(hidden, classes, settings.gamma, False, replicas)
        self.head, self.head_bias = (replicas.parameter(rows, 1, hidden**-0.5) for rows in (hidden, 1))
        self.dropout = RunDropout(settings.dropout, replicas)
        self._error = torch.zeros(len(replicas), device=replicas.device)

    def focus(self, inputs: SimilarityInputs, nodes: Tensor) -> SimPGcnFocus:
        return inputs, inputs.by_edges.rows(nodes), inputs.by_features.rows(nodes), nodes

    def forward(self, focus: SimPGcnFocus) -> Tensor:
        inputs, *last = focus
        hidden = self.dropout(self.first(inputs.x, inputs.by_edges, inputs.by_features, slice(None)))
        if self.training:
            # One product for all runs, through a block-diagonal head.
            head = torch.block_diag(*self.head.unbind(1))
            guess = (inputs.differences @ hidden).abs().flatten(1) @ head + self.head_bias[..., 0]
            self._error = (guess - inputs.similarities[:, None]).square().mean(0)
        return self.second(hidden, *last)

    def penalty(self) -> Tensor:
        error, self._error = self._error, self._error.detach()
        return self.lam * error
