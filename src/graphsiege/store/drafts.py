"""The names of drafts: hidden folders in which results are made before they take the place of earlier ones."""

import os
import uuid
from pathlib import Path

_PREFIX = ".unfinished-"


def new_draft(folder: Path) -> Path:
    draft = folder / f"{_PREFIX}{os.getpid()}-{uuid.uuid4().hex[:8]}"
    draft.mkdir(parents=True)
    return draft


def drafts_in(folder: Path) -> dict[Path, int]:
    """Each with the ID of the process that made it."""
    named = {path: path.name.removeprefix(_PREFIX).partition("-")[0] for path in folder.glob(f"{_PREFIX}*-*")}
    return {path: int(process) for path, process in named.items() if process.isdecimal()}


def published(path: Path) -> Path:
    """Where a path inside a draft will be in the end."""
    return Path(*(part for part in path.parts if not part.startswith(_PREFIX)))


def find(root: Path, name: str) -> list[Path]:
    """The files of this name at or under `root`, but for those in drafts."""
    relative = (path.relative_to(root) for path in root.rglob(name))
    return [root / path for path in relative if published(path) == path]
