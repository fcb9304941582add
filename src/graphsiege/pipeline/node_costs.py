"""`export=[node_costs]`: what it costs to change each of the goal's nodes alone, at test time."""

from pathlib import Path
from typing import Any

from graphsiege.attacks.probe.node_costs import node_costs
from graphsiege.data.names import node_names
from graphsiege.graph.goal import Goal
from graphsiege.numerics.randomness import generator, sample_indices
from graphsiege.pipeline.attack import PlannedAttack
from graphsiege.store.spreadsheet import write_csv

NODE_COSTS_FILE = "node_costs.csv"
MOST_EDITS = 10
# Each node takes a few queries, so the sample is smaller on a graph with more nodes and edges than this.
QUICK_SIZE = 50_000
FEWEST_NODES, MOST_NODES = 40, 200


def write_node_costs(folder: Path, plan: PlannedAttack) -> list[dict[str, Any]]:
    """For a sample of the nodes that the victim gets right. Returns the same for the record, by node numbers."""
    assert plan.victim
    dataset, predictor = plan.dataset, plan.victim.predictor()
    graph, nodes = dataset.graph, plan.goal.nodes if plan.goal.specific else dataset.split.test
    nodes = nodes[predictor.mean_probabilities(graph).argmax(1)[nodes] == dataset.labels[nodes]]
    affordable = MOST_NODES * QUICK_SIZE // (graph.num_nodes + graph.num_edges)
    count = min(len(nodes), MOST_NODES, max(FEWEST_NODES, affordable))
    nodes = nodes[sample_indices(len(nodes), count, generator(plan.seed)).to(nodes.device)].sort().values
    goal = Goal(nodes, dataset.labels[nodes])
    costs = node_costs(predictor, graph, goal, plan.constraints, plan.seed, MOST_EDITS) if count else []

    names = node_names(dataset)
    lines: list[list[object]] = []
    for cost in costs:
        if cost.edits is None:
            lines.append([names[cost.node], "", "", "", ""])
            continue
        for (source, target), is_edge in zip(cost.edits.tolist(), graph.has_edges(cost.edits).tolist(), strict=True):
            lines.append([names[cost.node], cost.cost, names[source], names[target], "remove" if is_edge else "add"])
    write_csv(folder / NODE_COSTS_FILE, ["id", "cost", "source", "target", "action"], lines)
    return [{"node": cost.node, "edits": None if cost.edits is None else cost.edits.tolist()} for cost in costs]
