"""Poison is scored only on the graph, split and nodes that it was made for."""

from dataclasses import replace

import pytest
import scipy.sparse as sp
import torch
from torch_geometric.data import Data

import graphsiege
from graphsiege.attacks.peega import Peega
from graphsiege.attacks.precomputed import Precomputed
from graphsiege.attacks.random import RandomFlips
from graphsiege.data.splits import draw_split
from graphsiege.defenses.gcn import Gcn
from graphsiege.errors import InputError
from graphsiege.pipeline.attack import Attack
from graphsiege.pipeline.job import Job
from graphsiege.pipeline.targets import Targets
from tests.helpers import configured, generated, planned


def saved(matrix, folder):
    sp.save_npz(folder / "adj.npz", sp.csr_matrix(matrix))
    return Precomputed(path=folder / "adj.npz")


def pairs(flips):
    return sorted(map(sorted, flips.edges.tolist()))


def test_poison_around_other_nodes_than_the_training_nodes_is_refused(tmp_path):
    dataset = generated(num_nodes=600)
    theirs = replace(dataset, split=draw_split(dataset.labels, 1))
    poison = saved(planned(Peega(flip="edges"), theirs).run().graph.adjacency.dense, tmp_path)
    with pytest.raises(InputError, match=r"gathers around other nodes.*dataset\.split_file"):
        planned(poison, dataset).run()
    assert (
        planned(poison, theirs).run().flips.cost() == planned(poison, dataset, mode="evasion").run().flips.cost() == 120
    )


@pytest.mark.parametrize("action", ["add", "remove"])
def test_poison_that_gathers_nowhere_is_accepted(tmp_path, action):
    dataset = generated(num_nodes=600)
    attacked = planned(RandomFlips(action=action), dataset, rate=0.3).run()
    assert pairs(graphsiege.attack(dataset, saved(attacked.graph.adjacency.dense, tmp_path))) == pairs(attacked.flips)


def test_one_way_changes_are_applied(small, tmp_path):
    matrix, deleted = small.graph.adjacency.dense.clone(), small.graph.edges[::40]
    added = (matrix + torch.eye(150) == 0).nonzero()[:1]
    matrix[deleted[:, 0], deleted[:, 1]] = 0
    matrix[added[:, 0], added[:, 1]] = 1
    wanted = sorted([*deleted.tolist(), *added.tolist()])
    for form in (matrix, matrix.triu()):
        assert pairs(graphsiege.attack(small, saved(form, tmp_path))) == wanted
    with pytest.raises(InputError, match="one direction and some in both"):
        graphsiege.attack(small, saved(matrix.triu() + matrix.tril() * (torch.arange(150) < 5), tmp_path))


def test_stored_flips_are_scored_on_their_targets(small, tmp_path):
    def run(attack, name):
        return Job(dataset=small, attack=attack, defender=Gcn(epochs=10), runs=1).run(tmp_path / name)

    made = run(Attack(attacker=RandomFlips(), targets=Targets(select="degree", min_degree=9, budget=2)), "made")
    again = run(Attack(attacker=Precomputed(path=tmp_path / "made/flips.npz")), "again")
    for key in ("target_nodes", "target_accuracy"):
        assert again.statistics[key] == made.statistics[key]


def test_python_refuses_flips_of_another_graph_or_split(small):
    data = Data(small.graph.x.dense, small.graph.edge_index, y=small.labels)
    flips = graphsiege.attack(data, RandomFlips())
    with pytest.raises(InputError, match="another graph"):
        graphsiege.apply_flips(graphsiege.apply_flips(data, flips), flips)
    with pytest.raises(InputError, match="another split"):
        graphsiege.apply_flips(replace(small, split=draw_split(small.labels, 1)), flips)


@pytest.mark.parametrize("name", ["cora", "citeseer", "polblogs"])
@pytest.mark.parametrize("rate", [0.05, 0.25])
def test_the_public_metattack_graphs_fit_their_own_split_alone(public_data, name, rate):
    folder = public_data(f"{name}.npz", file := f"{name}_meta_adj_{rate}.npz")
    dataset, poison = configured("dataset", name).load(folder), Precomputed(path=folder / file)
    assert planned(poison, dataset).run().flips.cost() == int(rate * dataset.graph.num_edges)
    with pytest.raises(InputError, match="gathers around other nodes"):
        planned(poison, replace(dataset, split=draw_split(dataset.labels, 1))).run()


def test_a_public_nettack_graph_is_scored_on_its_targets(public_data):
    folder = public_data("cora.npz", "cora_nettack_adj_5.0.npz", "cora_nettacked_nodes.json")
    plan = planned(Precomputed(path=folder / "cora_nettack_adj_5.0.npz"), configured("dataset", "cora").load(folder))
    assert len(plan.targets.nodes) == 83 and torch.isin(plan.run().flips.edges, plan.targets.nodes).any(1).all()
