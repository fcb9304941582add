"""Four architectures, written and trained as a user would, with nothing from graphsiege."""

import copy

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch_geometric.data import Data
from torch_geometric.nn import GAT, GIN, GraphSAGE

WIDTH = 32
EPOCHS = 100


class Encoded(nn.Module):
    """A linear layer in front of a PyG model, which would otherwise copy all features along every edge."""

    def __init__(self, features: int, network: nn.Module) -> None:
        super().__init__()
        self.encoder, self.network = nn.Sequential(nn.Linear(features, WIDTH), nn.Dropout(0.5)), network

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        return self.network(self.encoder(x), edge_index)


class Residual(nn.Module):
    """Three rounds of mean aggregation in plain PyTorch, each with layer norm and a skip connection."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(2 * WIDTH), nn.Linear(2 * WIDTH, WIDTH), nn.GELU(), nn.Dropout(0.5))
            for _ in range(3)
        )
        self.head = nn.Linear(WIDTH, classes)

    def forward(self, state: Tensor, edge_index: Tensor) -> Tensor:
        source, target = edge_index
        degree = state.new_zeros(len(state)).index_add_(0, target, state.new_ones(len(target))).clamp(min=1)
        for block in self.blocks:
            mean = torch.zeros_like(state).index_add_(0, target, state[source]) / degree[:, None]
            state = state + block(torch.cat([state, mean], 1))
        return self.head(state)


ARCHITECTURES = {
    "GraphSAGE": lambda classes: GraphSAGE(WIDTH, WIDTH, 2, classes, dropout=0.5),
    "GAT": lambda classes: GAT(WIDTH, WIDTH, 2, classes, heads=2),
    "GIN": lambda classes: GIN(WIDTH, WIDTH, 2, classes, dropout=0.5, norm="layer_norm", norm_kwargs={"mode": "node"}),
    "residual": Residual,
}


def untrained(architecture: str, data: Data) -> nn.Module:
    return Encoded(data.num_features, ARCHITECTURES[architecture](int(data.y.max()) + 1))


def trained(architecture: str, data: Data, seed: int) -> nn.Module:
    """The weights of the epoch with the lowest validation loss, of those checked."""
    torch.manual_seed(seed)
    model = untrained(architecture, data)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
    lowest, best = float("inf"), model.state_dict()
    for epoch in range(EPOCHS):
        optimizer.zero_grad()
        cross_entropy(model.train()(data.x, data.edge_index)[data.train_mask], data.y[data.train_mask]).backward()
        optimizer.step()
        if epoch % 5 == 4:
            with torch.no_grad():
                loss = cross_entropy(model.eval()(data.x, data.edge_index)[data.val_mask], data.y[data.val_mask])
            if loss < lowest:
                lowest, best = loss.item(), copy.deepcopy(model.state_dict())
    model.load_state_dict(best)
    return model.eval()
