"""What a reader found, and the choice of the split that makes a data set of it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from torch import Tensor

from graphsiege.data.given_splits import Parts
from graphsiege.data.splits import FIXED_SEED, complete_split, draw_split
from graphsiege.errors import InputError
from graphsiege.graph.dataset import Dataset, Split
from graphsiege.graph.graph import Graph


@dataclass(frozen=True, eq=False)
class Reading:
    graph: Graph
    labels: Tensor
    parts: Parts | None = None
    """The data's own split."""
    notes: tuple[str, ...] = ()
    """The data check. A published or generated graph has none."""
    details: dict[str, Any] = field(default_factory=dict)
    """Further fields of the `Dataset`, such as its class names."""
    strata: Tensor | None = None
    """The classes in the order in which a split is drawn from them, if that is not the order of `labels`."""

    def dataset(self, split_seed: int | None = None, whose: str = "the data's own split") -> Dataset:
        if len(classes := np.unique(self.labels.numpy()[self.labels.numpy() >= 0])) < 2:
            raise InputError(
                f"node classification needs at least two classes, and there are {len(classes)}. "
                "A negative label means unlabelled, so write the classes -1 and 1 as 0 and 1"
            )
        if self.parts is None:
            split, account = self._draw(FIXED_SEED), ["Drew a 10/10/80 split."]
        else:
            split, completion = complete_split(self.parts, self.labels)
            account = [f"Used {whose}.", *completion]
        own = split.fingerprint
        if split_seed is not None:
            split, account = self._draw(split_seed), [f"Drew a 10/10/80 split with split_seed={split_seed}."]
        account.append(
            f"{len(split.train):,} training, {len(split.val):,} validation and {len(split.test):,} test nodes."
        )
        notes = (*self.notes, " ".join(account)) if self.notes else ()
        return Dataset(
            self.graph, self.labels, split, has_own_split=split.fingerprint == own, notes=notes, **self.details
        )

    def _draw(self, seed: int) -> Split:
        return draw_split(self.labels if self.strata is None else self.strata, seed)
