"""The Lightning callback that attacks the graph."""

from pathlib import Path

from pytorch_lightning import Callback, LightningModule, Trainer

from graphsiege.errors import InputError
from graphsiege.pipeline.attack import Attack, Attacked
from graphsiege.pipeline.datamodule import GraphDataModule


class PoisonCallback(Callback):
    """Puts attacked data into a `GraphDataModule` once, before the module is set up.

    It is given an attack to run on the trainer's device, or the result of one. Under poisoning the module then trains
    and tests on the attacked graph; under evasion it only tests on it.
    """

    attacked: Attacked

    def __init__(self, attack: Attack | Attacked, *, cache_dir: Path | None = None) -> None:
        self.attack = attack
        self.cache_dir = cache_dir
        self._done: GraphDataModule | None = None

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        data = trainer.datamodule  # type: ignore[attr-defined]
        if not isinstance(data, GraphDataModule):
            raise InputError("PoisonCallback needs a GraphDataModule: call trainer.fit(module, datamodule=...)")
        # Lightning calls this again before testing.
        if data is self._done:
            return
        attack = self.attack
        self.attacked = attack.plan(data.clean).run(self.cache_dir) if isinstance(attack, Attack) else attack
        data.use(data.clean if self.attacked.mode == "evasion" else self.attacked.dataset, self.attacked.graph)
        self._done = data
