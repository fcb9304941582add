"""The quicker layers against PyG's own, on a directed graph with repeated edges, self-loops and isolated nodes."""

from functools import partial

import pytest
import torch
from torch import nn
from torch.testing import assert_close
from torch_geometric import nn as pyg

from graphsiege.defenses.modules.caller import Caller
from graphsiege.defenses.modules.interface import Arguments, ModelInterface
from graphsiege.graph.edge_list import EdgeList
from graphsiege.numerics.sparse import SparseMatrix


class Doubling(pyg.SAGEConv):
    def message(self, x_j):
        return 2 * x_j


def hooked():
    layer = pyg.SAGEConv(30, 3)
    layer.register_message_forward_hook(lambda _, inputs, messages: 2 * messages)
    return layer


QUICKER = [
    partial(pyg.SAGEConv, 30, 3),
    partial(pyg.SAGEConv, -1, 3, aggr="sum", normalize=True, root_weight=False, bias=False),
    partial(pyg.SAGEConv, 30, 3, project=True),
    lambda: pyg.GINConv(nn.Linear(30, 3), train_eps=True),
    partial(pyg.GATConv, 30, 1, heads=3),
    partial(pyg.GATConv, 30, 3, add_self_loops=False, residual=True),
    partial(pyg.GATv2Conv, 30, 3, heads=2, concat=False),
]
WEIGHTED = [
    partial(pyg.GCNConv, 30, 3, improved=True),
    partial(pyg.GraphConv, 30, 3, aggr="mean"),
    partial(pyg.SGConv, 30, 3, K=2),
    partial(pyg.TAGConv, 30, 3),
    lambda: pyg.Sequential("x, e, w", [(nn.Linear(30, 3), "x -> x"), (pyg.APPNP(3, 0.2), "x, e, w -> x")]),
    lambda: pyg.Sequential("x, e, w", [(nn.Linear(30, 3), "x -> x"), (pyg.GCN2Conv(3, 0.2), "x, x, e, w -> x")]),
]
LEFT_ALONE = [
    partial(pyg.SAGEConv, 30, 3, aggr="max"),
    partial(pyg.SAGEConv, 30, 3, flow="target_to_source"),
    partial(Doubling, 30, 3),
    hooked,
]


@pytest.mark.parametrize("make", QUICKER + WEIGHTED + LEFT_ALONE)
def test_outputs_and_gradients_are_pygs(make):
    source, layer = torch.Generator().manual_seed(0), make()
    x = torch.randn(60, 30, generator=source) * (torch.rand(60, 30, generator=source) < 0.08)
    index = torch.randint(50, (2, 200), generator=source)
    index = torch.cat([index, index[:, :20], index[:1, :5].repeat(2, 1)], 1)
    weights = [torch.rand(225, generator=source)] if make in WEIGHTED else []
    interface = ModelInterface(edge_weight=bool(weights))
    caller = Caller(layer, 3, interface, borrowed=False)
    found = caller(Arguments(SparseMatrix.from_dense(x), EdgeList(index, *weights)))
    wanted = layer(x, index, *weights)
    assert bool(caller.shortcuts.sums) == (make not in LEFT_ALONE)
    assert_close(found, wanted)
    gradients = (torch.autograd.grad(out.sin().sum(), list(layer.parameters())) for out in (found, wanted))
    assert_close(*gradients, atol=1e-4, rtol=1e-4)
