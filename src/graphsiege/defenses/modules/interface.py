"""What a user's model is called with."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from graphsiege.graph.edge_list import EdgeList
from graphsiege.numerics.sparse import SparseMatrix
from graphsiege.settings import Settings


@dataclass(frozen=True, eq=False)
class Arguments:
    x: SparseMatrix
    edges: EdgeList
    has_loops: bool = False
    """Its self-loops are meant to count, so layers must not replace them by their own."""


class ModelInterface(Settings):
    """How a user's model is called."""

    edge_weight: bool | None = None
    """Pass edge weights as a third argument. None: if the graph has weights and the model an argument for them."""
    per_node_data: bool = False
    """The model looks up data of its own by node number, so it is not tested on renumbered nodes."""

    @property
    def is_trained(self) -> bool:
        """Whether the user has trained it."""
        return True

    def edges_for(self, model: Callable[..., Any], edges: EdgeList) -> EdgeList:
        if self.edge_weight and edges.weights is None:
            return EdgeList(edges.index, torch.ones(edges.index.shape[1], device=edges.index.device))
        if self.edge_weight or edges.weights is None or (self.edge_weight is None and _takes_weights(model)):
            return edges
        return EdgeList(edges.index)


def _takes_weights(model: Callable[..., Any]) -> bool:
    arguments = inspect.signature(model.forward if isinstance(model, nn.Module) else model).parameters.values()
    listed = [each for each in arguments if each.kind not in (each.KEYWORD_ONLY, each.VAR_KEYWORD)]
    if len(listed) < 3:
        return any(each.kind == each.VAR_POSITIONAL for each in listed)
    third = listed[2]
    return third.default is third.empty or "weight" in third.name or third.name in ("w", "ew", "edge_attr")
