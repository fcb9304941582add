"""Lightning sets everything up again before testing, which must bring back neither the clean graph nor new weights."""

import pytest
import torch
from pytorch_lightning import LightningModule

from graphsiege.attacks.peega import Peega
from graphsiege.defenses.gcn import Gcn
from graphsiege.pipeline.attack import Attack
from graphsiege.pipeline.datamodule import GraphDataModule
from graphsiege.pipeline.poison import PoisonCallback
from graphsiege.training.module import DefenderModule
from graphsiege.training.trainer import TrainerOptions


@pytest.mark.parametrize("mode", ["poisoning", "evasion"])
def test_testing_uses_the_attacked_graph_and_the_trained_weights(small, mode):
    poison, data = PoisonCallback(Attack(attacker=Peega(), rate=0.3, mode=mode)), GraphDataModule(small)
    trainer, module = TrainerOptions(torch.device("cpu"), None, [poison]).trainer(30), DefenderModule(Gcn(), [1, 2, 3])
    trainer.fit(module, datamodule=data)
    attacked, test = poison.attacked, small.split.test
    on_attacked, on_clean = (
        (module.logits(Gcn().prepare(graph), test).argmax(2) == small.labels[test, None]).double().mean()
        for graph in (attacked.graph, small.graph)
    )
    (result,) = trainer.test(module, datamodule=data, verbose=False)
    assert abs(result["test_accuracy"] - on_attacked) < 1e-6 < abs(on_attacked - on_clean)
    assert poison.attacked is attacked and data.clean.graph is small.graph


def test_a_users_module_sees_each_stages_own_graph_and_labels(small):
    seen = {}

    class Spy(LightningModule):
        def training_step(self, batch):
            seen["train"] = batch.edge_index.shape[1], batch.y.tolist()

        def test_step(self, batch):
            seen["test"] = batch.edge_index.shape[1], batch.y.tolist()

        def configure_optimizers(self):
            return torch.optim.SGD([torch.zeros(1, requires_grad=True)])

    poison, data = PoisonCallback(Attack(attacker=Peega(), mode="evasion")), GraphDataModule(small)
    trainer = TrainerOptions(torch.device("cpu"), None, [poison]).trainer(1)
    trainer.fit(spy := Spy(), datamodule=data)
    trainer.test(spy, datamodule=data, verbose=False)
    assert seen["train"] == (750, small.labels[small.split.train].tolist())
    assert (
        seen["test"]
        == (2 * poison.attacked.graph.num_edges, small.labels[small.split.test].tolist())
        != (750, seen["test"][1])
    )
