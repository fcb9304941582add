"""Which jobs an audit runs. Methods are chosen by their estimated cost on the graph, and the choice is put in words."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, PositiveFloat, PositiveInt

from graphsiege.attacks.attacker import Attacker
from graphsiege.attacks.metattack import Metattack
from graphsiege.attacks.peega import Peega
from graphsiege.attacks.peega_parallel import PeegaParallel
from graphsiege.attacks.random import RandomFlips
from graphsiege.attacks.rules import Rules
from graphsiege.data.names import node_names
from graphsiege.defenses.defender import Defender
from graphsiege.defenses.gnat import Gnat
from graphsiege.defenses.mlp import Mlp
from graphsiege.errors import InputError
from graphsiege.graph.dataset import Dataset
from graphsiege.graph.flips import budget_for
from graphsiege.pipeline.limits import Limits
from graphsiege.settings import Settings
from graphsiege.store.audit_file import AuditFile

CONTROL = "mlp"
# Past these, GNAT's exact views take minutes to build or to train on.
EXACT_TWO_HOP_ENTRIES = 2_000_000
EXACT_NEIGHBOUR_NODES = 20_000
BOUNDED_NEIGHBOURS = 16


@dataclass
class AuditPlan:
    """Methods go by the names of their config files."""

    attacks: dict[str, tuple[Attacker, list[float]]] = field(default_factory=dict)
    defenses: dict[str, Defender] = field(default_factory=dict)
    choices: list[str] = field(default_factory=list)


def _seconds_per_flip(dataset: Dataset) -> dict[str, tuple[Attacker, float]]:
    """Rough costs on two cores. They depend on sizes alone, so a graph gets the same audit on every machine."""
    graph, train = dataset.graph, len(dataset.split.train)
    table, entries = graph.num_nodes * train, len(graph.x.values) + 2 * graph.num_edges
    inner = train * min(train, 2 * graph.num_features)
    return {
        "peega": (Peega(), 0.006 + 4e-9 * table + 1e-7 * graph.num_edges),
        "metattack": (Metattack(), 0.025 + 1e-8 * table + 2e-10 * train * entries + 1.2e-7 * inner),
    }


class AuditSettings(Settings):
    rates: Annotated[tuple[PositiveFloat, ...], Field(min_length=1)] = (0.02, 0.05, 0.1, 0.2)
    points: PositiveFloat = 5.0
    """The loss of accuracy that the verdict asks about."""
    min_edits: PositiveInt | None = None
    """The audit is failed if fewer edits than this are found to cost that much."""
    seconds_per_attack: PositiveFloat = 45.0
    """An exact attack runs only at the rates that it is expected to reach in this time."""

    def plan(self, dataset: Dataset, model: str, limits: Limits | None = None, seed: int = 0) -> AuditPlan:
        """`model` is the name of the audited defender."""
        graph, plan = dataset.graph, AuditPlan()
        # Largest first, so that the smaller greedy attacks are prefixes of a stored one.
        rates = sorted({rate for rate in self.rates if budget_for(rate, graph)}, reverse=True)
        # A flip between two capped nodes uses up both, so only half of the bound can always be spent.
        reach = Rules(graph, (limits or Limits()).resolve(dataset, seed)).possible_edge_flips() // 2
        if rates and budget_for(rates[0], graph) > reach:
            top = math.ceil(1e9 * reach / graph.num_edges) / 1e9
            rates = [top] * (reach > 0) + [rate for rate in rates if budget_for(rate, graph) < reach]
            plan.choices.append(f"The budgets stop at {reach:,} edits, which the constraints are sure to allow.")
        if not rates:
            raise InputError(f"on {graph.num_edges} edges, the audit's rates and constraints allow not a single edit")
        plan.attacks["random"] = RandomFlips(), rates
        for name, (attacker, seconds) in _seconds_per_flip(dataset).items():
            fitting = [rate for rate in rates if budget_for(rate, graph) * seconds <= self.seconds_per_attack]
            if fitting:
                plan.attacks[name] = attacker, fitting
            if fitting != rates:
                extent = f"stops at rate {fitting[0]:g}" if fitting else "is left out"
                full = budget_for(rates[0], graph) * seconds
                plan.choices.append(
                    f"{name} {extent}: all rates would take about {full:,.0f} s (audit.seconds_per_attack)."
                )
        if plan.attacks.get("peega", (None, []))[1] != rates:
            plan.attacks["peega_parallel"] = PeegaParallel(), rates
            plan.choices.append("peega_parallel, which approximates PEEGA, covers all rates.")
        defenses = {"gnat": Gnat(**self._view_bounds(dataset, plan.choices)), CONTROL: Mlp()}
        plan.defenses = {name: defense for name, defense in defenses.items() if name != model}
        plan.choices.insert(0, f"Attacks: {', '.join(plan.attacks)}. Models: {', '.join([model, *plan.defenses])}.")
        return plan

    @staticmethod
    def _view_bounds(dataset: Dataset, choices: list[str]) -> dict[str, Any]:
        graph, bounds = dataset.graph, dict[str, Any]()
        if (graph.adjacency @ graph.degree[:, None].float()).clamp(max=graph.num_nodes).sum() > EXACT_TWO_HOP_ENTRIES:
            bounds["max_reach"] = BOUNDED_NEIGHBOURS
            choices.append(f"GNAT's two-hop view is bounded to {BOUNDED_NEIGHBOURS} sampled nodes for each node.")
        if graph.num_nodes > EXACT_NEIGHBOUR_NODES:
            bounds["neighbour_search"] = "approximate"
            choices.append("GNAT's feature view uses approximate neighbours.")
        return bounds

    def save(self, folder: Path, dataset: Dataset, model: str, plan: AuditPlan) -> None:
        AuditFile(
            model=model,
            control=CONTROL,
            points=self.points,
            min_edits=self.min_edits,
            choices=plan.choices,
            node_ids=list(node_names(dataset)),
            class_names=list(dataset.class_names or map(str, range(dataset.num_classes))),
            edges=dataset.graph.edges.numpy(),
            labels=dataset.labels.numpy(),
            train=dataset.split.train.numpy(),
        ).save(folder)
