"""Whom an attack aims at, and which model it meets."""

from dataclasses import dataclass, replace

import pytest
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.testing import assert_close

import graphsiege
from graphsiege.attacks.attacker import Attacker
from graphsiege.attacks.nettack import Nettack
from graphsiege.attacks.none import NoAttack
from graphsiege.attacks.precomputed import Precomputed
from graphsiege.attacks.random import RandomFlips
from graphsiege.attacks.threat import ThreatModel
from graphsiege.defenses.gcn import Gcn
from graphsiege.defenses.gnat_plus import GnatPlus
from graphsiege.defenses.tuning import tune
from graphsiege.errors import ContractError, GraphsiegeError, InputError
from graphsiege.graph.flips import Flips
from graphsiege.graph.goal import Goal
from graphsiege.graph.perturbations.contract import Listing, Perturbation
from graphsiege.graph.value_ranges import ValueRanges
from graphsiege.numerics.sparse import SparseMatrix
from graphsiege.pipeline.attack import Attack
from graphsiege.pipeline.job import Job
from tests.helpers import generated, planned, quick_attacker

pytestmark = pytest.mark.usefixtures("brief_surrogates")


def job(dataset, attacker, folder, defender=None, attack=None, **settings):
    attack = Attack(attacker=attacker, **attack or {})
    return Job(dataset=dataset, attack=attack, defender=defender or Gcn(epochs=30), runs=2, **settings).run(folder)


def test_the_goals_losses_by_hand():
    logits = torch.tensor([[2.0, 0, 1], [0, 3, 1], [9, 9, 9], [1, 0, 4]])
    goal = Goal(torch.tensor([0, 1, 3]), torch.tensor([0, 0, 2]), balanced=True)
    assert goal.margins(logits).tolist() == [1, -3, 3] and goal.weights.tolist() == [0.25, 0.25, 0.5]
    assert goal.loss(logits, "cw") == -(0.25 * 1 + 0.5 * 3)
    wanted = cross_entropy(logits[[0, 1, 3]], goal.labels, weight=torch.tensor([0.5, 0, 1]))
    assert_close(goal.loss(logits, "ce"), wanted)
    assert_close(goal.loss(torch.stack([logits, logits], 1), "ce"), wanted.expand(2))


@pytest.mark.parametrize("name", ["pgd", "prbcd", "metattack"])
def test_hiding_a_class_costs_its_recall_more_than_an_attack_on_all(tmp_path, name):
    dataset = generated(num_nodes=240, num_classes=3, num_features=60, words_per_node=5, topic_share=0.3, label_noise=0)
    hiding, general = (
        job(dataset, quick_attacker(name), tmp_path / str(hide), attack={"hide": hide, "mode": "evasion"})
        for hide in (1, None)
    )
    assert hiding.hidden_class == "1"
    assert hiding.statistics["recall"][1] < general.statistics["recall"][1] - 0.03


@pytest.mark.parametrize("name", ["peega", "peega_parallel", "cluster_meta"])
def test_attacks_without_labels_turn_to_the_hidden_class_too(small, name):
    hiding, general = (planned(quick_attacker(name), small, mode="evasion", hide=hide) for hide in (1, None))
    aimed, spread = (torch.isin(plan.run().flips.edges, hiding.goal.nodes).any(1) for plan in (hiding, general))
    assert aimed.double().mean() > 1.5 * spread.double().mean()


def test_an_evasion_attack_aims_at_the_scored_nodes(small):
    victim, test = Gcn().fit(small.task(), runs=3), small.split.test
    evasion, poisoning = (
        (victim.predict(planned(quick_attacker("pgd"), small, mode=mode).run().graph) == small.labels)[:, test]
        for mode in ("evasion", "poisoning")
    )
    assert evasion.double().mean() < poisoning.double().mean() - 0.03


def test_peega_under_evasion_still_follows_its_nodes_setting(small):
    for nodes, count in (("train", len(small.split.test)), ("all", 150), ("sample", 15)):
        attacker = quick_attacker("peega").replace(nodes=nodes)
        assert len(attacker.objective_nodes(planned(attacker, small, mode="evasion").knowledge(), 0)) == count


def test_a_class_that_does_not_exist_is_refused(small):
    with pytest.raises(InputError, match="the classes are 0, 1, 2"):
        planned(RandomFlips(), small, hide="fraud")


def test_a_rate_that_would_be_ignored_is_refused(small):
    with pytest.raises(InputError, match=r"rate would have no effect.*targets\.budget"):
        planned(Nettack(), small, rate=0.05)
    with pytest.raises(InputError, match="not both"):
        planned(RandomFlips(), small, rate=0.05, budget=3)
    assert len(planned(RandomFlips(), small, budget=3).run().flips.edges) == 3


def test_the_clean_score_is_that_of_the_clean_job(small, tmp_path):
    assert job(small, RandomFlips(), tmp_path / "a").clean_score == job(small, NoAttack(), tmp_path / "b").test_score


class Spy(Attacker):
    @property
    def threat(self):
        return ThreatModel(victim="design")

    def attack(self, knowledge, budget, constraints, seed):
        knowledge.findings["lr"] = knowledge.victim.defender.lr
        return Flips(knowledge.graph.edges[:budget])


def test_an_attack_that_studies_the_victim_meets_the_tuned_one(small, tmp_path):
    record = job(small, Spy(), tmp_path, tuning={"lr": [1e-6, 0.05]})
    assert record.attack_details == record.tuning["choice"] == {"lr": 0.05}


def test_a_defender_that_learns_from_validation_labels_is_tuned_on_others(small, monkeypatch):
    given, fit = [], GnatPlus.fit
    monkeypatch.setattr(GnatPlus, "fit", lambda self, task, **more: given.append(task.val) or fit(self, task, **more))
    defender, task = GnatPlus(epochs=3), small.task()
    (trial,) = tune(defender, {"rounds": [1]}, task, 1, 0)["trials"]
    unseen = task.val[~torch.isin(task.val, given[0])]
    predictions = (
        defender.replace(rounds=1).fit(replace(task, val=given[0], val_labels=small.labels[given[0]])).predict()
    )
    assert len(unseen) == len(task.val) // 2
    assert trial["val_score"] == (predictions[0, unseen] == small.labels[unseen]).double().mean()


def test_inductive_training_sees_nothing_of_the_test_nodes(small):
    graph, test = small.graph, small.split.test
    x = graph.x.dense.index_fill(0, test, 1)
    other = graph.with_edges(graph.edges[~torch.isin(graph.edges, test).any(1)]).with_features(
        SparseMatrix.from_dense(x)
    )
    first, second = (
        graphsiege.fit(small.with_graph(g), Gcn(epochs=20), runs=1, inductive=True) for g in (graph, other)
    )
    assert torch.equal(first.scores(small), second.scores(small))
    assert first.test_accuracy[0] == (first.predict(small)[0] == small.labels)[test].double().mean() > 0.5


def with_balances(dataset, size):
    balances = size * torch.rand(dataset.graph.num_nodes, 1, generator=torch.Generator().manual_seed(0))
    x = SparseMatrix.from_dense(torch.cat([dataset.graph.x.dense, balances], 1))
    return dataset.with_graph(dataset.graph.with_features(x))


def test_a_raw_column_troubles_neither_a_model_nor_an_attack(small):
    raw = with_balances(small, 1e6)
    with_it, without = (graphsiege.fit(data, Gcn(), runs=2).test_accuracy for data in (raw, small))
    assert sum(with_it) / 2 > sum(without) / 2 - 0.06
    for name in ("pgd", "minmax", "rwcs"):
        assert graphsiege.attack(raw, quick_attacker(name)).cost() >= 10


def test_a_model_keeps_its_scaling(small):
    raw = with_balances(small, 1e4)
    fitted = graphsiege.fit(raw, Gcn(epochs=20), runs=1)
    grown = raw.graph.with_nodes(SparseMatrix.from_dense(torch.zeros(200, 46)))
    assert_close(fitted.model.log_probabilities(grown)[:150], fitted.model.log_probabilities())


class Writes(Attacker):
    value: float | None = None

    @property
    def threat(self):
        return ThreatModel(changes_features=True)

    def attack(self, knowledge, budget, constraints, seed):
        if self.value is None:
            return Flips()
        return Flips(features=torch.tensor([[0, 0]]), values=torch.tensor([self.value]))


def test_a_search_that_finds_nothing_says_so(small):
    with pytest.raises(GraphsiegeError, match="search failed"):
        planned(Writes(), small).run()


def test_no_attacker_writes_an_impossible_value_unless_asked_to(small):
    with pytest.raises(ContractError, match="column cannot have"):
        planned(Writes(value=-4.14), small).run()
    attacker = quick_attacker("rwcs").replace(column_share=0.2)
    valid, free = (planned(attacker.replace(valid_values=flag), small).run().flips.values for flag in (True, False))
    assert set(valid.tolist()) <= {0, 1} and not set(free.tolist()) <= {0, 1}


def test_value_ranges_by_hand():
    ranges = ValueRanges.of(SparseMatrix.from_dense(torch.tensor([[0, 2, -0.5, 0], [1, 7, -2, 0]])))
    assert ranges.nearest(torch.arange(4), torch.tensor([-4.14, 3.4, 0, 0.9])).tolist() == [0, 3, -0.5, 1]


@dataclass(frozen=True, eq=False)
class Isolation(Perturbation):
    isolated: Tensor
    degrees: Tensor

    def cost(self, feature_cost=1.0):
        return int(self.degrees.sum())

    def check(self, dataset, constraints):
        pass

    def applied_to(self, dataset):
        edges = dataset.graph.edges
        return dataset.with_graph(dataset.graph.with_edges(edges[~torch.isin(edges, self.isolated).any(1)]))

    def listings(self, dataset):
        return {"isolated.csv": Listing(["node"], self.isolated[:, None].tolist())}


class Isolate(Attacker):
    @property
    def threat(self):
        return ThreatModel()

    def attack(self, knowledge, budget, constraints, seed):
        return Isolation(torch.tensor([3]), knowledge.graph.degree[3:4])


def test_a_new_kind_of_perturbation_is_counted_stored_and_replayed(small, tmp_path):
    made = job(small, Isolate(), tmp_path / "made")
    assert made.edge_flips == small.graph.degree[3] and (tmp_path / "made/isolated.csv").read_text().split() == [
        "node",
        "3",
    ]
    again = job(small, Precomputed(path=tmp_path / "made/flips.npz"), tmp_path / "again")
    assert (again.reason, again.test_score, again.edge_flips) == (None, made.test_score, made.edge_flips)
