"""Nearest neighbours in less than quadratic time, by an inverted file: each node searches only nearby cells."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from graphsiege.graph.reduction import principal_components
from graphsiege.graph.similarity import pair_products, unit_rows
from graphsiege.numerics.memory import block_rows
from graphsiege.numerics.randomness import generator, sample_indices
from graphsiege.numerics.sparse import SparseMatrix
from graphsiege.progress import progress

DIMENSIONS = 64
NODES_PER_CELL = 400
CELLS_SEARCHED = 8
CANDIDATES_PER_NEIGHBOUR = 3
CLUSTERING_STEPS = 5


def approximate_neighbours(x: SparseMatrix, k: int) -> SparseMatrix:
    """Like `nearest_neighbours`. The principal components propose candidates, and true cosines rank them."""
    size, unit = x.shape[0], unit_rows(x)
    points = normalize(principal_components(unit, DIMENSIONS))
    found = _candidates(points, min(size, CANDIDATES_PER_NEIGHBOUR * k + 1))
    nodes = torch.arange(size, device=x.device)[:, None].expand_as(found)
    pairs = torch.stack([nodes, found], 2)[(found >= 0) & (found != nodes)]
    candidates = SparseMatrix.from_entries(pairs[:, 0], pairs[:, 1], pair_products(unit, pairs), (size, size))
    return candidates.filtered(candidates.values > 0).largest_per_row(k)


# Faiss does this too, but its OpenMP runtime crashes beside PyTorch's on macOS.
def _candidates(points: Tensor, count: int) -> Tensor:
    """For each point the `count` most alike in its nearest cells, [points, count], with -1 where there are fewer."""
    centres = _centres(points, max(1, len(points) // NODES_PER_CELL))
    searched = _nearest_cells(points, centres, min(CELLS_SEARCHED, len(centres)))
    members_of, visitors_of = _by_cell(searched[:, :1], len(centres)), _by_cell(searched, len(centres))
    best = points.new_full((len(points), count), -torch.inf)
    found = searched.new_full((len(points), count), -1)
    with progress("similarities", len(centres), "cell", delay=1) as bar:
        for members, visitors in zip(members_of, visitors_of, strict=True):
            for some in visitors.split(block_rows(len(members) + count)):
                similarities = torch.cat([best[some], points[some] @ points[members].T], 1)
                best[some], places = similarities.topk(count, sorted=False)
                found[some] = torch.cat([found[some], members.expand(len(some), -1)], 1).gather(1, places)
            bar.update()
    return found


def _centres(points: Tensor, cells: int) -> Tensor:
    """A few steps of k-means on the sphere."""
    centres = points[sample_indices(len(points), cells, generator(0)).to(points.device)]
    for _ in range(CLUSTERING_STEPS):
        members_of = _by_cell(_nearest_cells(points, centres, 1), cells)
        centres = normalize(torch.stack([points[members].sum(0) for members in members_of]))
    return centres


def _nearest_cells(points: Tensor, centres: Tensor, count: int) -> Tensor:
    return torch.cat([(some @ centres.T).topk(count).indices for some in points.split(block_rows(len(centres)))])


def _by_cell(cells: Tensor, total: int) -> tuple[Tensor, ...]:
    """For each cell, the rows of `cells` that name it."""
    rows = cells.flatten().argsort(stable=True) // cells.shape[1]
    return rows.split(torch.bincount(cells.flatten(), minlength=total).tolist())
