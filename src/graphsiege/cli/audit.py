"""The jobs of `experiment=audit`."""

from collections.abc import Callable
from pathlib import Path

from graphsiege.cli.config import build_job
from graphsiege.cli.grids import Axes, Point, as_text, points
from graphsiege.cli.startup import load_pipeline
from graphsiege.errors import InputError
from graphsiege.store.record import Record

_OF_THE_MODEL = ("defender", "cleaner", "tuning")


def plan_jobs(asked: Axes, record_of: Callable[[Point], Record], folder: Path) -> list[Point]:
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
    record = record_of(own | {"attacker": "none"})
    settings = AuditSettings(**record.config["audit"] | ({"rates": rates} if rates else {}))
    named = {name: build_job(record_of(base | {"attacker": name})).attack.attacker for name in attackers}
    job = build_job(record)
    dataset = job.load()
    plan = settings.plan(dataset, record.defender, job.attack.limits, job.attack.seed, named)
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
