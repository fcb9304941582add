"""Removing and inserting entries of sorted arrays, without sorting them again."""

from functools import cached_property

import torch
from torch import Tensor

# Up to this many changes, joining the stretches between them is faster than gathering every entry.
FEW_CHANGES = 16


class Splice:
    """The change that removes each `named` key if it is among `keys`, and else inserts it. Both ascend strictly."""

    def __init__(self, keys: Tensor, named: Tensor) -> None:
        self.keys = keys
        # Where each named key is or would go, and the first place after it.
        self.places = torch.searchsorted(keys, torch.stack([named, named + 1]))
        self.growth = 1 - 2 * (self.places[1] - self.places[0])
        """1 for each named key that comes in, and -1 for each that goes."""

    def __call__(self, old: Tensor, new: Tensor) -> Tensor:
        """The changed array, from one with a value for each of the keys and one with a value for each named key."""
        if len(new) > FEW_CHANGES:
            return torch.cat([old, new]).index_select(0, self._sources)
        pieces, done = [], 0
        for index, (start, end) in enumerate(self._listed_places):
            pieces.append(old[done:start])
            if start == end:
                pieces.append(new[index : index + 1])
            done = end
        return torch.cat([*pieces, old[done:]])

    @cached_property
    def _listed_places(self) -> list[list[int]]:
        return self.places.T.tolist()

    @cached_property
    def _sources(self) -> Tensor:
        """For each entry of the result, its position among the old entries followed by the new ones."""
        starts, growth = self.places[0], self.growth
        # Each old entry is taken once, not at all if it goes, and once more for each entry that comes in before it.
        copies = torch.constant_pad_nd(torch.ones_like(self.keys), (0, 1)).index_add_(0, starts, growth)
        inserted, sources = (growth > 0).nonzero()[:, 0], torch.repeat_interleave(copies)
        return sources.index_copy_(0, (starts + growth.cumsum(0) - growth)[inserted], len(self.keys) + inserted)
