"""The contract of a data source."""

from abc import abstractmethod
from dataclasses import replace
from pathlib import Path

from graphsiege.data.downloads import default_data_dir
from graphsiege.data.splits import draw_split
from graphsiege.graph.dataset import Dataset
from graphsiege.settings import Settings


class Source(Settings):
    """Where a data set comes from. A subclass gives `read`."""

    @abstractmethod
    def read(self, data_dir: Path) -> Dataset:
        """The data set with its own split, or with `draw_split(labels)` if it has none."""

    def load(self, data_dir: str | Path | None = None, split_seed: int | None = None) -> Dataset:
        dataset = self.read(Path(data_dir).expanduser() if data_dir else default_data_dir())
        if split_seed is None:
            return dataset
        split = draw_split(dataset.labels, split_seed)
        notes = dataset.notes and (*dataset.notes, f"That split is replaced by a draw with split_seed={split_seed}.")
        return replace(dataset, split=split, has_own_split=split.fingerprint == dataset.split.fingerprint, notes=notes)
