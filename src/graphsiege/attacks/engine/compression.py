"""Fewer feature columns for the search in rounds, whose time and memory grow with their number."""

from functools import partial
from typing import Literal

import torch
from pydantic import PositiveInt

from graphsiege.attacks.engine.snapshot import Snapshot
from graphsiege.graph.reduction import principal_components
from graphsiege.numerics.sparse import SparseMatrix
from graphsiege.settings import Settings

COMPONENTS = 64
# Up to this many entries in a factor of the gradient, a round takes about a second.
QUICK_ENTRIES = 5_000_000


class Compression(Settings):
    components: PositiveInt | Literal["auto", "all"] = "auto"
    """How many principal components stand in for the features. `auto` is 64 on a large graph, and else `all`."""

    def compressed(self, state: Snapshot, rows: int, hops: int, seed: int) -> Snapshot:
        """For an objective on that many rows of Â^hops X. The features are projected on the main axes of Â^hops X."""
        width = min(rows, state.x.shape[1])
        is_large = state.num_nodes * width > QUICK_ENTRIES and width > COMPONENTS
        count = self.components
        if count == "auto":
            count = COMPONENTS if is_large else "all"
        if count == "all" or count >= state.x.shape[1]:
            return state
        smooth = partial(state.propagate, hops=hops)
        components = principal_components(state.x, count, seed, smooth)
        axes, energies = torch.linalg.qr(state.x_t @ smooth(components)).Q, components.square().sum(0)
        # What all nodes have in common can outweigh the other axes so far that an inner model learns none of them.
        damping = (1 + energies / energies[:2].min().clamp(min=1)).rsqrt()
        x = SparseMatrix.from_dense(state.x @ (axes * damping))
        return Snapshot(state.looped, x, x.T)
