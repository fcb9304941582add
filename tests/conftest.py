import os
from pathlib import Path

import pytest
import torch

from graphsiege.cli.tracking import OFFLINE_ENVIRONMENT
from graphsiege.data.downloads import default_data_dir
from graphsiege.training.trainer import TrainerOptions
from tests.helpers import generated

# Read before the fixture below points the variable at an empty folder.
PUBLIC_DATA = default_data_dir()


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    """No test reads or writes the user's caches, or lets W&B near a network."""
    root = tmp_path_factory.mktemp("home")
    names = ("GRAPHSIEGE_DATA_DIR", "GRAPHSIEGE_CACHE_DIR", "WANDB_CACHE_DIR", "WANDB_CONFIG_DIR", "WANDB_DATA_DIR")
    os.environ.update({name: str(root / name.lower()) for name in names} | OFFLINE_ENVIRONMENT)
    # The graphs are tiny, so more threads would only wait for each other.
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)


@pytest.fixture(scope="session")
def small():
    return generated(num_nodes=150, num_classes=3, num_features=45, words_per_node=6, mean_degree=5)


@pytest.fixture(scope="session")
def public_data():
    """Gives the data folder, or skips the test if one of the named files is not in it."""

    def folder(*names):
        if missing := [name for name in names if not (PUBLIC_DATA / name).exists()]:
            pytest.skip(f"{missing[0]} is not in $GRAPHSIEGE_DATA_DIR")
        return Path(PUBLIC_DATA).resolve()

    return folder


@pytest.fixture
def brief_surrogates(monkeypatch):
    """The attackers' own models converge on the tiny graphs long before their 200 epochs."""
    make = TrainerOptions.trainer
    monkeypatch.setattr(TrainerOptions, "trainer", lambda options, epochs: make(options, min(epochs, 40)))
