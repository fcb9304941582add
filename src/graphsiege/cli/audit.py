"""The jobs of `experiment=audit`."""

from collections.abc import Callable
from pathlib import Path

from graphsiege.cli.config import build_job
from graphsiege.cli.grids import Axes, Point, as_text, points
from graphsiege.errors import InputError
from graphsiege.store.record import Record

_OF_THE_MODEL = ("defender", "cleaner", "tuning")


def plan_jobs(asked: Axes, record_of: Callable[[Point], Record], folder: Path) -> list[Point]:
    """The command line describes the data, the model and the attacker's limits. It may narrow rates and attackers."""
    from graphsiege.pipeline.audit import AuditSettings

    asked = dict(asked)
    rates, attackers = asked.pop("rate.value", None), asked.pop("attacker", None)
    if swept := [key for key, values in asked.items() if len(values) > 1]:
        raise InputError(f"an audit is of one model on one graph, so {swept[0]} takes one value")
    (base,) = points(asked)
    own = {key: value for key, value in base.items() if not key.startswith("attacker.")}
    record = record_of(own | {"attacker": "none"})
    settings = AuditSettings(**record.config["audit"] | ({"rates": rates} if rates else {}))
    job = build_job(record)
    dataset = job.load()
    plan = settings.plan(dataset, record.defender, job.attack.limits, job.attack.seed)
    attacks = {name: rates for name, (_, rates) in plan.attacks.items()}
    if attackers:
        attacks = dict.fromkeys(attackers, attacks["random"])
        plan.choices.append(f"As asked, the attacks run are: {', '.join(attackers)}.")
    settings.save(folder, dataset, record.defender, plan)
    print(*plan.choices, sep="\n", end="\n\n", flush=True)

    shared = {key: value for key, value in own.items() if not key.lstrip("+~").startswith(_OF_THE_MODEL)}
    models = [own] + [
        shared | {"defender": name} | {f"defender.{key}": as_text(value) for key, value in defense.changed().items()}
        for name, defense in plan.defenses.items()
    ]
    tweaks = {key: value for key, value in base.items() if key not in own}
    attacked = [
        {"attacker": name, "rate.value": str(rate)} | tweaks for name, rates in attacks.items() for rate in rates
    ]
    return [model | attack for attack in [{"attacker": "none"}, *attacked] for model in models]
