"""Nearest neighbours in less than quadratic time."""

from typing import Any

import torch
from torch.nn.functional import normalize

from graphsiege.graph.reduction import principal_components
from graphsiege.graph.similarity import pair_products, unit_rows
from graphsiege.numerics.sparse import SparseMatrix

DIMENSIONS = 64
NODES_PER_CELL = 400
CELLS_SEARCHED = 8
CANDIDATES_PER_NEIGHBOUR = 3


def approximate_neighbours(x: SparseMatrix, k: int) -> SparseMatrix:
    """Like `nearest_neighbours`. Faiss proposes candidates from the principal components; true cosines rank them."""
    import faiss

    size, unit = x.shape[0], unit_rows(x)
    points = normalize(principal_components(unit, DIMENSIONS)).float().cpu().numpy()
    index: Any = faiss.index_factory(
        points.shape[1], f"IVF{max(1, size // NODES_PER_CELL)},Flat", faiss.METRIC_INNER_PRODUCT
    )
    index.cp.min_points_per_centroid = 1
    index.train(points)
    index.add(points)
    index.nprobe = CELLS_SEARCHED
    found = torch.from_numpy(index.search(points, min(size, CANDIDATES_PER_NEIGHBOUR * k + 1))[1]).to(x.device)
    nodes = torch.arange(size, device=x.device)[:, None].expand_as(found)
    pairs = torch.stack([nodes, found], 2)[(found >= 0) & (found != nodes)]
    candidates = SparseMatrix.from_entries(pairs[:, 0], pairs[:, 1], pair_products(unit, pairs), (size, size))
    return candidates.filtered(candidates.values > 0).largest_per_row(k)
