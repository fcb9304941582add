"""The nodes that give way first, and the edits that do it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from graphsiege.analysis.audit.results import Results
from graphsiege.analysis.audit.trials import Trial
from graphsiege.store.audit_file import AuditFile

LISTED = 10
COSTS_SHOWN = (1, 3, 10)
# A prediction counts as lost only if this share of the runs loses it, which retraining alone rarely does.
CLEAR_SHARE = 0.8


@dataclass(frozen=True, eq=False)
class FragileNode:
    node: int
    name: str
    prediction: str
    neighbours: int
    edits: list[str]
    """Those that change it alone, or else those of a larger attack that touch it."""
    trial: Trial

    @property
    def is_alone(self) -> bool:
        return self.trial.step.kind == "node_costs"


def node_costs_trial(results: Results) -> Trial | None:
    return next((trial for trial in results.trials if trial.step.kind == "node_costs" and trial.is_done), None)


def _costs(trial: Trial) -> list[dict]:
    """Of nodes that the model gets right. `edits` is None where none were found."""
    return trial.record.statistics["node_costs"]


def node_cost_shares(trial: Trial) -> tuple[int, dict[int, float]]:
    """How many nodes were attacked, and the share that gave way within each number of edits."""
    costs = _costs(trial)
    sizes = [len(cost["edits"]) for cost in costs if cost["edits"]]
    return len(costs), {most: sum(size <= most for size in sizes) / max(1, len(costs)) for most in COSTS_SHOWN}


def fragile_nodes(results: Results) -> list[FragileNode]:
    if results.clean is None:
        return []
    audit, predicted = results.audit, results.clean.array("predictions.npz", "predictions")[0]
    if trial := node_costs_trial(results):
        cheapest = sorted((cost for cost in _costs(trial) if cost["edits"]), key=lambda cost: len(cost["edits"]))
        chosen = [(cost["node"], cost["edits"], trial) for cost in cheapest[:LISTED]]
    else:
        chosen = _first_to_change(results)
    degree = np.bincount(audit.edges.ravel(), minlength=len(audit.labels))
    return [
        FragileNode(
            node,
            audit.node_ids[node],
            audit.class_names[predicted[node]],
            int(degree[node]),
            [_edit_text(audit, *pair) for pair in pairs],
            trial,
        )
        for node, pairs, trial in chosen
    ]


def _first_to_change(results: Results) -> list[tuple[int, list[list[int]], Trial]]:
    """Among the nodes outside the training set on which all clean runs agree, rightly if the label is known."""
    audit, attacks, lost = results.audit, [], []
    for finding in results.findings:
        runs = finding.clean.array("predictions.npz", "predictions")
        before = runs[0]
        steady = (runs == before).all(0) & ((audit.labels < 0) | (audit.labels == before))
        steady[audit.train] = False
        if results.hidden_class is not None:
            steady &= before == audit.class_names.index(results.hidden_class)
        for trial in finding.done:
            attacks.append(trial)
            lost.append(steady & ((trial.array("predictions.npz", "predictions") != before).mean(0) >= CLEAR_SHARE))
    if not attacks:
        return []
    changed = np.stack(lost)
    sizes = np.where(changed, np.array([trial.edits for trial in attacks])[:, None], np.inf)
    order = np.lexsort([-changed.sum(0), sizes.min(0)])
    chosen = []
    for node in order[changed[:, order].any(0)][:LISTED].tolist():
        trial = attacks[sizes[:, node].argmin()]
        flips = trial.array("flips.npz", "edges")
        chosen.append((node, flips[(flips == node).any(1)].tolist(), trial))
    return chosen


def _edit_text(audit: AuditFile, source: int, target: int) -> str:
    names = [audit.node_ids[end] if end < len(audit.node_ids) else "a new node" for end in (source, target)]
    is_edge = (audit.edges == ((source, target) if audit.directed else sorted((source, target)))).all(1).any()
    return f"{'remove' if is_edge else 'add'} {names[0]} {'→' if audit.directed else '–'} {names[1]}"
