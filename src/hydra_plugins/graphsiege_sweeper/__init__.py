"""Hydra takes a sweeper only from this namespace, and imports it in every application, so it is a thin shell."""

from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig


class ExperimentSweeper(Sweeper):
    """Runs an experiment's grids, carries on past failed jobs, and ends with a report."""

    def setup(self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig) -> None:
        from graphsiege.cli.sweep import Sweep

        self._sweep = Sweep(hydra_context, task_function, config)

    def sweep(self, arguments: list[str]) -> None:
        self._sweep.run(arguments)
