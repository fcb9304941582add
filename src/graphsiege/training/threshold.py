"""Choosing on validation nodes how readily a model answers with the rare class."""

import torch
from torch import Tensor

from graphsiege.graph.dataset import Task
from graphsiege.metrics.balanced_accuracy import BalancedAccuracy
from graphsiege.metrics.metric import rarest_class

CANDIDATES = 128


def class_offsets(log_probabilities: Tensor, task: Task) -> Tensor:
    """What to add to the logits, [runs, classes], from those of the validation nodes [nodes, runs, classes].

    Moving the rarest class's logit moves its threshold, and the predicted class is still the likeliest one.
    """
    offsets = log_probabilities.new_zeros(log_probabilities.shape[1:])
    rare = rarest_class(torch.bincount(task.train_labels, minlength=task.num_classes).tolist())
    is_rare = task.val_labels == rare
    if is_rare.all() or not is_rare.any():
        return offsets
    metric = task.metric if task.metric.uses_threshold else BalancedAccuracy()
    for run, logits in enumerate(log_probabilities.unbind(1)):
        candidates = _candidates(logits, rare)
        moved = logits[:, None].repeat(1, len(candidates), 1)
        moved[:, :, rare] += candidates
        offsets[run, rare] = candidates[int(metric.merit(moved.softmax(2), task.val_labels).argmax())]
    return offsets


def _candidates(logits: Tensor, rare: int) -> Tensor:
    """Offsets halfway between the points at which a node changes sides. The smallest come first, and win ties."""
    others = logits.clone()
    others[:, rare] = -torch.inf
    turning_points = (others.amax(1) - logits[:, rare]).unique()
    halfway = (turning_points[1:] + turning_points[:-1]) / 2
    candidates = torch.cat([halfway.new_zeros(1), halfway[:: len(halfway) // CANDIDATES + 1]])
    return candidates[candidates.abs().argsort(stable=True)]
