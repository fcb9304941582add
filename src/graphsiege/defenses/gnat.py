"""GNAT."""

from typing import ClassVar

from pydantic import PositiveInt

from graphsiege.defenses.gcn import Gcn
from graphsiege.defenses.views import ViewSettings
from graphsiege.graph.graph import Graph
from graphsiege.networks.gcn import Views
from graphsiege.training.trainable import Criterion


class Gnat(Gcn, ViewSettings):
    """Li et al. (ICDE 2022): one GCN runs on three augmented graphs, and its class probabilities are averaged.

    Attackers mostly join nodes of different classes. Each view dilutes such edges with likelier neighbours.
    """

    own_query_cost: ClassVar[float] = 4.0

    hidden: PositiveInt = 64
    patience: PositiveInt | None = 50
    select: Criterion = "accuracy"

    def inputs(self, graph: Graph) -> Views:
        return Views(graph.x, tuple(view.propagation() for view in self.build_views(graph)))
