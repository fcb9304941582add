"""STABLE."""

from typing import Any, ClassVar

import torch
from pydantic import InstanceOf, NonNegativeFloat, NonNegativeInt, PositiveInt
from torch import Tensor
from torch.nn.functional import normalize

from graphsiege.defenses.gcn import Gcn
from graphsiege.graph.dataset import Task
from graphsiege.graph.graph import Graph, simple_adjacency
from graphsiege.graph.similarity import binarized, jaccard
from graphsiege.networks.encoder import Encoder
from graphsiege.networks.gcn import Views
from graphsiege.numerics.memory import block_rows
from graphsiege.numerics.normalize import normalized, with_loops
from graphsiege.numerics.randomness import generator, sample_indices
from graphsiege.numerics.sparse import SparseMatrix
from graphsiege.settings import Share

RESTORED_SHARE = 0.2


class Stable(Gcn):
    """Li et al. (KDD 2022): learn embeddings without labels, rebuild the graph from them, and train a GCN on both."""

    # Each run has an encoder, and so a graph, of its own. Sharing one would understate the spread.
    runs_alone: ClassVar[bool] = True

    own_query_cost: ClassVar[float] = 50.0

    jaccard_threshold: Share = 0.03
    cosine_threshold: Share = 0.1
    k: NonNegativeInt = 3
    alpha: float = 0.3
    """Edges are weighted by (d_i d_j)^alpha."""
    beta: NonNegativeFloat = 2.0
    """The encoder's weight for self-loops."""
    width: PositiveInt = 512
    encoder_epochs: PositiveInt = 10_000

    def trusted(self, graph: Graph) -> Tensor:
        """A mask of the edges. Without shared features none can be judged, and all stay."""
        threshold = 0 if graph.has_identity_features else self.jaccard_threshold
        return jaccard(graph.x, graph.edges) >= threshold

    def specialised(self, task: Task, seed: int) -> tuple["EncodedStable", Task]:
        graph = self.cleaned(task.graph)
        source, size, trusted = generator(seed, 1), graph.num_nodes, self.trusted(graph)
        kept, removed = graph.edges[trusted], graph.edges[~trusted]
        restored = (sample_indices(len(removed), int(RESTORED_SHARE * len(removed)), source) for _ in range(2))
        views = [
            normalized(simple_adjacency(torch.cat([kept, removed[some]]), size), self.beta + 1) for some in restored
        ]
        encoder = Encoder(graph.num_features, self.width, source).to(graph.device)
        encoder.fit(graph.x, normalized(simple_adjacency(kept, size), self.beta), views, self.encoder_epochs, source)
        return EncodedStable(**dict(self), encoder=encoder), task

    def put_together(self, learnt: dict[str, Any]) -> "EncodedStable":
        encoder = Encoder(len(learnt["weight"]), self.width, generator(0))
        encoder.load_state_dict(learnt, assign=True)
        return EncodedStable(**dict(self), encoder=encoder.requires_grad_(False))


class EncodedStable(Stable):
    encoder: InstanceOf[Encoder]

    def taken_apart(self) -> tuple[Stable, dict[str, Any]]:
        return Stable(**{name: getattr(self, name) for name in Stable.model_fields}), self.encoder.state_dict()

    def inputs(self, graph: Graph) -> Views:
        main = normalized(simple_adjacency(graph.edges[self.trusted(graph)], graph.num_nodes), self.beta)
        embedding = self.encoder(main, graph.x)
        looped = with_loops(self.rebuilt(graph, normalize(embedding)))
        scale = looped.row_sums().pow(self.alpha)
        weighted = looped.scaled(scale, scale)
        return Views(
            SparseMatrix.from_dense(embedding),
            (weighted if self.alpha == -0.5 else weighted.scaled(1 / weighted.row_sums()),),
        )

    def rebuilt(self, graph: Graph, unit: Tensor) -> SparseMatrix:
        """The edges between similar nodes, and directed ones to each node's k most similar, itself counted."""
        kept = graph.adjacency.filtered(graph.adjacency.pattern.sample(unit, unit) > self.cosine_threshold)
        eligible = (kept.pattern.counts > 1).nonzero()[:, 0]
        k = min(self.k, len(eligible))
        nearest = torch.cat(
            [eligible[(rows @ unit[eligible].T).topk(k).indices] for rows in unit.split(block_rows(len(unit)))]
        )
        nodes = torch.arange(len(unit), device=unit.device).repeat_interleave(k)
        joined = kept + SparseMatrix.from_entries(nodes, nearest.flatten(), unit.new_ones(len(nodes)), kept.shape)
        return binarized(joined.filtered(joined.row != joined.col))
