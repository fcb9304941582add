"""Measurements of graphs, flips and predictions. They may read every label; unlabelled nodes are left out."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from graphsiege.data.check import homophily
from graphsiege.data.names import class_names
from graphsiege.graph.dataset import Dataset
from graphsiege.graph.goal import margins
from graphsiege.graph.graph import Graph, pair_keys
from graphsiege.metrics.accuracy import Accuracy
from graphsiege.metrics.counted import count_outcomes
from graphsiege.metrics.macro_f1 import MacroF1
from graphsiege.metrics.metric import Metric

# Past this, the table of label similarities would be most of a record.
MAX_COMPARED_CLASSES = 50


def _share(mask: Tensor) -> float | None:
    return mask.double().mean().item() if len(mask) else None


def flip_kinds(attacked: Dataset, edges: Tensor) -> dict[str, int]:
    """Flipped pairs by whether they add or delete, within or across classes (Fig. 2)."""
    ends, deleted = attacked.labels[edges], ~attacked.graph.has_edges(edges)
    known, same = (ends >= 0).all(1), ends[:, 0] == ends[:, 1]
    actions = {"add": ~deleted, "delete": deleted}
    relations = {"same": known & same, "different": known & ~same, "unlabelled": ~known}
    return {f"{a}_{r}": int((act & rel).sum()) for a, act in actions.items() for r, rel in relations.items()}


def label_similarity(graph: Graph, labels: Tensor, num_classes: int) -> list[list[float]]:
    """For two classes, the mean cosine between their nodes' histograms of neighbour labels (Sec. IV-A)."""
    members = one_hot(labels + 1, num_classes + 1)[:, 1:].to(graph.adjacency.values)
    histograms = normalize(graph.adjacency @ members)
    means = members.T @ histograms / members.sum(0).clamp(min=1)[:, None]
    return (means @ means.T).tolist()


def graph_statistics(dataset: Dataset, attacked: Dataset, flipped: Tensor) -> dict[str, Any]:
    graph, labels, split = dataset.graph, dataset.labels, dataset.split
    statistics = {
        "nodes": graph.num_nodes,
        "edges": graph.num_edges,
        "features": graph.num_features,
        "classes": dataset.num_classes,
        "class_names": class_names(dataset),
        "train_nodes": len(split.train),
        "val_nodes": len(split.val),
        "test_nodes": len(split.test),
        "test_class_sizes": torch.bincount(labels[split.test], minlength=dataset.num_classes).tolist(),
        "clean_homophily": homophily(graph, labels),
        "homophily": homophily(attacked.graph, attacked.labels),
        "flip_kinds": flip_kinds(attacked, flipped),
        "flips_at_training_nodes": _share(torch.isin(flipped, split.train).any(1)),
    }
    if dataset.num_classes <= MAX_COMPARED_CLASSES:
        statistics["label_similarity"] = label_similarity(attacked.graph, attacked.labels, dataset.num_classes)
    return statistics


def recalls(scores: Tensor, dataset: Dataset) -> list[float | None]:
    """Of each class on the test nodes, as a mean over the runs."""
    test = dataset.split.test
    by_class = count_outcomes(scores[test], dataset.labels[test]).recalls.mean(0).tolist()
    return [None if math.isnan(recall) else recall for recall in by_class]


def class_statistics(scores: Tensor, dataset: Dataset, metric: Metric) -> dict[str, Any]:
    """On the test nodes, from probabilities [nodes, runs, classes]."""
    test = dataset.split.test
    labels, shares = dataset.labels[test], scores.new_tensor(dataset.class_sizes) / sum(dataset.class_sizes)
    # What a model scores that gives every node the same answer.
    constant = shares.expand(len(test), 1, -1)
    return {
        "macro_f1": MacroF1()(scores[test], labels).tolist(),
        "recall": recalls(scores, dataset),
        "majority_accuracy": Accuracy()(constant, labels).item(),
        "majority_score": metric(constant, labels).item(),
    }


def clean_statistics(scores: Tensor, dataset: Dataset) -> dict[str, Any]:
    """From the probabilities before the attack, so that a table can set them beside those after it."""
    test = dataset.split.test
    return {
        "clean_accuracy": Accuracy()(scores[test], dataset.labels[test]).tolist(),
        "clean_macro_f1": MacroF1()(scores[test], dataset.labels[test]).tolist(),
        "clean_recall": recalls(scores, dataset),
    }


def target_statistics(scores: Tensor, labels: Tensor, targets: Tensor) -> dict[str, Any]:
    accuracy = Accuracy()(scores[targets], labels[targets])
    return {
        "target_nodes": targets.tolist(),
        "target_accuracy": accuracy.tolist(),
        "success_rate": (1 - accuracy).tolist(),
        "target_margins": margins(scores[targets], labels[targets]).mean(1).tolist(),
    }


def detection_statistics(distrusted: Tensor, attacked: Graph, flipped: Tensor) -> dict[str, Any]:
    """How well a defender's distrusted edges match those that the attacker added."""
    added = pair_keys(flipped[attacked.has_edges(flipped)], attacked.num_nodes)
    flagged = pair_keys(distrusted, attacked.num_nodes)
    return {
        "distrusted_edges": len(flagged),
        "distrust_precision": _share(torch.isin(flagged, added)) if len(added) else None,
        "distrust_recall": _share(torch.isin(added, flagged)),
    }
