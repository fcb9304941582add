"""The one gate through which an attacker's perturbation reaches the data."""

import math

import torch

from graphsiege.attacks.threat import ThreatModel
from graphsiege.graph.changes import Changes
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.dataset import Dataset
from graphsiege.graph.perturbations.contract import Perturbation, require
from graphsiege.graph.valid_rows import categories, keeps_categories
from graphsiege.graph.value_ranges import ValueRanges
from graphsiege.numerics.memory import block_rows


def checked_apply(
    dataset: Dataset,
    perturbation: Perturbation,
    budget: float = math.inf,
    constraints: Constraints | None = None,
    feature_cost: float = 1.0,
    threat: ThreatModel | None = None,
) -> tuple[Dataset, Changes]:
    """The attacked data and how it differs, or a `ContractError` that says which rule is broken."""
    require(isinstance(perturbation, Perturbation), f"it is a {type(perturbation).__name__}, and no Perturbation")
    if perturbation.origin:
        perturbation.origin.require(dataset)
    perturbation = perturbation.to(dataset.graph.device)
    perturbation.check(dataset, constraints or Constraints())
    attacked = perturbation.applied_to(dataset)
    changes = Changes.between(dataset, attacked)
    spent = max(perturbation.cost(feature_cost), len(changes.edges))
    require(spent <= budget, f"it costs {float(spent):g}, and the budget is {budget}")
    require(not torch.isin(changes.labels, dataset.split.test).any(), "a test label changes")
    require(attacked.graph.x.values.isfinite().all(), "a feature is not finite")
    if threat and not threat.any_values:
        _require_valid_values(dataset, attacked, changes)
    return (attacked if changes else dataset), changes


def _require_valid_values(clean: Dataset, attacked: Dataset, changes: Changes) -> None:
    x = attacked.graph.x
    new_nodes = torch.arange(clean.graph.num_nodes, x.shape[0], device=x.device)
    nodes = torch.cat([changes.features[:, 0].unique(), new_nodes])
    if not len(nodes):
        return
    ranges, columns = ValueRanges.of(clean.graph.x), torch.arange(x.shape[1], device=x.device)
    if changes.new_nodes:
        groups = categories(clean.graph, clean.encoding)
        require(keeps_categories(x.rows(new_nodes).dense, groups), "a new node has not exactly one word of a category")
    for some in nodes.split(block_rows(x.shape[1])):
        rows = x.rows(some).dense
        require(torch.equal(ranges.nearest(columns, rows), rows), "a feature gets a value that its column cannot have")
