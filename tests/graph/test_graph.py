import pytest
import torch
from sklearn.metrics.pairwise import cosine_similarity
from torch.testing import assert_close
from torch_geometric.nn.conv.gcn_conv import gcn_norm

from graphsiege.errors import InputError
from graphsiege.graph.approximate import approximate_neighbours
from graphsiege.graph.flips import Flips, budget_for
from graphsiege.graph.similarity import jaccard, nearest_neighbours
from tests.helpers import generated, graph_of


def test_direction_repeats_and_loops_are_dropped():
    graph = graph_of([[1, 0], [0, 1], [0, 1], [2, 2], [3, 1]], 5)
    assert graph.edges.tolist() == [[0, 1], [1, 3]]
    assert graph.degree.tolist() == [1, 2, 0, 1, 0]
    assert graph.has_identity_features
    assert graph.fingerprint == graph_of([[1, 3], [0, 1]], 5).fingerprint


def test_bad_graphs_are_refused():
    with pytest.raises(InputError, match="row 1, column 0 is nan"):
        graph_of([[0, 1]], 2, [[1.0], [float("nan")]])
    with pytest.raises(InputError, match="names node 7"):
        graph_of([[0, 7]], 2)


def test_normalisation_equals_pygs(small):
    edge_index, weights = gcn_norm(small.graph.edge_index, num_nodes=150)
    assert_close(small.graph.normalized.dense, torch.zeros(150, 150).index_put(tuple(edge_index), weights))


@pytest.mark.parametrize(("rate", "budget"), [(0.05, 5), (0.29, 29), (0.57, 57), (0.15000000000000002, 15), (0.019, 1)])
def test_budget_is_free_of_float_error(rate, budget):
    assert budget_for(rate, 100) == budget


def test_flips_apply_and_are_recovered_by_comparison():
    graph = graph_of([[0, 1], [1, 2]], 3, [[1, 0], [0, 1], [1, 1]])
    attacked = Flips(torch.tensor([[2, 0], [1, 0]]), torch.tensor([[0, 0], [1, 0]])).apply(graph)
    assert attacked.edges.tolist() == [[0, 2], [1, 2]]
    assert attacked.x.dense.tolist() == [[0, 0], [1, 1], [1, 1]]
    found = Flips.between(graph, attacked)
    assert (found.edges.tolist(), found.features.tolist()) == ([[0, 1], [0, 2]], [[0, 0], [1, 0]])
    valued = Flips(features=torch.tensor([[0, 1], [2, 0]]), values=torch.tensor([2.5, 0.0])).apply(graph)
    assert valued.x.dense.tolist() == [[1, 2.5], [0, 1], [0, 1]]


def test_nearest_neighbours_equal_scikit_learns(small):
    similarities = torch.from_numpy(cosine_similarity(small.graph.x.dense)).fill_diagonal_(0)
    assert_close(nearest_neighbours(small.graph.x, 4).dense.topk(5).values[:, :4], similarities.topk(4).values)


def test_approximate_neighbours_are_nearly_as_similar():
    x = generated(num_nodes=900, num_features=60).graph.x
    assert approximate_neighbours(x, 5).values.mean() > 0.98 * nearest_neighbours(x, 5).values.mean()


def test_jaccard_by_hand():
    x = graph_of([], 4, [[1, 1, 0], [0, 2, 1], [0, 0, 0], [0, 0, 0]]).x
    assert jaccard(x, torch.tensor([[0, 1], [2, 3], [0, 0]])).tolist() == pytest.approx([1 / 3, 0, 1])
