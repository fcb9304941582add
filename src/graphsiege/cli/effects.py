"""A setting on the command line has an effect on some job of the command, or it is refused."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from graphsiege.cli.grids import Axes
from graphsiege.errors import InputError
from graphsiege.settings import Settings

if TYPE_CHECKING:
    from graphsiege.pipeline.job import Job

BUDGET_KEYS = ("rate.value", "budget")
_UNSET = {"null", "{}", "[]"}


def own_budget(job: Job) -> str | None:
    """Why the job takes neither a rate nor a budget, if it does not."""
    attack = job.attack
    if not attack.attacker.takes_budget:
        return "the attack's edits are fixed"
    if attack.targets or attack.attacker.needs_targets:
        return "targets.budget sets the flips of a targeted attack"
    return None


def _of_part(prefix: str, part: object) -> dict[str, str]:
    if not isinstance(part, Settings):
        return {}
    return {f"{prefix}.{name}": cause for name, cause in part.all_idle_settings().items()}


def _of_defender(job: Job) -> dict[str, str]:
    from graphsiege.defenses.defender import Defender
    from graphsiege.defenses.tuning import candidates

    if not job.tuning:
        return _of_part("defender", job.defender) | {"tuning": f"it has no grid for {job.names.defender}"}
    idle: dict[str, str] = {}
    # A mistake in the grid fails the job, with its own message.
    with suppress(InputError):
        if isinstance(job.defender, Defender):
            first, *others = (_of_part("defender", each) for _, each in candidates(job.defender, job.tuning))
            idle = {key: cause for key, cause in first.items() if all(key in other for other in others)}
    tuned = [f"defender.{key}" for key in job.tuning]
    if useless := [key for key in tuned if key in idle]:
        idle["tuning"] = f"{useless[0]} is not used: {idle[useless[0]]}"
    return idle | dict.fromkeys(tuned, "tuning chooses it")


def idle_settings(job: Job) -> dict[str, str]:
    """The keys of the config that have no effect on the job, each with the cause."""
    parts = {"dataset": job.dataset, "attacker": job.attack.attacker, "targets": job.attack.targets}
    idle = _of_defender(job)
    for prefix, part in parts.items():
        idle |= _of_part(prefix, part)
    if cause := own_budget(job):
        idle |= dict.fromkeys(("rate", "budget"), cause)
    if job.accelerator == "cpu":
        idle["trainer.gpu_index"] = "the job runs on the CPU"
    if job.config["seed"] not in (job.attack.seed, job.model_seed):
        idle["seed"] = "attack_seed and model_seed are both set"
    return idle


def _without_variety(job: Job) -> dict[str, str]:
    """Scripts give these to every job, which is harmless. Sweeping one would pass copies off as different jobs."""
    attack = job.attack
    found: dict[str, str] = {}
    if job.defender.is_trained:
        found |= dict.fromkeys(("runs", "model_seed"), "the model is trained already")
    if not (attack.attacker.searches or attack.targets or attack.limits.controlled_share):
        found["attack_seed"] = "the attack draws nothing"
    threat = attack.attacker.threat
    if not (threat.changes_edges or threat.adds_nodes):
        found |= dict.fromkeys(("constraints.add_only", "constraints.protected_edges"), "the attack changes no edge")
    if not (threat.changes_features or threat.adds_nodes):
        found["constraints.fixed_features"] = "the attack changes no feature"
    if found.keys() >= {"model_seed", "attack_seed"}:
        found["seed"] = "the model is trained already and the attack draws nothing"
    return found


def _causes(key: str, idle: dict[str, str]) -> Iterator[str]:
    """A key is also idle if the block that it is in is."""
    return (cause for name, cause in idle.items() if f"{key}.".startswith(f"{name}."))


def refuse_idle(asked: Axes, jobs: Sequence[Job]) -> None:
    """`asked` is the command line: the values that it gives to each key."""
    idle = [idle_settings(job) for job in jobs]
    idle_if_swept = [_without_variety(job) | found for job, found in zip(jobs, idle, strict=True)]
    for written, values in asked.items():
        key = written.lstrip("+")
        causes = [next(_causes(key, found), None) for found in (idle_if_swept if len(values) > 1 else idle)]
        if causes and all(causes) and not set(values) <= _UNSET:
            raise InputError(f"{key.removesuffix('.value')} would have no effect, since {causes[0]}; leave it out")
