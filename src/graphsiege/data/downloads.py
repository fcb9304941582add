"""Public files, found in the data folder or downloaded into it, and always checked."""

import os
from functools import cache
from pathlib import Path

import platformdirs
import pooch

from graphsiege.errors import InputError


def default_data_dir() -> Path:
    return Path(os.environ.get("GRAPHSIEGE_DATA_DIR") or platformdirs.user_cache_path("graphsiege") / "data")


@cache
def registry() -> dict[str, tuple[str, str]]:
    """Each known file's SHA-256 and address."""
    lines = Path(__file__).with_name("registry.txt").read_text(encoding="utf-8").splitlines()
    return {name: (checksum, url) for name, checksum, url in map(str.split, lines)}


def fetch(name: str, data_dir: Path) -> Path:
    """The path of a known file. One that is already there needs neither network nor write access."""
    if name not in registry():
        raise InputError(f"'{name}' is not one of the public files that graphsiege knows")
    checksum, url = registry()[name]
    path = data_dir / name
    if path.exists():
        if pooch.file_hash(str(path)) != checksum:
            raise InputError(
                f"{path} is truncated or changed: its checksum is wrong.\nDelete it, or replace it with {url}"
            )
        return path
    try:
        pooch.retrieve(url, checksum, fname=name, path=data_dir)
    except (OSError, ValueError) as error:
        cause = "its checksum was wrong" if type(error) is ValueError else type(error).__name__
        raise InputError(
            f"{name} is missing and could not be downloaded ({cause}).\nGet {url} and save it as {path}"
        ) from None
    return path
