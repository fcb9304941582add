"""The Lightning callback that attacks the graph."""

import time
from pathlib import Path

from pytorch_lightning import Callback, LightningModule, Trainer

from graphsiege.errors import InputError
from graphsiege.pipeline.attack import Attack, Attacked, AttackPlan
from graphsiege.pipeline.datamodule import GraphDataModule


class PoisonCallback(Callback):
    """Attacks the graph of a `GraphDataModule` once, on the trainer's device, before the module is set up.

    Under poisoning the module then trains and tests on the attacked graph; under evasion it only tests on it.
    """

    attacked: Attacked

    def __init__(self, attack: Attack, *, cache_dir: Path | None = None, plan: AttackPlan | None = None) -> None:
        self.attack = attack
        self.cache_dir = cache_dir
        self.plan = plan
        self.seconds_in_setup = 0.0
        self._done: GraphDataModule | None = None

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        data = trainer.datamodule  # type: ignore[attr-defined]
        if not isinstance(data, GraphDataModule):
            raise InputError("PoisonCallback needs a GraphDataModule: call trainer.fit(module, datamodule=...)")
        # Lightning calls this again before testing.
        if data is self._done:
            return
        start = time.perf_counter()
        plan = self.plan or self.attack.plan(data.clean)
        self.attacked = plan.run(data.clean, self.cache_dir)
        evasion = self.attack.resolved_mode == "evasion"
        data.use(data.clean.graph if evasion else self.attacked.graph, self.attacked.graph)
        self.seconds_in_setup = time.perf_counter() - start
        self._done = data
