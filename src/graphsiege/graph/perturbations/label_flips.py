"""Training and validation labels that change."""

from __future__ import annotations

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from graphsiege.graph.constraints import Constraints
from graphsiege.graph.dataset import Dataset
from graphsiege.graph.permissions import Permissions
from graphsiege.graph.perturbations.contract import Listing, Perturbation, distinct, require, require_pairs


@dataclass(frozen=True, eq=False)
class LabelFlips(Perturbation):
    """Pairs [m, 2] of a node and its new class. Each costs 1."""

    labels: Tensor

    def cost(self, feature_cost: float = 1.0) -> int:
        return len(self.labels)

    def check(self, dataset: Dataset, constraints: Constraints) -> None:
        require_pairs(self.labels)
        nodes, classes = self.labels.T
        known = torch.cat([dataset.split.train, dataset.split.val])
        require(torch.isin(nodes, known).all(), "a label changes at a node that is not for training or validation")
        require(distinct(nodes), "a label changes twice")
        require(((classes >= 0) & (classes < dataset.num_classes)).all(), "a class does not exist")
        require((classes != dataset.labels[nodes]).all(), "a new label is the old one")
        require(self.applied_to(dataset).num_classes == dataset.num_classes, "the last class loses all its nodes")
        allowed = Permissions(dataset.graph, constraints)
        is_own = allowed.controlled[nodes] & (allowed.room[nodes] > 0)
        require(is_own.all(), "a label changes at a node that the attacker does not control")

    def applied_to(self, dataset: Dataset) -> Dataset:
        nodes, classes = self.labels.to(dataset.labels.device).T
        return replace(dataset, labels=dataset.labels.index_copy(0, nodes, classes))

    def listings(self, dataset: Dataset) -> dict[str, Listing]:
        if not (names := dataset.node_ids):
            return {}
        classes, old = dataset.class_names or range(dataset.num_classes), dataset.labels.tolist()
        rows = ((names[node], classes[old[node]], classes[new]) for node, new in self.labels.tolist())
        return {"label_flips.csv": Listing(["id", "old_label", "new_label"], rows)}
