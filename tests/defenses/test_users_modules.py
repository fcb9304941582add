"""A user's module is scored on the graph that it is given, and its runs start afresh."""

import copy
from functools import partial

import pytest
import torch
from torch import nn
from torch.testing import assert_close
from torch_geometric import nn as pyg

from graphsiege.defenses.custom import Custom
from graphsiege.defenses.trained import Trained
from graphsiege.defenses.tuning import tune
from graphsiege.errors import InputError
from tests.defenses import users_models as users
from tests.defenses.users_models import Bare, Layers, Plain, TwoConvs
from tests.helpers import configured

CACHING = [users.InAttribute, users.InBuffer, users.ByEdgeCount, users.BehindFlag, partial(Layers, cached=True)]


@pytest.fixture(scope="module")
def rewired(small):
    """As many edges as before, so that their count gives no change away."""
    return small.graph.with_edges((small.graph.edges * 7) % 150)


def trained(make, dataset, nodes=None):
    nodes = dataset.split.train if nodes is None else nodes
    return users.trained(make, dataset.graph.x.dense, dataset.graph.edge_index, dataset.labels, nodes)


def honest_scores(module, graph):
    twin = Layers() if isinstance(module, Layers) else Plain()
    twin.load_state_dict({name: value for name, value in module.state_dict().items() if name != "held"})
    return twin.eval()(graph.x.dense, graph.edge_index).log_softmax(1).detach()


@pytest.mark.parametrize("make", CACHING)
@pytest.mark.parametrize("form", ["class", "used instance", "views"])
def test_a_caching_module_trains_and_predicts_as_one_without_a_cache(small, rewired, make, form):
    plain = Layers if isinstance(make, partial) else Plain
    if form == "used instance":
        make, plain = trained(make, small), plain()
    settings = {"epochs": 3, "gnat": form == "views", "k_e": 0}
    if make.__class__ is users.InBuffer:
        with pytest.raises(InputError, match=r"no reset_parameters\(\) sets held"):
            Custom(model=make).fit(small.task())
        return
    found, wanted = (Custom(model=model, **settings).fit(small.task()) for model in (make, plain))
    for graph in (rewired, small.graph):
        assert_close(found.log_probabilities(graph), wanted.log_probabilities(graph))
    assert not torch.allclose(found.log_probabilities(rewired), found.log_probabilities(), atol=0.01)


def test_a_cache_that_shows_only_after_training(small, rewired):
    model = Custom(model=users.HiddenAtFirst, epochs=10).fit(small.task())
    assert not torch.allclose(model.log_probabilities(rewired), model.log_probabilities(), atol=0.001)


@pytest.mark.parametrize("make", CACHING)
@pytest.mark.parametrize("form", ["module", "closure", "method"])
def test_a_trained_model_follows_the_graph_and_stays_as_it_was(small, rewired, make, form):
    module = trained(make, small)
    before = [(dict(vars(layer)), dict(layer._buffers)) for layer in module.modules()]
    weights, known = copy.deepcopy(module.state_dict()), dict(getattr(module, "known", {}))
    forms = {"module": module, "closure": lambda x, edges: module(x, edges).softmax(1), "method": module.forward}
    model = Trained(forms[form]).fit(small.task())
    for graph in (rewired, small.graph):
        assert_close(model.log_probabilities(graph)[:, 0], honest_scores(module, graph), atol=1e-4, rtol=1e-4)
    for layer, kept in zip(module.modules(), before, strict=True):
        for now, then in zip((vars(layer), layer._buffers), kept, strict=True):
            assert now.keys() == then.keys() and all(now[key] is then[key] for key in now)
    assert module.training and getattr(module, "known", {}) == known
    assert_close(module.state_dict(), weights, atol=0, rtol=0)


def test_a_model_that_holds_the_clean_graph_is_refused(small):
    module, adjacency = trained(Plain, small), users.normalised(small.graph.edge_index, 150)

    class Holding(Plain):
        def adjacency(self, edge_index, size):
            return adjacency

    class Precomputing(TwoConvs):
        def __init__(self, **sizes):
            super().__init__(**sizes)
            self.averaged = nn.Embedding.from_pretrained(adjacency @ small.graph.x.dense)

        def forward(self, x, edge_index):
            return super().forward(self.averaged.weight, edge_index)

    for defender in (
        Custom(model=Precomputing, epochs=1),
        Trained(lambda x, edges: module(x, small.graph.edge_index)),
        Trained(lambda x, edges: module(x, small.graph.edge_index), per_node_data=True),
        Trained(lambda x, edges: module(adjacency @ x, edges)),
        Custom(model=Holding, epochs=1),
    ):
        with pytest.raises(InputError, match="would only seem to withstand"):
            defender.fit(small.task())


def test_honest_models_are_not_refused(small, rewired):
    module, bonus = trained(Plain, small), torch.eye(3)[small.labels]

    class Embedding(TwoConvs):
        def __init__(self, **sizes):
            super().__init__(**sizes)
            self.own = nn.Embedding(150, 45)

        def forward(self, x, edge_index):
            return super().forward(x + self.own.weight, edge_index)

    for defender in (
        Custom(model=Embedding, epochs=2),
        Custom(model=pyg.GraphSAGE(-1, 8, 2, 3), epochs=2),
        Trained(torch.jit.script(pyg.GCN(45, 8, 2, 3))),
        Trained(lambda x, edges: module(nn.functional.dropout(x), edges)),
        Trained(lambda x, edges: module(x, edges) + bonus, per_node_data=True),
    ):
        model = defender.fit(small.task())
        assert not torch.allclose(model.log_probabilities(rewired), model.log_probabilities(), atol=0.01)
    edgeless = Trained(lambda x, edges: x[:, :3]).fit(small.task())
    assert torch.equal(edgeless.log_probabilities(rewired), edgeless.log_probabilities())


def test_a_module_that_writes_into_its_arguments(small):
    graph, module = small.graph, trained(users.Vandal, small)
    x, edge_index = graph.x.dense.clone(), graph.edge_index.clone()
    model, wanted = Trained(module).fit(small.task()), honest_scores(module, graph.with_features(graph.x + graph.x))
    for _ in range(2):
        assert_close(model.log_probabilities()[:, 0], wanted)

    class OnlyInTraining(Plain):
        in_place = True

        def forward(self, x, edge_index):
            return super().forward(nn.functional.dropout(x, 0.5, self.training, self.in_place), edge_index)

    careful = type("Careful", (OnlyInTraining,), {"in_place": False})
    found, wanted = (Custom(model=each, epochs=5).fit(small.task()) for each in (OnlyInTraining, careful))
    assert_close(found.log_probabilities(), wanted.log_probabilities(), atol=1e-4, rtol=0)
    assert torch.equal(graph.x.dense, x) and torch.equal(graph.edge_index, edge_index)


def test_what_cannot_be_reset_is_refused(small):
    remembering = Plain()
    remembering.register_buffer("labels", small.labels.clone())
    bare = trained(Bare, small, torch.arange(150))
    for model, name in ((bare, "weight"), (lambda **_: bare, "weight"), (remembering, "labels")):
        with pytest.raises(InputError, match=rf"no reset_parameters\(\) sets {name}.*partial"):
            Custom(model=model).fit(small.task())
    assert bare.weight.isfinite().all()
    assert not torch.equal(*Custom(model=Bare, epochs=1).fit(small.task(), runs=2).log_probabilities().unbind(1))


@pytest.mark.parametrize("form", ["instance", "same instance", "copy", "shared layers", "fixed seed"])
def test_runs_forget_earlier_training(small, form):
    knowing = trained(Layers, small, torch.arange(150))
    before = copy.deepcopy(knowing.state_dict())
    models = {
        "instance": knowing,
        "same instance": lambda **_: knowing,
        "copy": lambda **_: copy.deepcopy(knowing),
        "shared layers": lambda **_: copy.copy(knowing),
        "fixed seed": lambda **_: torch.manual_seed(1) and Layers(),
    }
    found, wanted = (Custom(model=model, epochs=2).fit(small.task(), runs=2) for model in (models[form], Layers()))
    assert torch.equal(found.log_probabilities(), wanted.log_probabilities())
    assert not torch.equal(*found.log_probabilities().unbind(1))
    assert_close(knowing.state_dict(), before, atol=0, rtol=0)


def test_the_ego_view_works_by_default(small):
    def scores(model, k_e):
        predictor = Custom(model=model, gnat=True, views="e", k_e=k_e, epochs=1).fit(small.task())
        return predictor.log_probabilities()[:, 0], predictor.groups[0].network.module

    found, module = scores(TwoConvs, 10)
    index = torch.cat([small.graph.edge_index, torch.arange(150).repeat(2, 1)], 1)
    weights = torch.where(index[0] == index[1], 10.0, 1.0)
    wanted = module.second(module.first(small.graph.x.dense, index, weights).relu(), index, weights)
    assert_close(found, wanted.log_softmax(1))
    for conv in (pyg.GATConv, pyg.SAGEConv):
        assert not torch.allclose(*(scores(partial(TwoConvs, conv=conv), k_e)[0] for k_e in (2, 10)), atol=1e-3)
    with pytest.raises(InputError, match=r"counts repeated self-loops once.*k_e=0"):
        scores(Plain, 10)


def test_a_modules_own_settings_are_tuned(small):
    sage = configured("defender", "graphsage", "defender.epochs=20")
    account = tune(sage, {"model.hidden_channels": [1, 16]}, small.task(), runs=1, seed=0)
    assert account["choice"] == {"model.hidden_channels": 16}
    with pytest.raises(InputError, match=r"partial\(Net, hidden=...\)"):
        tune(Custom(model=Plain()), {"model.hidden": [1]}, small.task(), runs=1, seed=0)


@pytest.mark.parametrize(
    ("defender", "message"),
    [
        (Custom(model=Plain(44)), r"in forward \(.*users_models.py, line \d+\) on x \[150, 45\].*cannot be multiplied"),
        (Custom(model=partial(Plain, depth=3)), r"when it was made.*'depth'\nSee defender.size_arguments"),
        (Custom(model=lambda **_: 3), "must make an nn.Module"),
        (Trained(lambda data: data), "takes 1 positional argument"),
        (Trained(lambda x, edges: (x, edges)), r"shape \(150, 3\), not tuple"),
        (Trained(lambda x, edges: x[:, :3] / 0), "NaN"),
        (Trained(Plain), "not a class"),
    ],
)
def test_errors_name_the_cause(small, defender, message):
    with pytest.raises(InputError, match=message):
        defender.fit(small.task())
