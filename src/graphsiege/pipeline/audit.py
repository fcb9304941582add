"""Which jobs an audit runs. Methods are chosen by their estimated cost on the graph, and the choice is put in words."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import Field, PositiveFloat, PositiveInt

from graphsiege.attacks.adaptive.attacker import Adaptive
from graphsiege.attacks.attacker import Attacker
from graphsiege.attacks.cluster_meta import ClusterMeta
from graphsiege.attacks.metattack import Metattack
from graphsiege.attacks.peega import Peega
from graphsiege.attacks.peega_parallel import PeegaParallel
from graphsiege.attacks.precomputed import Precomputed
from graphsiege.attacks.random import RandomFlips
from graphsiege.attacks.rules import Rules
from graphsiege.data.names import class_names, node_names
from graphsiege.defenses.defender import Defender
from graphsiege.defenses.gnat import Gnat
from graphsiege.defenses.gnat_plus import GnatPlus
from graphsiege.defenses.mlp import Mlp
from graphsiege.errors import InputError
from graphsiege.graph.dataset import Dataset
from graphsiege.graph.flips import budget_for
from graphsiege.pipeline.limits import Limits
from graphsiege.settings import Settings
from graphsiege.store.audit_file import AuditFile

CONTROL, SLOW_DEFENSE, BLIND_ATTACK = "mlp", "gnat_plus", "random"
# Past these, GNAT's exact views take minutes to build or to train on.
EXACT_TWO_HOP_ENTRIES = 2_000_000
EXACT_NEIGHBOUR_NODES = 20_000
BOUNDED_NEIGHBOURS = 16
ADAPTIVE_SECONDS_PER_PAIR = 40 / 2500**2
GRADIENTS_PER_REVISION = 2.5

Attackers = Mapping[str, Attacker | Precomputed]


class AuditJob(NamedTuple):
    attacker: str
    rate: float
    defender: str


@dataclass
class AuditPlan:
    """Methods go by the names of their config files. Each attacker's rates go from the highest down."""

    model: str
    attacks: dict[str, tuple[Attacker | Precomputed, list[float]]] = field(default_factory=dict)
    defenses: dict[str, Defender] = field(default_factory=dict)
    choices: list[str] = field(default_factory=list)

    def jobs(self) -> list[AuditJob]:
        """The model meets every attack, and the defenses those that can be their worst case."""
        clean = [AuditJob("none", 0.0, defender) for defender in (self.model, *self.defenses)]
        return clean + [
            AuditJob(name, rate, defender)
            for name, (_, rates) in self.attacks.items()
            for rate in rates
            for defender in (self.model, *self.defenses)
            if defender == self.model or self._tests(defender, name, rate)
        ]

    def _tests(self, defense: str, name: str, rate: float) -> bool:
        attacker, rates = self.attacks[name]
        if defense == CONTROL:
            return isinstance(attacker, Precomputed) or attacker.threat.changes_features
        if name == BLIND_ATTACK and len(self.attacks) > 1:
            return False
        return defense != SLOW_DEFENSE or rate == rates[0]


def _seconds_per_flip(dataset: Dataset) -> dict[str, tuple[Attacker, float]]:
    """Rough costs on two cores. They depend on sizes alone, so a graph gets the same audit on every machine."""
    graph, train = dataset.graph, len(dataset.split.train)
    table, entries = graph.num_nodes * train, len(graph.x.values) + 2 * graph.num_edges
    inner = train * min(train, 2 * graph.num_features)
    return {
        "peega": (Peega(), 0.006 + 4e-9 * table + 1e-7 * graph.num_edges),
        "metattack": (Metattack(), 0.025 + 1e-8 * table + 2e-10 * train * entries + 1.2e-7 * inner),
    }


def _too_slow(outcome: str, seconds: float) -> str:
    return f"{outcome}: all rates would take about {seconds:,.0f} s (audit.seconds_per_attack)."


class AuditSettings(Settings):
    rates: Annotated[tuple[PositiveFloat, ...], Field(min_length=1)] = (0.02, 0.05, 0.1, 0.2)
    points: PositiveFloat = 5.0
    """The loss of accuracy that the verdict asks about."""
    min_edits: PositiveInt | None = None
    """The audit is failed if fewer edits than this are found to cost that much."""
    seconds_per_attack: PositiveFloat = 45.0
    """An exact or adaptive attack runs only as far as it is expected to get in this time."""

    def plan(
        self,
        dataset: Dataset,
        model: str,
        limits: Limits | None = None,
        seed: int = 0,
        attackers: Attackers | None = None,
    ) -> AuditPlan:
        """`model` is the name of the audited defender. `attackers` replace the audit's own, whatever they cost."""
        plan = AuditPlan(model)
        rates = self._possible_rates(dataset, limits or Limits(), seed, plan.choices)
        bounds = self._view_bounds(dataset, plan.choices)
        defenses = {"gnat": Gnat(**bounds), SLOW_DEFENSE: GnatPlus(**bounds), CONTROL: Mlp()}
        plan.defenses = {name: defense for name, defense in defenses.items() if name != model}
        if attackers:
            plan.attacks = {name: (attacker, rates) for name, attacker in attackers.items()}
        else:
            self._add_transferred_attacks(plan, dataset, rates)
            self._add_adaptive_attack(plan, dataset, rates)
        if SLOW_DEFENSE in plan.defenses and len(rates) > 1:
            plan.choices.append(f"{SLOW_DEFENSE} meets each attack at its highest rate only.")
        names = f"Attacks{', as asked' * bool(attackers)}: {', '.join(plan.attacks)}."
        plan.choices.insert(0, f"{names} Models: {', '.join([model, *plan.defenses])}.")
        return plan

    def _possible_rates(self, dataset: Dataset, limits: Limits, seed: int, choices: list[str]) -> list[float]:
        """Largest first, so that the smaller greedy attacks are prefixes of a stored one."""
        graph = dataset.graph
        rates = sorted({rate for rate in self.rates if budget_for(rate, graph.num_edges)}, reverse=True)
        # A flip between two capped nodes uses up both, so only half of the bound can always be spent.
        reach = Rules(graph, limits.resolve(dataset, seed)).possible_edge_flips() // 2
        if rates and budget_for(rates[0], graph.num_edges) > reach:
            top = math.ceil(1e9 * reach / graph.num_edges) / 1e9
            rates = [top] * (reach > 0) + [rate for rate in rates if budget_for(rate, graph.num_edges) < reach]
            choices.append(f"The budgets stop at {reach:,} edits, which the constraints are sure to allow.")
        if not rates:
            raise InputError(f"on {graph.num_edges} edges, the audit's rates and constraints allow not a single edit")
        return rates

    def _add_transferred_attacks(self, plan: AuditPlan, dataset: Dataset, rates: list[float]) -> None:
        graph = dataset.graph
        plan.attacks[BLIND_ATTACK] = RandomFlips(), rates
        for name, (attacker, seconds) in _seconds_per_flip(dataset).items():
            fitting = [rate for rate in rates if budget_for(rate, graph.num_edges) * seconds <= self.seconds_per_attack]
            if fitting:
                plan.attacks[name] = attacker, fitting
            if fitting != rates:
                extent = f"stops at rate {fitting[0]:g}" if fitting else "is left out"
                plan.choices.append(_too_slow(f"{name} {extent}", budget_for(rates[0], graph.num_edges) * seconds))
        if plan.attacks.get("peega", (None, []))[1] != rates:
            plan.attacks["peega_parallel"] = PeegaParallel(), rates
            plan.choices.append("peega_parallel, which approximates PEEGA, covers all rates.")
        self._add_cluster_meta(plan, dataset, rates)

    def _add_cluster_meta(self, plan: AuditPlan, dataset: Dataset, rates: list[float]) -> None:
        """It always runs, with as many of its revisions as fit. Each of its gradients costs about a Metattack flip."""
        attacker, (_, seconds) = ClusterMeta(), _seconds_per_flip(dataset)["metattack"]
        fitting = int(self.seconds_per_attack / (len(rates) * GRADIENTS_PER_REVISION * seconds))
        if fitting < attacker.revisions:
            plan.choices.append(f"cluster_meta makes {fitting} of its {attacker.revisions} revisions, to save time.")
        plan.attacks["cluster_meta"] = attacker.replace(revisions=min(fitting, attacker.revisions)), rates

    def _add_adaptive_attack(self, plan: AuditPlan, dataset: Dataset, rates: list[float]) -> None:
        """It searches anew for each model and rate, at a cost that the rate does not change."""
        plan.attacks["adaptive"] = Adaptive(), rates
        searches = sum(job.attacker == "adaptive" for job in plan.jobs())
        seconds = searches * ADAPTIVE_SECONDS_PER_PAIR * dataset.graph.num_nodes**2
        if seconds > self.seconds_per_attack:
            del plan.attacks["adaptive"]
            plan.choices.append(_too_slow("adaptive is left out", seconds))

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

    def save(self, folder: Path, dataset: Dataset, plan: AuditPlan) -> None:
        AuditFile(
            model=plan.model,
            control=CONTROL,
            points=self.points,
            min_edits=self.min_edits,
            choices=plan.choices,
            node_ids=list(node_names(dataset)),
            class_names=class_names(dataset),
            edges=dataset.graph.edges.numpy(),
            labels=dataset.labels.numpy(),
            train=dataset.split.train.numpy(),
        ).save(folder)
