"""Numbers that move a little."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

from graphsiege.graph.constraints import Constraints
from graphsiege.graph.dataset import Dataset
from graphsiege.graph.flips import Flips, no_pairs, plain_number
from graphsiege.graph.graph import Graph
from graphsiege.graph.perturbations.contract import Listing, Perturbation, require
from graphsiege.graph.value_ranges import standard_deviations


def shift_limits(rows: Tensor, reach: Tensor) -> tuple[Tensor, Tensor]:
    """The lowest and highest numbers of the rows' precision that lie within `reach` of them."""
    limits = []
    for step in (-reach.double(), reach.double()):
        limit = (rows.double() + step).to(rows)
        is_beyond = (limit.double() - rows.double()).abs() > step.abs()
        limits.append(torch.where(is_beyond, limit.nextafter(rows), limit))
    return limits[0], limits[1]


@dataclass(frozen=True, eq=False)
class Shifts(Perturbation):
    """(node, column) entries [m, 2] and their new `values` [m], each within `size` standard deviations of the old.

    Each node that moves costs 1, however many of its numbers do.
    """

    features: Tensor
    values: Tensor
    size: Tensor

    @property
    def edges(self) -> Tensor:
        return no_pairs().to(self.features.device)

    def _as_flips(self) -> Flips:
        return Flips(self.edges, self.features, self.values)

    def cost(self, feature_cost: float = 1.0) -> int:
        return len(self.features[:, 0].unique())

    def check(self, dataset: Dataset, constraints: Constraints) -> None:
        # A target's quota counts edits, and all that moves at a node is one edit.
        quotas = [(node, dataset.graph.num_features) for node, _ in constraints.quotas]
        self._as_flips().check(dataset, constraints.replace(quotas=quotas))
        x, (nodes, columns) = dataset.graph.x, self.features.T
        moved, rows = torch.unique(nodes, return_inverse=True)
        lowest, highest = shift_limits(x.rows(moved).dense[rows, columns], self.size * standard_deviations(x)[columns])
        require(((self.values >= lowest) & (self.values <= highest)).all(), "a number moves further than it may")

    def apply(self, graph: Graph) -> Graph:
        return self._as_flips().apply(graph)

    def applied_to(self, dataset: Dataset) -> Dataset:
        return self._as_flips().applied_to(dataset)

    def listings(self, dataset: Dataset) -> dict[str, Listing]:
        if not (names := dataset.node_ids):
            return {}
        columns = dataset.feature_names or [str(column) for column in range(dataset.graph.num_features)]
        words = {column.name: column.words for column in dataset.encoding.columns} if dataset.encoding else {}
        rows = []
        for (node, place), value in zip(self.features.tolist(), self.values.numpy(), strict=True):
            column = columns[place]
            rows.append((names[node], column, words[column][int(value)] if words.get(column) else plain_number(value)))
        return {"feature_flips.csv": Listing(["id", "column", "new_value"], rows)}
