"""The `graphsiege` command. PyTorch is imported only once a job starts, so help and mistakes are quick."""

import logging
import os
import sys
from pathlib import Path

import hydra
from omegaconf import DictConfig

from graphsiege.cli.arguments import rewritten
from graphsiege.cli.exits import clean_exit


def shipped(folder: str) -> Path:
    """`conf` or `examples`: inside the package when installed from a wheel, else at the top of the checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / folder if (package / folder).is_dir() else package.parents[1] / folder


def task(config: DictConfig) -> None:
    from graphsiege.cli.task import run_hydra_job

    run_hydra_job(config)


def main() -> None:
    sys.argv[1:] = rewritten(sys.argv[1:])
    # Makes Hydra raise its errors, which `clean_exit` words more briefly.
    os.environ["HYDRA_FULL_ERROR"] = "1"
    # So that a `_target_` can name the user's own module beside their data. Last, so that it hides nothing.
    sys.path.append(str(Path.cwd()))
    log = logging.getLogger("graphsiege")
    log.setLevel(logging.INFO)
    log.handlers = [logging.StreamHandler(sys.stdout)]
    with clean_exit():
        hydra.main(config_path=str(shipped("conf")), config_name="config", version_base="1.3")(task)()
