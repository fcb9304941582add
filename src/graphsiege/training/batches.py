"""Full-graph batches for Lightning."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from pytorch_lightning import LightningDataModule
from torch import Tensor

from graphsiege.graph.dataset import Task
from graphsiege.graph.graph import Graph


@dataclass(frozen=True, eq=False)
class Batch:
    """The whole graph, the nodes of one stage, and their labels alone.

    A PyG model's loss is `cross_entropy(model(batch.x, batch.edge_index)[batch.nodes], batch.y)`.
    """

    graph: Graph
    nodes: Tensor
    y: Tensor

    @property
    def x(self) -> Tensor:
        return self.graph.x.dense

    @property
    def edge_index(self) -> Tensor:
        return self.graph.edge_index

    def to(self, device: torch.device, non_blocking: bool = False) -> Batch:
        return Batch(self.graph.to(device), self.nodes.to(device), self.y.to(device))


class Once:
    """A loader of one batch. Lightning would take a list for a list of loaders."""

    def __init__(self, batch: Batch) -> None:
        self.batch = batch

    def __len__(self) -> int:
        return int(len(self.batch.nodes) > 0)

    def __getitem__(self, index: int) -> Batch:
        return [self.batch][index]


class TaskDataModule(LightningDataModule):
    """Serves the training and validation nodes of a task, one batch per epoch."""

    task: Task

    @classmethod
    def of(cls, task: Task) -> TaskDataModule:
        data = cls()
        data.task = task
        return data

    def train_dataloader(self) -> Once:
        return Once(Batch(self.task.graph, self.task.train, self.task.train_labels))

    def val_dataloader(self) -> Once:
        return Once(Batch(self.task.graph, self.task.val, self.task.val_labels))
