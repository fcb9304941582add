"""Modules as users write them. All have two layers, and differ in how they keep or change things."""

import torch
from torch import nn
from torch.nn.functional import cross_entropy, dropout
from torch_geometric.nn import APPNP, GCNConv, SGConv
from torch_geometric.nn.conv.gcn_conv import gcn_norm


def normalised(edge_index, size):
    index, weights = gcn_norm(edge_index, num_nodes=size)
    return torch.zeros(size, size).index_put((index[1], index[0]), weights, accumulate=True)


class Plain(nn.Module):
    def __init__(self, in_channels=45, out_channels=3):
        super().__init__()
        self.first, self.second = nn.Linear(in_channels, 8), nn.Linear(8, out_channels)

    def adjacency(self, edge_index, size):
        return normalised(edge_index, size)

    def forward(self, x, edge_index):
        hidden = dropout((self.adjacency(edge_index, len(x)) @ self.first(x)).relu(), 0.5, self.training)
        return normalised(edge_index, len(x)) @ self.second(hidden)


class InAttribute(Plain):
    kept = None

    def adjacency(self, edge_index, size):
        if self.kept is None:
            self.kept = normalised(edge_index, size)
        return self.kept


class InBuffer(InAttribute):
    def __init__(self, **sizes):
        super().__init__(**sizes)
        self.register_buffer("held", None)

    def adjacency(self, edge_index, size):
        if self.held is None:
            self.held = normalised(edge_index, size)
        return self.held


class ByEdgeCount(Plain):
    def __init__(self, **sizes):
        super().__init__(**sizes)
        self.known = {}

    def adjacency(self, edge_index, size):
        return self.known.setdefault(edge_index.shape[1], normalised(edge_index, size))


class BehindFlag(Plain):
    def __init__(self, **sizes):
        super().__init__(**sizes)
        self.ready = False

    def adjacency(self, edge_index, size):
        if not self.ready:
            self.kept, self.ready = normalised(edge_index, size), True
        return self.kept


class HiddenAtFirst(InAttribute):
    """Its first layer starts at zero, so the cache has no effect before training."""

    def __init__(self, **sizes):
        super().__init__(**sizes)
        nn.init.zeros_(self.first.weight), nn.init.zeros_(self.first.bias)

    def forward(self, x, edge_index):
        return self.second((self.adjacency(edge_index, len(x)) @ self.first(x)).sigmoid())


class Vandal(Plain):
    def forward(self, x, edge_index):
        self.last = super().forward(x.mul_(2), edge_index)
        x.numpy()[0] = 9
        edge_index.zero_()
        return self.last


class Layers(nn.Module):
    def __init__(self, in_channels=45, out_channels=3, cached=False):
        super().__init__()
        self.first, self.norm = SGConv(in_channels, 8, cached=cached), nn.BatchNorm1d(8)
        self.second, self.spread = GCNConv(8, out_channels, cached=cached), APPNP(2, 0.5, cached=cached)

    def forward(self, x, edge_index):
        hidden = dropout(self.norm(self.first(x, edge_index)).relu(), 0.5, self.training)
        return self.spread(self.second(hidden, edge_index), edge_index)


class TwoConvs(nn.Module):
    def __init__(self, in_channels=45, out_channels=3, conv=GCNConv, hidden=8):
        super().__init__()
        self.first, self.second = conv(in_channels, hidden), conv(hidden, out_channels)

    def forward(self, x, edge_index):
        return self.second(self.first(x, edge_index).relu(), edge_index)


class Bare(nn.Module):
    def __init__(self, in_channels=45, out_channels=3):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(in_channels, out_channels) / 10)

    def forward(self, x, edge_index):
        return normalised(edge_index, len(x)) @ x @ self.weight


def trained(make, x, edge_index, labels, nodes, epochs=20):
    """By a plain loop. It is left in training mode, with its caches full."""
    with torch.random.fork_rng():
        torch.manual_seed(0)
        module = make()
        optimizer = torch.optim.Adam(module.parameters(), lr=0.02)
        for _ in range(epochs):
            optimizer.zero_grad()
            cross_entropy(module(x.clone(), edge_index.clone())[nodes], labels[nodes]).backward()
            optimizer.step()
    return module
