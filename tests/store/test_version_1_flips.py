import csv
from pathlib import Path

import numpy as np
import pytest

from graphsiege.attacks.precomputed import Precomputed
from graphsiege.data.tables.source import Tables
from graphsiege.errors import InputError
from graphsiege.store.version_1 import scaled_graph

FIXTURES = Path(__file__).parents[1] / "fixtures/version_1"


@pytest.fixture(scope="module")
def dataset():
    return Tables(edges=FIXTURES / "edges.csv", nodes=FIXTURES / "nodes.csv").load()


def test_flips_for_the_scaled_graph_are_taken(dataset):
    paths = sorted(FIXTURES.glob("**/flips.npz"))
    assert len(paths) == 20
    for path in paths:
        flips, stored = Precomputed(path=path).loaded(dataset, None).stored.perturbation, np.load(path)
        assert np.array_equal(flips.edges, stored["edges"]) and np.array_equal(flips.features, stored["features"])


def test_scaled_values_come_back_in_the_users_units(dataset):
    scaled = scaled_graph(dataset, str(np.load(FIXTURES / "job/flips.npz")["graph"]))
    column = dataset.feature_names.index("balance")
    entries = np.column_stack([np.arange(160), np.full(160, column)])
    converted = scaled.converted({"features": entries, "values": scaled.graph.x.dense[:, column].numpy()})
    balances = [float(row["balance"]) for row in csv.DictReader((FIXTURES / "nodes.csv").read_text().splitlines())]
    assert converted["values"] == pytest.approx(balances, rel=1e-4)


def test_they_are_still_refused_for_another_table(tmp_path):
    (tmp_path / "nodes.csv").write_text((FIXTURES / "nodes.csv").read_text().replace("489.77", "589.77"))
    other = Tables(edges=FIXTURES / "edges.csv", nodes=tmp_path / "nodes.csv").load()
    with pytest.raises(InputError, match="another graph"):
        Precomputed(path=FIXTURES / "job/flips.npz").loaded(other, None)
