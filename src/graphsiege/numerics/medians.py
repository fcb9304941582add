"""Weighted medians of each row's neighbours, in every column of a table that changes little from call to call."""

import torch
from torch import Tensor

# A block of this many entries stays in the processor's cache while it is compared and weighed.
CACHED_ENTRIES = 2**18
# The single-precision number after a half. Seen from above, the median is where the weight first exceeds a half.
OVER_HALF = 0.5 + 2**-24


class WeightedMedians:
    """The median is the lowest value at which the cumulative weight reaches a half.

    Sorting is slow. So the medians of the last call are checked, and each wrong one walks from value to value until
    it is right. `neighbours` and `weights` are [rows, k], and each row's weights sum to 1.
    """

    def __init__(self, neighbours: Tensor, weights: Tensor) -> None:
        self.neighbours, self.weights = neighbours, weights
        self._short_neighbours = neighbours.int()
        self._places: Tensor | None = None
        self._last: tuple[Tensor, Tensor] | None = None

    def holders(self, table: Tensor) -> Tensor:
        """[rows, columns]: which row of `table` holds each median."""
        # A validation and the next training step see the same weights.
        if self._last is None or not torch.equal(table, self._last[0]):
            self._last = table, self.neighbours.gather(1, self._corrected_places(table))
        return self._last[1]

    def _corrected_places(self, table: Tensor) -> Tensor:
        if self._places is None:
            self._places = self.weights.argmax(1, keepdim=True).repeat(1, table.shape[1])
        guesses = table.gather(0, self.neighbours.gather(1, self._places))
        below = self._weight_below(table, guesses)
        too_high = below >= 0.5
        wrong = too_high | (below + self.weights.gather(1, self._places) < 0.5)
        # Walking down among the values is walking up among their negatives.
        mirrored = torch.cat([table.T, -table.T])
        for pairs in wrong.nonzero().split(max(1, 2 * CACHED_ENTRIES // self.neighbours.shape[1])):
            row, column = pairs.unbind(1)
            downwards = too_high[row, column]
            lines = column + downwards * table.shape[1]
            starts = torch.where(downwards, -1, 1) * guesses[row, column]
            values, halves = self._values(mirrored, lines, row), torch.where(downwards, OVER_HALF, 0.5)
            self._places[row, column] = _walk(values, self.weights.index_select(0, row), starts, halves)
        return self._places

    def _weight_below(self, table: Tensor, guesses: Tensor) -> Tensor:
        size = max(1, CACHED_ENTRIES // (self.neighbours.shape[1] * table.shape[1]))
        blocks = (part.split(size) for part in (self.neighbours, self.weights[:, None], guesses[:, None]))
        sums = []
        for neighbours, weights, guess in zip(*blocks, strict=True):
            values = table.index_select(0, neighbours.flatten()).view(*neighbours.shape, -1)
            sums.append(torch.bmm(weights, values.lt_(guess)))
        return torch.cat(sums)[:, 0]

    def _values(self, mirrored: Tensor, lines: Tensor, rows: Tensor) -> Tensor:
        """[pairs, k]: what the neighbours of each of `rows` have in its line."""
        places = self._short_neighbours.index_select(0, rows).add_((lines * mirrored.shape[1]).int()[:, None])
        return mirrored.flatten().index_select(0, places.flatten()).view(places.shape)


def _walk(values: Tensor, weights: Tensor, pivots: Tensor, halves: Tensor) -> Tensor:
    """For each row, the place of the lowest value from `pivots` on at which the cumulative weight reaches `halves`."""
    given, found, walking = values, torch.empty_like(pivots), torch.arange(len(pivots), device=pivots.device)
    for _ in range(values.shape[1]):
        found.index_copy_(0, walking, pivots)
        passed = torch.le(values, pivots[:, None], out=torch.empty_like(values))
        pivots = values.add(passed, alpha=torch.finfo(values.dtype).max).amin(1)
        short = (passed.mul_(weights).sum(1) < halves).nonzero()[:, 0]
        if not len(short):
            break
        values, weights, pivots, halves, walking = (
            part.index_select(0, short) for part in (values, weights, pivots, halves, walking)
        )
    # Several times as fast as argmax.
    numbers = torch.arange(given.shape[1], dtype=given.dtype, device=given.device)
    return given.eq_(found[:, None]).mul_(numbers).amax(1).long()
