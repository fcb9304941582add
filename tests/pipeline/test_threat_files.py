"""New nodes, moved numbers and changed labels on their way from a user's tables to a job's files."""

import csv

import numpy as np
import pytest
import scipy.sparse as sp
import torch

import graphsiege
from graphsiege.attacks.check import checked_apply
from graphsiege.attacks.inject import Inject
from graphsiege.attacks.precomputed import Precomputed
from graphsiege.data.tables.source import Tables
from graphsiege.defenses.gcn import Gcn
from graphsiege.errors import ContractError
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.perturbations.label_flips import LabelFlips
from graphsiege.graph.perturbations.new_nodes import NewNodes
from graphsiege.graph.perturbations.shifts import Shifts
from graphsiege.pipeline.attack import Attack
from graphsiege.pipeline.job import Job
from tests.helpers import OTHER_THREATS, generated, quick_attacker

SIZE = 120
# The first two would collide with the IDs of new nodes.
IDS = ["new-1", "NEW-3", *(f"acct-{number}" for number in range(2, SIZE))]
REGIONS = ["north", "south", "east"]


def read(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("tables"), np.random.default_rng(0)
    blocks = generated(num_nodes=SIZE, num_classes=2)
    nodes = ["id,label,balance,logins,verified,region"]
    for node, label in enumerate(blocks.labels.tolist()):
        balance = "" if node % 5 == 0 else round(random.normal(5000 + 900 * label, 1000), 2)
        cells = [IDS[node], ["fraud", "genuine"][label], balance, random.poisson(30 + 4 * label)]
        nodes.append(",".join(map(str, [*cells, random.choice(["yes", "no"]), random.choice(REGIONS)])))
    edges = ["source,target", *(f"{IDS[a]},{IDS[b]}" for a, b in blocks.graph.edges.tolist())]
    for name, lines in {"nodes": nodes, "edges": edges}.items():
        (folder / f"{name}.csv").write_text("\n".join(lines))
    return Tables(edges=folder / "edges.csv", nodes=folder / "nodes.csv")


def run(tables, folder, attacker, budget=None, mode=None):
    attack = Attack(attacker=attacker, budget=budget, mode=mode)
    settings = {"runs": 2, "export": ["graph"], "cache_dir": folder.parent / "cache"}
    record = Job(dataset=tables, attack=attack, defender=Gcn(epochs=15), **settings).run(folder)
    assert record.status == "ok", record.reason
    return record


@pytest.mark.parametrize("name", OTHER_THREATS)
def test_an_attack_is_cached_and_replayed(tables, tmp_path, name):
    first, again = (run(tables, tmp_path / folder, quick_attacker(name), 6) for folder in "ab")
    assert again.attack_cached and not first.attack_cached
    assert first.threat["labels"] == "targets"
    replayed = run(tables, tmp_path / "c", Precomputed(path=tmp_path / "b" / "flips.npz"), mode=first.mode)
    assert replayed.budget == 6 and replayed.test_score == first.test_score
    for path in (tmp_path / "a").glob("*.csv"):
        assert (tmp_path / "c" / path.name).read_text() == path.read_text()


def test_new_nodes_are_exported_as_rows_of_the_users_table(tables, tmp_path):
    record, folder = run(tables, tmp_path / "job", quick_attacker("inject"), 4), tmp_path / "job"
    rows, users = read(folder / "new_nodes.csv"), read(tables.nodes)
    new_ids = [row["id"] for row in rows]
    assert new_ids == ["new-2", "new-4", "new-5", "new-6"] and record.new_nodes == record.edge_flips == 4
    balances = [float(user["balance"]) for user in users if user["balance"]]
    for row in rows:
        assert list(row) == ["id", "balance", "logins", "verified", "region"]
        assert min(balances) <= float(row["balance"]) <= max(balances) and row["logins"].isdigit()
        assert row["verified"] in ("yes", "no") and row["region"] in REGIONS
    links = {(edge["source"], edge["target"]) for edge in read(folder / "flips.csv")}
    assert {source for source, _ in links} == set(new_ids) and {target for _, target in links} <= set(IDS)
    assert links <= {(edge["target"], edge["source"]) for edge in read(folder / "poisoned_edges.csv")}
    assert read(folder / "poisoned_labels.csv")[SIZE:] == [{"id": name, "label": ""} for name in new_ids]
    stored = np.load(folder / "flips.npz")
    assert np.array_equal(sp.load_npz(folder / "poisoned_features.npz")[SIZE:].toarray(), stored["new_nodes"])


def test_moved_numbers_are_exported_in_the_users_units(tables, tmp_path):
    run(tables, tmp_path / "job", quick_attacker("shift").replace(size=2.5))
    users = {user["id"]: user for user in read(tables.nodes)}
    changes = read(tmp_path / "job" / "feature_flips.csv")
    assert {change["column"] for change in changes} == {"balance", "logins", "verified"}
    for change in changes:
        old, new = users[change["id"]][change["column"]], change["new_value"]
        if change["column"] == "verified":
            assert {old, new} == {"yes", "no"}
        elif change["column"] == "logins":
            assert 1 <= abs(int(new) - int(old)) <= 2.5 * np.std([int(user["logins"]) for user in users.values()])
        else:
            assert old and abs(float(new) - float(old)) < 3000


def test_changed_labels_are_exported_in_the_users_words(tables, tmp_path):
    record = run(tables, tmp_path / "job", quick_attacker("label_flip"), 5)
    labels = {user["id"]: user["label"] for user in read(tables.nodes)}
    changes = read(tmp_path / "job" / "label_flips.csv")
    assert 0 < len(changes) == record.label_flips <= 5
    assert all(labels[change["id"]] == change["old_label"] != change["new_label"] for change in changes)
    labels |= {change["id"]: change["new_label"] for change in changes}
    assert {row["id"]: row["label"] for row in read(tmp_path / "job" / "poisoned_labels.csv")} == labels


def test_apply_flips_changes_the_labels_of_matrices(small):
    split, graph = small.split, small.graph
    data = (graph.adjacency.to_scipy(), graph.x.to_scipy(), small.labels.numpy(), split.train, split.val, split.test)
    found = graphsiege.attack(data, quick_attacker("label_flip"), victim=Gcn(epochs=10), budget=3)
    labels = graphsiege.apply_flips(data, found)[2]
    changed = np.flatnonzero(labels != small.labels.numpy())
    assert sorted(found.labels.tolist()) == [[node, labels[node]] for node in changed] and len(changed) == 3


def test_the_check_refuses_what_is_not_allowed(tables):
    dataset = tables.load()
    x, places, train = dataset.graph.x.dense, dataset.encoding.places, int(dataset.split.train[0])
    balance, other_class = places["balance"][0], 1 - int(dataset.labels[train])

    def new(*edges, rows=x[1:2], **cells):
        rows = rows.clone()
        for column, value in cells.items():
            rows[:, places[column]] = value
        return NewNodes(rows, torch.tensor(edges))

    def moved(deviations):
        value = x[1, balance] + deviations * x[:, balance].std()
        return Shifts(torch.tensor([[1, balance]]), value[None], torch.tensor(0.5))

    def relabelled(*pairs):
        return LabelFlips(torch.tensor(pairs))

    for allowed in (new([SIZE, 0], [SIZE, 1]), moved(0.45), relabelled([train, other_class])):
        assert checked_apply(dataset, allowed, 2, threat=Inject().threat)[1]
    cases = [
        (new([SIZE, 0], [SIZE, 1], [SIZE, 2]), {}, "the budget is 2"),
        (new([SIZE, 0], [3, 4]), {}, "two real nodes"),
        (new([SIZE, 0], [0, SIZE]), {}, "added twice"),
        (new([SIZE + 1, 0]), {}, "does not exist"),
        (new([SIZE, 0], rows=x[1:3]), {}, "has no edge"),
        (new([SIZE, 0], rows=x[1:2, :2]), {}, "features"),
        (new([SIZE, 0], balance=1e6), {}, "cannot have"),
        (new([SIZE, 0], logins=30.5), {}, "cannot have"),
        (new([SIZE, 0], region=1), {}, "category"),
        (new([SIZE, 0]), {"controlled": [1]}, "does not control"),
        (new([SIZE, 0], [SIZE + 1, 0], rows=x[1:3]), {"max_per_node": 1}, "more edges"),
        (new([SIZE, 0], balance=5000), {"fixed_features": [balance]}, "fixed feature"),
        (moved(0.55), {}, "further"),
        (moved(0.45), {"controlled": [0]}, "does not control"),
        (moved(0.45), {"fixed_features": [balance]}, "fixed feature"),
        (relabelled([int(dataset.split.test[0]), 0]), {}, "not for training"),
        (relabelled([train, 2]), {}, "does not exist"),
        (relabelled([train, 1 - other_class]), {}, "the old one"),
        (relabelled([train, other_class], [train, other_class]), {}, "twice"),
        (relabelled([train, other_class]), {"untouchable": [train]}, "does not control"),
    ]
    for perturbation, constraints, problem in cases:
        with pytest.raises(ContractError, match=problem):
            checked_apply(dataset, perturbation, 2, Constraints(**constraints), threat=Inject().threat)
