"""A graph with its labels and split, and the part of it that a defender may see."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import torch
from torch import Tensor

from graphsiege.errors import InputError
from graphsiege.graph.encoding import Encoding, NodeTable
from graphsiege.graph.graph import Graph
from graphsiege.graph.scaling import ScalingRule
from graphsiege.metrics.accuracy import Accuracy
from graphsiege.metrics.auto import AutoMetric, is_imbalanced
from graphsiege.metrics.metric import Metric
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
    metric: Metric = field(default_factory=Accuracy)
    """What chooses the best epoch."""
    balanced: bool = False
    """Each class counts equally in the loss, and the rarest gets a threshold of its own."""
    scaling: ScalingRule = "auto"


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
    scaling: ScalingRule = "auto"
    """How a model that we train scales the features."""
    encoding: Encoding | None = None
    """How the columns of a node table became the features, if the data set was read from one."""
    table: NodeTable | None = None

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
    def class_sizes(self) -> list[int]:
        """Among the training and validation nodes, since no choice may depend on a test label."""
        known = self.labels[torch.cat([self.split.train, self.split.val])]
        return torch.bincount(known, minlength=self.num_classes).tolist()

    @cached_property
    def identity(self) -> dict[str, str]:
        """Hashes of all that a result depends on."""
        identity = {
            "graph": self.graph.fingerprint,
            "split": self.split.fingerprint,
            "labels": fingerprint(self.labels),
        }
        if self.graph.given is not None:
            identity["edge_list"] = self.graph.given.fingerprint
        if self.scaling != "auto":
            identity["scaling"] = self.scaling
        return identity

    def metric(self, metric: Metric | None = None, hidden: int | None = None) -> Metric:
        """`metric`, or else the one that suits this data, with the class that it is about filled in."""
        return (metric or AutoMetric()).resolved(self.class_sizes, hidden)

    def weighs_classes(self, metric: Metric) -> bool:
        return metric.sees_rare_classes and is_imbalanced(self.class_sizes)

    def task(self, graph: Graph | None = None, *, metric: Metric | None = None, inductive: bool = False) -> Task:
        """Learning on `graph`, which is this data set's by default. If `inductive`, it has no test nodes."""
        graph, metric, train, val = graph or self.graph, self.metric(metric), self.split.train, self.split.val
        train_labels, val_labels = self.labels[train], self.labels[val]
        if inductive:
            seen = (
                torch.ones_like(graph.degree, dtype=torch.bool).index_fill_(0, self.split.test, False).nonzero()[:, 0]
            )
            graph, train, val = graph.subgraph(seen), torch.searchsorted(seen, train), torch.searchsorted(seen, val)
        balanced = self.weighs_classes(metric)
        return Task(graph, self.num_classes, train, train_labels, val, val_labels, metric.guide, balanced, self.scaling)

    def with_graph(self, graph: Graph) -> Dataset:
        return replace(self, graph=graph)

    def to(self, device: torch.device | str) -> Dataset:
        graph = self.graph.to(device)
        if graph is self.graph:
            return self
        return replace(self, graph=graph, labels=self.labels.to(device), split=self.split.to(device))
