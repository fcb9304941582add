"""Seeded random streams. They live on the CPU, so that every device sees the same numbers."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from graphsiege.numerics.sparse import Pattern


def derive_seed(*path: int) -> int:
    """An independent seed for each path, such as (seed, run) or (seed, step)."""
    # The length is mixed in because SeedSequence ignores trailing zeros.
    return int(np.random.SeedSequence([len(path), *path]).generate_state(1)[0])


def generator(*path: int) -> torch.Generator:
    return torch.Generator("cpu").manual_seed(derive_seed(*path))


@contextmanager
def seeded_globally(seed: int, device: torch.device) -> Iterator[None]:
    """For others' code that draws from PyTorch's global streams. They are as before afterwards."""
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            torch.cuda.default_generators[device.index or 0].manual_seed(seed)
        yield


def uniform(shape: tuple[int, ...], bound: float, source: torch.Generator) -> Tensor:
    """Uniform in ±bound."""
    return torch.empty(shape, device="cpu").uniform_(-bound, bound, generator=source)


def gumbel(like: Tensor, source: torch.Generator) -> Tensor:
    """Noise that turns taking the largest scores into sampling from their softmax."""
    return -torch.empty(like.shape, device="cpu").exponential_(generator=source).log().to(like)


def random_neighbours(pattern: Pattern, rows: Tensor, source: torch.Generator) -> Tensor:
    """One stored column of each of the rows, none of which may be empty."""
    draws = torch.randint(2**62, rows.shape, generator=source, device="cpu").to(rows.device)
    return pattern.col[pattern.crow[rows] + draws % pattern.counts[rows]]


def sample_indices(size: int, count: int, source: torch.Generator) -> Tensor:
    """`count` distinct numbers below `size`, in random order."""
    return torch.randperm(size, generator=source, device="cpu")[:count]
