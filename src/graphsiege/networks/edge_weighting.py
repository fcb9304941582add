"""Edge weights for a model that takes none, so that its scores have a gradient by each edge."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

_SUMS = {
    torch.index_add,
    torch.scatter_add,
    Tensor.index_add,
    Tensor.index_add_,
    Tensor.scatter_add,
    Tensor.scatter_add_,
}


class WeightedSums(TorchFunctionMode):
    """Within this context, every sum over the edges is weighted.

    Degrees, means and the denominators of attention are such sums too, in PyG's layers as in hand-written ones, so
    an edge of weight 0 is no edge at all. PyG's explanation masks reach only the messages, and lack that property.
    A model that aggregates in another way ignores the weights, which the caller must check.
    """

    def __init__(self, edge_index: Tensor, weights: Tensor, num_nodes: int) -> None:
        super().__init__()
        # Layers may drop the self-loops, and may then append one for each node.
        loopless, loops = weights[edge_index[0] != edge_index[1]], weights.new_ones(num_nodes)
        variants = [loopless, torch.cat([loopless, loops]), torch.cat([weights, loops]), weights]
        self.by_length = {len(variant): variant for variant in variants}

    def __torch_function__(self, function: Callable, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        if function in _SUMS and len(args) == 4:
            total, axis, index, terms = args
            weights = self.by_length.get(terms.shape[axis]) if terms.dim() else None
            if weights is not None and terms.is_floating_point():
                shape = [1] * terms.dim()
                shape[axis] = -1
                args = (total, axis, index, terms * weights.to(terms.dtype).view(shape))
        elif function in (torch.bincount, Tensor.bincount) and len(args) == 1 and len(args[0]) in self.by_length:
            counts, weights = function(*args, **kwargs or {}), self.by_length[len(args[0])]
            return weights.new_zeros(len(counts)).index_add(0, args[0], weights)
        return function(*args, **kwargs or {})
