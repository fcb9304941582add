"""RWCS and its greedy-corrected form."""

import torch
from pydantic import PositiveInt
from torch import Tensor

from graphsiege.attacks.engine.feature_vector import FeatureVectorAttacker, spread_greedily
from graphsiege.attacks.engine.snapshot import Snapshot
from graphsiege.graph.similarity import binarized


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
            arrivals = torch.ones_like(state.scale)
            for _ in range(self.walk_length):
                arrivals = state.walk.T @ arrivals
            return arrivals[:, 0].masked_fill(~eligible, -1).topk(count).indices
        marked = binarized(self.walks(state).largest_per_row(self.marks)).T

        def uncovered(chosen: list[int]) -> Tensor:
            covered = marked.rows(marked.col.new_tensor(chosen)).col
            return (marked @ marked.values.new_ones(state.num_nodes, 1).index_fill_(0, covered, 0))[:, 0]

        return spread_greedily(state, eligible, count, uncovered)
