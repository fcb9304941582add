"""The `graphsiege` command. PyTorch is imported only once a job starts, so help and mistakes are quick."""

import io
import logging
import os
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path

import hydra
from omegaconf import DictConfig, OmegaConf

from graphsiege.cli.arguments import flag_names, rewritten
from graphsiege.cli.exits import clean_exit
from graphsiege.store.reuse import reusing


def shipped(folder: str) -> Path:
    """`conf` or `examples`: inside the package when installed from a wheel, else at the top of the checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / folder if (package / folder).is_dir() else package.parents[1] / folder


def task(config: DictConfig) -> None:
    from graphsiege.cli.task import run_single_job

    run_single_job(config)


def _print_with_defaults(command: Callable[[], None]) -> None:
    """Hydra would print only what the YAML files and the command line say."""
    from graphsiege.cli.defaults import with_defaults

    with redirect_stdout(io.StringIO()) as printed:
        command()
    text = printed.getvalue()
    if "_target_" in text:
        text = OmegaConf.to_yaml(with_defaults(OmegaConf.to_container(OmegaConf.create(text))))
    print(text, end="")


def main() -> None:
    sys.argv[1:] = rewritten(sys.argv[1:])
    # Makes Hydra raise its errors, which `clean_exit` words more briefly.
    os.environ["HYDRA_FULL_ERROR"] = "1"
    # So that a `_target_` can name the user's own module beside their data. Last, so that it hides nothing.
    sys.path.append(str(Path.cwd()))
    log = logging.getLogger("graphsiege")
    log.setLevel(logging.INFO)
    log.handlers = [logging.StreamHandler(sys.stdout)]
    # On a full disk, every line of W&B's own log would print a traceback.
    logging.raiseExceptions = False
    command = hydra.main(config_path=str(shipped("conf")), config_name="config", version_base="1.3")(task)
    with clean_exit(), reusing():
        flags = flag_names(sys.argv[1:])
        if flags & {"-c", "--cfg"} and not flags & {"-h", "--help"}:
            _print_with_defaults(command)
        else:
            command()
