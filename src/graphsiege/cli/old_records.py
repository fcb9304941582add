"""Records from before jobs had a metric, as today's version would have written them."""

from contextlib import suppress

from graphsiege.cli.config import NAMED, build_job
from graphsiege.cli.defaults import Config
from graphsiege.cli.effects import own_budget
from graphsiege.defenses.views import ViewSettings
from graphsiege.errors import GraphsiegeError
from graphsiege.store.record import Record
from graphsiege.store.version_1 import scaled_graph

# They ran as if they had these.
LATER_SETTINGS: Config = {
    "metric": {"_target_": "graphsiege.metrics.accuracy.Accuracy"},
    "goal": {"hide": None},
    "budget": None,
    "inductive": False,
    "targets": None,
}
# Settings that only the `gnat_plus` of format version 1 had.
GONE_FROM_GNAT_PLUS = {"restarts", *ViewSettings.model_fields}


def brought_up_to_date(old: Record) -> Record:
    old = old.model_copy(update={"config": old.config | {"tuning": {"runs": None} | old.config["tuning"]}})
    if "metric" in old.config:
        return old
    config, versions = LATER_SETTINGS | old.config, dict(old.versions)
    if str(config["defender"].get("_target_")).endswith(".GnatPlus"):
        kept = {name: value for name, value in config["defender"].items() if name not in GONE_FROM_GNAT_PLUS}
        config = config | {"defender": kept}
    # What goes wrong here also fails the rerun, which then says why.
    with suppress(GraphsiegeError, OSError):
        job = build_job(config, old.model_dump(include=set(NAMED)))
        if own_budget(job):
            # Every config held a rate, also where the attack took none.
            config = config | {"rate": {"value": None}}
        dataset = job.load()
        if scaled_graph(dataset, versions.get("graph", "")):
            # The hash was of the features after scaling.
            versions["graph"] = dataset.identity["graph"]
    return old.model_copy(update={"config": config, "versions": versions})
