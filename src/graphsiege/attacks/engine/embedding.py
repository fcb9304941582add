"""From the gradient by some rows of the embedding Â^hops X to the factors of the gradient by Â.

With G = ∂L/∂(Â^hops X), nonzero in the rows S only, and M = G Xᵀ:  ∂L/∂Â = Σ_k Â^k M Â^(hops−1−k).
"""

import torch
from torch import Tensor

from graphsiege.attacks.engine.factors import DenseFactor, Factor, SparseFactor
from graphsiege.attacks.engine.snapshot import Snapshot
from graphsiege.graph.memory import block_rows, require_memory
from graphsiege.graph.sparse import Pattern, SparseMatrix, offsets


def require_table_memory(state: Snapshot, rows: int, hops: int, method: str, instead: str) -> None:
    entries = rows * (state.num_nodes * (2 * hops + 1) + 4 * state.x.shape[1])
    require_memory(entries * state.degree.element_size(), state.degree.device, method, instead)


class EmbeddingTable:
    """The matrices M Â^m r, each |S| x N, kept up to date as rows of G and parts of the graph change."""

    def __init__(self, state: Snapshot, nodes: Tensor, hops: int, gradient: Tensor) -> None:
        self.nodes = nodes
        self.hops = hops
        # table[k] is the partner of Â^k, so it holds M Â^(hops-1-k) r.
        self.table = gradient.new_empty(hops, len(nodes), state.num_nodes)
        self.set_rows(state, torch.arange(len(nodes), device=nodes.device), gradient)

    def set_rows(self, state: Snapshot, slots: Tensor, gradient: Tensor) -> None:
        """`gradient` holds the new rows `slots` of G."""
        size = block_rows(max(state.x.shape))
        for some, rows in zip(slots.split(size), gradient.split(size), strict=True):
            signal = (state.x @ rows.T).mul_(state.scale)
            for k in reversed(range(self.hops)):
                self.table[k].index_copy_(0, some, signal.T)
                signal = state.walk @ signal if k else signal

    def set_columns(self, state: Snapshot, reach: list[Tensor], gradient: Tensor) -> None:
        """`reach[m]` lists the nodes within m hops of those whose edges or features changed."""
        changed = reach[0]
        self.table[-1].index_copy_(
            1, changed, gradient @ (state.x.rows(changed).dense * state.scale[changed]).T
        )
        for m in range(1, self.hops):
            step, read = state.walk.rows(reach[m]).compacted()
            self.table[-1 - m].index_copy_(1, reach[m], (step @ self.table[-m].index_select(1, read).T).T)

    def factors(self, state: Snapshot) -> list[Factor]:
        near = min(self.hops, 2)
        factors: list[Factor] = [SparseFactor(self._near_walks(state, near), self.table[:near].flatten(0, 1))]
        # From two hops on, r Â^k restricted to S is no longer sparse.
        return factors + [
            DenseFactor(state.influence(self.nodes, k).mul_(state.scale), self.table[k].T.contiguous())
            for k in range(near, self.hops)
        ]

    def _near_walks(self, state: Snapshot, count: int) -> SparseMatrix:
        """The columns S of r and of r Â side by side, or of r alone."""
        scale = state.scale[:, 0].index_select(0, self.nodes)
        parts = [(torch.ones_like(self.nodes), self.nodes, scale)]
        if count == 2:
            step, _ = state.looped.pattern.select(self.nodes)
            parts.append((step.counts, step.col, scale[step.row] / state.degree[step.col]))
        counts, col, values = (torch.cat(part) for part in zip(*parts, strict=True))
        return SparseMatrix(Pattern(offsets(counts), col, (len(counts), state.num_nodes)), values).T
