"""From a job's attack and scores to the numbers in its record."""

from typing import Any

import torch

from graphsiege.analysis import statistics
from graphsiege.graph.dataset import Dataset
from graphsiege.metrics.accuracy import Accuracy
from graphsiege.pipeline.attack import Attacked, PlannedAttack
from graphsiege.pipeline.scoring import Scored


def measure(dataset: Dataset, plan: PlannedAttack, attacked: Attacked, clean: Scored, scored: Scored) -> dict[str, Any]:
    """Fields of the record. `dataset` is on the CPU, like the scores."""
    metric, test, changes, found = plan.goal.metric, dataset.split.test, attacked.changes, attacked.found
    labels = dataset.labels[test]
    val_score = metric(scored.val_scores, scored.val_labels)
    return {
        "edge_flips": len(changes.edges),
        "feature_flips": len(changes.features),
        "new_nodes": changes.new_nodes,
        "label_flips": len(changes.labels),
        "test_score": metric(scored.scores[test], labels).tolist(),
        "clean_score": metric(clean.scores[test], labels).tolist(),
        # A few validation nodes may lack the class that the metric is about.
        "val_score": val_score.tolist() if val_score.isfinite().all() else [],
        "test_accuracy": Accuracy()(scored.scores[test], labels).tolist(),
        "val_accuracy": Accuracy()(scored.val_scores, scored.val_labels).tolist(),
        "attack_seconds": found.seconds,
        "attack_cached": found.cached,
        "attack_details": found.details,
        "job_cached": scored.cached and (found.cached or not plan.attacker.searches or not plan.budget),
        "statistics": _statistics(dataset, plan, attacked, clean, scored),
        "versions": scored.versions | dataset.identity,
    }


def _statistics(
    dataset: Dataset, plan: PlannedAttack, attacked: Attacked, clean: Scored, scored: Scored
) -> dict[str, Any]:
    after, edges = attacked.dataset.to("cpu"), attacked.changes.edges.cpu()
    found = statistics.graph_statistics(dataset, after, edges)
    found |= statistics.class_statistics(scored.scores, dataset, plan.goal.metric)
    found |= statistics.clean_statistics(clean.scores, dataset)
    if plan.targets:
        targets = plan.targets.nodes.cpu()
        found |= statistics.target_statistics(scored.scores, dataset.labels, targets)
        found["clean_target_accuracy"] = Accuracy()(clean.scores[targets], dataset.labels[targets]).tolist()
    if scored.distrusted is not None:
        found |= statistics.detection_statistics(scored.distrusted, after.graph, edges)
    if attacked.found.queries:
        found["queries"] = attacked.found.queries
    found["data_notes"] = list(dataset.notes)
    if dataset.graph.directed and plan.victim and not plan.victim.defender.follows_direction:
        found["data_notes"].append("This defender knows no direction, and reads every edge both ways.")
    return found


def is_measurable(dataset: Dataset, plan: PlannedAttack) -> bool:
    """Whether the test nodes have the classes that the metric needs."""
    labels = dataset.labels[dataset.split.test]
    even = torch.full((len(labels), 1, dataset.num_classes), 1 / dataset.num_classes, device=labels.device)
    return bool(plan.goal.metric(even, labels).isfinite().all())
