"""An audit's jobs in the terms of the command line. The job is what runs; its config and command are read off it."""

import json
import re
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from graphsiege.attacks.precomputed import Precomputed
from graphsiege.attacks.victim import Victim
from graphsiege.cli.defaults import Config, with_defaults
from graphsiege.cli.grids import Point
from graphsiege.cli.tracking import tracked
from graphsiege.pipeline.audit.bench import Entrance
from graphsiege.pipeline.job import Job
from graphsiege.settings import Settings
from graphsiege.store.drafts import published
from graphsiege.store.record import Record

# A setting of one of these parts is the audit's own, and means nothing to a single job.
OF_THE_AUDIT = ("experiment", "audit")
OF_THE_MODEL = ("defender", "cleaner", "tuning")
# What Hydra reads as text without quotes.
_PLAIN = re.compile(r"(?!(true|false|null|inf|nan)$)[a-z_/][\w/.-]*", re.IGNORECASE | re.ASCII)


def is_about(key: str, *parts: str) -> bool:
    return key.lstrip("+~").partition(".")[0] in parts


@dataclass
class CommandLine(Entrance):
    base: Job
    """What the user described, without an attacker."""
    named: dict[str, Job]
    """The same with each attacker that they listed."""
    typed: Point
    folder: Path

    def run(self, job: Job, folder: Path, victim: Victim) -> Record:
        return tracked(job, folder, self.folder.name, victim)

    def described(self, job: Job, number: int) -> tuple[Job, str]:
        config = dict(self.base.config)
        typed = {key: value for key, value in self.typed.items() if not is_about(key, *OF_THE_AUDIT)}
        # The experiment has a default model of its own.
        typed.setdefault("defender", self.base.names.defender.partition("+")[0])
        changes = self._attacker(job, config, typed) | self._defender(job, config, typed)
        changes |= self._targets(job, config, typed) | self._setting(job)
        for key, value in changes.items():
            config = _with(config, key, value)
        typed |= {key: _as_override(value) for key, value in changes.items()}
        command = ["graphsiege", *(f"{key}={value}" for key, value in typed.items())]
        if self._reads_own_config:
            command = ["graphsiege-rerun", str(self.folder / str(number))]
        return job.replace(config=with_defaults(config)), shlex.join(command)

    @property
    def _reads_own_config(self) -> bool:
        """Whether the user's own YAML files may hold settings, so that the overrides do not say it all."""
        flags = ("--config-", "-cd", "-cn", "-cp", "hydra.searchpath")
        return self.typed.get("experiment") != "audit" or any(text.startswith(flags) for text in sys.argv)

    def _attacker(self, job: Job, config: Config, typed: Point) -> Config:
        """Like the next two, it chooses the option in `config` and `typed`, and returns the settings to put on it."""
        name, attacker = job.names.attacker, job.attack.attacker
        if name in self.named and attacker == self.named[name].attack.attacker:
            config["attacker"], typed["attacker"] = self.named[name].config["attacker"], name
            return {}
        if isinstance(attacker, Precomputed):
            attacker = attacker.replace(path=published(attacker.path))
        return _choose("attacker", name, attacker, config, typed)

    def _defender(self, job: Job, config: Config, typed: Point) -> Config:
        base, name = self.base, job.names.defender
        if name == base.names.defender:
            return {}
        config["tuning"] = {"grid": {}, "grids": {}, "runs": None}
        if name.startswith(f"{base.names.defender}+"):
            _drop(typed, "tuning")
            return _differences("defender", job.defender, base.defender)
        _drop(typed, *OF_THE_MODEL)
        return _choose("defender", name.partition(" ")[0], job.defender, config, typed)

    def _targets(self, job: Job, config: Config, typed: Point) -> Config:
        targets, given = job.attack.targets, self.base.attack.targets
        if targets is None:
            config["targets"] = None
            _drop(typed, "targets")
            return {}
        if given is None:
            return _choose("targets", targets.select, targets, config, typed)
        return _differences("targets", targets, given)

    def _setting(self, job: Job) -> Config:
        def of(each: Job) -> Config:
            attack = each.attack
            return {
                "mode": attack.mode,
                "budget": attack.budget,
                "goal.hide": attack.hide,
                "constraints.controlled_class": attack.limits.controlled_class,
                "inductive": each.inductive,
                "runs": each.runs,
                "export": list(each.export),
            }

        # The experiment has a number of runs of its own, so the command must name it.
        given = of(self.base) | {"runs": None}
        return {key: value for key, value in of(job).items() if value != given[key]}


def _drop(typed: Point, *parts: str) -> None:
    for key in [key for key in typed if is_about(key, *parts)]:
        del typed[key]


def _choose(group: str, name: str, method: Settings, config: Config, typed: Point) -> Config:
    _drop(typed, group)
    kind = type(method)
    config[group], typed[group] = {"_target_": f"{kind.__module__}.{kind.__name__}"}, name
    return {f"{group}.{key}": value for key, value in method.changed().items()}


def _differences(group: str, method: Settings, original: Settings) -> Config:
    before, after = original.changed(), method.changed()
    # The audit takes away only what is None by default, such as a checkpoint.
    return {f"{group}.{key}": after.get(key) for key in before | after if before.get(key) != after.get(key)}


def _with(config: Config, key: str, value: Any) -> Config:
    first, _, rest = key.partition(".")
    return config | {first: _with(config[first], rest, value) if rest else value}


def _as_override(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_as_override, value))}]"
    if not isinstance(value, str):
        return json.dumps(value)
    if _PLAIN.fullmatch(value):
        return value
    # In quotes, Hydra reads a backslash as an escape only in front of a quote.
    escaped = re.sub(r'(\\*)("|$)', lambda found: 2 * found[1] + ('\\"' if found[2] else ""), value)
    return '"' + escaped.replace("${", "\\${") + '"'
