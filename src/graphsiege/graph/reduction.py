"""Short descriptions of the nodes: components, eigenvectors and clusters."""

from collections.abc import Callable

import numpy as np
import torch
from scipy.sparse.linalg import eigsh
from torch import Tensor
from torch.nn.functional import one_hot

from graphsiege.graph.similarity import unit_rows
from graphsiege.numerics.randomness import generator
from graphsiege.numerics.sparse import SparseMatrix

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
        basis = torch.linalg.qr(x.T @ smooth(smooth(x @ basis))).Q
    sketch = smooth(x @ basis)
    axes = torch.linalg.eigh((sketch.T @ sketch).double()).eigenvectors.flip(1)
    return sketch @ axes[:, :rank].to(sketch)


def leading_eigenpairs(matrix: SparseMatrix, count: int, which: str = "LM") -> tuple[Tensor, Tensor]:
    """Of a symmetric matrix: values [count] and vectors [N, count], by size (`LM`) or by value (`LA`)."""
    size = matrix.shape[0]
    if not len(matrix.values):
        return matrix.values.new_zeros(count), matrix.values.new_zeros(size, count)
    start = np.random.default_rng(0).normal(size=size)
    values, vectors = eigsh(matrix.to_scipy().astype(np.float64), count, which=which, v0=start, tol=1e-7)
    return torch.from_numpy(values).to(matrix.values), torch.from_numpy(vectors).to(matrix.values)


def k_means(points: Tensor, count: int, seed: int = 0) -> Tensor:
    """Each point's cluster, one-hot."""
    from sklearn.cluster import KMeans

    found = KMeans(count, n_init=3, random_state=seed).fit_predict(points.cpu().numpy())
    return one_hot(torch.from_numpy(found).long(), count).to(points)
