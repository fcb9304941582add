"""Nettack's likelihood-ratio test of whether the degrees still follow the clean graph's power law."""

import math

import torch
from torch import Tensor

MIN_DEGREE = 2
CUTOFF = 0.004


def _tail(degree: Tensor) -> Tensor:
    """What each degree adds to the count and to the sum of logarithms, [2, ...]."""
    # The statistic is a small difference of large numbers, so it needs double precision.
    counted = (degree >= MIN_DEGREE).double()
    return torch.stack([counted, counted * degree.clamp(min=1).double().log()])


def _log_likelihood(sums: Tensor) -> Tensor:
    count, log_sum = sums
    alpha = 1 + count / (log_sum - count * math.log(MIN_DEGREE - 0.5))
    return count * alpha.log() + count * alpha * math.log(MIN_DEGREE) - (alpha + 1) * log_sum


def passes_degree_test(clean: Tensor, current: Tensor, first: Tensor, second: Tensor, change: Tensor) -> Tensor:
    """Whether the test still passes after two nodes of degrees `first` and `second` each gain `change`."""
    shift = _tail(first + change) - _tail(first) + _tail(second + change) - _tail(second)
    before, now = (_tail(degree).sum(1).view(2, *[1] * (shift.dim() - 1)) for degree in (clean, current))
    after = now + shift
    return 2 * (_log_likelihood(before) + _log_likelihood(after) - _log_likelihood(before + after)) < CUTOFF
