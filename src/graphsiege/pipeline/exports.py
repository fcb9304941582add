"""The files in a job's folder beside its record."""

from collections.abc import Collection
from pathlib import Path
from typing import Literal

import numpy as np
import scipy.sparse as sp
import torch

from graphsiege.data.names import class_names, node_names
from graphsiege.graph.dataset import Dataset
from graphsiege.graph.flips import Flips
from graphsiege.pipeline.evaluation import Evaluation
from graphsiege.pipeline.tuning import validation_accuracy
from graphsiege.store.atomic import atomic
from graphsiege.store.flips_file import FLIPS_FILE, save_flips
from graphsiege.store.spreadsheet import write_csv
from graphsiege.training.fit import Model

Export = Literal["predictions", "graph", "model"]


def write_outputs(
    folder: Path, dataset: Dataset, evaluation: Evaluation, feature_cost: float, exports: Collection[Export]
) -> None:
    save_flips(folder / FLIPS_FILE, evaluation.flips, dataset, feature_cost)
    with atomic(folder / "predictions.npz") as file:
        np.savez_compressed(file, predictions=evaluation.predictions.numpy())
    if dataset.node_ids:
        _write_named_flips(folder, dataset, evaluation.flips)
    if evaluation.distrusted is not None:
        _write_pairs(folder / "distrusted.csv", dataset, evaluation.distrusted)
    if "predictions" in exports:
        _write_predictions(folder / "predictions.csv", dataset, evaluation.predictions)
    if "graph" in exports:
        graph = evaluation.flips.apply(dataset.graph)
        _write_pairs(folder / "poisoned_edges.csv", dataset, graph.edges)
        for name, matrix in (("adjacency", graph.adjacency), ("features", graph.x)):
            with atomic(folder / f"poisoned_{name}.npz") as file:
                sp.save_npz(file, sp.csr_matrix(matrix.to_scipy()))
    if "model" in exports and evaluation.model:
        _write_model(folder / "model.pt", evaluation.model)


def _write_pairs(path: Path, dataset: Dataset, pairs: torch.Tensor) -> None:
    names = node_names(dataset)
    write_csv(path, ["source", "target"], ((names[a], names[b]) for a, b in pairs.tolist()))


def _write_named_flips(folder: Path, dataset: Dataset, flips: Flips) -> None:
    names, graph = node_names(dataset), dataset.graph
    edges = zip(flips.edges.tolist(), graph.has_edges(flips.edges).tolist(), strict=True)
    rows = ((names[a], names[b], "remove" if present else "add") for (a, b), present in edges)
    write_csv(folder / "flips.csv", ["source", "target", "action"], rows)
    if len(flips.features):
        values = (~graph.x.has(*flips.features.T)).int() if flips.values is None else flips.values
        columns = dataset.feature_names or range(graph.num_features)
        entries = zip(flips.features.tolist(), values.tolist(), strict=True)
        changes = ((names[node], columns[column], value) for (node, column), value in entries)
        write_csv(folder / "feature_flips.csv", ["id", "column", "new_value"], changes)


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


def _write_model(path: Path, model: Model) -> None:
    """The weights of the run with the best validation accuracy."""
    runs = [(group.network, run) for group in model.groups for run in range(len(group.seeds))]
    network, run = runs[int(np.argmax(validation_accuracy(model)))]
    with atomic(path) as file:
        torch.save({name: tensor.cpu().clone() for name, tensor in network.run_state(run).items()}, file)
