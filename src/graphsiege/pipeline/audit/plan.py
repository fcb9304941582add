"""What an audit will try, chosen from the graph's size and the model's kind, and that choice in words."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

from graphsiege.analysis.audit.threats import THREATS
from graphsiege.attacks.attacker import Attacker
from graphsiege.attacks.auto import Auto
from graphsiege.attacks.direct import DirectAttacker
from graphsiege.attacks.inject import Inject
from graphsiege.attacks.label_flip import LabelFlip
from graphsiege.attacks.none import NoAttack
from graphsiege.attacks.rules import Rules
from graphsiege.attacks.shift import Shift
from graphsiege.data.names import class_names
from graphsiege.errors import InputError
from graphsiege.graph.dataset import Dataset
from graphsiege.graph.flips import budget_for
from graphsiege.graph.graph import Graph
from graphsiege.metrics.auto import is_imbalanced
from graphsiege.metrics.metric import rarest_class
from graphsiege.pipeline.attack import PlannedAttack
from graphsiege.pipeline.audit.budgets import Budgets, two_digits
from graphsiege.pipeline.audit.effort import QUICK_EFFORT, Effort
from graphsiege.pipeline.audit.settings import AuditSettings
from graphsiege.pipeline.job import Job
from graphsiege.pipeline.targets import Targets

DEFAULT_THREATS = ("evasion", "injection", "poisoning")
OWN_ATTACKERS: dict[str, tuple[str, type[DirectAttacker]]] = {
    "evasion": ("auto", Auto),
    "injection": ("inject", Inject),
    "poisoning": ("auto", Auto),
    "shift": ("shift", Shift),
    "label_flip": ("label_flip", LabelFlip),
}
# Without rates, the search ends at this share of the edges, or at this many edits for each node aimed at.
TOP_RATE, TOP_PER_NODE = 0.2, 20
# The first budget is this many times the nodes that must turn, so that it mostly suffices, and can then serve twice:
# to be cut down to the edits that are needed, and to compare the defenses.
HEADROOM = 5

Attackers = Mapping[str, Attacker]


@dataclass(frozen=True)
class Campaign:
    """How one threat is tested."""

    attackers: dict[str, Attacker]
    quick_attackers: dict[str, Attacker]
    """The same with less effort, for the first bound and for comparing models."""
    thorough_attackers: dict[str, Attacker]
    """The same with more effort, for the search on which a pass rests."""
    budgets: Budgets

    def in_words(self, threat: str) -> str:
        named = ", ".join(_described(name, attacker) for name, attacker in self.attackers.items())
        return f"{threat.capitalize()} is tested by {named}, with budgets up to {self.budgets.top:,}."


@dataclass(frozen=True)
class AuditPlan:
    job: Job
    """The audited model with no attacker, and with the attacker's goal and limits."""
    dataset: Dataset
    graph: Graph
    """As the audited model sees it."""
    is_inductive: bool
    """Whether a model that we train meets the attacks after training on nodes that it has not seen."""
    campaigns: dict[str, Campaign]
    untested: dict[str, str]
    effort: Effort
    choices: list[str]

    @classmethod
    def of(cls, job: Job, settings: AuditSettings, asked: Attackers) -> AuditPlan:
        """`asked` replace the audit's own attackers."""
        if job.attack.rate is not None or job.attack.budget is not None:
            raise InputError("an audit searches for its budgets; use audit.rates or audit.min_edits to name one")
        choices: list[str] = []
        dataset = job.load()
        job = _with_goal(job, dataset, settings, asked, choices)
        victim = job.victim(dataset)
        aim = job.attack.plan(victim.dataset, victim, job.metric, job.data_dir)
        effort = Effort(dataset.graph.num_nodes + dataset.graph.num_edges, settings.seconds_per_attack)
        attackers = _sorted_by_threat(job, settings, asked) if asked else _own_attackers(job, settings, effort)
        campaigns = {}
        for threat, own in attackers.items():
            budgets = _budgets(threat, job, aim, settings, effort.refinements(threat))
            if asked:
                campaigns[threat] = Campaign(own, own, own, budgets)
            else:
                quick, thorough = (_own(threat, each(threat)) for each in (effort.quick, effort.thorough))
                campaigns[threat] = Campaign(own, quick, thorough, budgets)
        choices += [campaign.in_words(threat) for threat, campaign in campaigns.items()]
        if any(campaign.quick_attackers != campaign.attackers for campaign in campaigns.values()):
            choices.append(
                f"A search for a first bound, or only to compare defenses, has effort={QUICK_EFFORT} at most."
            )
        untested = {t: _why_not(t, job, settings, bool(asked)) for t in THREATS if t not in campaigns}
        # With nothing but their IDs, nodes that were not seen cannot be told apart.
        is_inductive = settings.inductive and not dataset.graph.has_identity_features
        if is_inductive and not job.defender.is_trained and any(THREATS[t].mode == "evasion" for t in campaigns):
            choices.append("Attacks after training meet one model, which was trained without the test nodes.")
        return cls(job, dataset, aim.dataset.graph, is_inductive, campaigns, untested, effort, choices)


def _described(name: str, attacker: Attacker) -> str:
    settings = ", ".join(f"{key}={value}" for key, value in attacker.changed().items())
    return f"{name} ({settings})" if settings else name


def _with_goal(job: Job, dataset: Dataset, settings: AuditSettings, asked: Attackers, choices: list[str]) -> Job:
    attack = job.attack.replace(attacker=NoAttack())
    if attack.targets is None and any(attacker.needs_targets for attacker in asked.values()):
        # All are then scored on the same nodes.
        attack = attack.replace(targets=Targets())
    has_goal = attack.hide is not None or attack.targets is not None
    if not has_goal and settings.hide_rare_class and is_imbalanced(dataset.class_sizes):
        attack = attack.replace(hide=class_names(dataset)[rarest_class(dataset.class_sizes)])
        choices.append(f"The class {attack.hide} is rare, so the attacker's goal is to hide it.")
    if attack.hide is not None and not attack.limits.names_controlled_nodes:
        attack = attack.replace(limits=attack.limits.replace(controlled_class=attack.hide))
        choices.append(f"The attacker acts from the nodes that are labelled {attack.hide}.")
    return job.replace(attack=attack)


def _obstacle(threat: str, job: Job) -> str | None:
    """Why this model cannot meet the threat."""
    mode = THREATS[threat].mode
    if mode == "poisoning" and job.defender.is_trained:
        return "the model came trained"
    if mode == "evasion" and not job.defender.predicts_on_other_graphs:
        return "the model predicts only on the graph that it trains on"
    if job.attack.mode not in (None, mode):
        return f"mode={job.attack.mode} leaves it out"
    return None


def _why_not(threat: str, job: Job, settings: AuditSettings, has_own_list: bool) -> str:
    if obstacle := _obstacle(threat, job):
        return obstacle
    return "the list of attackers has none for that" if has_own_list else "audit.threats does not ask for that"


def _own_attackers(job: Job, settings: AuditSettings, effort: Effort) -> dict[str, dict[str, Attacker]]:
    for asked in settings.threats or ():
        if obstacle := _obstacle(asked, job):
            raise InputError(f"audit.threats asks for {asked}, but {obstacle}")
    wanted: tuple[str, ...] = settings.threats or DEFAULT_THREATS
    possible = [threat for threat in wanted if _obstacle(threat, job) is None]
    if not possible:
        raise InputError(f"no threat is left to test: {_obstacle(DEFAULT_THREATS[0], job)}")
    return {threat: _own(threat, effort.of(threat)) for threat in THREATS if threat in possible}


def _own(threat: str, effort: float) -> dict[str, Attacker]:
    name, kind = OWN_ATTACKERS[threat]
    return {name: kind(effort=effort)}


def _sorted_by_threat(job: Job, settings: AuditSettings, asked: Attackers) -> dict[str, dict[str, Attacker]]:
    attackers: dict[str, dict[str, Attacker]] = {threat: {} for threat in THREATS}
    for name, attacker in asked.items():
        threats = [t for t in _threats_of(attacker, job) if settings.threats is None or t in settings.threats]
        if not threats:
            raise InputError(f"{name} tests none of audit.threats; leave out one of the two settings")
        for threat in threats:
            attackers[threat][name] = attacker
    return {threat: own for threat, own in attackers.items() if own}


def _threats_of(attacker: Attacker, job: Job) -> list[str]:
    if isinstance(attacker, Auto):
        return [threat for threat in ("evasion", "poisoning") if _obstacle(threat, job) is None]
    own = [threat for threat, (_, kind) in OWN_ATTACKERS.items() if isinstance(attacker, kind)]
    if own and (obstacle := _obstacle(own[0], job)):
        raise InputError(f"{OWN_ATTACKERS[own[0]][0]} cannot be part of this audit, since {obstacle}")
    return own or [job.attack.replace(attacker=attacker).mode_against(job.defender.is_trained)]


def _budgets(threat: str, job: Job, aim: PlannedAttack, settings: AuditSettings, refinements: int) -> Budgets:
    graph, split = aim.dataset.graph, aim.dataset.split
    aimed = len(aim.goal.nodes if aim.goal.specific else split.test)
    if aim.targets:
        assert job.attack.targets
        if settings.rates:
            raise InputError("rates would have no effect on an audit with targets; targets.budget limits the flips")
        most = aimed * (job.attack.targets.budget or TOP_PER_NODE)
        return _within(most, [], aimed, settings, refinements, step=aimed)
    # A flip between two capped nodes uses up both, so only half of the bound can always be spent.
    reach = math.ceil(Rules(graph, aim.constraints).possible_edge_flips() / 2)
    unit = {"shift": graph.num_nodes, "label_flip": len(split.train) + len(split.val)}.get(threat, graph.num_edges)
    fixed = [budget for rate in settings.rates if (budget := min(reach, budget_for(rate, unit)))]
    top = min(reach, aimed if threat == "shift" else budget_for(TOP_RATE, unit), TOP_PER_NODE * aimed)
    top = max(fixed, default=0) if settings.rates else top
    if not top:
        raise InputError(f"on {graph.num_edges} edges, the audit's rates and constraints allow not a single edit")
    # A point of a metric that averages over the classes takes more of one class's nodes.
    classes = 1 if aim.goal.hidden is None else aim.dataset.num_classes
    # An attacker that acts from one class alone needs more edits for each node.
    headroom = HEADROOM if aim.goal.hidden is None else 2 * HEADROOM
    first = two_digits(headroom * classes * aimed * settings.points / 100)
    return _within(top, fixed, first, settings, refinements)


def _within(
    top: int, fixed: list[int], first: float, settings: AuditSettings, refinements: int, step: int = 1
) -> Budgets:
    if settings.min_edits:
        fixed = [*fixed, step * math.ceil(settings.min_edits / step)]
    largest_first = tuple(sorted(set(fixed), reverse=True))
    return Budgets(largest_first, min(top, math.ceil(first)), max([top, *fixed]), refinements, step)
