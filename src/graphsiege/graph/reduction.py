"""Short dense descriptions of the nodes."""

from collections.abc import Callable

import torch
from torch import Tensor

from graphsiege.graph.randomness import generator
from graphsiege.graph.similarity import unit_rows
from graphsiege.graph.sparse import SparseMatrix

OVERSAMPLING = 10
POWER_STEPS = 2


def tf_idf(x: SparseMatrix) -> SparseMatrix:
    """Rows of length 1 in which rare features weigh more. Dense columns are all weighted alike."""
    frequency = torch.bincount(x.col, minlength=x.shape[1]).to(x.values)
    return unit_rows(x.scaled(columns=((1 + x.shape[0]) / (1 + frequency)).log() + 1))


def principal_components(
    x: SparseMatrix, rank: int, seed: int = 0, smooth: Callable[[Tensor], Tensor] = lambda signal: signal
) -> Tensor:
    """UΣ of a randomised SVD (Halko et al., 2011) of smooth(X), for a symmetric linear map `smooth`."""
    width = min(rank + OVERSAMPLING, *x.shape)
    basis = torch.randn(x.shape[1], width, generator=generator(seed), device="cpu").to(x.values)
    for _ in range(POWER_STEPS):
        basis = torch.linalg.qr(x.T @ smooth(torch.linalg.qr(smooth(x @ basis)).Q)).Q
    left, sizes, _ = torch.linalg.svd(smooth(x @ basis), full_matrices=False)
    return left[:, :rank] * sizes[:rank]
