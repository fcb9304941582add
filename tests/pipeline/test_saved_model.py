"""Saving a model, loading it, and predicting on new tables."""

import csv
from functools import partial

import numpy as np
import pytest
import torch
from torch.testing import assert_close
from torch_geometric.data import Data

import graphsiege
from graphsiege.cli import predict
from graphsiege.data.tables.source import Tables
from graphsiege.defenses.custom import Custom
from graphsiege.defenses.gcn import Gcn
from graphsiege.defenses.tuning import with_settings
from graphsiege.errors import InputError
from tests.defenses import users_models as users
from tests.helpers import DEFENDERS, command, imbalanced, quick_defender, without_features


def read_csv(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("name", [name for name in DEFENDERS if name != "prognn"])
def test_a_loaded_defender_gives_the_same_scores(small, name, tmp_path):
    fitted = graphsiege.fit(small, quick_defender(name).replace(epochs=3), runs=2)
    fitted.save(tmp_path / "first")
    graphsiege.load(tmp_path / "first").save(tmp_path / "second")
    loaded, graph = graphsiege.load(tmp_path / "second"), small.graph
    assert_close(loaded.scores(small), fitted.scores(), atol=1e-4, rtol=0)
    assert loaded.test_accuracy == fitted.test_accuracy
    other = graph.subgraph(torch.arange(30, 150)).with_nodes(graph.x.rows(torch.arange(1)))
    unlabelled = Data(other.x.dense, other.toggled(torch.tensor([[120, 3]])).edge_index)
    assert_close(loaded.scores(unlabelled), fitted.scores(unlabelled), atol=1e-4, rtol=0)


def test_thresholds_are_saved(tmp_path):
    fitted = graphsiege.fit(imbalanced(), Gcn(epochs=20), runs=2)
    fitted.save(tmp_path)
    assert fitted.model.offsets.abs().max() > 0.01
    assert_close(graphsiege.load(tmp_path).scores(imbalanced()), fitted.scores())


def test_a_model_without_features_knows_its_nodes_and_takes_new_ones(small, tmp_path):
    fitted = graphsiege.fit(without_features(small), Gcn(epochs=5), runs=1)
    fitted.save(tmp_path)
    scores = graphsiege.load(tmp_path).scores(Data(edge_index=small.graph.edge_index, num_nodes=152))
    assert scores.shape == (1, 152, 3)
    assert_close(scores[:, :150], fitted.scores())


def test_your_own_module_is_named_or_given_again(small, tmp_path):
    one_node = Data(small.graph.x.dense[:1], small.graph.edge_index[:, :0])
    for model, again in (
        (partial(users.TwoConvs, hidden=5), None),
        (with_settings(quick_defender("graphsage"), {"model.hidden_channels": 5}).model, None),
        (users.ByEdgeCount(), users.ByEdgeCount),
        (lambda **sizes: users.InAttribute(**sizes), users.InAttribute()),
    ):
        fitted = graphsiege.fit(small, Custom(model=model, epochs=3), runs=2)
        fitted.save(tmp_path)
        if again:
            with pytest.raises(InputError, match="model=Net"):
                graphsiege.load(tmp_path)
        loaded = graphsiege.load(tmp_path, model=again)
        for data in (one_node, small, small.graph.with_edges(small.graph.edges * 7 % 150)):
            assert_close(loaded.scores(data), fitted.scores(data))


def test_a_folder_cannot_name_any_code(small, tmp_path):
    graphsiege.fit(small, Custom(model=users.Plain, epochs=1), runs=1).save(tmp_path)
    text = (tmp_path / "model.json").read_text()
    for old, new, message in (
        ("graphsiege.defenses.custom.Custom", "numpy.save", "is no defender"),
        ("tests.defenses.users_models.Plain", "numpy.save", "may not call"),
        ("tests.defenses.users_models.Plain", "os.mkdir", "is no model"),
        ('"format_version": 1', '"format_version": 2', "newer graphsiege"),
        ('"groups"', '"troups"', "damaged"),
    ):
        (tmp_path / "model.json").write_text(text.replace(old, new))
        with pytest.raises(InputError, match=message):
            graphsiege.load(tmp_path)
    (tmp_path / "weights.npz").write_bytes(b"cut")
    with pytest.raises(InputError, match="missing, damaged or of another model"):
        graphsiege.load(tmp_path)


@pytest.mark.parametrize("name", ["model.pt", "model.json", "weights.npz"])
def test_saving_never_overwrites_a_users_file(small, name, tmp_path):
    fitted = graphsiege.fit(small, Gcn(epochs=1), runs=1)
    fitted.save(tmp_path)
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="in the way"):
        fitted.save(tmp_path)
    assert (tmp_path / name).read_text() == "mine"


def test_what_cannot_be_saved_says_so(small, tmp_path):
    for model, message in (
        (quick_defender("prognn").replace(epochs=1), "cannot be saved for another"),
        (graphsiege.Trained(users.Plain()), "came trained"),
    ):
        with pytest.raises(InputError, match=message):
            graphsiege.fit(small, model, runs=1).save(tmp_path)
    assert not list(tmp_path.iterdir())


def write_tables(folder, nodes, edges):
    folder.mkdir()
    (folder / "nodes.csv").write_text("\n".join(nodes))
    (folder / "edges.csv").write_text("\n".join(["source,target", *edges]))
    return folder / "edges.csv", folder / "nodes.csv"


def test_a_job_predicts_on_new_tables(tmp_path):
    random = np.random.default_rng(0)
    rows = [
        (f"u{n}", ("ok", "fraud")[n % 2], round(random.normal(1e4 + 2e3 * (n % 2), 1e3)), random.choice(["a", "b"]))
        for n in range(100)
    ]
    links = [f"u{n},u{(n + 2) % 100}" for n in range(100)]
    edges, nodes = write_tables(
        tmp_path / "old", ["user,label,balance,plan", *(",".join(map(str, row)) for row in rows)], links
    )
    job, out = tmp_path / "job", tmp_path / "out.csv"
    data = ["dataset=csv", f"dataset.edges={edges}", f"dataset.nodes={nodes}", "dataset.id_column=user"]
    model = ["defender=gcn", "defender.epochs=20", "runs=2", "attacker=none", "export=[model,predictions]"]
    assert command(*data, *model, "logger=none", f"hydra.run.dir={job}").code == 0
    trained = np.load(job / "predictions.npz")["scores"].mean(0)
    wanted = dict(zip((row["id"] for row in read_csv(job / "predictions.csv")), trained, strict=True))

    # Other columns in another order, no labels, an unseen category, a blank, and rows that would move a new scaling.
    fresh = ["c,=new,13000", "a,blank,", *(f"a,idle{n},0" for n in range(150))]
    listed = ["plan,user,balance", *fresh, *(f"{plan},{user},{balance}" for user, _, balance, plan in rows)]
    edges, nodes = write_tables(tmp_path / "new", listed, [*links, "=new,blank"])
    for _ in range(2):
        outcome = command(job, edges, nodes, "-o", out, entry=predict.main)
        assert (outcome.code, outcome.err) == (0, "")
    found = read_csv(out)
    assert list(found[0]) == ["id", "prediction", "score_fraud", "score_ok"]
    assert [row["id"] for row in found[:2]] == ["'=new", "blank"] and len(found) == 252
    for row in found[152:]:
        assert [float(row["score_fraud"]), float(row["score_ok"])] == pytest.approx(wanted[row["id"]], abs=1e-5)
        assert row["prediction"] == ("fraud", "ok")[wanted[row["id"]].argmax()]
    assert graphsiege.load(job).predict(Tables(edges=edges, nodes=nodes)).shape == (2, 252)

    refused = command(job, edges, nodes, "-o", nodes, entry=predict.main)
    assert refused.code == 1 and "in the way" in refused.err and nodes.read_text() == "\n".join(listed)
    out.write_text("\nmy notes")
    assert "in the way" in command(job, edges, nodes, "-o", out, entry=predict.main).err


def test_a_model_from_arrays_reads_a_tables_columns_in_order(small, tmp_path):
    fitted = graphsiege.fit(small, Gcn(epochs=3), runs=1)
    fitted.save(tmp_path / "model")
    header = ",".join(["id", *(f"w{45 - column}" for column in range(45)), "label"])
    rows = [",".join(map(str, [node, *row, ""])) for node, row in enumerate(small.graph.x.dense.tolist())]
    tables = write_tables(tmp_path / "new", [header, *rows], [f"{a},{b}" for a, b in small.graph.edges.tolist()])
    assert command(tmp_path / "model", *tables, "-o", tmp_path / "out.csv", entry=predict.main).code == 0
    found = torch.tensor([list(map(float, list(row.values())[2:])) for row in read_csv(tmp_path / "out.csv")])
    assert_close(found, fitted.scores()[0])
