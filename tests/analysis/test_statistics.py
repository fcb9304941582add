import pytest
import torch
from sklearn.metrics import f1_score, recall_score
from torch.nn.functional import cosine_similarity, one_hot

from graphsiege.analysis import statistics
from graphsiege.data.check import homophily
from graphsiege.graph.dataset import Dataset, Split
from graphsiege.graph.flips import Flips
from tests.helpers import graph_of


def test_homophily_and_kinds_of_flips_by_hand():
    graph, labels = graph_of([[0, 1], [1, 2], [2, 3], [3, 4]], 5), torch.tensor([0, 0, 1, 1, -1])
    assert homophily(graph, labels) == pytest.approx(2 / 3)
    flips = Flips(torch.tensor([[0, 1], [0, 2], [0, 3], [0, 4]]))
    kinds = statistics.flip_kinds(Dataset(flips.apply(graph), labels, Split.of([0], [1], [2])), flips.edges)
    assert {kind: n for kind, n in kinds.items() if n} == {"delete_same": 1, "add_different": 2, "add_unlabelled": 1}


def test_label_similarity_equals_the_papers_double_sum(small):
    histograms = small.graph.adjacency.dense @ one_hot(small.labels).float()
    wanted = cosine_similarity(histograms[small.labels == 0, None], histograms[small.labels == 2], 2).mean()
    assert statistics.label_similarity(small.graph, small.labels, 3)[0][2] == pytest.approx(wanted.item(), abs=1e-5)


def test_class_statistics_equal_scikit_learns(small):
    guess, test = (small.labels * (torch.arange(150) % 4 > 0))[None], small.split.test
    found = statistics.class_statistics(torch.eye(3)[guess.T], small, small.metric())
    assert found["macro_f1"] == pytest.approx([f1_score(small.labels[test], guess[0, test], average="macro")])
    assert found["recall"] == pytest.approx(recall_score(small.labels[test], guess[0, test], average=None))
