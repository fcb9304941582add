"""Adversarial training."""

from typing import Any

import torch
from torch import Tensor

from graphsiege.graph.dataset import Task
from graphsiege.graph.graph import Graph
from graphsiege.networks.network import Network
from graphsiege.numerics.randomness import generator, sample_indices
from graphsiege.training.losses import cross_entropies
from graphsiege.training.practice_attack import one_flip_each
from graphsiege.training.predictor import Predictor
from graphsiege.training.trainable import Trainable

# With more nodes attacked at once, their flips get in each other's way.
ATTACKED_SHARE = 0.25
FEWEST_EPOCHS_PER_ATTACK = 2
PAIRING_WEIGHT = 6.0


class Sparring:
    """Attacks one run as it trains, and gives the loss on the attacked graph."""

    def __init__(self, recipe: Trainable, task: Task, network: Network, inputs: Any) -> None:
        self.recipe, self.task, self.network = recipe, task, network
        self.source = generator(network.replicas.seeds[0], 2)
        self.nodes = torch.arange(task.graph.num_nodes, device=task.graph.device)
        self.clean = self.attacked = network.focus(inputs, self.nodes)
        self.val_focus = network.focus(inputs, task.val)
        """The validation nodes on the attacked graph, which choose the epoch."""

    def penalty(self, epoch: int) -> Tensor:
        """In eval mode, so that only the attack makes the two passes differ."""
        self.network.eval()
        clean = self.network(self.clean)
        if epoch % max(FEWEST_EPOCHS_PER_ATTACK, round(self.recipe.query_cost)) == 0:
            self._attack(clean.detach()[:, 0])
        attacked, task = self.network(self.attacked), self.task
        self.network.train()
        if self.recipe.adversarial_loss == "labels":
            loss = cross_entropies(attacked.index_select(0, task.train), task.train_labels, task.balanced)
        else:
            loss = PAIRING_WEIGHT * (attacked - clean).var(-1, correction=0).mean(0) / ATTACKED_SHARE
        return self.recipe.adversarial_weight * loss

    def _attack(self, clean: Tensor) -> None:
        task, network, size = self.task, self.network, len(self.nodes)

        def scores(graph: Graph) -> Tensor:
            return (
                clean if graph is task.graph else network(network.focus(self.recipe.prepare(graph), self.nodes))[:, 0]
            )

        labels = clean.argmax(1).index_copy_(0, task.train, task.train_labels)
        chosen = sample_indices(size, max(1, round(ATTACKED_SHARE * size)), self.source).to(labels.device)
        inputs = self.recipe.prepare(one_flip_each(task.graph, scores, chosen, labels[chosen], self.source))
        self.attacked, self.val_focus = network.focus(inputs, self.nodes), network.focus(inputs, task.val)


def merit_under_attack(predictor: Predictor) -> float:
    """On the validation nodes, with one flip against each."""
    task = predictor.task
    if not len(task.val):
        return 0.0
    attacked = one_flip_each(
        task.graph, lambda graph: predictor.log_probabilities(graph).mean(1), task.val, task.val_labels, generator(0)
    )
    return task.metric.merit(predictor.log_probabilities(attacked)[task.val].exp(), task.val_labels).mean().item()
