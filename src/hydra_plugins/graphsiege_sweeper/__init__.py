"""Hydra finds plugins only in this namespace, and imports it in every application, so this is a thin shell."""

from hydra.core.config_store import ConfigStore
from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig, OmegaConf


def _open_groups() -> DictConfig:
    """Groups that take names which their YAML file does not list. Their class checks the names instead."""
    groups = OmegaConf.create({"dataset": {}, "attacker": {}, "defender": {}, "metric": {}, "targets": {}})
    for group in groups.values():
        OmegaConf.set_struct(group, False)
    return groups


# conf/config.yaml starts from this, since a YAML file cannot say that a group is open.
ConfigStore.instance().store(name="graphsiege_open_groups", node=_open_groups())


class ExperimentSweeper(Sweeper):
    """Runs an experiment's grids, carries on past failed jobs, and ends with a report."""

    def setup(self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig) -> None:
        from graphsiege.cli.sweep import Sweep

        self._sweep = Sweep(hydra_context, config)

    def sweep(self, arguments: list[str]) -> None:
        self._sweep.run(arguments)
