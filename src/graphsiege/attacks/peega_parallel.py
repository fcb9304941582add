"""PEEGA with many flips per gradient, which its paper leaves as future work."""

from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor

from graphsiege.attacks.engine.compression import Compression
from graphsiege.attacks.engine.embedding import require_thin_memory, thin_factors
from graphsiege.attacks.engine.rounds import WEAKEST_SHARE, RoundsAttacker, weakest_nodes
from graphsiege.attacks.engine.scores import PairGradient
from graphsiege.attacks.engine.snapshot import Snapshot
from graphsiege.attacks.knowledge import Knowledge
from graphsiege.attacks.objectives.peega_loss import PeegaLoss
from graphsiege.attacks.peega import PeegaSettings
from graphsiege.attacks.rules import Rules
from graphsiege.attacks.threat import ThreatModel
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.flips import Flips


class PeegaParallel(RoundsAttacker, PeegaSettings, Compression):
    """PEEGA's loss under the search in rounds, on edges alone. An approximation, for large graphs."""

    nodes: Literal["auto", "train", "weakest", "all", "sample"] = "auto"  # type: ignore[assignment]
    """As for PEEGA. `weakest` takes the `sample_share` with the fewest edges.

    `auto` is `train`, or `weakest` if there are more training nodes than features: a model cannot memorise that many,
    so their poison averages out.
    """
    sample_share: Annotated[float, Field(gt=0, le=1)] = WEAKEST_SHARE

    @property
    def threat(self) -> ThreatModel:
        return ThreatModel(split=self.nodes in ("auto", "train"))

    def chosen_nodes(self, knowledge: Knowledge, seed: int) -> Tensor:
        graph = knowledge.graph
        if self.nodes == "auto" and len(knowledge.train) <= graph.num_features:
            return knowledge.train
        if self.nodes not in ("auto", "weakest"):
            return super().chosen_nodes(knowledge, seed)
        return weakest_nodes(graph, self.sample_share)

    def attack(self, knowledge: Knowledge, budget: int, constraints: Constraints, seed: int) -> Flips:
        knowledge = knowledge.scaled()
        nodes = self.objective_nodes(knowledge, seed)
        state = self.compressed(Snapshot.of(knowledge.graph), len(nodes), self.depth, seed)
        require_thin_memory(state, len(nodes), self.depth, "peega_parallel")
        objective = ParallelObjective(state, self.loss(knowledge, state, nodes), nodes, self.depth)
        return self.search(objective, nodes, Rules(knowledge.graph, constraints), budget, seed)


class ParallelObjective:
    def __init__(self, state: Snapshot, loss: PeegaLoss, nodes: Tensor, hops: int) -> None:
        self.state, self.loss, self.nodes, self.hops = state, loss, nodes, hops

    def apply(self, flips: Flips) -> None:
        self.state = self.state.after(flips)

    def pair_gradient(self, step: int) -> PairGradient:
        rows = self.state.embed(self.nodes, self.hops) if step else self.loss.clean_rows
        gradient = self.loss.gradient(torch.arange(len(self.nodes), device=self.nodes.device), rows)
        return PairGradient(self.state, thin_factors(self.state, self.nodes, self.hops, gradient))
