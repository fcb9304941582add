"""Exact reruns, and machines other than the one that the tests run on."""

from types import SimpleNamespace

import pytest
import torch

from graphsiege.attacks.pgd import Pgd
from graphsiege.defenses.gcn import Gcn
from graphsiege.errors import InputError
from graphsiege.pipeline.datamodule import GraphDataModule
from graphsiege.pipeline.targets import Targets
from graphsiege.training import trainer
from tests.helpers import ATTACKERS, DEFENDERS, generated, planned, quick_attacker, quick_defender


@pytest.fixture
def deterministic(monkeypatch):
    make = trainer.TrainerOptions.trainer
    monkeypatch.setattr(trainer.TrainerOptions, "trainer", lambda options, epochs: make(options, min(epochs, 3)))
    torch.use_deterministic_algorithms(True)
    yield
    still_on = torch.are_deterministic_algorithms_enabled()
    torch.use_deterministic_algorithms(False)
    assert still_on


@pytest.mark.usefixtures("deterministic")
@pytest.mark.parametrize("name", ATTACKERS)
def test_attackers_run_in_deterministic_mode(small, name):
    attacker = quick_attacker(name)
    targets = Targets(select="degree", min_degree=9, budget=1) if attacker.needs_targets else None
    assert planned(attacker, small, Gcn(), targets=targets).run().changes


@pytest.mark.usefixtures("deterministic")
@pytest.mark.parametrize("name", DEFENDERS)
def test_defenders_run_in_deterministic_mode(small, name):
    assert quick_defender(name).fit(small.task()).log_probabilities().isfinite().all()


@pytest.mark.usefixtures("brief_surrogates")
def test_two_threads_repeat_exactly_on_a_dense_graph():
    """From 32,768 entries on, PyTorch would share an accumulating sum out between the threads."""
    dataset = generated(num_nodes=700, mean_degree=60, num_classes=2, num_features=30)
    graph = dataset.graph
    values = torch.rand(len(graph.adjacency.values), generator=torch.Generator().manual_seed(0))
    alone = graph.adjacency.column_sums(values)
    torch.set_num_threads(2)
    try:
        assert all(torch.equal(graph.adjacency.column_sums(values), alone) for _ in range(20))
        assert torch.equal(*(planned(Pgd(epochs=4), dataset, rate=0.02).run().flips.edges for _ in range(2)))
    finally:
        torch.set_num_threads(1)


def test_a_gpu_that_the_build_has_no_code_for(monkeypatch):
    for name, answer in (("is_available", True), ("device_count", 1), ("get_device_name", "Tesla V100")):
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)
    monkeypatch.setattr(trainer, "_runs_kernels", lambda index: False)
    assert trainer.choose_device("auto").type == "cpu"
    with pytest.raises(InputError, match=r"cannot use Tesla V100.*install a build"):
        trainer.choose_device("gpu")


def test_the_graph_stays_off_an_accelerator_without_sparse_products(small):
    data = GraphDataModule(small)
    data.trainer = SimpleNamespace(strategy=SimpleNamespace(root_device=torch.device("mps")))
    data.setup("fit")
    assert data.clean.graph.device.type == "cpu"
    assert data.train_dataloader()[0].to(torch.device("meta")).y.is_meta
