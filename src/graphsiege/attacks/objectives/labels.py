"""What each label does to the predictions of a linear stand-in."""

import torch
from sklearn.utils.extmath import randomized_svd
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from graphsiege.graph.goal import Goal
from graphsiege.graph.graph import Graph

COMPONENTS = 256
# What a node's own features count, beside their mean over two hops.
OWN_WEIGHT = 0.5
RIDGE = 1.0
# In units of a one-hot label.
TEMPERATURE = 0.15


def embedding(graph: Graph, seed: int) -> Tensor:
    """[nodes, width]: the features' main components after two hops, the same without hops, and a constant."""
    count = min(COMPONENTS, *graph.x.shape)
    left, sizes, _ = randomized_svd(graph.x.to_scipy(), count, n_iter=2, random_state=seed)
    own = torch.from_numpy(left * sizes).to(graph.x.values)
    smoothed = graph.normalized @ (graph.normalized @ own)
    parts = [normalize(smoothed - smoothed.mean(0)), OWN_WEIGHT * normalize(own - own.mean(0))]
    return torch.cat([*parts, torch.ones_like(own[:, :1])], 1)


class LabelInfluence:
    """A ridge regression on the labelled `nodes`. Its scores are linear in their labels, so nothing is retrained."""

    def __init__(self, embedded: Tensor, nodes: Tensor, goal: Goal, classes: int) -> None:
        self.embedded, self.goal, self.classes = embedded, goal, classes
        known = embedded[nodes]
        ridge = RIDGE * torch.eye(known.shape[1], device=known.device)
        # [width, labelled nodes]: from their one-hot labels to the regression's weights.
        self.solution = torch.linalg.solve(known.T @ known + ridge, known.T)

    @torch.enable_grad()
    def gains(self, labels: Tensor) -> Tensor:
        """[labelled nodes, classes]: to first order, the harm that is added if that node gets that label instead."""
        targets = one_hot(labels, self.classes).to(self.embedded).requires_grad_()
        shares = targets.detach().mean(0)
        # Training that weighs the classes equally moves the boundary to where their shares are as usual.
        scores = self.embedded @ (self.solution @ targets) - (shares if self.goal.balanced else 0)
        [gradient] = torch.autograd.grad(self.goal.mean(self.goal.soft_errors(scores, TEMPERATURE)), targets)
        return gradient - gradient.gather(1, labels[:, None])
