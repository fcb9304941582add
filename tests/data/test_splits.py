import json

import numpy as np
import pytest
import torch
from torch_geometric.data import Data

from graphsiege.data.memory import as_dataset
from graphsiege.data.npz import Npz
from graphsiege.data.synthetic import Synthetic
from graphsiege.data.tables.source import Tables
from graphsiege.errors import InputError

SIZE = 40
RING = np.stack([np.arange(SIZE), (np.arange(SIZE) + 1) % SIZE])
LABELS = np.arange(SIZE) % 2
# [splits, nodes]: each node's part in three splits.
PARTS = np.stack([np.random.default_rng(seed).permutation(SIZE) % 3 for seed in range(3)])


def nodes_of(dataset):
    return [part.tolist() for part in (dataset.split.train, dataset.split.val, dataset.split.test)]


def wanted(split=0):
    return [np.flatnonzero(PARTS[split] == part).tolist() for part in range(3)]


FORMS = {
    "idx_train idx_val idx_test": lambda part: np.flatnonzero(PARTS[0] == part)[::-1].copy(),
    "train_idx valid_idx test_idx": lambda part: np.flatnonzero(PARTS[0] == part)[:, None],
    "train_index val_index test_index": lambda part: np.stack([np.flatnonzero(row == part) for row in PARTS]),
    "train valid test": lambda part: np.flatnonzero(PARTS[0] == part),
    "train_mask val_mask test_mask": lambda part: part == PARTS.T,
    "train_masks val_masks test_masks": lambda part: part == PARTS,
    "mask_train mask_val mask_test": lambda part: (PARTS[0] == part).astype(np.uint8),
}


@pytest.mark.parametrize("names", FORMS)
def test_a_split_is_found_under_any_usual_name_and_shape(tmp_path, names):
    arrays = {name: FORMS[names](part) for part, name in enumerate(names.split())}
    tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
    assert nodes_of(as_dataset(Data(edge_index=torch.tensor(RING), y=torch.tensor(LABELS), **tensors))) == wanted()
    np.savez(tmp_path / "g.npz", edges=RING.T, node_labels=LABELS, **arrays)
    assert nodes_of(Npz(path=tmp_path / "g.npz").load()) == wanted()
    np.savez(tmp_path / "split.npz", **arrays)
    (tmp_path / "split.json").write_text(json.dumps({name: array.tolist() for name, array in arrays.items()}))
    for name in ("split.npz", "split.json"):
        assert nodes_of(Synthetic(num_nodes=SIZE, num_classes=2, split_file=tmp_path / name).load()) == wanted()


def test_another_of_several_splits(tmp_path):
    masks = {f"{name}_masks": part == PARTS for part, name in enumerate(("train", "val", "test"))}
    np.savez(path := tmp_path / "g.npz", edges=RING.T, node_labels=LABELS, **masks)
    assert nodes_of(Npz(path=path, split_index=2).load()) == wanted(2)
    assert nodes_of(Synthetic(num_nodes=SIZE, num_classes=2, split_file=path, split_index=1).load()) == wanted(1)
    for source in (Npz(path=path, split_index=3), Synthetic(split_index=1)):
        with pytest.raises(InputError, match="split_index"):
            source.load()
    with pytest.raises(InputError, match="cannot go with"):
        Npz(path=path, split_file=path).load(split_seed=1)


def test_missing_parts_are_filled_in_around_the_given_ones():
    data = Data(edge_index=torch.tensor(RING), y=torch.tensor(LABELS), test_idx=torch.arange(10))
    train, val, test = nodes_of(as_dataset(data))
    assert test == list(range(10)) and len(val) == 6 and sorted(train + val) == list(range(10, SIZE))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"idx_train": [0, 1], "idx_val": [2], "idx_test": [40]}, "names node 40"),
        ({"idx_train": [0, -1], "idx_val": [2], "idx_test": [3]}, "names node -1"),
        ({"idx_train": [0, 1], "idx_val": [2], "idx_test": [1, 3]}, "overlap"),
        ({"idx_train": [0.5], "idx_val": [2], "idx_test": [3]}, "list of node numbers"),
        ({"train_mask": [True, False, True]}, "mask of 3 nodes"),
        ({"idx_train": [0, 1], "train_idx": [2, 3]}, "different train nodes"),
        ({"nodes": [1]}, "holds no split"),
        ([1, 2], "holds no split"),
    ],
)
def test_a_wrong_split_file_is_refused(tmp_path, content, message):
    (tmp_path / "split.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match=message):
        Synthetic(num_nodes=SIZE, num_classes=2, split_file=tmp_path / "split.json").load()


@pytest.mark.parametrize(("prefix", "listed"), [("", int), ("n", "n{}".format), ("n", int)])
def test_a_split_file_for_tables_lists_ids_or_rows(tmp_path, prefix, listed):
    (tmp_path / "n.csv").write_text("id,label\n" + "".join(f"{prefix}{node},{node % 2}\n" for node in range(SIZE)))
    (tmp_path / "e.csv").write_text("source,target\n" + "".join(f"{prefix}{a},{prefix}{b}\n" for a, b in RING.T))
    names = ("idx_train", "idx_val", "idx_test")
    split = {name: [listed(node) for node in part] for name, part in zip(names, wanted(), strict=True)}
    (tmp_path / "s.json").write_text(json.dumps(split))
    dataset = Tables(nodes=tmp_path / "n.csv", edges=tmp_path / "e.csv", split_file=tmp_path / "s.json").load()
    found = [sorted(int(dataset.node_ids[node].lstrip("n")) for node in part) for part in nodes_of(dataset)]
    assert found == wanted()
