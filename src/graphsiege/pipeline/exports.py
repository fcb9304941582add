"""The files in a job's folder beside its record."""

import logging
from collections.abc import Collection
from pathlib import Path
from typing import Any, Literal

import numpy as np
import scipy.sparse as sp
import torch

from graphsiege.data.names import class_names, node_names
from graphsiege.errors import InputError
from graphsiege.graph.dataset import Dataset
from graphsiege.pipeline.attack import Attacked, PlannedAttack
from graphsiege.pipeline.saving.folder import CHECKPOINT_FILE, RESULTS, SavedModel, best_run, model_files, write_files
from graphsiege.pipeline.saving.schema import Schema
from graphsiege.pipeline.scoring import Scored
from graphsiege.store.atomic import atomic
from graphsiege.store.flips_file import FLIPS_FILE, StoredFlips, save_flips
from graphsiege.store.spreadsheet import write_csv
from graphsiege.training.fit import TrainedRuns

log = logging.getLogger(__name__)
Export = Literal["predictions", "graph", "model", "node_costs"]


def write_outputs(
    folder: Path, dataset: Dataset, plan: PlannedAttack, attacked: Attacked, scored: Scored, exports: Collection[Export]
) -> None:
    """`dataset` is on the CPU."""
    perturbation, after = attacked.flips.to("cpu"), attacked.dataset.to("cpu")
    targets = tuple(plan.targets.nodes.tolist()) if plan.targets else None
    save_flips(folder / FLIPS_FILE, StoredFlips(perturbation, plan.attacker.feature_cost, targets), dataset)
    for name, listing in perturbation.listings(dataset).items():
        write_csv(folder / name, *listing)
    scores = scored.scores.transpose(0, 1).contiguous()
    with atomic(folder / "predictions.npz") as file:
        # Not compressed, since that takes long and gains little on real numbers.
        np.savez(file, predictions=scores.argmax(2).numpy(), scores=scores.numpy())
    if scored.distrusted is not None:
        _write_pairs(folder / "distrusted.csv", after, scored.distrusted)
    if "predictions" in exports:
        _write_predictions(folder / "predictions.csv", dataset, scores.argmax(2))
    if "graph" in exports:
        _write_pairs(folder / "poisoned_edges.csv", after, after.graph.edges)
        if attacked.changes.new_nodes or len(attacked.changes.labels):
            _write_labels(folder / "poisoned_labels.csv", after)
        for name, matrix in (("adjacency", after.graph.adjacency), ("features", after.graph.x)):
            with atomic(folder / f"poisoned_{name}.npz") as file:
                sp.save_npz(file, sp.csr_matrix(matrix.to_scipy()))


def _write_pairs(path: Path, dataset: Dataset, pairs: torch.Tensor) -> None:
    names = node_names(dataset)
    write_csv(path, ["source", "target"], ((names[a], names[b]) for a, b in pairs.tolist()))


def _write_labels(path: Path, dataset: Dataset) -> None:
    classes = [*class_names(dataset), ""]
    labels = (classes[label] for label in dataset.labels.tolist())
    write_csv(path, ["id", "label"], zip(node_names(dataset), labels, strict=True))


def _write_predictions(path: Path, dataset: Dataset, predictions: torch.Tensor) -> None:
    classes = [*class_names(dataset), ""]
    parts = np.full(dataset.graph.num_nodes, "", dtype=object)
    for name in ("train", "val", "test"):
        parts[getattr(dataset.split, name).numpy()] = name
    vote = predictions.mode(0).values
    agreement = (predictions == vote).double().mean(0).tolist()
    labels, votes = ([classes[index] for index in column.tolist()] for column in (dataset.labels, vote))
    rows = zip(node_names(dataset), parts, labels, votes, agreement, strict=True)
    write_csv(path, ["id", "split", "label", "prediction", "share_of_runs"], rows)


def write_model(folder: Path, scored: Scored, schema: Schema, results: dict[str, Any]) -> None:
    """`results` are the job's metric and scores."""
    runs = scored.predictor
    if not isinstance(runs, TrainedRuns):
        raise InputError("export=[model] is for a model that graphsiege trains, and this one is trained already")
    try:
        files = model_files(SavedModel(runs, schema, {name: results[name] for name in RESULTS}))
    except InputError as reason:
        log.warning("Only %s is exported: %s", CHECKPOINT_FILE, reason)
        files = {CHECKPOINT_FILE: best_run(runs)}
    write_files(folder, files)
