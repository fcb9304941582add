"""The control that ignores the edges."""

from graphsiege.defenses.gcn import Gcn
from graphsiege.graph.dataset import Task
from graphsiege.graph.graph import Graph
from graphsiege.networks.gcn import GcnNetwork, Views
from graphsiege.networks.replicas import Replicas
from graphsiege.numerics.sparse import SparseMatrix


class Mlp(Gcn):
    """A perceptron on the features alone. No edge attack moves it, so a defense must at least beat it."""

    def idle_settings(self) -> dict[str, str]:
        return super().idle_settings() | {"adversarial": "a defender that reads no edges"}

    def inputs(self, graph: Graph) -> Views:
        return Views(graph.x, (SparseMatrix.identity(graph.num_nodes, graph.device),))

    def network(self, task: Task, inputs: Views, replicas: Replicas) -> GcnNetwork:
        return GcnNetwork(self.widths(task, inputs), self.dropout, replicas, fan_in=True)
