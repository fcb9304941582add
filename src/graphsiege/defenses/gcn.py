"""The undefended GCN."""

from pydantic import PositiveInt

from graphsiege.defenses.defender import Defender
from graphsiege.graph.dataset import Task
from graphsiege.graph.graph import Graph
from graphsiege.networks.gcn import GcnNetwork, Views
from graphsiege.networks.replicas import Replicas
from graphsiege.settings import DropoutRate, Settings


class GcnShape(Settings):
    hidden: PositiveInt = 16
    dropout: DropoutRate = 0.5


class Gcn(Defender, GcnShape):
    """Kipf and Welling (ICLR 2017), with DeepRobust's initialisation and training."""

    layers: PositiveInt = 2

    def inputs(self, graph: Graph) -> Views:
        return Views(graph.x, (graph.propagation,))

    def widths(self, task: Task, inputs: Views) -> list[int]:
        return [inputs.x.shape[1], *[self.hidden] * (self.layers - 1), task.num_classes]

    def network(self, task: Task, inputs: Views, replicas: Replicas) -> GcnNetwork:
        return GcnNetwork(self.widths(task, inputs), self.dropout, replicas)

    def bytes_per_run(self, task: Task, inputs: Views) -> float:
        features, first, *rest = self.widths(task, inputs)
        activations = task.graph.num_nodes * (first + sum(rest)) * (3 + 2 * len(inputs.propagations))
        return 4 * (activations + 6 * features * first)
