"""The nodes whose prediction gives way first, and a drawing of what happened around one of them."""

from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
from matplotlib.lines import Line2D

from graphsiege.analysis.cells import Cell
from graphsiege.analysis.figures import COLOURS, MARKERS, Drawing, drawing
from graphsiege.analysis.rows import Row
from graphsiege.analysis.tables import Table
from graphsiege.numerics.archive import open_npz
from graphsiege.store.audit_file import AuditFile

LISTED = 15
DRAWN = 25
# A prediction counts as lost only if this share of the runs loses it, which retraining alone rarely does.
CLEAR_SHARE = 0.8


def _array(row: Row, file: str, name: str) -> np.ndarray:
    assert row.folder
    with open_npz(row.folder / file) as arrays:
        return arrays[name]


def fragile_nodes(audit: AuditFile, clean: Row, attacked: list[Row], folder: Path) -> tuple[Table, list[Drawing]]:
    """Among the nodes outside the training set on which all clean runs agree, rightly if the label is known.

    `attacked` goes from the fewest edits to the most.
    """
    runs = _array(clean, "predictions.npz", "predictions")
    before = runs[0]
    steady = (runs == before).all(0) & ((audit.labels < 0) | (audit.labels == before))
    steady[audit.train] = False
    afters = [_array(row, "predictions.npz", "predictions") for row in attacked]
    lost = np.stack([((after != before).mean(0) >= CLEAR_SHARE) & steady for after in afters])
    budgets, first = np.array([row.record.budget for row in attacked]), lost.argmax(0)
    order = np.lexsort([-lost.sum(0), budgets[first]])
    ranked = order[lost[:, order].any(0)][:LISTED].tolist()
    degree, body = np.bincount(audit.edges.ravel(), minlength=len(before)), {}
    for node in ranked:
        record, now = attacked[first[node]].record, np.bincount(afters[first[node]][:, node]).argmax()
        cells = [audit.class_names[before[node]], audit.class_names[now], degree[node], record.budget, record.attacker]
        body[audit.node_ids[node]] = [
            Cell.words(str(cell)) for cell in (*cells, f"{lost[:, node].sum()} of {len(lost)}")
        ]
    columns = ["clean prediction", "becomes", "neighbours", "smallest budget", "by", "attacks that change it"]
    remark = (
        "The budget is that of the whole attack, not of this node alone." if body else "No node was clearly changed."
    )
    table = Table("fragile_nodes", f"The most fragile nodes of {audit.model}", "node", columns, body, remark)
    if not ranked:
        return table, []
    flips = {node: _array(attacked[first[node]], "flips.npz", "edges") for node in ranked}
    node = next((node for node in ranked if (flips[node] == node).any()), ranked[0])
    return table, [_neighbourhood(audit, node, flips[node], before, afters[first[node]], folder)]


def _around(node: int, flips: np.ndarray, edges: np.ndarray) -> list[int]:
    """Up to `DRAWN` nodes within two hops, the nearest and the attacked ones first."""
    pairs, nodes = np.concatenate([flips, edges]), [node]
    for _ in range(2):
        nodes = list(dict.fromkeys([*nodes, *pairs[np.isin(pairs, nodes).any(1)].ravel().tolist()]))[:DRAWN]
    return nodes


def _neighbourhood(
    audit: AuditFile, node: int, flips: np.ndarray, before: np.ndarray, runs: np.ndarray, folder: Path
) -> Drawing:
    nodes, after = _around(node, flips, audit.edges), before.copy()
    after[nodes] = [np.bincount(runs[:, other]).argmax() for other in nodes]
    clean, flipped = (
        {tuple(sorted(p)) for p in pairs[np.isin(pairs, nodes).all(1)].tolist()} for pairs in (audit.edges, flips)
    )
    graph = nx.Graph(sorted(clean | flipped))
    graph.add_nodes_from(nodes)
    place = nx.kamada_kawai_layout(graph)
    lines: dict[str, dict[str, Any]] = {
        "edge": {"color": "0.65", "linewidth": 1},
        "added": {"color": "k", "linewidth": 2.2, "linestyle": "--"},
        "removed": {"color": "k", "linewidth": 1.2, "linestyle": ":"},
    }
    panels = {
        "clean": (before, {"edge": clean}),
        "attacked": (after, {"edge": clean - flipped, "added": flipped - clean, "removed": flipped & clean}),
    }
    shown = sorted({*before[nodes].tolist(), *after[nodes].tolist()})
    marks: dict[int, dict[str, Any]] = {
        c: {"marker": MARKERS[i % len(MARKERS)], "color": COLOURS[i % len(COLOURS)]} for i, c in enumerate(shown)
    }
    with drawing(folder / "neighbourhood.png", (10, 5.2)) as figure:
        for axes, (title, (classes, edges)) in zip(figure.subplots(1, 2), panels.items(), strict=True):
            for kind, pairs in edges.items():
                for a, b in pairs:
                    axes.plot(*zip(place[a], place[b], strict=True), zorder=1, **lines[kind])
            for other in nodes:
                axes.scatter(*place[other], s=330 if other == node else 70, zorder=2, **marks[classes[other]])
                axes.annotate(
                    audit.node_ids[other][:16],
                    place[other],
                    (0, 12 if other == node else 7),
                    textcoords="offset points",
                    ha="center",
                    size=7,
                )
            axes.set_title(f"{title}: predicted {audit.class_names[classes[node]]}")
            axes.set_axis_off()
        handles = [
            *(Line2D([], [], linestyle="", **mark) for mark in marks.values()),
            *(Line2D([], [], **line) for line in lines.values()),
        ]
        names = [*(f"predicted {audit.class_names[c]}" for c in shown), *lines]
        figure.legend(handles, names, loc="outside lower center", ncols=5, frameon=False)
    return Drawing(
        "neighbourhood", f"The neighbourhood of {audit.node_ids[node]}, before and after", folder / "neighbourhood.png"
    )
