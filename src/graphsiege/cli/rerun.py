"""The `graphsiege-rerun` command."""

import argparse
import contextlib
import sys
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from graphsiege.cli.exits import ThresholdMissed, clean_exit
from graphsiege.errors import InputError
from graphsiege.numerics.archive import open_npz
from graphsiege.store.manifest import load_jobs
from graphsiege.store.record import Record

DATA_HASHES = ("graph", "split", "labels")


def _flips(folder: Path) -> dict[str, np.ndarray] | None:
    if not (folder / "flips.npz").exists():
        return None
    with open_npz(folder / "flips.npz") as arrays:
        return {name: arrays[name] for name in ("edges", "features")}


def differences(old: Record, new: Record, old_folder: Path, new_folder: Path) -> Iterator[tuple[str, str]]:
    """Each as its kind, which is results, data or versions, and a description."""
    for name in ("status", "budget", "edge_flips", "feature_flips"):
        if getattr(old, name) != getattr(new, name):
            reason = f" ({new.reason})" if name == "status" and new.reason else ""
            yield "results", f"{name} was {getattr(old, name)} and is {getattr(new, name)}{reason}"
    if not old.status == new.status == "ok":
        return
    for name in ("test_accuracy", "val_accuracy"):
        if (before := getattr(old, name)) != (after := getattr(new, name)):
            yield "results", f"{name} differs; its mean was {fmean(before):.4f} and is {fmean(after):.4f}"
    first, second = _flips(old_folder), _flips(new_folder)
    if first and second and not all(np.array_equal(first[name], second[name]) for name in first):
        yield "results", "the flips differ"
    for name in old.versions | new.versions:
        if (before := old.versions.get(name)) != (after := new.versions.get(name)):
            yield (
                ("data", f"the {name} differs")
                if name in DATA_HASHES
                else ("versions", f"{name} was {before} and is {after}")
            )


def rerun(old: Record, folder: Path, data_dir: Path | None) -> Record:
    from graphsiege.cli.task import run_job

    if "trainer" not in old.config:
        raise InputError("a job that was started from Python has no config to run again")
    trainer = old.config["trainer"] | {"threads": old.versions.get("threads", old.config["trainer"]["threads"])}
    trainer |= {"accelerator": "cpu"} if old.versions.get("device") == "cpu" else {}
    config: dict[str, Any] = old.config | {"cache": False, "logger": None, "trainer": trainer}
    config |= {"data_dir": str(data_dir.resolve())} if data_dir else {}
    new = Record(status="failed", config=config, **old.model_dump(include={"dataset", "attacker", "defender", "rate"}))
    # The config's relative paths, and the user's own modules, are found from where the job was started.
    home = Path(config["work_dir"]) if Path(config["work_dir"]).is_dir() else Path.cwd()
    sys.path += [str(home)] * (str(home) not in sys.path)
    with contextlib.chdir(home):
        return run_job(new, folder, None)


def main() -> None:
    parser = argparse.ArgumentParser(
        description="Run a past job or sweep again without the cache, and report what differs. "
        "A record names the code to run, so rerun only records that you trust."
    )
    parser.add_argument("folder", type=Path, metavar="DIR", help="a job's or a sweep's folder")
    parser.add_argument("-o", "--out", type=Path, help="where to write (default: a new folder beside DIR)")
    parser.add_argument("--data-dir", type=Path, help="the data folder, if it has moved")
    arguments = parser.parse_args()
    with clean_exit():
        source = arguments.folder.resolve()
        out = (arguments.out or source.with_name(f"{source.name}_rerun_{datetime.now():%Y-%m-%d_%H-%M-%S}")).resolve()
        if out.is_relative_to(source):
            raise InputError("the rerun needs a folder outside DIR, so that the old results stay as they are")
        jobs, changed = [(folder, old) for folder, old in load_jobs(source) if folder], 0
        for folder, old in jobs:
            target = out / folder.relative_to(source)
            found = list(differences(old, rerun(old, target, arguments.data_dir), folder, target))
            differs = any(kind != "versions" for kind, _ in found)
            changed += differs
            outcome = "DIFFERENT" if differs else "same results"
            print(f"{old.dataset}, {old.attacker} at {old.rate}, {old.defender}: {outcome}")
            print("".join(f"  {kind}: {text}\n" for kind, text in found), end="", flush=True)
        print(f"The new records are in {out}")
        if changed:
            raise ThresholdMissed(f"{changed} of {len(jobs)} jobs differ in results or data")
