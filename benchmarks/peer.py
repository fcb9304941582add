"""DeepRobust 0.2.11 and GraphWar 0.1.0, called on our graphs with our settings. `make bench` installs them."""

import contextlib
import importlib
import io
import sys
import tempfile
import types
import warnings
from functools import cache
from pathlib import Path

import networkx as nx
import numpy as np
import scipy.sparse as sp
import torch
from torch.nn.functional import cross_entropy
from torch_geometric.data import Data
from torch_geometric.nn import MLP
from torch_geometric.utils import scatter


@cache
def module(name, package="deeprobust.graph"):
    sys.path.append(str(Path(__file__).parents[1] / ".peer"))
    # They import these compiled extras. The methods used here call only `scatter`, which PyG has too.
    calls = dict.fromkeys(("coalesce", "matmul", "mul", "set_diag", "scatter_add")) | {"scatter": scatter}
    for extra in ("torch_sparse", "torch_scatter"):
        sys.modules.setdefault(extra, types.SimpleNamespace(**calls, SparseTensor=type("SparseTensor", (), {})))
    with quiet():
        return importlib.import_module(f"{package}.{name}")


@contextlib.contextmanager
def quiet():
    """Silence it, and give it an empty folder: SimPGCN caches its neighbours there under the feature shape."""
    sink = io.StringIO()
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        contextlib.redirect_stdout(sink),
        contextlib.redirect_stderr(sink),
        warnings.catch_warnings(action="ignore"),
    ):
        yield


class Peer:
    """Each defender trains once and returns its test accuracy. Each attack returns a function to be timed."""

    def __init__(self, dataset, graph=None):
        self.graph = graph or dataset.graph
        self.adj, self.x = (sp.csr_matrix(m.to_scipy()) for m in (self.graph.adjacency, self.graph.x))
        self.labels = dataset.labels.numpy()
        split = dataset.split
        self.train, self.val, self.test = split.train.numpy(), split.val.numpy(), split.test.numpy()
        self.sizes = {"nfeat": self.x.shape[1], "nclass": dataset.num_classes, "device": "cpu"}
        self.nodes = self.graph.num_nodes
        self.defense = module("defense")

    def _trained(self, model, **options):
        model.fit(self.x, self.adj, self.labels, self.train, self.val, verbose=False, **options)
        return model

    def gcn(self):
        return self._trained(self.defense.GCN(nhid=16, **self.sizes)).test(self.test)

    def jaccard(self):
        return self._trained(self.defense.GCNJaccard(nhid=16, **self.sizes), threshold=0.01).test(self.test)

    def svd(self):
        return self._trained(self.defense.GCNSVD(nhid=16, **self.sizes), k=50).test(self.test)

    def rgcn(self):
        return self._trained(self.defense.RGCN(self.nodes, nhid=32, **self.sizes)).test(self.test)

    def simpgcn(self):
        return self._trained(self.defense.SimPGCN(self.nodes, nhid=16, **self.sizes)).test(self.test)

    def _data(self):
        data = Data(self.graph.x.dense, self.graph.edge_index, y=torch.from_numpy(self.labels))
        for name in ("train", "val", "test"):
            data[f"{name}_mask"] = torch.from_numpy(np.isin(np.arange(self.nodes), getattr(self, name)))
        return data

    def gat(self):
        model = self.defense.GAT(nhid=8, heads=8, **self.sizes)
        model.fit([self._data()])
        return model.test()

    def _stopped_early(self, model, patience):
        model.fit(self._data(), train_iters=200, patience=patience)
        return model.test()

    def gprgnn(self):
        return self._stopped_early(module("defense_pyg.gpr").GPRGNN(nhid=64, weight_decay=5e-4, **self.sizes), 50)

    def graphsage(self):
        return self._stopped_early(module("defense_pyg.sage").SAGE(nhid=32, weight_decay=5e-4, **self.sizes), 30)

    def _in_a_plain_loop(self, model, *graph):
        """200 epochs, each with a validation."""
        data, optimizer = self._data(), torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
        scores = []
        for _ in range(200):
            optimizer.zero_grad()
            cross_entropy(model.train()(data.x, *graph)[self.train], data.y[self.train]).backward()
            optimizer.step()
            with torch.no_grad():
                right = (model.eval()(data.x, *graph).argmax(1) == data.y).float()
            scores.append((right[self.val].mean().item(), right[self.test].mean().item()))
        return max(scores, key=lambda score: score[0])[1]

    def mlp(self):
        return self._in_a_plain_loop(MLP([self.sizes["nfeat"], 16, self.sizes["nclass"]], dropout=0.5, norm=None))

    def gnnguard(self):
        model = module("nn.models", "graphwar").GNNGUARD(self.sizes["nfeat"], self.sizes["nclass"])
        return self._in_a_plain_loop(model, self.graph.edge_index)

    def prognn(self, settings):
        options = types.SimpleNamespace(
            **settings.model_dump(),
            lambda_=settings.lam,
            lr_adj=settings.graph_lr,
            outer_steps=1,
            phi=0,
            debug=False,
            only_gcn=False,
            symmetric=False,
            dataset="",
        )
        model = self.defense.ProGNN(self.defense.GCN(nhid=16, **self.sizes), options, "cpu")
        x, labels = self.graph.x.dense, torch.from_numpy(self.labels)
        model.fit(x, self.graph.adjacency.dense.clone(), labels, self.train, self.val)
        return model.test(x, labels, self.test)

    def _surrogate(self, **options):
        model = self.defense.GCN(nhid=16, **self.sizes, **options)
        model.fit(self.x, self.adj, self.labels, self.train)
        return model

    def _dense_inputs(self):
        return (
            self.graph.x.dense,
            self.graph.adjacency.dense.clone(),
            torch.from_numpy(self.labels),
            self.train,
        )

    def random(self, flips):
        attack = module("global_attack").Random()
        return lambda: attack.attack(self.adj, flips, type="add")

    def dice(self, flips):
        """It is given the true labels, so it trains nothing."""
        attack = module("global_attack").DICE()
        return lambda: attack.attack(self.adj, self.labels, flips)

    def meta_approx(self, steps):
        """One flip, whose time is that of its inner steps."""
        return self.metattack(1, "MetaApprox", 0.5, train_iters=steps)

    def metattack(self, flips, kind="Metattack", lam=0, **options):
        attack = getattr(module("global_attack"), kind)(
            self._surrogate(with_relu=False), self.nodes, self.x.shape, lambda_=lam, device="cpu", **options
        )
        unlabelled = np.union1d(self.val, self.test)
        # With dense features it multiplies in a far slower order.
        return lambda: attack.attack(self.x, *self._dense_inputs()[1:], unlabelled, flips, ll_constraint=False)

    def _descent(self, kind, budget, epochs):
        attack = getattr(module("global_attack"), kind)(self._surrogate(), self.nodes, device="cpu")
        # MinMax's loop is fixed at 200 rounds, so the progress bar that wraps it is made to cut it short.
        module("global_attack.topology_attack").tqdm = lambda rounds: rounds[:epochs]
        # The final rounding happens once, and must not be scaled up with the steps.
        attack.random_sample = lambda *_: None
        return lambda: attack.attack(*self._dense_inputs(), budget)

    def pgd(self, budget, epochs):
        return self._descent("PGDAttack", budget, epochs)

    def minmax(self, budget, epochs):
        return self._descent("MinMax", budget, epochs)

    def nettack(self, targets, flips):
        surrogate = self._surrogate(with_relu=False, with_bias=False, dropout=0)

        def run():
            for target in targets:
                attack = module("targeted_attack").Nettack(surrogate, self.nodes, device="cpu")
                attack.attack(self.x, self.adj, self.labels, target, flips, verbose=False)

        return run

    def rl_s2v(self, targets, episodes):
        """Only the playing of its episodes, each on all targets. Its learning from them would come on top."""
        rl, victim, graph = module("rl.env"), self._surrogate(), nx.from_scipy_sparse_array(self.adj)
        rl.StaticGraph.graph, neighbours = graph, nx.to_dict_of_lists(graph)
        victim.norm_tool = rl.GraphNormTool(normalize=True, gm="gcn", device="cpu")
        x, labels = victim.features, torch.from_numpy(self.labels)
        game = rl.NodeAttackEnv(x, labels, targets, neighbours, victim.eval())
        agent = module("targeted_attack.rl_s2v").RLS2V(
            game, x, labels, targets, list(targets), neighbours, 1, "binary", len(targets), device="cpu"
        )
        return lambda: [agent.run_simulation() for _ in range(episodes)]
