"""Measurements of graphs, flips and predictions. They may read every label; unlabelled nodes are left out."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from graphsiege.data.check import homophily
from graphsiege.data.names import class_names
from graphsiege.graph.dataset import Dataset
from graphsiege.graph.flips import Flips
from graphsiege.graph.graph import Graph, pair_keys

# Past this, the table of label similarities would be most of a record.
MAX_COMPARED_CLASSES = 50


def _share(mask: Tensor) -> float | None:
    return mask.double().mean().item() if len(mask) else None


def flip_kinds(clean: Graph, flips: Flips, labels: Tensor) -> dict[str, int]:
    """Edge flips by whether they add or delete, within or across classes (Fig. 2)."""
    ends, deleted = labels[flips.edges], clean.has_edges(flips.edges)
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


def graph_statistics(dataset: Dataset, attacked: Graph, flips: Flips) -> dict[str, Any]:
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
        "clean_homophily": homophily(graph, labels),
        "homophily": homophily(attacked, labels),
        "flip_kinds": flip_kinds(graph, flips, labels),
        "flips_at_training_nodes": _share(torch.isin(flips.edges, split.train).any(1)),
    }
    if dataset.num_classes <= MAX_COMPARED_CLASSES:
        statistics["label_similarity"] = label_similarity(attacked, labels, dataset.num_classes)
    return statistics


def accuracy(predictions: Tensor, labels: Tensor, nodes: Tensor) -> list[float]:
    """Of each run, from predictions [runs, all nodes]."""
    return (predictions[:, nodes] == labels[nodes]).double().mean(1).tolist()


def class_statistics(predictions: Tensor, dataset: Dataset) -> dict[str, Any]:
    """On the test nodes. Macro-F1 averages over the classes that occur there."""
    truth, guesses = dataset.labels[dataset.split.test], predictions[:, dataset.split.test]

    def counts(classes: Tensor) -> Tensor:
        return torch.bincount(classes, minlength=dataset.num_classes).double()

    support = counts(truth)
    hits = torch.stack([counts(truth[guess == truth]) for guess in guesses])
    f1 = 2 * hits / (support + torch.stack([counts(guess) for guess in guesses]))
    recalls = (hits / support).mean(0).tolist()
    return {
        "macro_f1": f1[:, support > 0].mean(1).tolist(),
        "recall": [recall if size else None for recall, size in zip(recalls, support, strict=True)],
        "majority_accuracy": _share(truth == counts(dataset.labels[dataset.split.train]).argmax()),
    }


def margins(probabilities: Tensor, labels: Tensor) -> Tensor:
    """The true class's probability less the best other one, from [nodes, runs, classes] to [nodes, runs]."""
    true = labels[:, None, None].expand(-1, probabilities.shape[1], 1)
    return probabilities.gather(2, true)[..., 0] - probabilities.scatter(2, true, -1).amax(2)


def target_statistics(log_probabilities: Tensor, labels: Tensor, targets: Tensor) -> dict[str, Any]:
    correct = (log_probabilities[targets].argmax(2) == labels[targets, None]).double()
    return {
        "target_nodes": targets.tolist(),
        "target_accuracy": correct.mean(0).tolist(),
        "success_rate": (1 - correct.mean(0)).tolist(),
        "target_margins": margins(log_probabilities[targets].exp(), labels[targets]).mean(1).tolist(),
    }


def detection_statistics(distrusted: Tensor, clean: Graph, flips: Flips) -> dict[str, Any]:
    """How well a defender's distrusted edges match those that the attacker added."""
    added = pair_keys(flips.edges[~clean.has_edges(flips.edges)], clean.num_nodes)
    flagged = pair_keys(distrusted, clean.num_nodes)
    return {
        "distrusted_edges": len(flagged),
        "distrust_precision": _share(torch.isin(flagged, added)) if len(added) else None,
        "distrust_recall": _share(torch.isin(added, flagged)),
    }
