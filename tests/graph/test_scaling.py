import json

import numpy as np
import pytest
import torch
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize

from graphsiege.graph.scaling import Scaling
from graphsiege.numerics.sparse import SparseMatrix


def scaled(columns, rule="auto"):
    x = SparseMatrix.from_scipy(np.column_stack(columns))
    return Scaling.fit(x, rule)(x).dense.numpy()


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_binary_columns_and_weights_of_words_stay(random):
    counts = random.poisson(0.05, (300, 200))
    for words in (counts > 0, TfidfTransformer().fit_transform(counts).toarray(), normalize(counts > 0, "l1")):
        x = SparseMatrix.from_scipy(words)
        assert Scaling.fit(x, "auto")(x) is x
        mixed = scaled([words, random.lognormal(10, 2, 300)])
        assert np.array_equal(mixed[:, :-1], x.dense.numpy())
        assert mixed[:, -1].std() == pytest.approx(1, abs=1e-4)


def test_units_and_origin_do_not_matter(random):
    values = random.normal(size=500)
    result = scaled([values, values * 1e6, values * 1e-9, 1.7e9 + values * 1e7])
    assert np.allclose(result, result[:, :1], atol=1e-3)
    assert np.allclose([result.mean(), result.std()], [0, 1], atol=1e-4)
    assert np.corrcoef(values, result[:, 0])[0, 1] > 0.99


def test_no_share_of_zeros_makes_a_jump_and_sparse_stays_sparse(random):
    values = random.lognormal(8, 1, 1000)
    results = [scaled([np.where(np.arange(1000) < zeros, 0, values)])[:, 0] for zeros in range(1, 700, 4)]
    assert np.abs(np.diff([result[[0, -1]] for result in results], axis=0)).max() < 0.06
    assert np.count_nonzero(results[-1]) == 303


def test_a_stored_scaling_treats_each_row_alone(random):
    table = np.column_stack([random.lognormal(8, 1, 50), random.poisson(1, 50), random.poisson(0.3, 50)])
    x = SparseMatrix.from_scipy(table)
    scaling = Scaling.fit(x, "auto")
    stored = Scaling.from_dict(json.loads(json.dumps(scaling.to_dict())))
    longer = SparseMatrix.from_scipy(np.vstack([table, np.zeros((123, 3))]))
    with torch.device("meta"):
        assert stored == scaling and stored(x) is scaling(x)
        assert torch.allclose(stored(longer).dense[:50], scaling(x).dense, atol=1e-6)


@pytest.mark.parametrize("rule", ["auto", "rows"])
def test_gradients_reach_the_raw_values(random, rule):
    x = SparseMatrix.from_dense(torch.from_numpy(random.poisson(1.5, (8, 3)) * 1.5))
    scaling = Scaling.fit(x, rule)
    assert torch.autograd.gradcheck(lambda v: scaling(x.with_values(v)).values, x.values.clone().requires_grad_())


def test_rows_are_normalised(random):
    table = random.poisson(0.3, (40, 5))
    assert np.allclose(scaled([table], "rows"), normalize(table, "l1"))
    assert np.array_equal(scaled([table], "none"), table)
