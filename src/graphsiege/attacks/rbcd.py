"""PyG's PRBCD and GRBCD (Geisler et al., NeurIPS 2021), behind our contract."""

import sys
import warnings
from abc import abstractmethod
from typing import Any, Literal

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn

from graphsiege.attacks.attacker import Access, Attacker, require_possible
from graphsiege.attacks.knowledge import Knowledge
from graphsiege.attacks.objectives.surrogates import gcn_layers, guessed_labels, train_surrogate
from graphsiege.attacks.rules import Rules
from graphsiege.attacks.threat import ThreatModel
from graphsiege.defenses.gcn import Gcn
from graphsiege.errors import InputError, NotApplicable
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.flips import Flips
from graphsiege.numerics.normalize import inverse_sqrt
from graphsiege.numerics.randomness import seeded_globally
from graphsiege.numerics.sparse import Pattern, SparseMatrix


class FrozenGcn(nn.Module):
    """A trained GCN as PyG's attacks call it. Its input is already multiplied by the first weights."""

    def __init__(self, layers: list[tuple[Tensor, Tensor]]) -> None:
        super().__init__()
        (_, self.first_bias), (self.second, self.second_bias) = layers

    def forward(self, projected: Tensor, edge_index: Tensor, edge_weight: Tensor) -> Tensor:
        size = len(projected)
        # PyG lists each pair both ways, in order and without repeats.
        pattern = Pattern.from_sorted(edge_index[0], edge_index[1], (size, size))
        adjacency = SparseMatrix(pattern, edge_weight).known_symmetric()
        scale = inverse_sqrt(adjacency.row_sums() + 1)[:, None]

        def propagate(signal: Tensor) -> Tensor:
            return (adjacency @ (scaled := signal * scale) + scaled) * scale

        hidden = (propagate(projected) + self.first_bias).relu()
        # GRBCD's loss takes its input for log-probabilities.
        return (propagate(hidden @ self.second) + self.second_bias).log_softmax(1)


class BlockAttacker(Attacker):
    """Attacks a frozen GCN of its own, with that GCN's predictions as labels, so poisoning is by transfer."""

    block_size: PositiveInt = 250_000
    epochs: PositiveInt = 125
    nodes: Literal["all", "train"] = "all"
    """Whose loss to raise. Under evasion, or with targets or a hidden class, it is that of the scored nodes."""

    @property
    def threat(self) -> ThreatModel:
        return ThreatModel(labels="train")

    @property
    def target_access(self) -> Access:
        return "any"

    @abstractmethod
    def search(self, library: Any, model: FrozenGcn, budget: int) -> Any:
        """PyG's attack. Options that it does not name would go into a dictionary that all its instances share."""

    def attack(self, knowledge: Knowledge, budget: int, constraints: Constraints, seed: int) -> Flips:
        knowledge = knowledge.scaled()
        graph, task = knowledge.graph, knowledge.task
        if unmet := constraints.replace(fixed_features=()).changed():
            raise NotApplicable(f"PyG's search cannot obey the constraint '{next(iter(unmet))}'")
        require_possible(budget, Rules(graph, constraints).possible_edge_flips())
        if budget >= self.block_size:
            raise InputError(f"attacker.block_size must be above the budget of {budget:,}")
        with warnings.catch_warnings(action="ignore"):
            from torch_geometric.contrib import nn as library

        surrogate = train_surrogate(Gcn(), task, seed)
        layers, labels = gcn_layers(surrogate), guessed_labels(surrogate, task)
        goal = knowledge.goal.preferring(task.train) if self.nodes == "train" else knowledge.goal
        # PyG computes its own margin loss, for the goal's nodes and labels.
        nodes, labels = goal.nodes, labels.index_copy(0, goal.nodes, goal.guessing(labels).known_labels)
        # PyG makes some tensors on the default device.
        with seeded_globally(seed, graph.device), graph.device, torch.enable_grad():
            search = self.search(library, FrozenGcn(layers), budget)
            edge_index, _ = search.attack(graph.x @ layers[0][0], graph.edge_index, labels, budget, nodes)
        # GRBCD may undo a flip, so the graphs are compared.
        return Flips.between(graph, graph.with_edges(edge_index.T))


class Prbcd(BlockAttacker):
    """Projected gradient ascent on a random block of pairs, whose weaker half is drawn anew each epoch."""

    lr: PositiveFloat = 1000.0

    def search(self, library: Any, model: FrozenGcn, budget: int) -> Any:
        resampling = max(1, self.epochs * 4 // 5)
        return library.PRBCDAttack(model, self.block_size, self.epochs, resampling, lr=self.lr, log=sys.stderr.isatty())


class Grbcd(BlockAttacker):
    """Greedy flips, each round from a new random block of pairs."""

    def search(self, library: Any, model: FrozenGcn, budget: int) -> Any:
        return library.GRBCDAttack(model, self.block_size, self.epochs, log=sys.stderr.isatty())
