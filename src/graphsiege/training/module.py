"""The one training loop."""

from collections.abc import Sequence
from typing import Any

import torch
from pytorch_lightning import LightningModule
from torch import Tensor

from graphsiege.errors import InputError
from graphsiege.graph.dataset import Task
from graphsiege.graph.graph import Graph
from graphsiege.networks.network import Network
from graphsiege.networks.replicas import Replicas, RunDropout
from graphsiege.numerics.memory import available_bytes
from graphsiege.training.batches import Batch
from graphsiege.training.selection import BestEpochs
from graphsiege.training.trainable import Trainable

# Past this, wider tensors are no faster. A fixed figure also keeps the groups the same from run to run.
GROUP_BYTES = 1e9


def cross_entropies(logits: Tensor, labels: Tensor) -> Tensor:
    """Mean loss of each run, from logits [nodes, runs, classes]."""
    wanted = labels[:, None, None].expand(-1, logits.shape[1], 1)
    return -logits.log_softmax(-1).gather(2, wanted).mean((0, 2))


def accuracies(logits: Tensor, labels: Tensor) -> Tensor:
    return (logits.argmax(-1) == labels[:, None]).double().mean(0)


class DefenderModule(LightningModule):
    """Trains as many of the seeds' runs at once as memory allows, on the task of the trainer's data module.

    `earlier` is a group of runs that has trained already, whose prepared graph may be used again.
    """

    network: Network

    def __init__(self, recipe: Trainable, seeds: Sequence[int], earlier: "DefenderModule | None" = None) -> None:
        super().__init__()
        self.recipe = recipe
        self.seeds = seeds
        # Not an attribute of its own, which would make its weights a part of this module.
        self._prepared = (earlier.recipe, earlier.inputs) if earlier else (None, None)

    def setup(self, stage: str) -> None:
        # Lightning calls this again before testing, which must not replace the trained weights.
        if hasattr(self, "network"):
            return
        # Callbacks have been set up by now, so this is the attacked graph.
        task: Task = self.trainer.datamodule.task  # type: ignore[attr-defined]
        self.recipe, self.task = self.recipe.specialised(task, self.seeds[0])
        graph, (recipe, inputs) = task.graph, self._prepared
        self.inputs: Any = inputs if recipe is self.recipe else self.recipe.prepare(graph)
        room = min(GROUP_BYTES, available_bytes(graph.device) / 2)
        self.seeds = self.seeds[: max(1, int(room // self.recipe.bytes_per_run(self.task, self.inputs)))]
        self.network = self.recipe.network(self.task, self.inputs, Replicas(self.seeds, graph.device))
        self.best = BestEpochs(self.network, self.recipe.select, self.recipe.patience)
        self.train_focus = self.network.focus(self.inputs, self.task.train)
        self.val_focus = self.network.focus(self.inputs, self.task.val)

    def configure_optimizers(self) -> Any:
        return self.recipe.make_optimizer(self.network.parameters())

    def training_step(self, batch: Batch, _: int) -> Tensor | None:
        losses = cross_entropies(self.network(self.train_focus), self.task.train_labels) + self.network.penalty()
        if not losses.isfinite().all():
            raise InputError(
                f"the training loss is not finite in epoch {self.current_epoch + 1}; "
                "scale the features or lower the learning rate"
            )
        self.log_means(train_loss=losses)
        # A mean would divide each run's gradient by the number of runs, but not its weight decay.
        return losses.sum()

    def validation_step(self, batch: Batch, _: int) -> None:
        self.review(batch.y)

    def review(self, val_labels: Tensor) -> None:
        logits = self.network(self.val_focus)
        losses, hits = cross_entropies(logits, val_labels), accuracies(logits, val_labels)
        self.best.update(losses, hits)
        self.log_means(val_loss=losses, val_accuracy=hits)
        self.trainer.should_stop |= self.best.all_stopped

    def test_step(self, batch: Batch, _: int) -> None:
        hits = accuracies(self.logits(self.inputs_for(batch.graph), batch.nodes), batch.y)
        self.log("test_accuracy", hits.mean(), batch_size=1)

    def on_fit_end(self) -> None:
        self.best.restore()
        for layer in self.network.modules():
            if isinstance(layer, RunDropout):
                layer.release()

    def log_means(self, **per_run: Tensor) -> None:
        if self.logger is not None:
            means = {f"curves/{name}": values.mean().item() for name, values in per_run.items()}
            self.logger.log_metrics(means, step=self.current_epoch)

    def inputs_for(self, graph: Graph) -> Any:
        return self.inputs if graph is self.task.graph else self.recipe.prepare(graph.to(self.task.graph.device))

    @torch.no_grad()
    def logits(self, inputs: Any, nodes: Tensor) -> Tensor:
        # Lightning leaves the weights on the CPU when it is done.
        self.network.to(nodes.device).eval()
        return self.network(self.network.focus(inputs, nodes))
