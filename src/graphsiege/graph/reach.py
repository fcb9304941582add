"""The nodes within some hops of each node."""

import torch

from graphsiege.graph.graph import Graph, simple_adjacency
from graphsiege.numerics.dense import DenseMatrix
from graphsiege.numerics.memory import block_rows, require_memory
from graphsiege.numerics.randomness import generator, random_neighbours
from graphsiege.numerics.sparse import SparseMatrix
from graphsiege.progress import progress

# An entry of a view, with its normalised and transposed copies and the sorting that makes them.
BYTES_PER_ENTRY = 120
# A full matrix, and the copies of the training and validation nodes' rows.
BYTES_PER_PAIR = 8
SAMPLED_ROWS = 128
TOO_LARGE = "GNAT's topology view", "set defender.max_reach=16"


def reached_share(graph: Graph, hops: int) -> float:
    """About which share of all nodes a node reaches in at most `hops` steps."""
    step = graph.normalized.to_scipy().astype(bool)
    reach = step[:: max(1, graph.num_nodes // SAMPLED_ROWS)]
    for _ in range(hops - 1):
        reach = reach @ step
    return reach.nnz / (reach.shape[0] * graph.num_nodes)


def within_hops(graph: Graph, hops: int) -> SparseMatrix:
    """Joins each node to every other that it reaches in at most `hops` steps."""
    step = graph.normalized.to_scipy().astype(bool)
    reach = step
    for _ in range(hops - 1):
        entries = (reach @ (graph.degree.cpu().numpy() + 1)).clip(max=graph.num_nodes).sum()
        require_memory(entries * BYTES_PER_ENTRY, graph.device, *TOO_LARGE)
        reach = reach @ step
    # The matrix is symmetric, and transposing it puts its entries in order faster than a sort does.
    matrix = SparseMatrix.from_scipy(reach.T.tocsr(), graph.device)
    return matrix.filtered(matrix.row != matrix.col)


@torch.no_grad()
def normalized_within_hops(graph: Graph, hops: int) -> DenseMatrix:
    """`normalized(within_hops(graph, hops))`, as a full matrix."""
    size, step = graph.num_nodes, graph.normalized
    require_memory(BYTES_PER_PAIR * size**2, graph.device, *TOO_LARGE)
    matrix, width = step.values.new_empty(size, size), block_rows(4 * size)
    with progress("topology view", size, "node", delay=1) as bar:
        for nodes, rows in zip(torch.arange(size, device=graph.device).split(width), matrix.split(width), strict=True):
            reach = step.rows(nodes).dense.T
            for _ in range(hops - 1):
                reach = (step @ reach).gt_(0)
            rows.copy_(reach.T).gt_(0)
            bar.update(len(nodes))
    scale = matrix.sum(1).rsqrt()
    return DenseMatrix(matrix.mul_(scale).mul_(scale[:, None]))


def sampled_reach(graph: Graph, hops: int, walks: int) -> SparseMatrix:
    """The edges, and from each node the ends of `walks` random walks for each further hop."""
    source, starts = generator(0), (graph.degree > 0).nonzero()[:, 0].repeat(walks)
    ends, pairs = starts, [graph.edges]
    for hop in range(hops):
        ends = random_neighbours(graph.adjacency.pattern, ends, source)
        if hop:
            pairs.append(torch.stack([starts, ends], 1))
    return simple_adjacency(torch.cat(pairs), graph.num_nodes)
