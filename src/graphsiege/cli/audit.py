"""The jobs of `experiment=audit`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from graphsiege.cli.grids import Axes, Point, as_text, points
from graphsiege.cli.startup import load_pipeline
from graphsiege.errors import InputError

_OF_THE_MODEL = ("defender", "cleaner", "tuning")


def plan_jobs(asked: Axes, job_of: Callable[[Point], Any], folder: Path) -> list[Point]:
    """The command line describes the data, the model and the attacker's limits. It may narrow rates and attackers."""
    load_pipeline()
    from graphsiege.pipeline.audit import AuditSettings

    asked = dict(asked)
    rates = asked.pop("rate.value", None)
    attackers = [name for name in asked.pop("attacker", []) if name != "none"]
    if swept := [key for key, values in asked.items() if len(values) > 1]:
        raise InputError(f"an audit is of one model on one graph, so {swept[0]} takes one value")
    (base,) = points(asked)
    tweaks = {key: value for key, value in base.items() if key.lstrip("+~").startswith("attacker.")}
    own = {key: value for key, value in base.items() if key not in tweaks}
    job = job_of(own | {"attacker": "none"})
    settings = AuditSettings(**job.config["audit"] | ({"rates": rates} if rates else {}))
    named = {name: job_of(base | {"attacker": name}).attack.attacker for name in attackers}
    dataset = job.load()
    plan = settings.plan(dataset, job.names.defender, job.attack.limits, job.attack.seed, named)
    settings.save(folder, dataset, plan)
    print(*plan.choices, sep="\n", end="\n\n", flush=True)

    shared = {key: value for key, value in own.items() if not key.lstrip("+~").startswith(_OF_THE_MODEL)}
    models = {plan.model: own} | {
        name: shared | {"defender": name} | {f"defender.{key}": as_text(value) for key, value in item.changed().items()}
        for name, item in plan.defenses.items()
    }
    return [
        models[defender] | {"attacker": attacker} | ({"rate.value": str(rate)} | tweaks if rate else {})
        for attacker, rate, defender in plan.jobs()
    ]
