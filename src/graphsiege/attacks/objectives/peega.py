"""PEEGA's gradient, kept up to date from flip to flip."""

import torch
from torch import Tensor

from graphsiege.attacks.engine.embedding import table_factors
from graphsiege.attacks.engine.greedy import PairScores
from graphsiege.attacks.engine.scores import FeatureGradient, PairGradient
from graphsiege.attacks.engine.snapshot import Snapshot
from graphsiege.attacks.engine.two_hops import TwoHopTables
from graphsiege.attacks.objectives.peega_loss import PeegaLoss, SignSums
from graphsiege.graph.flips import Flips
from graphsiege.numerics.memory import block_rows


def _changed_nodes(flips: Flips) -> Tensor:
    return torch.cat([flips.edges.flatten(), flips.features[:, 0]])


class PeegaObjective:
    """A flip changes the embedding only within `hops` of it, so only those rows are computed again."""

    def __init__(self, state: Snapshot, loss: PeegaLoss, nodes: Tensor, hops: int) -> None:
        self.state, self.nodes, self.hops = state, nodes, hops
        self.loss = SignSums(loss) if loss.p == 1 else loss
        self.gradient = self.loss.gradient(torch.arange(len(nodes), device=nodes.device), loss.clean_rows)
        self.sizes = self.gradient.abs().amax(1)

    def apply(self, flips: Flips) -> None:
        self.state = self.state.after(flips)
        for slots in self._stale(_changed_nodes(flips)):
            self._move(slots, self.state.embed(self.nodes[slots], self.hops))

    def _stale(self, changed: Tensor) -> tuple[Tensor, ...]:
        """The slots within `hops` of those nodes, in blocks."""
        marks = torch.zeros_like(self.state.scale).index_fill_(0, changed, 1)
        slots = self.state.propagate(marks, self.hops).index_select(0, self.nodes).nonzero()[:, 0]
        return slots.split(block_rows(max(self.state.x.shape))) if len(slots) else ()

    def _move(self, slots: Tensor, rows: Tensor) -> Tensor:
        """Takes those slots' new embeddings, and returns their rows of the gradient."""
        gradient = self.loss.gradient(slots, rows)
        self.gradient.index_copy_(0, slots, gradient)
        self.sizes.index_copy_(0, slots, gradient.abs().amax(1))
        return gradient

    def _pair_scores(self) -> PairScores:
        return PairGradient(self.state, table_factors(self.state, self.nodes, self.hops, self.gradient))

    def gradients(self, step: int) -> tuple[PairScores, FeatureGradient]:
        return self._pair_scores(), FeatureGradient(self.state, self.hops, self.nodes, self.gradient, sizes=self.sizes)


class TwoHopObjective(PeegaObjective):
    """The paper's depth, for which the pairs' scores are kept up to date as well. It takes one flip at a time."""

    def __init__(self, state: Snapshot, loss: PeegaLoss, nodes: Tensor, hops: int) -> None:
        super().__init__(state, loss, nodes, hops)
        self.tables = TwoHopTables(state, nodes)
        for slots in self._stale(nodes):
            self.tables.set_slots(slots, self.gradient[slots], self.tables.influence(slots))

    def apply(self, flips: Flips) -> None:
        self.state, changed = self.state.after(flips), _changed_nodes(flips)
        self.tables.follow(self.state, changed, self.gradient)
        for slots in self._stale(changed):
            influence = self.tables.influence(slots)
            rows = (self.state.x_t @ influence[1]).T.contiguous()
            self.tables.set_slots(slots, self._move(slots, rows), influence)

    def _pair_scores(self) -> PairScores:
        return self.tables
