"""A graph with its labels and split, and the part of it that a defender may see."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from graphsiege.errors import InputError
from graphsiege.graph.graph import Graph
from graphsiege.numerics.fingerprint import fingerprint

UNLABELLED = -1


@dataclass(frozen=True, eq=False)
class Split:
    """Three disjoint, ascending lists of nodes."""

    train: Tensor
    val: Tensor
    test: Tensor

    @classmethod
    def of(cls, train: object, val: object, test: object) -> Split:
        parts = (torch.as_tensor(part, dtype=torch.long, device="cpu") for part in (train, val, test))
        return cls(*(part.sort().values for part in parts))

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.train, self.val, self.test)

    def to(self, device: torch.device | str) -> Split:
        return Split(self.train.to(device), self.val.to(device), self.test.to(device))


@dataclass(frozen=True, eq=False)
class Task:
    """What a defender is given: no test label is in it. Without validation nodes the last epoch is kept."""

    graph: Graph
    num_classes: int
    train: Tensor
    train_labels: Tensor
    val: Tensor
    val_labels: Tensor


@dataclass(frozen=True, eq=False)
class Dataset:
    """The clean graph and all that is known about it. Only evaluation and statistics read `labels` whole."""

    graph: Graph
    labels: Tensor
    split: Split
    has_own_split: bool = True
    """False if the split was drawn with a `split_seed`."""
    generated: bool = False
    node_ids: Sequence[str] | None = None
    class_names: Sequence[str] | None = None
    feature_names: Sequence[str] | None = None
    fixed_features: tuple[int, ...] = ()
    """Columns that no attacker may change, such as the members of a one-hot group."""
    notes: tuple[str, ...] = ()
    """What the reader found and changed, in sentences for the user."""

    def __post_init__(self) -> None:
        if self.labels.shape != (self.graph.num_nodes,):
            raise InputError(f"there are {self.graph.num_nodes} nodes but {self.labels.numel()} labels")
        parts = {"training": self.split.train, "validation": self.split.val, "test": self.split.test}
        for name, nodes in parts.items():
            if not len(nodes):
                raise InputError(f"the split has no {name} nodes")
            if nodes.min() < 0 or nodes.max() >= self.graph.num_nodes:
                raise InputError(f"the split has {name} nodes that are not in the graph")
            if (self.labels[nodes] < 0).any():
                raise InputError(f"the split has {name} nodes without a label")
        listed = torch.cat(list(parts.values()))
        if len(listed.unique()) < len(listed):
            raise InputError("the split lists a node twice")
        if self.num_classes < 2:
            raise InputError("node classification needs at least two classes, and there is one")

    @cached_property
    def num_classes(self) -> int:
        return int(self.labels.max()) + 1

    @cached_property
    def identity(self) -> dict[str, str]:
        """Hashes of all that a result depends on."""
        return {
            "graph": self.graph.fingerprint,
            "split": self.split.fingerprint,
            "labels": fingerprint(self.labels),
        }

    def task(self, graph: Graph | None = None) -> Task:
        """Learning on `graph`, which is the clean one by default."""
        train, val = self.split.train, self.split.val
        return Task(graph or self.graph, self.num_classes, train, self.labels[train], val, self.labels[val])

    def with_graph(self, graph: Graph) -> Dataset:
        return replace(self, graph=graph)

    def to(self, device: torch.device | str) -> Dataset:
        graph = self.graph.to(device)
        if graph is self.graph:
            return self
        return replace(self, graph=graph, labels=self.labels.to(device), split=self.split.to(device))
