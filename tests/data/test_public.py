import hashlib
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
import scipy.sparse as sp
import torch

from graphsiege.data import downloads
from graphsiege.data.npz import Npz
from graphsiege.data.splits import draw_split
from graphsiege.data.text_archive import read_archive
from graphsiege.errors import InputError
from graphsiege.graph.flips import budget_for
from tests.helpers import configured, generated


@pytest.mark.parametrize(
    ("name", "sizes", "split", "budget"),
    [
        ("cora", (2485, 5069, 1433, 7), (247, 249, 1988), 506),
        ("citeseer", (2110, 3668, 3703, 6), (210, 211, 1688), 366),
        ("polblogs", (1222, 16714, 1222, 2), (121, 123, 978), 1671),
        ("cora_ml", (2810, 7981, 2879, 7), (280, 282, 2248), 798),
    ],
)
def test_public_graphs_have_deeprobusts_sizes(public_data, name, sizes, split, budget):
    dataset = configured("dataset", name).load(public_data(f"{name}.npz", f"{name}_prognn_splits.json"))
    graph = dataset.graph
    assert (graph.num_nodes, graph.num_edges, graph.num_features, dataset.num_classes) == sizes
    assert (len(dataset.split.train), len(dataset.split.val), len(dataset.split.test)) == split
    assert budget_for(0.1, graph.num_edges) == budget


@pytest.mark.parametrize(
    ("name", "file", "sizes"),
    [
        ("tolokers", "tolokers.npz", (11758, 519000, 10)),
        ("actor", "actor.npz", (7600, 26659, 932)),
        ("chameleon", "chameleon_filtered.npz", (890, 8854, 2325)),
    ],
)
def test_heterophilous_graphs_keep_all_nodes_and_their_first_split(public_data, name, file, sizes):
    dataset = configured("dataset", name).load(folder := public_data(file))
    assert (dataset.graph.num_nodes, dataset.graph.num_edges, dataset.graph.num_features) == sizes
    assert np.array_equal(dataset.split.test, np.flatnonzero(np.load(folder / file)["test_masks"][0]))


def test_the_directed_chameleon(public_data):
    source = configured("dataset", "chameleon").replace(directed=True)
    # The file has 50 self-loops.
    assert source.load(public_data("chameleon_filtered_directed.npz")).graph.num_edges == 13584 - 50


def test_a_public_split_goes_with_its_own_graph_only(public_data):
    folder = public_data("cora.npz", "cora_prognn_splits.json", "citeseer_prognn_splits.json")
    own_file = Npz(path=folder / "cora.npz", split_file="cora_prognn_splits.json")
    assert own_file.load(folder).identity == configured("dataset", "cora").load(folder).identity
    with pytest.raises(InputError, match="made for another graph"):
        own_file.replace(split_file="citeseer_prognn_splits.json").load(folder)


def test_blogcatalog(public_data):
    graph = configured("dataset", "blogcatalog").load(public_data("blogcatalog.zip")).graph
    assert (graph.num_nodes, graph.num_edges, graph.num_features) == (5196, 171743, 8189)


def test_seed_15_draws_the_published_split(public_data):
    source, folder = configured("dataset", "cora"), public_data("cora.npz", "cora_prognn_splits.json")
    assert source.load(folder, 15).has_own_split
    assert not source.load(folder, 16).has_own_split


def test_split_is_stratified_and_copes_with_tiny_classes():
    labels = torch.tensor([0] * 200 + [1] * 100 + [2] * 3 + [3] + [-1] * 50)
    split = draw_split(labels, 4)
    assert torch.bincount(labels[split.train]).tolist() == pytest.approx([20, 10, 1, 1], abs=1)
    assert torch.bincount(labels[split.test]).tolist() == [160, 80, 1]


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A loopback server with one file, known to the registry under a right and a wrong checksum."""
    (tmp_path / "file").write_bytes(b"content")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url, checksum = f"http://127.0.0.1:{server.server_port}", hashlib.sha256(b"content").hexdigest()
    known = {"good": (checksum, f"{url}/file"), "bad": ("0" * 64, f"{url}/file"), "gone": (checksum, f"{url}/gone")}
    monkeypatch.setattr(downloads, "registry", lambda: known)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield url
    server.shutdown()
    server.server_close()


def test_download_happens_once_and_is_checked(served, tmp_path):
    path = downloads.fetch("good", tmp_path / "data")
    (tmp_path / "file").unlink()
    assert downloads.fetch("good", tmp_path / "data").read_bytes() == b"content"
    path.write_bytes(b"cont")
    with pytest.raises(InputError, match="truncated"):
        downloads.fetch("good", tmp_path / "data")


@pytest.mark.parametrize("name", ["bad", "gone"])
def test_failed_download_says_what_to_put_where(served, tmp_path, name):
    with pytest.raises(InputError, match=rf"Get {served}/\w+ and save it as .*data/{name}"):
        downloads.fetch(name, tmp_path / "data")
    assert not list((tmp_path / "data").iterdir())


def write_npz(path, x=None, **more):
    """A directed, weighted ring of 40 nodes with a self-loop, and one node apart."""
    ring = sp.csr_array((np.full(41, 2.0), ([*range(1, 41), 5], [*range(2, 41), 1, 5])), shape=(41, 41))
    arrays = {"labels": np.arange(41) % 2, "names": np.array([{}], dtype=object)} | more
    for name, matrix in (("adj", ring), *([("attr", sp.csr_array(x))] if x is not None else [])):
        arrays |= {f"{name}_{part}": getattr(matrix, part) for part in ("data", "indices", "indptr", "shape")}
    np.savez(path, **arrays)
    return path


def test_npz_is_prepared_and_the_cut_is_reported(tmp_path):
    dataset = Npz(path=write_npz(tmp_path / "g.npz")).load()
    assert (dataset.graph.num_nodes, dataset.graph.num_edges) == (40, 40)
    assert dataset.graph.adjacency.values.unique().tolist() == [1]
    assert "40 of 41 nodes" in dataset.notes[0]
    assert Npz(path=tmp_path / "g.npz", largest_component=False).load().graph.num_nodes == 41


def test_an_npz_with_its_own_split_keeps_its_numbers(tmp_path):
    path = write_npz(tmp_path / "g.npz", idx_train=[0, 1, 2], idx_val=[3, 4], idx_test=[39, 40])
    assert Npz(path=path).load().split.train.tolist() == [0, 1, 2]
    cut = Npz(path=path, largest_component=True).load()
    assert (cut.split.train.tolist(), cut.split.test.tolist()) == ([0, 1], [38, 39])
    with pytest.raises(InputError, match="largest_component=false"):
        Npz(path=write_npz(tmp_path / "bare.npz"), split_file=path).load()


def test_bad_npz_files_name_their_fault(tmp_path):
    x = np.ones((41, 3))
    x[7, 2] = np.nan
    with pytest.raises(InputError, match=r"nan\.npz.*row 7, column 2"):
        Npz(path=write_npz(tmp_path / "nan.npz", x)).load()
    with pytest.raises(InputError, match="allow_pickle"):
        Npz(path=write_npz(tmp_path / "objects.npz", labels=np.array([{}] * 41))).load()
    (tmp_path / "cut.npz").write_bytes((tmp_path / "nan.npz").read_bytes()[:500])
    with pytest.raises(InputError, match="truncated"):
        Npz(path=tmp_path / "cut.npz").load()


@pytest.mark.parametrize("rows", ["1 0 \n0 7 \n", "1 0\r\n0 7\r\n", "1\t0\n0\t7\n", "1 0.0\n0 7.0\n", "1 0\n\n0 07\n"])
def test_text_archive(tmp_path, rows):
    with zipfile.ZipFile(tmp_path / "g.zip", "w") as archive:
        archive.writestr("g/g.edge", "0\t1\n1\t0\n2\t5\n")
        archive.writestr("g/g.feature", rows * 3)
        archive.writestr("g/g.label", "3\n1\n" * 3)
    dataset = read_archive(tmp_path / "g.zip")
    assert dataset.graph.edges.tolist() == [[0, 1], [2, 5]]
    assert dataset.labels.tolist() == [1, 0] * 3 and dataset.graph.x.dense.tolist() == [[1, 0], [0, 7]] * 3


def test_generated_graph_is_seeded_and_of_the_asked_size():
    dataset = generated(num_nodes=400, mean_degree=6)
    assert dataset.generated and dataset.graph.num_edges == 1200 and dataset.graph.binary_columns.all()
    assert dataset.identity == generated(num_nodes=400, mean_degree=6).identity
    assert dataset.identity != generated(num_nodes=400, mean_degree=6, seed=1).identity


def test_an_edge_lists_weights_reach_the_users_model(tmp_path):
    edge_index, weights = np.array([[0, 1, 1, 2], [1, 0, 2, 1]]), [2.0, 2.0, 0.5, 0.5]
    np.savez(tmp_path / "own.npz", edge_index=edge_index, edge_weight=weights, y=np.arange(40) % 2)
    assert Npz(path=tmp_path / "own.npz").load().graph.edge_list.weights.tolist() == weights
