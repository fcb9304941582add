"""PEEGA."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveInt
from torch import Tensor

from graphsiege.attacks.engine.embedding import require_table_memory
from graphsiege.attacks.engine.greedy import GreedyAttacker, Objective
from graphsiege.attacks.engine.snapshot import Snapshot
from graphsiege.attacks.knowledge import Knowledge
from graphsiege.attacks.objectives.peega import PeegaObjective, TwoHopObjective
from graphsiege.attacks.objectives.peega_loss import PeegaLoss
from graphsiege.attacks.threat import ThreatModel
from graphsiege.numerics.randomness import generator, sample_indices
from graphsiege.settings import Settings


class NodeChoice(Settings):
    nodes: Literal["train", "all", "sample"] = "train"
    """Which nodes the attack takes to be the training nodes. `all` and `sample` need no knowledge of the split."""
    sample_share: Annotated[float, Field(gt=0, le=1)] = 0.1

    def idle_settings(self) -> dict[str, str]:
        idle = super().idle_settings()
        if self.nodes in ("train", "all"):
            idle["sample_share"] = f"nodes={self.nodes} takes no sample"
        return idle

    def chosen_nodes(self, knowledge: Knowledge, seed: int) -> Tensor:
        if self.nodes == "train":
            return knowledge.train
        size = knowledge.graph.num_nodes
        count = size if self.nodes == "all" else max(1, round(self.sample_share * size))
        return sample_indices(size, count, generator(seed)).sort().values.to(knowledge.graph.device)


class PeegaSettings(NodeChoice):
    lam: NonNegativeFloat = 0.02
    """The weight of the distance to the neighbours (the paper's global view)."""
    p: Annotated[float, Field(ge=1, le=6)] | Literal["auto"] = "auto"
    """The norm. `auto` is 1 for identity features, else 2."""
    depth: PositiveInt = 2
    """Hops of the surrogate Â^depth X."""

    def objective_nodes(self, knowledge: Knowledge, seed: int) -> Tensor:
        """Whose embeddings to move: the goal's nodes if it names any, unless `nodes` asks for others under evasion."""
        goal = knowledge.goal
        is_narrow = knowledge.targets is not None or goal.hidden is not None
        if is_narrow or (goal.specific and self.nodes in ("train", "auto")):
            return goal.nodes
        return self.chosen_nodes(knowledge, seed)

    def loss(self, knowledge: Knowledge, state: Snapshot, nodes: Tensor) -> PeegaLoss:
        p = self.p if self.p != "auto" else 1 if knowledge.graph.has_identity_features else 2
        return PeegaLoss(state, nodes, self.depth, self.lam, p)


class Peega(GreedyAttacker, PeegaSettings):
    """Li et al. (ICDE 2022): move node embeddings away from their own and their neighbours' clean ones.

    It sees no label and no model, but by default it does see which nodes are training nodes.
    """

    @property
    def threat(self) -> ThreatModel:
        return ThreatModel(
            split=self.nodes == "train",
            changes_edges=self.flip != "features",
            changes_features=self.flip != "edges",
        )

    def objective(self, knowledge: Knowledge, seed: int) -> Objective:
        state, nodes = Snapshot.of(knowledge.graph), self.objective_nodes(knowledge, seed)
        require_table_memory(state, len(nodes), self.depth, "exact PEEGA", "attacker=peega_parallel fits")
        kind = TwoHopObjective if self.depth == 2 else PeegaObjective
        return kind(state, self.loss(knowledge, state, nodes), nodes, self.depth)
