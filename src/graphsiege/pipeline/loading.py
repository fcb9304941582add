"""Reading a data set once for all the jobs of a sweep that share it."""

import logging
from pathlib import Path

from graphsiege.data.downloads import default_data_dir
from graphsiege.data.source import Source
from graphsiege.graph.dataset import Dataset
from graphsiege.store.cache import content_key

log = logging.getLogger(__name__)
# Of adjacencies and features: a few hundred megabytes, beside the data set in use.
MOST_KEPT_ENTRIES = 2**24
# The one that was used longest ago comes first.
_kept: dict[str, Dataset] = {}


def loaded(source: Source, data_dir: Path | None, split_seed: int | None) -> Dataset:
    """Several are kept, since a sweep may go through its splits or graphs in turn."""
    key = content_key(source, data_dir or default_data_dir(), split_seed)
    dataset = _kept.pop(key, None)
    if dataset is None:
        while sum(map(_entries, _kept.values())) > MOST_KEPT_ENTRIES:
            del _kept[next(iter(_kept))]
        dataset = source.load(data_dir, split_seed)
        if dataset.notes:
            log.info("Data check:\n%s\n", "\n".join(f"  {note}" for note in dataset.notes))
    _kept[key] = dataset
    return dataset


def _entries(dataset: Dataset) -> int:
    return len(dataset.graph.adjacency.values) + len(dataset.graph.x.values)
