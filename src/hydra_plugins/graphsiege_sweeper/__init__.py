"""Hydra finds plugins only in this namespace, and imports it in every application, so this is a thin shell."""

from hydra.core.config_store import ConfigStore
from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig, OmegaConf


def _open_groups(*names: str) -> DictConfig:
    """Groups that take names which their YAML file does not list. Their class checks the names instead."""
    groups = OmegaConf.create({name: {} for name in names})
    for group in groups.values():
        OmegaConf.set_struct(group, False)
    return groups


# conf/config.yaml and the audit's experiment start from these, since a YAML file cannot say that a group is open.
_METHODS = _open_groups("dataset", "attacker", "defender", "metric", "targets")
ConfigStore.instance().store(name="graphsiege_open_groups", node=_METHODS)
ConfigStore.instance().store(name="graphsiege_open_audit", node=_open_groups("audit"))


class ExperimentSweeper(Sweeper):
    """Runs an experiment's grids, carries on past failed jobs, and ends with a report."""

    def setup(self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig) -> None:
        from graphsiege.cli.sweep import Sweep

        self._sweep = Sweep(hydra_context, config)

    def sweep(self, arguments: list[str]) -> None:
        self._sweep.run(arguments)
