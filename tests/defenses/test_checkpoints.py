"""Models that were trained elsewhere are scored as they are."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from sklearn.ensemble import HistGradientBoostingClassifier
from torch.testing import assert_close
from torch_geometric.data import Data
from torch_geometric.nn import GCN, GraphSAGE

import graphsiege
from graphsiege.attacks.none import NoAttack
from graphsiege.defenses.custom import Custom
from graphsiege.defenses.trained import Trained
from graphsiege.errors import InputError, NotApplicable
from graphsiege.numerics.sparse import SparseMatrix
from graphsiege.pipeline.attack import Attack
from graphsiege.pipeline.job import Job
from graphsiege.store.record import Record
from tests.defenses import users_models as users
from tests.helpers import command, imbalanced

SAGE = partial(GraphSAGE, hidden_channels=32, num_layers=2, dropout=0.5)


@pytest.fixture(scope="module")
def data(small):
    """With a column of large raw numbers, and nodes without edges."""
    balance = torch.rand(150, 1, generator=torch.Generator().manual_seed(0)).mul(40).round()
    edge_index = small.graph.edge_index[:, (small.graph.edge_index < 145).all(0)]
    masks = {f"{name}_mask": torch.arange(150) % 3 == part for part, name in enumerate(("train", "val", "test"))}
    return Data(torch.cat([balance, small.graph.x.dense], 1), edge_index, y=small.labels, **masks)


@pytest.fixture(scope="module")
def sage(data):
    return users.trained(partial(SAGE, 46, out_channels=3), data.x, data.edge_index, data.y, data.train_mask, 40).eval()


def as_npz(data, folder):
    adjacency = sp.csr_array((np.ones(data.num_edges), tuple(data.edge_index.numpy())), shape=(150, 150))
    arrays = {f"adj_{part}": getattr(adjacency, part) for part in ("data", "indices", "indptr", "shape")}
    arrays |= {f"idx_{name}": data[f"{name}_mask"].nonzero()[:, 0] for name in ("train", "val", "test")}
    np.savez(folder / "graph.npz", **arrays, attr_matrix=data.x, labels=data.y)
    return ["dataset=npz", f"dataset.path={folder}/graph.npz"]


def as_csv(data, folder):
    lines = [",".join(["id", "label", "split", "z", *(f"w{column}" for column in range(45))])]
    for node in range(150):
        cells = [f"n{node:03}", int(data.y[node]), ("train", "val", "test")[node % 3], *data.x[node].int().tolist()]
        lines.append(",".join(map(str, cells)))
    (folder / "nodes.csv").write_text("\n".join(lines))
    (folder / "edges.csv").write_text("source,target\n" + "".join(f"n{a:03},n{b:03}\n" for a, b in data.edge_index.T))
    return ["dataset=csv", f"dataset.edges={folder}/edges.csv", f"dataset.nodes={folder}/nodes.csv"]


@pytest.mark.parametrize("written", [as_npz, as_csv])
def test_a_checkpoint_has_exactly_its_own_accuracy(data, sage, written, tmp_path):
    torch.save(sage.state_dict(), tmp_path / "sage.pt")
    model = ["defender=graphsage", f"defender.checkpoint={tmp_path}/sage.pt"]
    arguments = [*written(data, tmp_path), *model, "attacker=none", "logger=none", f"hydra.run.dir={tmp_path}/job"]
    outcome, wanted = command(*arguments), sage(data.x, data.edge_index).softmax(1).detach()
    assert outcome.code == 0, outcome.err
    own = (wanted.argmax(1) == data.y)[data.test_mask].double().mean().item()
    assert Record.load(tmp_path / "job").test_accuracy == [pytest.approx(own)] and own > 0.5
    assert_close(torch.from_numpy(np.load(tmp_path / "job/predictions.npz")["scores"][0]), wanted)
    for setting in ("defender.lr=0.1", "defender.patience=5"):
        refused = command(*arguments, setting)
        assert refused.code != 0 and "checkpoint" in refused.err


def test_from_python_with_one_way_and_weighted_edges(data, sage):
    one_way = data.clone()
    one_way.edge_index = data.edge_index[:, ::2]
    assert_close(graphsiege.fit(one_way, Trained(sage)).scores()[0], sage(data.x, one_way.edge_index).softmax(1))
    one_way.edge_weight = torch.linspace(0.1, 3, one_way.num_edges)
    gcn, unweighted = GCN(46, 8, 2, 3).eval(), users.TwoConvs(46)
    for model, wanted in (
        (Trained(gcn), gcn(data.x, one_way.edge_index, one_way.edge_weight)),
        (Trained(gcn, edge_weight=False), gcn(data.x, one_way.edge_index)),
        (Trained(unweighted), unweighted(data.x, one_way.edge_index)),
    ):
        assert_close(graphsiege.fit(one_way, model).scores()[0], wanted.softmax(1))


def test_a_module_that_we_train_reads_one_way_edges_both_ways_with_their_weights(data):
    one_way = data.clone()
    one_way.edge_index = index = data.edge_index[:, data.edge_index[0] < data.edge_index[1]]
    one_way.edge_weight = weights = torch.linspace(0.1, 3, one_way.num_edges)
    one_way.x = data.x[:, 1:]
    fitted = graphsiege.fit(one_way, Custom(model=GCN(45, 8, 2, 3), epochs=2), runs=1)
    module = fitted.model.groups[0].network.module.eval()
    wanted = module(one_way.x, torch.cat([index, index.flip(0)], 1), weights.repeat(2)).softmax(1)
    assert_close(fitted.scores(one_way)[0], wanted)


@pytest.mark.parametrize("form", ["lightning", "loop", "compiled", "safetensors"])
def test_forms_of_a_checkpoint(data, sage, form, tmp_path):
    def prefixed(prefix):
        return {prefix + name: value for name, value in sage.state_dict().items()}

    path = tmp_path / f"weights.{form}"
    contents = {
        "lightning": {"epoch": 3, "state_dict": prefixed("model.") | {"loss.weight": torch.ones(3)}},
        "loop": {"model_state_dict": prefixed(""), "optimizer_state_dict": {}},
        "compiled": prefixed("module._orig_mod."),
    }
    if form == "safetensors":
        pytest.importorskip("safetensors.torch").save_file(sage.state_dict(), path)
    else:
        torch.save(contents[form], path)
    found = graphsiege.fit(data, Custom(model=SAGE, checkpoint=path)).scores()
    assert_close(found, sage(data.x, data.edge_index).softmax(1)[None])


def test_a_saved_cache_is_not_loaded(small, tmp_path):
    graph = small.graph
    module = users.trained(users.InBuffer, graph.x.dense, graph.edge_index, small.labels, small.split.train)
    torch.save(module.state_dict(), tmp_path / "weights.pt")
    loaded = Custom(model=users.InBuffer, checkpoint=tmp_path / "weights.pt").fit(small.task())
    other = graph.with_edges(graph.edges[::2])
    assert_close(loaded.log_probabilities(other), Trained(module).fit(small.task()).log_probabilities(other))


class Touching:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_bad_checkpoints_are_refused(data, sage, tmp_path):
    torch.save(Touching(tmp_path / "ran"), tmp_path / "code.pt")
    torch.save(sage, tmp_path / "whole.pt")
    torch.save(GraphSAGE(46, 8, 2, 3).state_dict(), tmp_path / "narrow.pt")
    torch.save([1], tmp_path / "list.pt")
    (tmp_path / "cut.pt").write_bytes((tmp_path / "narrow.pt").read_bytes()[:200])
    messages = {"code": "could run any code", "whole": "could run any code", "narrow": "size mismatch for convs.0"}
    for name, message in (messages | {"list": "no state_dict", "cut": "cannot be read", "none": "there is no"}).items():
        with pytest.raises(InputError, match=message):
            graphsiege.fit(data, Custom(model=SAGE, checkpoint=tmp_path / f"{name}.pt"))
    assert not (tmp_path / "ran").exists()
    with pytest.raises(InputError, match="never trained, so leave out epochs"):
        Custom(model=SAGE, checkpoint=tmp_path / "narrow.pt", epochs=5)


def test_trees_over_neighbours_means():
    dataset = imbalanced()

    def described(x, edge_index):
        adjacency = sp.csr_array((np.ones(edge_index.shape[1]), tuple(edge_index.numpy())), shape=(800, 800))
        return np.hstack([x.numpy(), adjacency @ x.numpy() / adjacency.sum(1).clip(1)[:, None]])

    rows = described(dataset.graph.x.dense, dataset.graph.edge_index)
    trees = HistGradientBoostingClassifier(max_iter=10).fit(rows[:400], dataset.labels[:400])
    wanted = torch.from_numpy(trees.predict_proba(rows)).float()
    for function in (
        lambda x, edges: trees.predict_proba(described(x, edges)),
        lambda x, edges: trees.predict_proba(described(x, edges))[:, 1],
        lambda x, edges: trees.decision_function(described(x, edges)),
    ):
        model = Trained(function).fit(dataset.task())
        assert_close(model.mean_probabilities(), wanted)
    x = dataset.graph.x
    with pytest.raises(NotApplicable, match="no gradients"):
        model.differentiable(dataset.graph.with_features(x.with_values(x.values.clone().requires_grad_())))


def test_an_exported_model_keeps_its_scaling_and_threshold(tmp_path):
    dataset = imbalanced()
    balance = 1e4 * (torch.rand(800, 1, generator=torch.Generator().manual_seed(0)) + dataset.labels[:, None] / 3)
    x = SparseMatrix.from_dense(torch.cat([balance, dataset.graph.x.dense], 1))
    dataset = dataset.with_graph(dataset.graph.with_features(x))
    settings = {"attack": Attack(attacker=NoAttack()), "runs": 1, "export": ["model"]}
    assert Job(dataset=dataset, defender=Custom(model=SAGE, epochs=20), **settings).run(tmp_path).status == "ok"
    wanted = torch.from_numpy(np.load(tmp_path / "predictions.npz")["scores"])
    grown = dataset.graph.with_nodes(SparseMatrix.from_dense(torch.zeros(900, 81)))
    more = replace(dataset, graph=grown, labels=torch.cat([dataset.labels, torch.full((900,), -1)]), node_ids=None)
    found = graphsiege.fit(more, Custom(model=SAGE, checkpoint=tmp_path / "model.pt")).scores()
    assert_close(found[:, :800], wanted)
    SAGE(81, out_channels=2).load_state_dict(torch.load(tmp_path / "model.pt", weights_only=True))
