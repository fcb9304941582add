"""The cleaner of GCN-Jaccard."""

from dataclasses import replace
from typing import Literal

from torch import Tensor

from graphsiege.defenses.defender import Cleaner
from graphsiege.errors import NotApplicable
from graphsiege.graph.graph import Graph
from graphsiege.graph.similarity import cosine, jaccard, remembered
from graphsiege.numerics.sparse import SparseMatrix
from graphsiege.settings import Share


class Jaccard(Cleaner):
    """Wu et al. (IJCAI 2019): drop the edges between nodes whose features are less similar than a threshold."""

    threshold: Share = 0.01
    similarity: Literal["jaccard", "cosine"] = "jaccard"

    def keeps(self, x: SparseMatrix, pairs: Tensor) -> Tensor:
        return remembered(jaccard if self.similarity == "jaccard" else cosine, x, pairs) >= self.threshold

    def __call__(self, graph: Graph) -> Graph:
        if graph.has_identity_features:
            raise NotApplicable("no two nodes share a feature, so Jaccard would remove every edge")
        if self.similarity == "jaccard" and graph.x.density > 0.5 and not graph.binary_columns.all():
            raise NotApplicable(
                "the features are dense and real-valued, so Jaccard would remove no edge; "
                "try defender.cleaner.similarity=cosine"
            )
        return replace(graph, adjacency=graph.adjacency.filtered(self.keeps(graph.x, graph.edge_index.T)))
