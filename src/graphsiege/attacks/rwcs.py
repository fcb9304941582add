"""RWCS and its greedy-corrected form."""

import scipy.sparse as sp
from pydantic import PositiveInt
from torch import Tensor

from graphsiege.attacks.engine.feature_vector import FeatureVectorAttacker, spread_greedily
from graphsiege.attacks.engine.snapshot import Snapshot
from graphsiege.graph.similarity import binarized
from graphsiege.numerics.memory import block_rows
from graphsiege.numerics.sparse import SparseMatrix
from graphsiege.progress import progress


class Rwcs(FeatureVectorAttacker):
    """Ma et al. (NeurIPS 2020): change the nodes at which most short random walks end."""

    greedy_corrected: bool = False
    """GC-RWCS: choose nodes that matter to many others not yet covered."""
    marks: PositiveInt = 30
    """For GC-RWCS, how many of the likeliest ends of a node's walks matter to it."""

    def idle_settings(self) -> dict[str, str]:
        idle = super().idle_settings()
        if self.at_random:
            idle |= dict.fromkeys(("greedy_corrected", "marks"), "at_random=true")
        elif not self.greedy_corrected:
            idle["marks"] = "greedy_corrected=false"
        return idle

    def select(self, state: Snapshot, eligible: Tensor, count: int) -> Tensor:
        if not self.greedy_corrected:
            return self.arrivals(state).masked_fill(~eligible, -1).topk(count).indices
        marked = self._marks(state).T

        def uncovered(chosen: list[int], eligible: Tensor) -> Tensor:
            covered = marked.rows(marked.col.new_tensor(chosen)).col
            return (marked @ marked.values.new_ones(state.num_nodes, 1).index_fill_(0, covered, 0))[:, 0]

        return spread_greedily(state, eligible, count, uncovered)

    def _marks(self, state: Snapshot) -> SparseMatrix:
        """Entry (j, i) is 1 if i is among the likeliest ends of a walk from j."""
        step, size, blocks = state.walk.to_scipy(), block_rows(state.num_nodes), []
        with progress("Walks", state.num_nodes, "node") as bar:
            for start in range(0, state.num_nodes, size):
                walks = step[start : start + size]
                for _ in range(self.walk_length - 1):
                    walks = walks @ step
                blocks.append(SparseMatrix.from_scipy(walks).largest_per_row(self.marks).to_scipy())
                bar.update(walks.shape[0])
        return binarized(SparseMatrix.from_scipy(sp.vstack(blocks), state.x.device))
