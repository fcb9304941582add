"""Pro-GNN."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from graphsiege.defenses.gcn import Gcn
from graphsiege.graph.dataset import Task
from graphsiege.graph.graph import Graph
from graphsiege.networks.gcn import GcnNetwork, Views
from graphsiege.networks.replicas import Replicas
from graphsiege.numerics.memory import require_memory
from graphsiege.numerics.sparse import SparseMatrix
from graphsiege.training.batches import Batch
from graphsiege.training.losses import cross_entropies
from graphsiege.training.module import DefenderModule

# The graph, its best copy, gradient and momentum, the feature products, and the eigensolver's work space.
DENSE_MATRICES = 14
MOMENTUM = 0.9


def shrink_singular_values(matrix: Tensor, amount: float) -> Tensor:
    """Lowers each by `amount`, not below 0. The eigenvectors of SᵀS are far cheaper than an SVD of S."""
    squares, vectors = torch.linalg.eigh(matrix.T @ matrix)
    # They come in ascending order, and those that fall to 0 need no further work.
    vanishing = int((squares <= amount**2).sum())
    squares, vectors = squares[vanishing:], vectors[:, vanishing:]
    return (matrix @ vectors).mul_(1 - amount * squares.rsqrt()) @ vectors.T


def smoothness(structure: Tensor, gram: Tensor) -> Tensor:
    """tr(XᵀQX), with Q the normalised Laplacian of (S + Sᵀ)/2, from `gram` = XXᵀ."""
    degree = (structure.sum(0) + structure.sum(1)) / 2
    scale = (degree + 1e-3).rsqrt()
    return (degree * scale.square()) @ gram.diagonal() - scale @ (structure * gram) @ scale


@dataclass(frozen=True, eq=False)
class LearntPropagation:
    """The rows `nodes` of the GCN normalisation of a dense S, applied without being formed."""

    rows: Tensor
    nodes: Tensor | slice
    scale: Tensor

    def __matmul__(self, dense: Tensor) -> Tensor:
        scaled = dense.flatten(1) * self.scale
        return scaled[self.nodes].addmm(self.rows, scaled)[:, None] * self.scale[self.nodes, None]


class ProGnnNetwork(GcnNetwork):
    """One run of a GCN, together with the graph S that it has learnt."""

    structure: Tensor

    def focus(self, inputs: Views, nodes: Tensor) -> Any:
        """It holds until S changes."""
        scale = (self.structure.sum(1, keepdim=True) + 1).rsqrt()
        inner = [LearntPropagation(self.structure, slice(None), scale)] * (len(self.weights) - 1)
        return inputs.x, [[*inner, LearntPropagation(self.structure.index_select(0, nodes), nodes, scale)]]

    def run_state(self, run: int) -> dict[str, Tensor]:
        return super().run_state(run) | {"structure": self.structure}


class ProGnnModule(DefenderModule):
    """Each epoch takes one step on the graph and then some on the GCN, with a validation after every step."""

    recipe: ProGnn
    network: ProGnnNetwork

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.automatic_optimization = False

    def on_fit_start(self) -> None:
        x, self.observed = self.inputs.x, self.network.structure.clone()
        self.gram = x @ x.dense.T if self.recipe.lam else None
        self.velocity = torch.zeros_like(self.observed)
        self.best.patience *= 1 + self.recipe.inner_steps

    def training_step(self, batch: Batch, _: int) -> None:
        optimizer: Any = self.optimizers()
        self.network.eval()
        self.step_graph(batch.y)
        for _ in range(self.recipe.inner_steps):
            if len(self.task.val):
                with torch.no_grad():
                    self.review(self.task.val_labels)
            self.network.train()
            optimizer.zero_grad()
            self.manual_backward(super().training_step(batch, 0))  # type: ignore[arg-type]
            optimizer.step()
            self.network.eval()

    def step_graph(self, labels: Tensor) -> None:
        """Gradient descent on the smooth terms, then the proximal steps of the nuclear and the L1 norm."""
        settings, structure = self.recipe, self.network.structure.requires_grad_()
        # Not squared, as in the reference code. Its gradient at S = A is taken as zero.
        loss = torch.dist(structure, self.observed)
        logits = self.network(self.network.focus(self.inputs, self.task.train))
        loss = loss + settings.gamma * cross_entropies(logits, labels, self.task.balanced).sum()
        if self.gram is not None:
            loss = loss + settings.lam * smoothness(structure, self.gram)
        self.velocity.mul_(MOMENTUM).add_(torch.autograd.grad(loss, structure)[0])
        structure.requires_grad_(False).sub_(self.velocity, alpha=settings.graph_lr)
        if settings.beta:
            structure.copy_(shrink_singular_values(structure, settings.graph_lr * settings.beta))
        structure.sub_(settings.graph_lr * settings.alpha).clamp_(0, 1)
        self.refocus()

    def on_fit_end(self) -> None:
        super().on_fit_end()
        del self.observed, self.gram, self.velocity


class ProGnn(Gcn):
    """Jin et al. (KDD 2020): learn a sparse, low-rank, feature-smooth graph close to the given one, with the GCN."""

    predicts_on_other_graphs: ClassVar[bool] = False
    module: ClassVar[type[DefenderModule]] = ProGnnModule

    # Each run has a graph of its own, so there is nothing for runs to share.
    runs_alone: ClassVar[bool] = True

    alpha: NonNegativeFloat = 5e-4
    """The weight of the L1 norm."""
    beta: NonNegativeFloat = 1.5
    """The weight of the nuclear norm."""
    gamma: NonNegativeFloat = 1.0
    """The weight of the classification loss."""
    lam: NonNegativeFloat = 1e-3
    """The weight of feature smoothness."""
    graph_lr: PositiveFloat = 0.4
    """Each step on the graph costs an eigendecomposition, so it takes few large ones. Its authors' is 0.01."""
    inner_steps: PositiveInt = 40
    """The steps on the GCN after each step on the graph."""
    lr: PositiveFloat = 1e-3
    """At a GCN's usual rate, validation would choose an epoch before the graph is cleaned."""
    epochs: PositiveInt = 25
    patience: PositiveInt | None = 3

    def inputs(self, graph: Graph) -> Views:
        needed = 4 * graph.num_nodes * (DENSE_MATRICES * graph.num_nodes + graph.num_features)
        require_memory(needed, graph.device, "Pro-GNN", "defender=gnat and jaccard are sparse")
        return Views(graph.x, (graph.adjacency,))

    def network(self, task: Task, inputs: Views, replicas: Replicas) -> ProGnnNetwork:
        network = ProGnnNetwork(self.widths(task, inputs), self.dropout, replicas)
        (adjacency,) = inputs.propagations
        assert isinstance(adjacency, SparseMatrix)
        network.register_buffer("structure", adjacency.with_values(adjacency.values).dense)
        return network
