"""Models that an attacker trains for itself, from the training labels alone."""

from torch import Tensor

from graphsiege.defenses.gcn import Gcn
from graphsiege.graph.dataset import Task
from graphsiege.networks.gcn import GcnNetwork, Views
from graphsiege.networks.replicas import Replicas
from graphsiege.training.fit import TrainedRuns

# Added to the attack's seed, so that a surrogate never starts from the victim's initial weights.
SEED_OFFSET = 2**32


class LinearGcn(Gcn):
    """A GCN without ReLU, and as in DeepRobust without weight decay."""

    weight_decay: float = 0.0
    bias: bool = True

    def network(self, task: Task, inputs: Views, replicas: Replicas) -> GcnNetwork:
        network = GcnNetwork(self.widths(task, inputs), self.dropout, replicas, relu=False)
        for bias in () if self.bias else network.biases:
            bias.requires_grad_(False).zero_()
        return network


def train_surrogate(recipe: Gcn, task: Task, seed: int, runs: int = 1) -> TrainedRuns:
    return recipe.fit(task, runs=runs, seed=seed + SEED_OFFSET)


def gcn_layers(model: TrainedRuns) -> list[tuple[Tensor, Tensor]]:
    """The weight [in, out] and bias [1, out] of each layer, in the first run."""
    network = model.groups[0].network.to(model.groups[0].task.graph.device)
    assert isinstance(network, GcnNetwork)
    layers = zip(network.weights, network.biases, strict=True)
    return [(weight.detach()[:, 0], bias.detach()[:, 0]) for weight, bias in layers]


def guessed_labels(model: TrainedRuns, task: Task) -> Tensor:
    """A class for every node: the true one for training nodes, the predicted one elsewhere."""
    return model.mean_probabilities().argmax(1).index_copy(0, task.train, task.train_labels)
