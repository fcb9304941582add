import pytest
import torch
from torch.testing import assert_close

from graphsiege.numerics.medians import WeightedMedians
from graphsiege.numerics.randomness import generator


def by_sorting(neighbours, weights, table):
    values, order = table[neighbours].sort(1)
    cumulative = weights[:, :, None].expand_as(order).gather(1, order).cumsum(1)
    return values.gather(1, (cumulative < 0.5).sum(1, keepdim=True))[:, 0]


@pytest.mark.parametrize("levels", [3, 1000])
def test_medians_follow_a_changing_table_with_ties_and_exact_halves(levels):
    source = generator(levels)
    neighbours = torch.rand(50, 40, generator=source).argsort(1)[:, :8]
    # Sixteenths add up without rounding, and often to exactly a half.
    shares = torch.tensor([0, 1, 1, 1, 2, 3, 4, 4]) / 16
    weights = shares[torch.rand(50, 8, generator=source).argsort(1)]
    medians = WeightedMedians(neighbours, weights)
    for _ in range(5):
        table = torch.randint(levels, (40, 6), generator=source) - 1.0
        for _ in range(2):
            assert_close(table.gather(0, medians.holders(table)), by_sorting(neighbours, weights, table))
