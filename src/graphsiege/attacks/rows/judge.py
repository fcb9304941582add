"""The victim, as a search over rows of features meets it."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from graphsiege.attacks.engine.damage import Damage, Scores
from graphsiege.errors import InputError, NotApplicable
from graphsiege.graph.goal import Goal
from graphsiege.graph.graph import Graph
from graphsiege.numerics.sparse import SparseMatrix

# The damage of a row changes smoothly, so its search need not get as cold as one over flips.
COOLING = 0.6


def with_rows(graph: Graph, nodes: Tensor, rows: SparseMatrix) -> Graph:
    """The graph in which these nodes have those features."""
    size = graph.num_nodes
    numbers = torch.arange(size + len(nodes), device=graph.device)
    return graph.with_features(graph.x.stacked(rows).rows(numbers[:size].index_copy(0, nodes, numbers[size:])))


def _measurable(log_probabilities: Tensor) -> Tensor:
    if log_probabilities.isnan().any():
        raise InputError("the model's scores hold NaN; it may divide by the degree of a node that no edge leads to")
    return log_probabilities


@dataclass(frozen=True, eq=False)
class Seen:
    """The victim's answer to one graph, for the real nodes."""

    graph: Graph
    log_probabilities: Tensor
    damage: Damage

    @cached_property
    def logits(self) -> Tensor:
        """[nodes, runs, classes], in typical margins."""
        return self.damage.logits(self.log_probabilities)

    @cached_property
    def margins(self) -> Tensor:
        """[nodes, runs]."""
        return self.damage.margins(self.logits)

    @cached_property
    def standing(self) -> tuple[float, float]:
        """Lower is better for the attacker. The margins decide between graphs that leave the victim as much."""
        return self.damage.goal.merit(self.log_probabilities), -self.harm(0).sum().item()

    def harm(self, progress: float) -> Tensor:
        return self.damage.of_nodes(self.margins, self.damage.temperature(COOLING * progress))

    @cached_property
    def wishes(self) -> Tensor:
        """[nodes, classes]: -1 for each node's label, and 1 for the class that is nearest to replacing it."""
        logits = self.logits.mean(1)
        own = one_hot(self.damage.labels, logits.shape[1])
        others = logits.masked_fill(own.bool(), -torch.inf).argmax(1)
        return (one_hot(others, logits.shape[1]) - own).to(logits)


class Judge:
    """Answers queries, remembers the one that was worst for the victim, and gives gradients where there are any."""

    def __init__(self, scores: Scores, differentiable: Scores, graph: Graph, goal: Goal) -> None:
        self.scores, self.differentiable = scores, differentiable
        clean = _measurable(scores(graph))
        self.damage = Damage(goal.guessing(clean.exp().mean(1).argmax(1)), clean)
        self.clean = self.worst = Seen(graph, clean, self.damage)
        self.has_gradients = True

    def __call__(self, graph: Graph) -> Seen:
        seen = Seen(graph, _measurable(self.scores(graph)[: self.clean.graph.num_nodes]), self.damage)
        if seen.standing < self.worst.standing:
            self.worst = seen
        return seen

    @torch.enable_grad()
    def gradient(self, graph: Graph, nodes: Tensor, progress: float) -> Tensor | None:
        """Of the harm, by all features of these nodes, their zeros included."""
        if not self.has_gradients:
            return None
        rows = graph.x.rows(nodes).dense.requires_grad_()
        every_entry = SparseMatrix.from_dense(torch.ones_like(rows)).with_values(rows.flatten())
        try:
            scores = self.differentiable(with_rows(graph, nodes, every_entry))[: self.clean.graph.num_nodes]
            [gradient] = torch.autograd.grad(Seen(graph, scores, self.damage).harm(progress).sum(), rows)
        except (NotApplicable, RuntimeError):
            # PyTorch raises the second for a model that leaves it, as one in NumPy does.
            self.has_gradients = False
            return None
        return gradient.nan_to_num(0, 0, 0)
