import pytest
import torch
from torch.testing import assert_close

from graphsiege.numerics.sparse import SparseMatrix
from graphsiege.numerics.stacked import StackedProduct


def random_dense(seed, density, shape=(9, 7)):
    source = torch.Generator().manual_seed(seed)
    return torch.randn(shape, generator=source, dtype=torch.double) * (torch.rand(shape, generator=source) < density)


@pytest.mark.parametrize("density", [0, 0.15, 0.8])
@pytest.mark.parametrize("seed", range(3))
def test_product_and_both_gradients_equal_dense(seed, density):
    dense = random_dense(seed, density).requires_grad_()
    matrix = SparseMatrix.from_dense(dense.detach())
    matrix = matrix.with_values(matrix.values.requires_grad_())
    other = random_dense(seed + 9, 1, (7, 2, 3)).requires_grad_()
    ours, theirs = matrix @ other, torch.einsum("ij,jrc->irc", dense, other)
    assert_close(ours, theirs)
    by_values, by_other = torch.autograd.grad(ours.square().sum(), [matrix.values, other])
    by_dense, wanted = torch.autograd.grad(theirs.square().sum(), [dense, other])
    assert_close(by_other, wanted)
    assert_close(by_values, by_dense[matrix.row, matrix.col])


@pytest.mark.parametrize("seed", range(5))
def test_structural_operations_equal_dense(seed):
    dense = random_dense(seed, 0.3)
    matrix, rows = SparseMatrix.from_dense(dense), torch.tensor([4, 0, 4, 8])
    assert_close(matrix.T.dense, dense.T)
    assert_close(matrix.rows(rows).dense, dense[rows])
    compact, used = matrix.rows(rows).compacted()
    assert_close(compact.dense, dense[rows][:, used])
    assert_close(matrix.column_sums(matrix.values), dense.sum(0))
    row, col = torch.tensor([8, 0, 0, 3]), torch.tensor([6, 1, 0, 2])
    toggled = dense.index_put((row, col), (dense[row, col] == 0).double())
    assert_close(matrix.toggled(row, col).dense, toggled)


@pytest.mark.parametrize("count", [0, 1, 16, 17, 40, 63])
@pytest.mark.parametrize("density", [0, 0.4, 1])
def test_toggling_few_or_many_entries(density, count):
    dense = random_dense(count, density)
    keys = torch.randperm(63, generator=torch.Generator().manual_seed(count))[:count]
    row, col = keys // 7, keys % 7
    wanted = SparseMatrix.from_dense(dense.index_put((row, col), (dense[row, col] == 0).double()))
    found = SparseMatrix.from_dense(dense).toggled(row, col)
    for part in ("crow", "row", "col"):
        assert torch.equal(getattr(found.pattern, part), getattr(wanted.pattern, part))
    assert torch.equal(found.values, wanted.values)


def test_largest_per_row():
    matrix = SparseMatrix.from_dense(torch.tensor([[1.0, 3, 2], [0, 0, 5], [0, 0, 0]]))
    assert matrix.largest_per_row(2).dense.tolist() == [[0, 3, 2], [0, 0, 5], [0, 0, 0]]


def test_stacked_product_gives_each_copy_its_own_values():
    matrix = SparseMatrix.from_dense(random_dense(0, 0.3))
    values, other = random_dense(1, 1, (len(matrix.values), 3)), random_dense(2, 1, (7, 3, 4))
    wanted = torch.stack([matrix.with_values(values[:, c]).dense @ other[:, c] for c in range(3)], 1)
    assert_close(StackedProduct(matrix.pattern, 3)(values, other), wanted)


@pytest.mark.parametrize("densities", [(0, 0.4), (0.4, 0), (0.1, 0.1), (0.3, 0.9)], ids=str)
def test_a_sum_and_its_gradient_equal_dense(densities):
    first, second = (SparseMatrix.from_dense(random_dense(seed, share)) for seed, share in enumerate(densities))
    values, weights = second.values.clone().requires_grad_(), random_dense(2, 1)
    total = first + second.with_values(values)
    assert_close(total.dense.detach(), first.dense + second.dense)
    assert_close(torch.autograd.grad((total.dense * weights).sum(), values)[0], weights[second.row, second.col])


def test_stacked_rows():
    first, second = random_dense(0, 0.4), random_dense(1, 0.4)[:3]
    stacked = SparseMatrix.from_dense(first).stacked(SparseMatrix.from_dense(second))
    assert_close(stacked.dense, torch.cat([first, second]))
