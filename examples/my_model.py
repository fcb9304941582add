"""A model of your own: any module that maps (x, edge_index) to logits."""

from torch import nn
from torch_geometric.nn import SAGEConv


class Net(nn.Module):
    def __init__(self, in_channels, out_channels, hidden=16):
        super().__init__()
        self.first, self.second = SAGEConv(in_channels, hidden), SAGEConv(hidden, out_channels)

    def forward(self, x, edge_index):
        return self.second(self.first(x, edge_index).relu(), edge_index)
