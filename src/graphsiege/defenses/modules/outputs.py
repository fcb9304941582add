"""From what a user's model returns, or raises, to scores or a message."""

import math
import traceback
from typing import Any

import numpy as np
import torch
from torch import Tensor

from graphsiege.defenses.modules.state import is_library
from graphsiege.errors import InputError, describe

PROBABILITY_TOLERANCE = 1e-3
SMALLEST_PROBABILITY = 1e-30


def as_scores(output: Any, nodes: int, classes: int) -> Tensor:
    """[nodes, classes]. With two classes it may be [nodes, 1], which is the second class's score."""
    if not isinstance(output, Tensor | np.ndarray):
        raise InputError(f"the model must return logits of shape {(nodes, classes)}, not {type(output).__name__}")
    scores = output if isinstance(output, Tensor) else torch.from_numpy(output.astype(np.float32))
    if classes == 2 and scores.shape in ((nodes,), (nodes, 1)):
        return scores.float().reshape(nodes, 1)
    if scores.shape != (nodes, classes):
        raise InputError(f"the model must return logits of shape {(nodes, classes)}, not {tuple(scores.shape)}")
    return scores.float()


def are_probabilities(scores: Tensor) -> bool:
    if scores.min() < 0 or scores.max() > 1 + PROBABILITY_TOLERANCE:
        return False
    return scores.shape[1] == 1 or bool(((scores.sum(1) - 1).abs() < PROBABILITY_TOLERANCE).all())


def as_logits(scores: Tensor, *, from_probabilities: bool) -> Tensor:
    if scores.shape[1] == 1:
        scores = torch.cat([1 - scores if from_probabilities else torch.zeros_like(scores), scores], 1)
    if from_probabilities:
        return scores.clamp(min=SMALLEST_PROBABILITY).log()
    return scores.masked_fill(scores == -math.inf, math.log(SMALLEST_PROBABILITY))


def explained(error: Exception, doing: str) -> InputError:
    """Names the error, and the last line of the user's own code that led to it."""
    place = ""
    for frame, line in traceback.walk_tb(error.__traceback__):
        module = frame.f_globals.get("__name__", "")
        if not is_library(module) and module.partition(".")[0] != "graphsiege":
            place = f" in {frame.f_code.co_name} ({frame.f_code.co_filename}, line {line})"
    return InputError(f"the model failed{place} {doing}: {describe(error)}")
