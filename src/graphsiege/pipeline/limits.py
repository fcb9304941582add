"""Constraints in the user's terms: IDs, column names and files."""

from pathlib import Path
from typing import Annotated

import torch
from pydantic import Field, PositiveInt

from graphsiege.data.names import Name, find_class, find_columns, find_nodes, find_pairs
from graphsiege.errors import InputError
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.dataset import Dataset
from graphsiege.numerics.randomness import generator, sample_indices
from graphsiege.settings import Settings


class Limits(Settings):
    """What the attacker may touch. Nodes go by their ID, or by their index in a graph without IDs."""

    controlled_nodes: tuple[Name, ...] | Path | None = None
    controlled_class: Name | None = None
    """The nodes with this label, in place of a list."""
    controlled_share: Annotated[float, Field(gt=0, le=1)] | None = None
    """A random share of the nodes, or of that class, in place of a list. A larger share holds every smaller one."""
    add_only: bool = False
    protected_edges: tuple[tuple[Name, Name], ...] | Path = ()
    max_per_node: PositiveInt | None = None
    fixed_features: tuple[Name, ...] = ()

    @property
    def names_controlled_nodes(self) -> bool:
        return (self.controlled_nodes, self.controlled_class, self.controlled_share) != (None, None, None)

    def resolve(self, dataset: Dataset, seed: int) -> Constraints:
        fixed_by_user = set(find_columns(dataset, self.fixed_features))
        return Constraints(
            controlled=self._controlled(dataset, seed),
            add_only=self.add_only,
            protected=tuple(find_pairs(dataset, self.protected_edges)),
            max_per_node=self.max_per_node,
            fixed_features=tuple(sorted({*dataset.fixed_features, *fixed_by_user})),
            grouped_features=tuple(sorted(set(dataset.fixed_features) - fixed_by_user)),
        )

    def _controlled(self, dataset: Dataset, seed: int) -> tuple[int, ...] | None:
        if self.controlled_nodes is not None:
            for name in ("controlled_class", "controlled_share"):
                if getattr(self, name) is not None:
                    raise InputError(f"give constraints.controlled_nodes or constraints.{name}, not both")
            return tuple(sorted(set(find_nodes(dataset, self.controlled_nodes))))
        if self.controlled_class is None and self.controlled_share in (None, 1):
            return None
        nodes = torch.arange(dataset.graph.num_nodes, device="cpu")
        if self.controlled_class is not None:
            wanted = find_class(dataset, self.controlled_class, "constraints.controlled_class")
            nodes = nodes[dataset.labels.cpu() == wanted]
        count = max(1, round(len(nodes) * (self.controlled_share or 1)))
        return tuple(sorted(nodes[sample_indices(len(nodes), count, generator(seed, len(nodes)))].tolist()))
