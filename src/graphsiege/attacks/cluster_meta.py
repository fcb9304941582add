"""A meta-gradient attack that needs no labels."""

from typing import Annotated

import torch
from pydantic import Field, PositiveInt
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from graphsiege.attacks.constraints import Constraints
from graphsiege.attacks.engine.embedding import require_thin_memory
from graphsiege.attacks.engine.rounds import RoundsAttacker
from graphsiege.attacks.engine.scores import PairGradient
from graphsiege.attacks.engine.snapshot import Snapshot
from graphsiege.attacks.meta_objective import HOPS, MetaObjective, confidence_gradient
from graphsiege.attacks.peega import NodeChoice
from graphsiege.attacks.rules import Rules
from graphsiege.attacks.threat import Knowledge, ThreatModel
from graphsiege.attacks.unrolled import Descent
from graphsiege.graph.flips import Flips
from graphsiege.graph.reduction import principal_components, tf_idf

SMOOTHING_HOPS = 8
HIDDEN = 16


class ClusterMeta(RoundsAttacker, NodeChoice):
    """Clusters stand in for the classes, and Metattack's gradient lowers the confidence in them.

    It knows what PEEGA knows. The rounds take turns among several clusterings, so no number of classes is needed.
    """

    clusters: Annotated[tuple[Annotated[int, Field(ge=2)], ...], Field(min_length=1)] = (4, 6, 8, 10)
    round_share: Annotated[float, Field(gt=0, le=1)] = 0.03
    inner_steps: PositiveInt = 100

    @property
    def threat(self) -> ThreatModel:
        return ThreatModel(split=self.nodes == "train")

    def attack(self, knowledge: Knowledge, budget: int, constraints: Constraints, seed: int) -> Flips:
        state, train = Snapshot.of(knowledge.graph), self.chosen_nodes(knowledge, seed)
        require_thin_memory(state, len(train), HOPS, "cluster_meta")
        others = knowledge.aimed_at(excluding=train if self.nodes == "train" else None)
        weights = torch.zeros_like(state.degree).index_fill_(0, others, 1 / len(others))
        descent = Descent(self.inner_steps)
        objectives = [
            MetaObjective(
                state,
                train,
                labels[train],
                confidence_gradient(labels, weights),
                hidden=HIDDEN,
                descent=descent,
                seed=seed,
            )
            for labels in self.clusterings(state, seed)
        ]
        rows = train if knowledge.targets is None else torch.cat([train, others]).unique()
        rules = Rules(knowledge.graph, constraints, singleton_filter=True)
        return self.search(InTurns(objectives), rows, rules, budget, seed)

    def clusterings(self, state: Snapshot, seed: int) -> list[Tensor]:
        """One-hot k-means clusters of the smoothed features' leading components, for each k."""
        from sklearn.cluster import KMeans

        components = principal_components(
            tf_idf(state.x), 2 * max(self.clusters), seed, lambda signal: state.propagate(signal, SMOOTHING_HOPS)
        )
        found = []
        for count in (min(count, state.num_nodes) for count in self.clusters):
            points = normalize(components[:, : count + self.extra]).cpu().numpy()
            labels = KMeans(count, n_init=3, random_state=seed).fit_predict(points)
            found.append(one_hot(torch.from_numpy(labels).long(), count).to(components))
        return found

    extra: int = 0


class InTurns:
    """Several objectives on one graph, a round each."""

    def __init__(self, objectives: list[MetaObjective]) -> None:
        self.objectives = objectives

    def apply(self, flips: Flips) -> None:
        first, *rest = self.objectives
        first.apply(flips)
        self.objectives = [*rest, first]
        self.objectives[0].state = first.state

    def pair_gradient(self, step: int) -> PairGradient:
        return self.objectives[0].pair_gradient(step)
