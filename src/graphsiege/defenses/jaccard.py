"""The cleaner of GCN-Jaccard."""

from typing import Literal

from torch import Tensor

from graphsiege.defenses.defender import Cleaner
from graphsiege.errors import NotApplicable
from graphsiege.graph.graph import Graph
from graphsiege.graph.similarity import jaccard, pair_products, unit_rows
from graphsiege.numerics.sparse import SparseMatrix
from graphsiege.settings import Share


class Jaccard(Cleaner):
    """Wu et al. (IJCAI 2019): drop the edges between nodes whose features are less similar than a threshold."""

    threshold: Share = 0.01
    similarity: Literal["jaccard", "cosine"] = "jaccard"

    def keeps(self, x: SparseMatrix, pairs: Tensor) -> Tensor:
        scores = jaccard(x, pairs) if self.similarity == "jaccard" else pair_products(unit_rows(x), pairs)
        return scores >= self.threshold

    def __call__(self, graph: Graph) -> Graph:
        if graph.has_identity_features:
            raise NotApplicable("no two nodes share a feature, so Jaccard would remove every edge")
        if self.similarity == "jaccard" and graph.x.density > 0.5 and not graph.binary_columns.all():
            raise NotApplicable(
                "the features are dense and real-valued, so Jaccard would remove no edge; "
                "try defender.cleaner.similarity=cosine"
            )
        return graph.with_edges(graph.edges[self.keeps(graph.x, graph.edges)])
