"""Quicker ways to the results of PyG's common layers. The user's own code still gets dense features and `edge_index`.

PyG gathers a row of features for every edge, and multiplies bags of words as dense matrices. Only layers of exactly
these types are replaced, since a subclass or a hook may compute something else.
"""

from collections import deque
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, normalize

from graphsiege.defenses.modules.state import Override
from graphsiege.numerics.sparse import Pattern, SparseMatrix, add_at

# Their message is the source's state, times the edge's weight if they have one.
_SUMMING = ("APPNP", "GCN2Conv", "GCNConv", "GINConv", "GraphConv", "SAGEConv", "SGConv", "TAGConv")
# Their message is the source's state times the edge's attention, for each head.
_ATTENDING = ("GATConv", "GATv2Conv")
# Below this share of nonzero features, a sparse product is the faster one.
SPARSE_SHARE = 0.1
# Enough for GNAT's views.
GRAPHS_KEPT = 4


def _is_pyg(layer: nn.Module, *names: str) -> bool:
    """PyG is imported only here, since most jobs have no use for it."""
    from torch_geometric import nn as pyg

    return type(layer) in (getattr(pyg, name) for name in names)


def _is_linear(layer: nn.Module) -> bool:
    return type(layer) is nn.Linear or _is_pyg(layer, "Linear")


def _has_hooks(layer: nn.Module) -> bool:
    return any(hooks for name, hooks in vars(layer).items() if name.endswith("_hooks") and "forward" in name)


def _only_sums(layer: Any) -> bool:
    if not _is_pyg(layer, *_SUMMING, *_ATTENDING) or _has_hooks(layer) or "propagate" in vars(layer):
        return False
    return layer.aggr in ("add", "sum", "mean") and layer.flow == "source_to_target" and not layer.explain


class _Edges:
    """An `edge_index` as a sparse matrix with a row for each target."""

    def __init__(self, index: Tensor, size: int) -> None:
        self.index = index.clone()
        keys, self.places = torch.unique(index[1] * size + index[0], return_inverse=True)
        self.pattern = Pattern.from_sorted(keys // size, keys % size, (size, size))
        self._unweighted: dict[str, SparseMatrix] = {}

    def are(self, index: Tensor, size: int) -> bool:
        return self.pattern.shape[0] == size and self.index.device == index.device and torch.equal(self.index, index)

    def weighted(self, weights: Tensor, aggregation: str) -> SparseMatrix:
        """The weights of repeated edges add up."""
        matrix = SparseMatrix(self.pattern, add_at(weights.new_zeros(len(self.pattern.col)), self.places, weights))
        if aggregation != "mean":
            return matrix
        degree = torch.bincount(self.index[1], minlength=matrix.shape[0])
        return matrix.scaled(rows=1 / degree.clamp(min=1))

    def unweighted(self, aggregation: str) -> SparseMatrix:
        if aggregation not in self._unweighted:
            self._unweighted[aggregation] = self.weighted(torch.ones_like(self.places).float(), aggregation)
        return self._unweighted[aggregation]


class Shortcuts:
    def __init__(self, layers: list[nn.Module]) -> None:
        layers = [layer for layer in layers if "forward" not in vars(layer)]
        summing = [layer for layer in layers if _only_sums(layer)]
        self.sums = [Override(vars(layer), "propagate", partial(self._propagate, layer)) for layer in summing]
        """They hide the sums over the edges, which an attacker needs to see for its gradients."""
        self.products = [
            *(Override(vars(it), "forward", partial(self._linear, it)) for it in layers if _is_linear(it)),
            *(Override(vars(it), "forward", partial(self._sage, it)) for it in summing if _is_pyg(it, "SAGEConv")),
        ]
        self._features: tuple[Tensor, int, SparseMatrix] | None = None
        self._known_edges: deque[_Edges] = deque(maxlen=GRAPHS_KEPT)

    def expect(self, dense: Tensor, sparse: SparseMatrix | None) -> None:
        """Says that the features about to be given are also at hand as a sparse matrix."""
        self._features = (dense, dense._version, sparse) if sparse and sparse.density < SPARSE_SHARE else None

    def _times(self, x: Tensor, weight: Tensor) -> Tensor:
        if self._features:
            dense, version, sparse = self._features
            if x is dense and x._version == version and x.shape[1] == weight.shape[1]:
                return sparse @ weight.T
        return linear(x, weight)

    def _linear(self, layer: Any, x: Tensor) -> Tensor:
        if not self._features or x is not self._features[0]:
            return linear(x, layer.weight, layer.bias)
        product = self._times(x, layer.weight)
        return product if layer.bias is None else product + layer.bias

    def _sage(self, layer: Any, x: Any, edge_index: Any, size: Any = None) -> Tensor:
        """Projects first and averages then, which gives the same on far narrower rows."""
        first = layer.lin_l
        is_plain = isinstance(x, Tensor) and _is_linear(first) and not _has_hooks(first) and not layer.project
        if not is_plain or x.shape[-1] <= layer.out_channels:
            return type(layer).forward(layer, x, edge_index, size)
        projected = self._times(x, first.weight)
        out = layer.propagate(edge_index, x=(projected, projected), size=size)
        if first.bias is not None:
            out = out + first.bias
        if layer.root_weight:
            out = out + layer.lin_r(x)
        return normalize(out, dim=-1) if layer.normalize else out

    def _propagate(self, layer: Any, edge_index: Any, size: Any = None, **arguments: Any) -> Tensor:
        x, weights, attention = arguments["x"], arguments.get("edge_weight"), arguments.get("alpha")
        source, target = x if isinstance(x, tuple) else (x, x)
        is_list = type(edge_index) is Tensor and edge_index.layout == torch.strided
        is_square = size is None and target is not None and len(source) == len(target)
        # States are [nodes, width], or under attention [nodes, heads, width].
        is_usual = source.dim() == (2 if attention is None else 3) and source.dtype == torch.float32
        if not (is_list and is_square and is_usual):
            return type(layer).propagate(layer, edge_index, size=size, **arguments)
        edges = self._edges(edge_index, len(source))
        if attention is not None:
            heads = zip(attention.unbind(1), source.unbind(1), strict=True)
            return torch.stack([edges.weighted(shares, layer.aggr) @ states for shares, states in heads], 1)
        if weights is None:
            return edges.unweighted(layer.aggr) @ source
        return edges.weighted(weights.view(-1).to(source), layer.aggr) @ source

    def _edges(self, index: Tensor, size: int) -> _Edges:
        for edges in self._known_edges:
            if edges.are(index, size):
                return edges
        self._known_edges.append(_Edges(index, size))
        return self._known_edges[-1]
