"""A meta-gradient attack that needs no labels."""

from typing import Annotated

import torch
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import normalize

from graphsiege.attacks.engine.compression import Compression
from graphsiege.attacks.engine.embedding import require_thin_memory
from graphsiege.attacks.engine.rounds import RoundsAttacker, weakest_nodes
from graphsiege.attacks.engine.snapshot import Snapshot
from graphsiege.attacks.knowledge import Knowledge
from graphsiege.attacks.objectives.meta import HOPS, MetaObjective, training_scale
from graphsiege.attacks.objectives.unrolled import Descent
from graphsiege.attacks.peega import NodeChoice
from graphsiege.attacks.rules import Rules
from graphsiege.attacks.threat import ThreatModel
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.flips import Flips
from graphsiege.graph.graph import Graph
from graphsiege.graph.reduction import k_means, principal_components, tf_idf
from graphsiege.progress import progress
from graphsiege.settings import Share

HIDDEN = 16
# From a likeness to the odds of belonging to a cluster.
MEMBERSHIP_SHARPNESS = 5.0


def modularity(graph: Graph, members: Tensor) -> float:
    """Newman's Q of one-hot clusters: the share of edges within them, less what the degrees alone would give."""
    links = members.T @ (graph.adjacency @ members) / max(1, 2 * graph.num_edges)
    return (links.trace() - links.sum(0).square().sum()).item()


class ClusterMeta(RoundsAttacker, NodeChoice, Compression):
    """Clusters stand in for the classes, and Metattack's gradient moves nodes to the clusters least like them.

    It knows what PEEGA knows: no label, no number of classes and no model.
    """

    revisions: NonNegativeInt = 20
    smoothing_hops: PositiveInt = 8
    dimensions: PositiveInt = 16
    max_clusters: Annotated[int, Field(ge=2)] = 12
    modularity_share: Share = 0.9
    """It takes the fewest clusters whose modularity is this share of the best."""
    soft: bool = True
    """A node belongs partly to the clusters that it resembles, since two of them may be one class."""
    sharpness: PositiveFloat = 2.5
    """The factor on the logits in the attacker's loss. The higher, the more it goes for nodes near a boundary."""
    inner_steps: PositiveInt = 100

    @property
    def threat(self) -> ThreatModel:
        return ThreatModel(split=self.nodes == "train")

    def attack(self, knowledge: Knowledge, budget: int, constraints: Constraints, seed: int) -> Flips:
        knowledge = knowledge.scaled()
        graph, train = knowledge.graph, self.chosen_nodes(knowledge, seed)
        whole = Snapshot.of(graph)
        state = self.compressed(whole, len(train), HOPS, seed)
        require_thin_memory(state, len(train), HOPS, "cluster_meta")
        members, affinity = self.clusters(graph, whole, seed)
        goal = knowledge.goal.sparing(train) if self.nodes == "train" else knowledge.goal
        labels, likeness = ((MEMBERSHIP_SHARPNESS * affinity).softmax(1), affinity) if self.soft else (members, members)
        outer = goal.confidence_gradient(likeness, self.sharpness)
        x = state.x.with_values(state.x.values * training_scale(state.embed(train, HOPS)))
        objective = MetaObjective(
            Snapshot(state.looped, x, x.T),
            train,
            labels[train],
            outer,
            hidden=HIDDEN,
            descent=Descent(self.inner_steps),
            seed=seed,
        )
        rows = torch.cat([train, goal.nodes]) if goal.specific else train
        if not goal.specific and len(train) > x.shape[1]:
            # The poison of so many training nodes may average out, so weak nodes can be attacked directly too.
            rows = torch.cat([train, weakest_nodes(graph)])
        return self.search(objective, rows.unique(), Rules(graph, constraints), budget, seed)

    def clusters(self, graph: Graph, state: Snapshot, seed: int) -> tuple[Tensor, Tensor]:
        """One-hot k-means clusters of the smoothed features, and each node's likeness to each, from 0 to 1."""

        def smooth(signal: Tensor) -> Tensor:
            return state.propagate(signal, self.smoothing_hops)

        points = normalize(principal_components(tf_idf(graph.x), self.dimensions, seed, smooth))
        options, counts = [], range(2, min(self.max_clusters, graph.num_nodes) + 1)
        with progress("Clustering", len(counts), "try") as bar:
            for count in counts:
                options.append(k_means(points, count, seed))
                bar.update()
        scores = [modularity(graph, option) for option in options]
        enough = min(max(scores), self.modularity_share * max(scores))
        members = next(option for option, score in zip(options, scores, strict=True) if score >= enough)
        likeness = points @ normalize(members.T @ points).T
        likeness -= likeness.amin(1, keepdim=True)
        return members, normalize(likeness, p=torch.inf)
