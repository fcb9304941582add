"""The loss on labelled nodes."""

import torch
from torch import Tensor


def cross_entropies(logits: Tensor, labels: Tensor, balanced: bool = False) -> Tensor:
    """Mean loss of each run, from logits [nodes, runs, classes]. If `balanced`, each class counts equally."""
    wanted = labels[:, None, None].expand(-1, logits.shape[1], 1)
    losses = -logits.log_softmax(-1).gather(2, wanted)
    if not balanced:
        return losses.mean((0, 2))
    weights = 1 / torch.bincount(labels)[labels].to(losses)
    return weights @ losses[..., 0] / weights.sum()
