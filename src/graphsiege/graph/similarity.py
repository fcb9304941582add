"""Similarity between the rows of a feature matrix."""

from collections.abc import Callable, Iterator
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from graphsiege.numerics.memory import block_rows
from graphsiege.numerics.normalize import inverse_sqrt
from graphsiege.numerics.sparse import SparseMatrix
from graphsiege.progress import progress

Similarity = Callable[[SparseMatrix, Tensor], Tensor]
_last_answers: WeakKeyDictionary[SparseMatrix, dict[Similarity, tuple[Tensor, Tensor]]] = WeakKeyDictionary()


def unit_rows(x: SparseMatrix) -> SparseMatrix:
    return x.scaled(inverse_sqrt(x.with_values(x.values.square()).row_sums()))


def pair_products(x: SparseMatrix, pairs: Tensor) -> Tensor:
    """The dot product of the two rows named by each pair [k, 2]."""
    matrix = x.to_scipy()
    blocks = pairs.cpu().split(block_rows(2 * len(x.values) // x.shape[0]))
    products = (matrix[block[:, 0].numpy()].multiply(matrix[block[:, 1].numpy()]).sum(1) for block in blocks)
    return torch.cat([torch.from_numpy(product) for product in products]).to(x.device)


def binarized(x: SparseMatrix) -> SparseMatrix:
    return x.with_values(torch.ones_like(x.values))


def jaccard(x: SparseMatrix, pairs: Tensor) -> Tensor:
    """Shared nonzero features over all nonzero features of each pair, and 0 where there are none."""
    x = x.filtered(x.values != 0)
    shared = pair_products(binarized(x), pairs)
    return shared / (x.pattern.counts[pairs].sum(1) - shared).clamp(min=1)


def cosine(x: SparseMatrix, pairs: Tensor) -> Tensor:
    return pair_products(unit_rows(x), pairs)


def remembered(similarity: Similarity, x: SparseMatrix, pairs: Tensor) -> Tensor:
    """`similarity(x, pairs)`, with the answers of the last call used again. A search asks about much the same edges."""
    size, known = x.shape[0], _last_answers.setdefault(x, {})
    keys = pairs[:, 0] * size + pairs[:, 1]
    old_keys, old_values = known.get(similarity, (keys.new_full((1,), -1), x.values.new_zeros(1)))
    places = torch.searchsorted(old_keys, keys).clamp_(max=len(old_keys) - 1)
    values, is_new = old_values[places], old_keys[places] != keys
    if is_new.any():
        values[is_new] = similarity(x, pairs[is_new]).to(values)
        # Only ascending keys can be looked up, and an adjacency's come in that order.
        if (keys.diff() > 0).all():
            known[similarity] = keys, values.detach()
    return values


def cosine_blocks(x: SparseMatrix) -> Iterator[tuple[Tensor, Tensor]]:
    """Nodes [b] and their similarities to all nodes [b, nodes], a block at a time."""
    unit = unit_rows(x)
    with progress("similarities", x.shape[0], "node", delay=1) as bar:
        for nodes in torch.arange(x.shape[0], device=x.device).split(block_rows(max(x.shape))):
            yield nodes, (unit @ unit.rows(nodes).dense.T).T.contiguous()
            bar.update(len(nodes))


def nearest_neighbours(x: SparseMatrix, k: int) -> SparseMatrix:
    """Row i holds the similarities of the k other nodes most like node i, as far as they are positive."""
    size = x.shape[0]
    k = min(k, size - 1)
    blocks = (block.scatter_(1, nodes[:, None], 0).topk(k) for nodes, block in cosine_blocks(x))
    values, neighbours = (torch.cat(part).flatten() for part in zip(*blocks, strict=True))
    nodes = torch.arange(size, device=x.device).repeat_interleave(k)
    positive = values > 0
    return SparseMatrix.from_entries(nodes[positive], neighbours[positive], values[positive], (size, size))
