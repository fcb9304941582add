"""Each job's config is composed once, which takes longer than all else in a job that comes from the cache."""

import pickle
from typing import Any

from hydra.core.config_loader import ConfigLoader
from omegaconf import DictConfig


class ComposedOnce:
    """Stands in for Hydra's loader, and hands the launcher the configs that were composed to plan the sweep."""

    def __init__(self, loader: ConfigLoader) -> None:
        self.loader = loader
        # Pickled, they take a fraction of the memory, and the garbage collector need not walk them.
        self._kept: dict[tuple[str, ...], bytes] = {}

    def keep(self, overrides: list[str], config: DictConfig) -> None:
        self._kept[tuple(overrides)] = pickle.dumps(config)

    def load_sweep_config(self, master_config: DictConfig, sweep_overrides: list[str]) -> DictConfig:
        kept = self._kept.pop(tuple(sweep_overrides), None)
        return pickle.loads(kept) if kept else self.loader.load_sweep_config(master_config, sweep_overrides)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.loader, name)

    def __reduce__(self) -> tuple[Any, ...]:
        """A launcher sends its loader to a worker with every job, so the other jobs' configs stay here."""
        return ComposedOnce, (self.loader,)
