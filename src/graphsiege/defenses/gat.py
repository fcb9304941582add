"""GAT."""

from pydantic import PositiveInt

from graphsiege.defenses.defender import Defender
from graphsiege.graph.dataset import Task
from graphsiege.graph.graph import Graph
from graphsiege.networks.gat import GatNetwork
from graphsiege.networks.replicas import Replicas
from graphsiege.numerics.normalize import with_loops
from graphsiege.numerics.sparse import SparseMatrix
from graphsiege.settings import DropoutRate
from graphsiege.training.trainable import Criterion


class Gat(Defender):
    """Veličković et al. (ICLR 2018): neighbours are weighted by learnt attention. DeepRobust's settings."""

    hidden: PositiveInt = 8
    heads: PositiveInt = 8
    dropout: DropoutRate = 0.5
    epochs: PositiveInt = 1000
    patience: PositiveInt | None = 100
    select: Criterion = "loss"

    def inputs(self, graph: Graph) -> tuple[SparseMatrix, SparseMatrix]:
        return graph.x, with_loops(graph.adjacency)

    def network(self, task: Task, inputs: tuple[SparseMatrix, SparseMatrix], replicas: Replicas) -> GatNetwork:
        return GatNetwork(inputs[0].shape[1], self.hidden, self.heads, task.num_classes, self.dropout, replicas)

    def bytes_per_run(self, task: Task, inputs: tuple[SparseMatrix, SparseMatrix]) -> float:
        x, looped = inputs
        return 60 * (len(looped.values) * self.heads + len(x.values)) + 24 * sum(x.shape) * self.heads * self.hidden
