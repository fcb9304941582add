"""Training all runs of a recipe, and predicting with them."""

import signal
from dataclasses import replace
from itertools import groupby

import torch
from pytorch_lightning import Trainer
from pytorch_lightning.callbacks import LambdaCallback
from pytorch_lightning.utilities.exceptions import SIGTERMException
from torch import Tensor

from graphsiege.graph.dataset import Task
from graphsiege.graph.graph import Graph
from graphsiege.numerics.randomness import derive_seed
from graphsiege.progress import progress
from graphsiege.training.batches import TaskDataModule
from graphsiege.training.module import DefenderModule
from graphsiege.training.predictor import Predictor
from graphsiege.training.threshold import class_offsets
from graphsiege.training.trainable import Trainable
from graphsiege.training.trainer import TrainerOptions


class TrainedRuns(Predictor):
    """The trained runs of one defender, in the groups that trained together."""

    def __init__(self, groups: list[DefenderModule]) -> None:
        self.groups = groups
        self.task = groups[0].given_task
        # Added to the logits, [runs, classes], to move the rare class's threshold.
        self.offsets: Tensor | None = None
        if self.task.balanced and len(self.task.val):
            self.offsets = class_offsets(self.log_probabilities()[self.task.val], self.task)

    @property
    def query_cost(self) -> float:
        # Runs that sit side by side share most of the work.
        return sum(group.recipe.query_cost * (4 + len(group.seeds)) / 5 for group in self.groups)

    @torch.no_grad()
    def log_probabilities(self, graph: Graph | None = None) -> Tensor:
        return self.differentiable(graph or self.task.graph)

    def differentiable(self, graph: Graph) -> Tensor:
        nodes = torch.arange(graph.num_nodes, device=self.task.graph.device)
        parts = []
        for _, same in groupby(self.groups, lambda group: id(group.recipe)):
            groups = list(same)
            inputs = groups[0].inputs_for(graph)
            parts += [group.logits(inputs, nodes) for group in groups]
        logits = torch.cat(parts, 1)
        return (logits if self.offsets is None else logits + self.offsets).log_softmax(-1)


def fit(
    recipe: Trainable,
    data: Task | TaskDataModule,
    *,
    runs: int = 1,
    seed: int = 0,
    options: TrainerOptions | None = None,
    module: type[DefenderModule] = DefenderModule,
) -> TrainedRuns:
    """Train `runs` independent initialisations. Without `options`, silently and where the task's graph is."""
    if isinstance(data, Task):
        data = TaskDataModule.of(data)
    options = options or TrainerOptions(data.task.graph.device)
    seeds = [derive_seed(seed, run) for run in range(runs)]
    groups: list[DefenderModule] = []
    while seeds:
        group = module(recipe, seeds, groups[-1] if groups else None)
        with progress(f"training from run {runs - len(seeds) + 1} of {runs}", recipe.epochs, "epoch", delay=1) as bar:
            counter = LambdaCallback(on_train_epoch_end=lambda *_: bar.update())
            _train(replace(options, callbacks=[*options.callbacks, counter]).trainer(recipe.epochs), group, data)
        # The trainer holds the optimiser's state, twice the size of the weights.
        group.trainer = None
        groups.append(group)
        seeds = seeds[len(group.seeds) :]
    return TrainedRuns(groups)


def _train(trainer: Trainer, group: DefenderModule, data: TaskDataModule) -> None:
    """`trainer.fit`, with the usual outcome of an interruption."""
    on_interrupt = signal.getsignal(signal.SIGINT)
    try:
        trainer.fit(group, datamodule=data)
    except SystemExit as stop:
        # Lightning would answer a request to terminate with the exit code of success.
        if isinstance(stop, SIGTERMException):
            raise SystemExit(128 + signal.SIGTERM) from None
        # Lightning turns Ctrl-C into an exit, and ignores every later one.
        if not isinstance(stop.__context__, KeyboardInterrupt):
            raise
        signal.signal(signal.SIGINT, on_interrupt)
        raise KeyboardInterrupt from None
