"""Choosing the nodes of a targeted attack. This reads test labels; the attacker gets only the nodes."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import torch
from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor

from graphsiege.attacks.attacker import Access, Attacker
from graphsiege.attacks.objectives.surrogates import SEED_OFFSET
from graphsiege.data.names import Name, find_nodes
from graphsiege.defenses.gcn import Gcn
from graphsiege.errors import InputError
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.dataset import Dataset
from graphsiege.graph.goal import margins
from graphsiege.graph.graph import Graph
from graphsiege.numerics.randomness import generator, sample_indices
from graphsiege.settings import Settings
from graphsiege.store.cache import content_key, locked_entry


class Targets(Settings):
    """Which nodes to attack, and with how many flips each. All are attacked in one graph."""

    select: Literal["nettack", "degree", "ids"] = "nettack"
    ids: tuple[Name, ...] | Path = ()
    min_degree: NonNegativeInt = 11
    """For `degree`: every test node with at least this many neighbours."""
    budget: PositiveInt | None = None
    """Flips per target. None: what the attacker's own paper uses, which for most is the target's degree."""
    access: Access | None = None
    """Whom the attacker controls. None: what its own paper assumes."""

    def idle_settings(self) -> dict[str, str]:
        idle = super().idle_settings()
        if self.select != "degree":
            idle["min_degree"] = "it is for targets=degree"
        return idle

    def choose(self, dataset: Dataset, attacker: Attacker, seed: int) -> ChosenTargets:
        nodes = self._nodes(dataset, seed)
        each, access = self.budget or attacker.flips_per_target, self.access or attacker.target_access
        budgets = torch.full_like(nodes, each) if each else dataset.graph.degree[nodes].clamp(min=1)
        return ChosenTargets(
            nodes, budgets, access, f"{self._named(nodes)}, {each or 'degree'} flips each, {access} access"
        )

    def for_scoring(self, dataset: Dataset, seed: int) -> ChosenTargets:
        """For an attack that has been made already. A budget or access that is given is checked against it."""
        nodes = self._nodes(dataset, seed)
        if self.budget and self.access != "direct":
            raise InputError("targets.budget has an effect on a finished attack only with targets.access=direct")
        budgets = torch.full_like(nodes, self.budget or dataset.graph.num_nodes)
        return ChosenTargets(nodes, budgets, self.access, self._named(nodes))

    def _named(self, nodes: Tensor) -> str:
        rule = f"degree from {self.min_degree}" if self.select == "degree" else self.select
        return f"{len(nodes)} targets ({rule})"

    def _nodes(self, dataset: Dataset, seed: int) -> Tensor:
        test, degree = dataset.split.test, dataset.graph.degree
        if self.select == "ids":
            nodes = test.new_tensor(find_nodes(dataset, self.ids))
            if (dataset.labels[nodes] < 0).any():
                raise InputError("a target has no label, so the attack's success cannot be measured")
        elif self.ids:
            raise InputError("targets.ids is given, so set targets=ids")
        else:
            nodes = test[degree[test] >= self.min_degree] if self.select == "degree" else _forty(dataset, seed)
        if not len(nodes := nodes.unique()):
            raise InputError(f"targets={self.select} selects no node")
        return nodes


def _forty(dataset: Dataset, seed: int) -> Tensor:
    """They take a training to choose, so the jobs of one command share them."""
    with locked_entry(None, "targets", content_key(_choose_forty, dataset.identity, seed)) as entry:
        if stored := entry.load():
            return torch.from_numpy(stored["nodes"]).to(dataset.graph.device)
        nodes = _choose_forty(dataset, seed)
        entry.save({"nodes": nodes.cpu().numpy()})
        return nodes


def _choose_forty(dataset: Dataset, seed: int) -> Tensor:
    """Of the test nodes that a clean GCN gets right: the 10 surest, the 10 least sure, and 20 at random."""
    test = dataset.split.test
    probabilities = Gcn().fit(dataset.task(), seed=seed + 2 * SEED_OFFSET).log_probabilities()[test].exp()
    margin, order = margins(probabilities, dataset.labels[test])[:, 0].sort(stable=True)
    ranked = test[order[margin > 0]]
    between = ranked[10:-10]
    drawn = between[sample_indices(len(between), 20, generator(seed)).to(test.device)]
    return torch.cat([ranked[:10], ranked[-10:], drawn])


@dataclass(frozen=True, eq=False)
class ChosenTargets:
    nodes: Tensor
    """In ascending order."""
    budgets: Tensor
    access: Access | None
    text: str

    @classmethod
    def given(cls, nodes: tuple[int, ...], dataset: Dataset) -> ChosenTargets:
        """Those that a finished attack was made for."""
        targets = dataset.split.test.new_tensor(nodes).unique()
        return cls(targets, torch.zeros_like(targets), None, f"{len(targets)} targets (the attack's own)")

    def restricting(self, constraints: Constraints, graph: Graph) -> Constraints:
        """The constraints with the attacker's access to the targets added."""
        nodes = self.nodes.tolist()
        if self.access == "direct":
            return constraints.replace(quotas=list(zip(nodes, self.budgets.tolist(), strict=True)))
        if self.access == "neighbours":
            around = set(graph.undirected.adjacency.rows(self.nodes).col.tolist()) - set(nodes)
            allowed = around if constraints.controlled is None else around & set(constraints.controlled)
            return constraints.replace(controlled=sorted(allowed), untouchable=nodes)
        return constraints
