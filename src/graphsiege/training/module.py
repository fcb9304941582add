"""The one training loop."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pytorch_lightning import LightningModule
from torch import Tensor

from graphsiege.errors import InputError
from graphsiege.graph.dataset import Task
from graphsiege.graph.graph import Graph
from graphsiege.graph.scaling import Scaling
from graphsiege.metrics.accuracy import Accuracy
from graphsiege.networks.network import Network
from graphsiege.networks.replicas import Replicas, RunDropout
from graphsiege.numerics.memory import available_bytes
from graphsiege.training.batches import Batch
from graphsiege.training.losses import cross_entropies
from graphsiege.training.selection import BestEpochs
from graphsiege.training.sparring import Sparring
from graphsiege.training.trainable import Trainable

# Past this, wider tensors are no faster. A fixed figure also keeps the groups the same from run to run.
GROUP_BYTES = 1e9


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
        self.given_task: Task = self.trainer.datamodule.task  # type: ignore[attr-defined]
        self.scaling = Scaling.fit(self.given_task.graph.x, self.given_task.scaling)
        task = replace(self.given_task, graph=self.readable(self.given_task.graph), scaling="none")
        self.recipe, self.task = self.recipe.specialised(task, self.seeds[0])
        graph, (recipe, inputs) = task.graph, self._prepared
        self.inputs: Any = inputs if recipe is self.recipe else self.recipe.prepare(graph)
        self.seeds = self.seeds[: self._runs_at_once()]
        self.network = self.recipe.network(self.task, self.inputs, Replicas(self.seeds, graph.device))
        self.best = BestEpochs(self.network, self.recipe.select, self.recipe.patience)
        self.refocus()
        self.sparring = Sparring(self.recipe, self.task, self.network, self.inputs) if self.recipe.adversarial else None

    def refocus(self) -> None:
        self.train_focus = self.network.lasting_focus(self.inputs, self.task.train)
        self.val_focus = self.network.lasting_focus(self.inputs, self.task.val)

    def _runs_at_once(self) -> int:
        # An attack on one run would change the graph of the others.
        if self.recipe.runs_alone or self.recipe.adversarial:
            return 1
        room = min(GROUP_BYTES, available_bytes(self.task.graph.device) / 2)
        return max(1, int(room // self.recipe.bytes_per_run(self.task, self.inputs)))

    def configure_optimizers(self) -> Any:
        return self.recipe.make_optimizer(self.network.parameters())

    def training_step(self, batch: Batch, _: int) -> Tensor | None:
        logits = self.network(self.train_focus)
        losses = cross_entropies(logits, self.task.train_labels, self.task.balanced) + self.network.penalty()
        if self.sparring:
            losses = losses + self.sparring.penalty(self.current_epoch)
        if not losses.isfinite().all():
            raise InputError(
                f"the training loss is not finite in epoch {self.current_epoch + 1}; "
                "lower the learning rate, or leave dataset.scale on"
            )
        self.log_means(train_loss=losses)
        # A mean would divide each run's gradient by the number of runs, but not its weight decay.
        return losses.sum()

    def validation_step(self, batch: Batch, _: int) -> None:
        self.review(batch.y)

    def review(self, val_labels: Tensor) -> None:
        logits = self.network(self.sparring.val_focus if self.sparring else self.val_focus)
        metric, scores = self.task.metric, logits.softmax(-1)
        losses = cross_entropies(logits, val_labels, self.task.balanced)
        self.best.update(losses, metric.merit(scores, val_labels))
        if self.logger is not None:
            self.log_means(val_loss=losses, val_score=metric(scores, val_labels))
            self.log_means(val_accuracy=Accuracy()(scores, val_labels))
        self.trainer.should_stop |= self.best.all_stopped

    def test_step(self, batch: Batch, _: int) -> None:
        hits = Accuracy()(self.logits(self.inputs_for(batch.graph), batch.nodes), batch.y)
        self.log("test_accuracy", hits.mean(), batch_size=1)

    def on_fit_end(self) -> None:
        self.best.restore()
        self.sparring = self.train_focus = self.val_focus = None
        for layer in self.network.modules():
            if isinstance(layer, RunDropout):
                layer.release()

    def log_means(self, **per_run: Tensor) -> None:
        if self.logger is not None:
            means = {f"curves/{name}": values.mean().item() for name, values in per_run.items()}
            self.logger.log_metrics(means, step=self.current_epoch)

    def readable(self, graph: Graph) -> Graph:
        """From the user's graph to the one that this model reads, with the scaling that it was trained with."""
        graph = graph.to(self.given_task.graph.device)
        if not self.recipe.follows_direction:
            graph = graph.undirected
        return graph.with_features(self.scaling(graph.x))

    def inputs_for(self, graph: Graph) -> Any:
        return self.inputs if graph is self.given_task.graph else self.recipe.prepare(self.readable(graph))

    def logits(self, inputs: Any, nodes: Tensor) -> Tensor:
        # Lightning leaves the weights on the CPU when it is done.
        self.network.to(nodes.device).eval()
        return self.network(self.network.focus(inputs, nodes))
