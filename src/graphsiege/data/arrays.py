"""Edges, features and labels, from whatever array type holds them: NumPy, SciPy or PyTorch, dense or sparse."""

from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from graphsiege.errors import InputError
from graphsiege.graph.dataset import UNLABELLED
from graphsiege.graph.edge_list import EdgeList
from graphsiege.numerics.sparse import SparseMatrix


def to_numpy(array: Any) -> np.ndarray:
    if isinstance(array, Tensor):
        dense = array.detach().cpu().to_dense()
        # NumPy has no bfloat16.
        return (dense.float() if dense.dtype == torch.bfloat16 else dense).numpy()
    if sp.issparse(array):
        return array.toarray()
    converted = np.asarray(array)
    # NumPy would turn a NaN in a list of words into the word "nan".
    is_list_of_words = converted.dtype.kind == "U" and not isinstance(array, np.ndarray)
    return np.array(array, dtype=object) if is_list_of_words else converted


def to_coo(matrix: Any, what: str) -> sp.coo_array:
    """A vector is taken as one column."""
    if hasattr(matrix, "to_torch_sparse_coo_tensor"):
        matrix = matrix.to_torch_sparse_coo_tensor()
    if isinstance(matrix, Tensor) and matrix.layout != torch.strided and matrix.dim() == 2:
        entries = matrix.detach().cpu().to_sparse_coo().coalesce()
        return sp.coo_array((entries.values().double().numpy(), tuple(entries.indices().numpy())), shape=matrix.shape)
    array = matrix if sp.issparse(matrix) else to_numpy(matrix)
    if array.ndim not in (1, 2) or array.dtype.kind not in "biuf":
        raise InputError(f"{what} must be a matrix of numbers, not {array.dtype} of shape {array.shape}")
    if array.dtype == np.float16:
        array = array.astype(np.float32)
    if array.ndim == 1:
        array = array.reshape(-1, 1)
    if sp.issparse(array):
        return sp.coo_array(array)
    # Several times as fast as SciPy's own conversion, which looks for nonzero numbers and not for true flags.
    places = np.unravel_index(np.flatnonzero(array != 0), array.shape)
    return sp.coo_array((array[places], places), shape=array.shape)


def feature_matrix(features: Any) -> SparseMatrix | None:
    if features is None:
        return None
    matrix = to_coo(features, "the features")
    return SparseMatrix.from_scipy(matrix) if matrix.shape[1] else None


def adjacency_edges(adjacency: Any) -> tuple[EdgeList, int]:
    """Each nonzero entry as an edge from its row to its column, and the number of nodes."""
    entries = to_coo(adjacency, "the adjacency")
    if entries.shape[0] != entries.shape[1]:
        raise InputError(f"the adjacency matrix has shape {entries.shape}; it must be square")
    if not np.isfinite(entries.data).all():
        raise InputError("the adjacency matrix holds NaN or infinity")
    present = entries.data != 0
    index = torch.from_numpy(np.stack([entries.row[present], entries.col[present]]).astype(np.int64))
    weights = torch.from_numpy(entries.data[present].astype(np.float32))
    return EdgeList(index, None if (weights == 1).all() else weights), entries.shape[0]


def listed_edges(ends: Any, name: str, weights: Any = None, *, in_rows: bool = False) -> EdgeList:
    """From node numbers shaped [2, edges] or [edges, 2]. `in_rows` settles the case of two edges."""
    array = to_numpy(ends)
    if array.ndim != 2 or 2 not in array.shape or not is_whole(array):
        raise InputError(f"`{name}` must hold node numbers, shaped [2, edges] or [edges, 2], and is {array.shape}")
    if array.shape[1] == 2 and (in_rows or array.shape[0] != 2):
        array = array.T
    index = torch.from_numpy(np.array(array, dtype=np.int64, order="C"))
    if weights is None:
        return EdgeList(index)
    weights = to_numpy(weights).ravel()
    if len(weights) != index.shape[1] or weights.dtype.kind not in "biuf" or not np.isfinite(weights).all():
        raise InputError(f"`edge_weight` must hold one finite number for each of the {index.shape[1]} edges")
    return EdgeList(index, torch.from_numpy(weights.astype(np.float32)))


def is_whole(array: np.ndarray) -> bool:
    if array.dtype.kind == "f":
        return bool((np.isfinite(array) & (np.floor(array) == array)).all())
    return array.dtype.kind in "biu"


def class_labels(labels: Any, num_nodes: int) -> tuple[Tensor, list[str] | None]:
    """From numbers, one-hot rows or words, with the words. Negative, NaN, None and empty mean unlabelled."""
    array = to_numpy(labels)
    if array.size == num_nodes:
        array = array.reshape(num_nodes)
    elif array.ndim == 2 and len(array) == num_nodes and np.isin(array, (0, 1)).all() and array.sum(1).max() == 1:
        array = np.where(array.any(1), array.argmax(1), UNLABELLED)
    else:
        raise InputError(f"node classification needs one label per node, and {num_nodes} nodes have {array.shape}")
    if array.dtype.kind == "S":
        array = np.char.decode(array, errors="replace")
    if array.dtype.kind in "OU":
        cells = array.tolist()
        if words := sorted({cell for cell in cells if isinstance(cell, str) and cell}):
            if strays := [cell for cell in cells if isinstance(cell, Real) and float(cell) >= 0]:
                raise InputError(f"the labels mix words and numbers, such as '{words[0]}' and {strays[0]}")
            numbers = {word: number for number, word in enumerate(words)}
            return torch.tensor([numbers.get(cell, UNLABELLED) for cell in cells], device="cpu"), words
        array = np.array([UNLABELLED if cell in (None, "") else cell for cell in cells])
    if not is_whole(array := np.nan_to_num(array, nan=UNLABELLED, posinf=np.inf, neginf=-np.inf)):
        raise InputError("the labels must be whole numbers or words")
    return torch.from_numpy(array.astype(np.int64).clip(min=UNLABELLED)), None
