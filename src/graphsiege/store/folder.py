"""Replacing the results in a folder: whole or not at all, and never a user's file or an input."""

import functools
import logging
import os
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from graphsiege.errors import InputError
from graphsiege.settings import Settings
from graphsiege.store.digests import digest
from graphsiege.store.drafts import drafts_in, new_draft
from graphsiege.store.failure import ERROR_FILE
from graphsiege.store.manifest import MANIFEST_FILE
from graphsiege.store.record import RESULT_FILE, Record
from graphsiege.store.written import Part, list_file, save_list, written

log = logging.getLogger(__name__)
# A clash with one of these is known before any work is done.
_ALWAYS_WRITTEN: dict[Part, tuple[str, ...]] = {
    "job": (RESULT_FILE, "flips.npz", "predictions.npz"),
    "report": ("summary.csv", "report.html"),
    "sweep": (MANIFEST_FILE, "summary.csv", "report.html"),
}
# Readers start from these, so they go first and arrive last.
_INDEX_FILES = (RESULT_FILE, MANIFEST_FILE)


@dataclass
class Draft:
    path: Path
    """Where to write. After the block, where that has ended up."""
    published: bool = False


def paths_in(value: Any) -> set[Path]:
    """Every file or folder that some settings name, at any depth."""
    if isinstance(value, Settings):
        value = dict(value)
    if isinstance(value, functools.partial):
        value = [value.args, value.keywords]
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return set().union(*map(paths_in, value))
    if isinstance(value, str | Path):
        # Most text is no path, and some could not be one.
        with suppress(OSError, ValueError, RuntimeError):
            return {Path(value).expanduser().resolve(strict=True)} if value else set()
    return set()


def require_room(folder: Path, part: Part) -> None:
    """Raises an error if a file of the user's is where such results always go."""
    _require_ours(folder.resolve(), [folder.resolve() / name for name in _ALWAYS_WRITTEN[part]])


@contextmanager
def replacing(folder: Path, part: Part, inputs: Collection[Path] = ()) -> Iterator[Draft]:
    """An empty draft, whose files take the place of the earlier job, report or sweep in `folder` after the block.

    Earlier results stay if the block raises an error, or if jobs failed and fewer finished than before.
    """
    require_room(folder, part)
    draft, whole = Draft(new_draft(folder)), False
    try:
        yield draft
        whole = True
    finally:
        _settle(draft, folder, part, inputs, whole=whole)


def _settle(draft: Draft, folder: Path, part: Part, inputs: Collection[Path], *, whole: bool) -> None:
    new, old = _files(draft.path), written(folder.resolve(), part)
    finished, failed = _counts(new)
    finished_before, _ = _counts(old)
    if whole:
        replaces = not failed or finished >= finished_before
    else:
        replaces = part == "sweep" and finished > 0 and not finished_before
    if replaces:
        try:
            _publish(draft.path.resolve(), folder.resolve(), part, old, inputs)
        except InputError as clash:
            raise InputError(f"{clash}\nThe new results are in {draft.path}") from None
        draft.path, draft.published = folder, True
    elif (finished and part == "sweep") or (whole and any(file.name == ERROR_FILE for file in new)):
        log.info("The earlier results in %s are unchanged. This attempt is in %s", folder, draft.path)
    else:
        shutil.rmtree(draft.path, ignore_errors=True)
        if finished_before and whole:
            log.info("The earlier results in %s are unchanged.", folder)


def _files(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_file()]


def _counts(files: Iterable[Path]) -> tuple[int, int]:
    """Of the jobs that finished, and of those that failed."""
    statuses = [Record.load(file.parent).status for file in files if file.name == RESULT_FILE]
    return len(statuses) - statuses.count("failed"), statuses.count("failed")


def _require_ours(folder: Path, targets: Iterable[Path], known: Collection[Path] = ()) -> None:
    ours = functools.cache(written)
    for target in targets:
        for path in (target, *target.parents):
            is_taken = os.path.lexists(path) and (path == target or not path.is_dir())
            if is_taken and path not in known and path not in ours(path.parent, "job") | ours(folder, "sweep"):
                raise InputError(
                    f"{path} is in the way, and is not graphsiege's to overwrite; move it or choose another folder"
                )


def _publish(draft: Path, folder: Path, part: Part, old: set[Path], inputs: Collection[Path]) -> None:
    moves = {folder / file.relative_to(draft): file for file in _files(draft)}
    moves.pop(list_file(folder, part), None)
    hashes = {target: digest(file) for target, file in moves.items()}
    if part == "sweep":
        # Jobs that no manifest names may lie where the new ones go.
        old = old.union(*(written(target.parent, "job") for target in moves if target.name == RESULT_FILE))
    # A folder that holds the output folder, such as the current one, does not make all results inputs.
    inputs = [path for path in inputs if path.is_relative_to(folder)]
    kept = {file for file in {*old, *moves} if file.is_file() and any(file.is_relative_to(path) for path in inputs)}
    for target in kept & moves.keys():
        if digest(target) != hashes[target]:
            raise InputError(f"{target} is an input, and would be overwritten; choose another folder")
        del moves[target]
    _require_ours(folder, moves, old)
    stale = old - kept - {list_file(folder, part)}
    # Listed first, so that both stay ours wherever the process is killed. A full disk fails here, with nothing lost.
    save_list(folder, part, [*hashes.items(), *((file, digest(file)) for file in stale)])
    try:
        _swap(stale, moves)
    except KeyboardInterrupt:
        _swap(stale, moves)
        raise
    save_list(folder, part, [(target, known) for target, known in hashes.items() if target in moves or target in old])
    shutil.rmtree(draft)
    _remove_empty_folders(folder, stale)
    if part != "report":
        _remove_abandoned_drafts(folder, inputs)


def _swap(stale: set[Path], moves: dict[Path, Path]) -> None:
    """Called again, it carries on where it was stopped."""
    waiting = {target: file for target, file in moves.items() if file.exists()}
    for file in sorted(stale, key=lambda file: file.name not in _INDEX_FILES):
        if file in waiting or file not in moves:
            file.unlink(missing_ok=True)
    for target in sorted(waiting, key=lambda file: file.name in _INDEX_FILES):
        target.parent.mkdir(parents=True, exist_ok=True)
        waiting[target].replace(target)


def _remove_empty_folders(folder: Path, removed: set[Path]) -> None:
    parents = {parent for file in removed for parent in file.parents if parent.is_relative_to(folder)}
    for parent in sorted(parents, reverse=True):
        with suppress(OSError):
            parent.rmdir()


def _remove_abandoned_drafts(folder: Path, inputs: Collection[Path]) -> None:
    for draft, process in drafts_in(folder).items():
        if not psutil.pid_exists(process) and not any(path.is_relative_to(draft) for path in inputs):
            shutil.rmtree(draft, ignore_errors=True)
