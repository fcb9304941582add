"""Small graphs and shortcuts that many tests share."""

import contextlib
import io
import sys
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from unittest import mock

import torch
from hydra import compose, initialize_config_dir
from hydra.utils import instantiate

from graphsiege.attacks.knowledge import Knowledge
from graphsiege.attacks.victim import Victim
from graphsiege.cli.main import main, shipped
from graphsiege.data.synthetic import Synthetic
from graphsiege.graph.graph import Graph
from graphsiege.numerics.sparse import SparseMatrix
from graphsiege.pipeline.attack import Attack

ROOT = Path(__file__).parents[1]
TINY = ["dataset.num_nodes=120", "dataset.num_classes=3", "dataset.num_features=30", "runs=2"]
QUICK = [*TINY, "defender.epochs=8", "logger=none"]


def generated(**settings):
    return Synthetic(**settings).load()


@cache
def imbalanced():
    """Two classes, of which one has an eighth of the nodes."""
    dataset = generated(
        num_nodes=800, num_classes=8, num_features=80, words_per_node=4, topic_share=0.25, homophily=0.7
    )
    return replace(dataset, labels=(dataset.labels == 0).long(), class_names=None)


def graph_of(pairs, size, x=None):
    x = None if x is None else SparseMatrix.from_dense(torch.as_tensor(x, dtype=torch.float32))
    return Graph.build(torch.tensor(pairs, dtype=torch.long).view(-1, 2), size, x)


def in_double(dataset):
    graph = dataset.graph
    return replace(
        dataset, graph=Graph.build(graph.edges, graph.num_nodes, graph.x.with_values(graph.x.values.double()))
    )


def without_features(dataset):
    return dataset.with_graph(Graph.build(dataset.graph.edges, dataset.graph.num_nodes))


def knowledge_of(attacker, dataset):
    return Knowledge.granted(attacker.threat, dataset)


def planned(attacker, dataset, defender=None, **settings):
    return Attack(attacker=attacker, **settings).plan(dataset, defender and Victim(dataset, defender))


def options(group):
    return sorted(path.stem for path in (shipped("conf") / group).glob("*.yaml"))


def configured(group, name, *overrides):
    """The object that `group=name` makes on the command line."""
    with initialize_config_dir(str(shipped("conf")), version_base="1.3"):
        return instantiate(compose("config", [f"{group}={name}", *overrides])[group], _convert_="all")


class Terminal(io.StringIO):
    def isatty(self):
        return True


@dataclass
class Outcome:
    code: int
    out: str
    err: str


def command(*arguments, entry=main):
    """Runs a command in this process, which saves importing PyTorch again."""
    out, err, code = io.StringIO(), io.StringIO(), 0
    with (
        mock.patch.object(sys, "argv", ["graphsiege", *map(str, arguments)]),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            entry()
        except SystemExit as stop:
            code = stop.code
    return Outcome(code, out.getvalue(), err.getvalue())


# These return other perturbations than flips, and have a contract test of their own.
OTHER_THREATS = ["inject", "shift", "label_flip"]
ATTACKERS = [name for name in options("attacker") if name not in ("none", "precomputed", *OTHER_THREATS)]
# `prognn_authors` is `prognn` in steps too small to learn anything in a brief test.
DEFENDERS = [name for name in options("defender") if name not in ("custom", "prognn_authors")]


def _brief(method, **limits):
    return method.replace(**{name: value for name, value in limits.items() if name in dict(method)})


@cache
def quick_attacker(name):
    attacker = _brief(configured("attacker", name), epochs=25, episodes=3, block_size=4000, effort=0.1)
    if name == "adaptive":
        return attacker.replace(round_share=0.25, revisions=16)
    return attacker if name in ("minmax", "meta_train") else _brief(attacker, inner_steps=30)


@cache
def quick_defender(name):
    return _brief(configured("defender", name), epochs=25, encoder_epochs=10, width=32)
