"""A two-layer graph attention network (Veličković et al., ICLR 2018)."""

import torch
from torch import Tensor, nn
from torch.nn.functional import elu, leaky_relu

from graphsiege.networks.features import DroppableFeatures
from graphsiege.networks.network import Network
from graphsiege.networks.replicas import Replicas, RunDropout, linear
from graphsiege.numerics.sparse import SparseMatrix
from graphsiege.numerics.stacked import StackedProduct, picker, row_adder

NEGATIVE_SLOPE = 0.2


class Neighbourhoods:
    """The edges into `nodes`, self-loops included, with their sources numbered within `sources`."""

    def __init__(self, looped: SparseMatrix, nodes: Tensor, copies: int) -> None:
        edges, self.sources = looped.rows(nodes).compacted()
        self.counts = edges.pattern.counts
        # An attacker's relaxed graph has edges that are only partly there.
        self.presence = edges.values[:, None, None] if edges.values.requires_grad else None
        self.at_source = picker(edges.col, len(self.sources), edges.values)
        self.at_target = picker(torch.searchsorted(self.sources, nodes)[edges.row], len(self.sources), edges.values)
        self.add_up = row_adder(edges.pattern, edges.values)
        self.product = StackedProduct(edges.pattern, copies)


class Attention(nn.Module):
    def __init__(self, inputs: int, heads: int, width: int, dropout: float, replicas: Replicas) -> None:
        super().__init__()
        self.weight = replicas.glorot(inputs, heads * width)
        self.source, self.target = replicas.glorot(heads, width), replicas.glorot(heads, width)
        self.bias = replicas.parameter(1, heads * width, 0)
        self.dropout = RunDropout(dropout, replicas)

    def forward(self, projected: Tensor, edges: Neighbourhoods) -> Tensor:
        heads, _, width = self.source.shape
        messages = projected.unflatten(2, (heads, width))
        # Both attention vectors of all heads as one block-diagonal product.
        blocks = [torch.diag_embed(vector.permute(2, 1, 0)) for vector in (self.source, self.target)]
        vectors = torch.cat(blocks, 3).permute(2, 0, 1, 3).flatten(0, 1)
        source, target = linear(projected, vectors).chunk(2, 2)
        scores = leaky_relu(edges.at_source @ source + edges.at_target @ target, NEGATIVE_SLOPE)
        peaks = torch.segment_reduce(scores.detach(), "max", lengths=edges.counts, unsafe=True)
        weights = (scores - edges.add_up.T @ peaks).exp()
        if edges.presence is not None:
            weights = weights * edges.presence
        mixed = edges.product(self.dropout(weights), messages) / (edges.add_up @ weights)[..., None]
        return mixed.flatten(2) + self.bias


GatFocus = tuple[DroppableFeatures, Neighbourhoods, Neighbourhoods]


class GatNetwork(Network):
    def __init__(
        self, features: int, hidden: int, heads: int, classes: int, dropout: float, replicas: Replicas
    ) -> None:
        super().__init__(replicas)
        self.first = Attention(features, heads, hidden, dropout, replicas)
        self.second = Attention(heads * hidden, 1, classes, dropout, replicas)
        self.input_dropout, self.hidden_dropout = RunDropout(dropout, replicas), RunDropout(dropout, replicas)

    def focus(self, inputs: tuple[SparseMatrix, SparseMatrix], nodes: Tensor) -> GatFocus:
        (x, looped), runs = inputs, len(self.replicas)
        second = Neighbourhoods(looped, nodes, runs)
        first = Neighbourhoods(looped, second.sources, runs * len(self.first.source))
        return DroppableFeatures(x.rows(first.sources), runs), first, second

    def forward(self, focus: GatFocus) -> Tensor:
        x, first, second = focus
        hidden = elu(self.first(x.times(self.first.weight, self.input_dropout), first))
        return self.second(linear(self.hidden_dropout(hidden), self.second.weight), second)
