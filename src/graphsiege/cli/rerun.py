"""The `graphsiege-rerun` command."""

import argparse
import contextlib
import sys
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from statistics import fmean

import numpy as np

from graphsiege.cli.config import NAMED
from graphsiege.cli.defaults import Config
from graphsiege.cli.exits import ThresholdMissed, clean_exit
from graphsiege.errors import InputError
from graphsiege.numerics.archive import open_npz
from graphsiege.store.folder import paths_in, replacing
from graphsiege.store.manifest import load_jobs
from graphsiege.store.record import Record
from graphsiege.store.reuse import reusing

DATA_HASHES = ("graph", "split", "labels")
COUNTS = ("status", "metric", "budget", "edge_flips", "feature_flips", "new_nodes", "label_flips")
SCORES = ("test_accuracy", "val_accuracy", "test_score", "val_score", "clean_score")


def _edits(folder: Path) -> dict[str, np.ndarray] | None:
    """The arrays of a perturbation of any kind that hold something."""
    from graphsiege.store.flips_file import FLIPS_FILE, OTHER_ARRAYS

    if not (folder / FLIPS_FILE).exists():
        return None
    with open_npz(folder / FLIPS_FILE) as arrays:
        return {name: array for name, array in arrays.items() if name not in OTHER_ARRAYS and array.size}


def _score_differences(old: Record, new: Record) -> Iterator[str]:
    for name in SCORES:
        before, after = getattr(old, name), getattr(new, name)
        said_already = old.metric == "accuracy" and name in ("test_score", "val_score")
        if before and before != after and not said_already:
            yield f"{name} differs; its mean was {fmean(before):.4f} and is {fmean(after or [np.nan]):.4f}"


def differences(old: Record, new: Record, old_folder: Path, new_folder: Path) -> Iterator[tuple[str, str]]:
    """Each as its kind, which is results, data or versions, and a description."""
    for name in COUNTS if old.status == new.status == "ok" else ["status"]:
        if getattr(old, name) != getattr(new, name):
            reason = f" ({new.reason})" if new.reason else ""
            yield "results", f"{name} was {getattr(old, name)} and is {getattr(new, name)}{reason}"
    if not old.status == new.status == "ok":
        return
    yield from (("results", text) for text in _score_differences(old, new))
    first, second = _edits(old_folder), _edits(new_folder)
    if first is not None and second is not None:
        changed = [name for name in first | second if not np.array_equal(first.get(name, ()), second.get(name, ()))]
        if changed:
            yield "results", f"the flips differ in {', '.join(changed)}"
    for name, before in old.versions.items():
        if before == (after := new.versions.get(name)):
            continue
        if name in DATA_HASHES:
            yield "data", f"the {name} differs"
        else:
            yield "versions", f"{name} was {before} and is {after}"


def _home(old: Record) -> Path:
    """Where the job was started, from which its relative paths and the user's own modules are found."""
    if "trainer" not in old.config:
        raise InputError("a job that was started from Python has no config to run again")
    folder = Path(old.config["work_dir"])
    return folder.resolve() if folder.is_dir() else Path.cwd()


def _config(old: Record, data_dir: Path | None) -> Config:
    trainer = old.config["trainer"] | {"threads": old.versions.get("threads", old.config["trainer"]["threads"])}
    if old.versions.get("device") == "cpu":
        trainer["accelerator"] = "cpu"
    config = old.config | {"cache": False, "logger": None, "trainer": trainer}
    return config | {"data_dir": str(data_dir)} if data_dir else config


def rerun(old: Record, folder: Path, data_dir: Path | None) -> tuple[Record, Record]:
    """The old record in today's terms, and the new one."""
    from graphsiege.cli.old_records import brought_up_to_date
    from graphsiege.cli.task import run_job

    home = _home(old)
    if str(home) not in sys.path:
        sys.path.append(str(home))
    with contextlib.chdir(home):
        old = brought_up_to_date(old.model_copy(update={"config": _config(old, data_dir)}))
        return old, run_job(old.config, old.model_dump(include=set(NAMED)), folder)


def _with_own_flips(old: Record, folder: Path) -> Record:
    """An audit's job may name a file elsewhere in the audit's folder, which may have moved. Its own copy has not."""
    from graphsiege.analysis.audit.trials import STEP_KEY
    from graphsiege.pipeline.audit.bench import STORED_KINDS
    from graphsiege.store.flips_file import FLIPS_FILE

    if old.status != "ok" or old.config.get(STEP_KEY, {}).get("kind") not in STORED_KINDS:
        return old
    attacker = old.config.get("attacker", {}) | {"path": str(folder / FLIPS_FILE)}
    return old.model_copy(update={"config": old.config | {"attacker": attacker}})


def _inputs(old: Record) -> set[Path]:
    with contextlib.chdir(_home(old)):
        return paths_in([old.config.get(key) for key in ("dataset", "attacker", "defender", "constraints", "targets")])


def _rerun_all(source: Path, out: Path, data_dir: Path | None) -> None:
    if out.is_relative_to(source):
        raise InputError("the rerun needs a folder outside DIR, so that the old results stay as they are")
    jobs = [(folder, _with_own_flips(old, folder)) for folder, old in load_jobs(source) if folder]
    if not jobs:
        raise InputError(f"no job of {source} has finished; run the sweep's own command again")
    changed = 0
    inputs = {source}.union(*(_inputs(old) for _, old in jobs))
    is_one_job = [folder for folder, _ in jobs] == [source]
    with replacing(out, "job" if is_one_job else "sweep", inputs) as draft:
        for folder, old in jobs:
            target = draft.path / folder.relative_to(source)
            found = list(differences(*rerun(old, target, data_dir), folder, target))
            differs = any(kind != "versions" for kind, _ in found)
            if differs:
                changed += 1
            outcome = "DIFFERENT" if differs else "same results"
            print(f"{old.dataset}, {old.attacker} at {old.rate}, {old.defender}: {outcome}")
            print("".join(f"  {kind}: {text}\n" for kind, text in found), end="", flush=True)
    if draft.published:
        print(f"The new records are in {out}")
    if changed:
        raise ThresholdMissed(f"{changed} of {len(jobs)} jobs differ in results or data")


def main() -> None:
    parser = argparse.ArgumentParser(
        description="Run a past job or sweep again without the cache, and report what differs. "
        "A record names the code to run, so rerun only records that you trust."
    )
    parser.add_argument("folder", type=Path, metavar="DIR", help="a job's or a sweep's folder")
    parser.add_argument("-o", "--out", type=Path, help="where to write (default: a new folder beside DIR)")
    parser.add_argument("--data-dir", type=Path, help="the data folder, if it has moved")
    arguments = parser.parse_args()
    with clean_exit(), reusing():
        source = arguments.folder.resolve()
        out = arguments.out or source.with_name(f"{source.name}_rerun_{datetime.now():%Y-%m-%d_%H-%M-%S}")
        _rerun_all(source, out.resolve(), arguments.data_dir and arguments.data_dir.resolve())
