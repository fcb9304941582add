"""A two-layer graph attention network (Veličković et al., ICLR 2018)."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import elu, embedding_bag, leaky_relu, leaky_relu_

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
        self.pattern = edges.pattern
        self.targets = torch.searchsorted(self.sources, nodes)
        # An attacker's relaxed graph has edges that are only partly there.
        self.presence = edges.values[:, None, None] if edges.values.requires_grad else None
        self.add_up = row_adder(edges.pattern, edges.values)
        self.add_up_by_source = picker(edges.col, len(self.sources), edges.values).T
        self.product = StackedProduct(edges.pattern, copies)


class _Weights(torch.autograd.Function):
    """The softmax's numerators [edges, ...]. Written out, so that few arrays of that size are made."""

    @staticmethod
    def forward(ctx: Any, source: Tensor, target: Tensor, edges: Neighbourhoods) -> Tensor:
        pattern = edges.pattern
        # The score rises with the source's part, so the largest of those gives a node's largest score.
        largest = embedding_bag(pattern.col, source.flatten(1), pattern.crow, mode="max", include_last_offset=True)
        peaks = leaky_relu(largest.view_as(target) + target, NEGATIVE_SLOPE)
        scores, weights = source.index_select(0, pattern.col), target.index_select(0, pattern.row)
        leaky_relu_(scores.add_(weights), NEGATIVE_SLOPE)
        torch.index_select(-peaks, 0, pattern.row, out=weights).add_(scores).exp_()
        ctx.edges = edges
        ctx.save_for_backward(scores, weights)
        return weights

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        scores, weights = ctx.saved_tensors
        by_scores = torch.ops.aten.leaky_relu_backward(grad, scores, NEGATIVE_SLOPE, True).mul_(weights)
        return ctx.edges.add_up_by_source @ by_scores, ctx.edges.add_up @ by_scores, None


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
        weights = _Weights.apply(source.contiguous(), target.index_select(0, edges.targets), edges)
        if edges.presence is not None:
            weights = weights * edges.presence
        kept = weights * self.dropout.mask(weights) if self.dropout.active else weights
        mixed = edges.product(kept, messages) * (self.dropout.scale / (edges.add_up @ weights))[..., None]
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
