"""The logger of a job's training curves."""

from collections.abc import Mapping
from typing import Any

from pytorch_lightning.loggers import WandbLogger


class CurveLogger(WandbLogger):
    """Sends an epoch's training and validation figures as one row, since each row costs W&B the same."""

    def __init__(self, run: Any) -> None:
        super().__init__(experiment=run)
        self._row: dict[str, float] = {}
        self._step: int | None = None

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        if step != self._step:
            self._send()
        self._row.update(metrics)
        self._step = step

    def finalize(self, status: str) -> None:
        self._send()
        super().finalize(status)

    def _send(self) -> None:
        row, self._row = self._row, {}
        if row:
            super().log_metrics(row, self._step)
