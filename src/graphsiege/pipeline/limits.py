"""Constraints in the user's terms: IDs, column names and files."""

from pathlib import Path
from typing import Annotated

from pydantic import Field, PositiveInt

from graphsiege.data.names import Name, find_columns, find_nodes, find_pairs
from graphsiege.errors import InputError
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.dataset import Dataset
from graphsiege.numerics.randomness import generator, sample_indices
from graphsiege.settings import Settings


class Limits(Settings):
    """What the attacker may touch. Nodes go by their ID, or by their index in a graph without IDs."""

    controlled_nodes: tuple[Name, ...] | Path | None = None
    controlled_share: Annotated[float, Field(gt=0, le=1)] | None = None
    """A random share of the nodes, in place of a list. A larger share holds every smaller one."""
    add_only: bool = False
    protected_edges: tuple[tuple[Name, Name], ...] | Path = ()
    max_per_node: PositiveInt | None = None
    fixed_features: tuple[Name, ...] = ()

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
            if self.controlled_share is not None:
                raise InputError("give constraints.controlled_nodes or constraints.controlled_share, not both")
            return tuple(sorted(set(find_nodes(dataset, self.controlled_nodes))))
        if self.controlled_share in (None, 1):
            return None
        size = dataset.graph.num_nodes
        count = max(1, round(size * (self.controlled_share or 1)))
        return tuple(sorted(sample_indices(size, count, generator(seed, size)).tolist()))
