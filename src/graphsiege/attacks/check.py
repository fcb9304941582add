"""The one gate through which an attacker's flips reach a graph."""

import torch
from torch import Tensor

from graphsiege.attacks.rules import Rules
from graphsiege.errors import ContractError
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.flips import Flips
from graphsiege.graph.graph import Graph, pair_keys


def _require(condition: Tensor | bool, problem: str) -> None:
    if not condition:
        raise ContractError(f"the flips are not valid: {problem}")


def _distinct(keys: Tensor) -> bool:
    return len(keys.unique()) == len(keys)


def checked_apply(
    graph: Graph,
    flips: Flips,
    budget: float = float("inf"),
    constraints: Constraints | None = None,
    feature_cost: float = 1.0,
) -> Graph:
    """The attacked graph, or a `ContractError` that says which rule the flips break."""
    flips = flips.to(graph.device)
    edges, entries = flips.edges, flips.features
    for part in (edges, entries):
        _require(part.dtype == torch.long and part.shape[1:] == (2,), "they must be [k, 2] int64 tensors")
    nodes, columns = entries.T
    touched = torch.cat([edges.flatten(), nodes])
    _require(((touched >= 0) & (touched < graph.num_nodes)).all(), "a node does not exist")
    _require(((columns >= 0) & (columns < graph.num_features)).all(), "a feature column does not exist")
    _require((edges[:, 0] != edges[:, 1]).all(), "one is a self-loop")
    _require(_distinct(pair_keys(edges, graph.num_nodes)), "a pair flips twice")
    _require(_distinct(nodes * graph.num_features + columns), "a feature flips twice")

    rules = Rules(graph, constraints or Constraints())
    _require(rules.allows(edges).all(), "an edge flip is against the constraints")
    _require(rules.controlled[nodes].all(), "a feature changes at a node that the attacker does not control")
    _require(rules.free_columns[columns].all(), "a fixed feature column changes")
    if flips.values is None:
        _require(rules.flippable_columns[columns].all(), "a feature column that is not binary flips")
    else:
        _require(flips.values.shape == nodes.shape, "there must be one new value for each feature entry")
    rules.record(flips)
    _require((rules.room >= 0).all(), "a node takes part in more flips than it may")

    if not len(touched):
        return graph
    attacked = flips.apply(graph)
    spent = Flips.between(graph, attacked).cost(feature_cost)
    _require(spent <= budget, f"they cost {float(spent):g}, and the budget is {budget}")
    return attacked
