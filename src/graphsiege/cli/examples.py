"""The `graphsiege-examples` command."""

import argparse
import shutil
from pathlib import Path

from graphsiege.cli.exits import clean_exit
from graphsiege.cli.main import shipped
from graphsiege.errors import InputError


def main() -> None:
    parser = argparse.ArgumentParser(description="Copy the guide's example files into a folder.")
    parser.add_argument("folder", nargs="?", type=Path, default=Path(), metavar="DIR", help="default: this one")
    folder = parser.parse_args().folder
    with clean_exit():
        files = sorted(path for path in shipped("examples").iterdir() if path.is_file())
        if taken := [path.name for path in files if (folder / path.name).exists()]:
            raise InputError(f"{folder / taken[0]} exists already, so nothing was copied; name another folder")
        folder.mkdir(parents=True, exist_ok=True)
        for path in files:
            shutil.copyfile(path, folder / path.name)
        print(f"Copied {', '.join(path.name for path in files)}. The tables are generated, and describe nobody.")
