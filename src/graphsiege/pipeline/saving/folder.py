"""The files of a saved model."""

import hashlib
import io
import json
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from graphsiege.defenses.modules.checkpoint import Checkpoint
from graphsiege.errors import InputError, describe
from graphsiege.numerics.archive import open_npz
from graphsiege.pipeline.saving.runs import Reader, SavedRuns, Writer
from graphsiege.pipeline.saving.schema import Schema
from graphsiege.store.atomic import atomic
from graphsiege.store.digests import digest
from graphsiege.training.fit import TrainedRuns

FORMAT, FORMAT_VERSION = "graphsiege model", 1
MODEL_FILE, WEIGHTS_FILE, CHECKPOINT_FILE = "model.json", "weights.npz", "model.pt"
RESULTS = ("metric", "val_score", "test_score", "val_accuracy", "test_accuracy")


@dataclass(frozen=True)
class SavedModel:
    runs: TrainedRuns | SavedRuns
    schema: Schema
    results: dict[str, Any]
    """The metric's name, and each run's scores when it was trained."""


def best_run(runs: TrainedRuns) -> bytes:
    """The checkpoint of the run with the best validation score."""
    task, file = runs.task, io.BytesIO()
    best = int(task.metric.merit(runs.validation_scores(), task.val_labels).argmax())
    group, run = [(group, run) for group in runs.groups for run in range(len(group.seeds))][best]
    offsets = None if runs.offsets is None else runs.offsets[best].tolist()
    Checkpoint(group.network.run_state(run), group.scaling, offsets).write(file)
    return file.getvalue()


def model_files(model: SavedModel) -> dict[str, bytes]:
    writer, weights = Writer(), io.BytesIO()
    runs = writer.runs(model.runs)
    np.savez(weights, **writer.arrays)
    files = {WEIGHTS_FILE: weights.getvalue()}
    if isinstance(model.runs, TrainedRuns):
        files[CHECKPOINT_FILE] = best_run(model.runs)
    description = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "files": {name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
        "data": dict(model.schema),
        "results": model.results,
        "runs": runs,
    }
    return files | {MODEL_FILE: (json.dumps(description, indent=1) + "\n").encode()}


def write_files(folder: Path, files: dict[str, bytes]) -> None:
    """None takes its place before all are written."""
    with ExitStack() as stack:
        for name, content in files.items():
            file = stack.enter_context(atomic(folder / name))
            file.write(content)
            file.flush()


def save_model(folder: Path, model: SavedModel) -> None:
    """It replaces a model that was saved there earlier, and no other file."""
    files = model_files(model)
    try:
        earlier = _description(folder)["files"]
    except InputError:
        earlier = None
    for name in files:
        path = folder / name
        is_ours = earlier is not None and path.is_file() and (name == MODEL_FILE or earlier.get(name) == digest(path))
        if path.exists() and not is_ours:
            raise InputError(f"{path} is in the way, and is not graphsiege's to overwrite; choose another folder")
    write_files(folder, files)


def load_model(folder: Path, device: torch.device, model: Callable[..., Any] | None) -> SavedModel:
    description, weights = _description(folder), folder / WEIGHTS_FILE
    if not weights.is_file() or digest(weights) != description["files"].get(WEIGHTS_FILE):
        raise InputError(f"{weights} is missing, damaged or of another model")
    with open_npz(weights) as stored:
        arrays = dict(stored)
    try:
        runs = Reader(arrays, device, model).runs(description["runs"])
        return SavedModel(runs, Schema(**description["data"]), description["results"])
    except (KeyError, TypeError) as error:
        raise InputError(f"{folder / MODEL_FILE} is damaged ({describe(error)})") from None


def _description(folder: Path) -> dict[str, Any]:
    path = folder / MODEL_FILE
    if not path.is_file():
        raise InputError(f"{folder} holds no saved model; write one with 'export=[model]' or Fitted.save")
    try:
        description = json.loads(path.read_bytes())
        is_model = description["format"] == FORMAT and isinstance(description["files"], dict)
        is_newer = description["format_version"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError):
        is_model = is_newer = False
    if not is_model:
        raise InputError(f"{path} is damaged, or is not a model of graphsiege's")
    if is_newer:
        raise InputError(f"{path} was written by a newer graphsiege; upgrade to read it")
    return description
