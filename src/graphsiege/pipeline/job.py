"""One job, from its settings to its record. The command line, sweeps, audits and Python all run it."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Literal

from pydantic import NonNegativeInt, PositiveInt
from pytorch_lightning.loggers import Logger

from graphsiege.attacks.victim import Victim
from graphsiege.data.names import class_names
from graphsiege.data.source import Source
from graphsiege.defenses.defender import Defender
from graphsiege.defenses.trained import Trained
from graphsiege.defenses.tuning import Grid
from graphsiege.errors import InputError
from graphsiege.graph.dataset import Dataset
from graphsiege.metrics.auto import AutoMetric
from graphsiege.metrics.metric import Metric
from graphsiege.pipeline.attack import Attack, PlannedAttack
from graphsiege.pipeline.exports import Export, write_model, write_outputs
from graphsiege.pipeline.loading import loaded
from graphsiege.pipeline.measure import is_measurable, measure
from graphsiege.pipeline.node_costs import write_node_costs
from graphsiege.pipeline.saving.schema import Schema
from graphsiege.pipeline.scoring import train_and_score, tuned
from graphsiege.settings import Seed, Settings
from graphsiege.store.failure import failed
from graphsiege.store.folder import paths_in, replacing
from graphsiege.store.record import Record
from graphsiege.training.trainer import TrainerOptions, choose_device


class Names(Settings):
    """What tables call a job's parts."""

    dataset: str = "graph"
    attacker: str = "attacker"
    defender: str = "model"


class Job(Settings):
    """One cell of a table."""

    dataset: Source | Dataset
    attack: Attack
    defender: Defender | Trained
    metric: Metric = AutoMetric()
    inductive: bool = False
    """The test nodes and their edges are absent during training."""
    runs: PositiveInt = 10
    model_seed: Seed = 0
    split_seed: Seed | None = None
    tuning: Grid = {}
    tuning_runs: PositiveInt | None = None
    """For each point of the grid. None: as many as `runs`."""
    accelerator: Literal["auto", "cpu", "gpu"] = "auto"
    gpu_index: NonNegativeInt = 0
    data_dir: Path | None = None
    cache_dir: Path | None = None
    """None: nothing is read from a cache or written to one."""
    export: tuple[Export, ...] = ()
    names: Names = Names()
    config: dict[str, Any] = {}
    """The command line's config, which goes into the record as it is."""

    def run(self, folder: Path, logger: Logger | None = None, victim: Victim | None = None) -> Record:
        """Returns the record, also if the job fails. A failed job never replaces a finished one in the folder.

        Jobs that differ only in their attack can share a `victim`, which is then trained on the clean data once.
        """
        with replacing(folder, "job", self.inputs()) as draft:
            return self._recorded(draft.path, logger, victim)

    def inputs(self) -> set[Path]:
        """The files and folders that its settings name."""
        return paths_in([self.dataset, self.attack, self.defender])

    def tuned(self, victim: Victim, dataset: Dataset) -> tuple[Victim, dict[str, Any] | None]:
        return tuned(victim, dataset, self.tuning, self.tuning_runs or self.runs, self.cache_dir)

    def _recorded(self, folder: Path, logger: Logger | None, victim: Victim | None) -> Record:
        record = self.planned_record()
        try:
            victim = victim or self.victim(self.load())
            plan = self.attack.plan(victim.dataset, victim, self.metric, self.data_dir)
            record = record.model_copy(update=_described(plan))
            results = self._carry_out(victim, plan, folder, logger)
            record = record.model_copy(update=results | {"status": "ok", "reason": None})
        except Exception as error:
            record = failed(record, folder, error)
        record.save(folder)
        return record

    def _carry_out(self, untuned: Victim, plan: PlannedAttack, folder: Path, logger: Logger | None) -> dict[str, Any]:
        dataset = untuned.dataset.to("cpu")
        self._refuse_early(dataset, untuned, plan)
        cache, silently = self.cache_dir, TrainerOptions(untuned.dataset.graph.device)
        logged = replace(silently, logger=logger)

        # Choose the victim first, so that an attack which studies it meets the model that is scored.
        clean_victim, tuning = self.tuned(untuned, untuned.dataset)
        attacked = replace(plan, victim=clean_victim).run(cache)

        victim = clean_victim
        if attacked.changes and plan.mode == "poisoning" and not plan.studies_victim:
            # The attack does not depend on the settings, and a poisoned defender has only poisoned data to tune on.
            victim, tuning = self.tuned(untuned, attacked.dataset)
        scored = train_and_score(victim, attacked, logged, cache, keep_model="model" in self.export)
        clean = train_and_score(clean_victim, None, silently, cache) if attacked.changes else scored

        results = measure(dataset, plan, attacked, clean, scored)
        if "node_costs" in self.export:
            results["statistics"]["node_costs"] = write_node_costs(folder, replace(plan, victim=clean_victim))
        write_outputs(folder, dataset, plan, attacked, scored, self.export)
        if "model" in self.export:
            write_model(folder, scored, Schema.of(dataset, self.dataset), results | {"metric": plan.goal.metric.name})
        return results | {"tuning": tuning, "train_seconds": scored.seconds + (tuning["seconds"] if tuning else 0)}

    def _refuse_early(self, dataset: Dataset, victim: Victim, plan: PlannedAttack) -> None:
        """What would otherwise fail after the attack and the training."""
        if not is_measurable(dataset, plan):
            raise InputError(f"the test nodes lack a class that {plan.goal.metric.name} needs")
        if "model" in self.export and self.defender.is_trained:
            raise InputError("export=[model] is for a model that graphsiege trains, and this one is trained already")
        if "node_costs" in self.export:
            victim.require_other_graphs()

    def load(self) -> Dataset:
        if isinstance(self.dataset, Dataset):
            return self.dataset
        return loaded(self.dataset, self.data_dir, self.split_seed)

    def victim(self, dataset: Dataset) -> Victim:
        """On the job's device, and not yet trained."""
        # A job's time must not depend on what earlier jobs derived from the graph, such as GNAT's feature view.
        dataset = dataset.with_graph(dataset.graph.uncached()).to(choose_device(self.accelerator, self.gpu_index))
        if self.defender.is_trained:
            dataset = dataset.with_graph(dataset.graph.as_given())
        metric = dataset.metric(self.metric, self.attack.hidden_class(dataset))
        return Victim(dataset, self.defender, self.runs, self.model_seed, metric, self.inductive)

    def planned_record(self) -> Record:
        """All that is known before the job runs."""
        attack, defender = self.attack, self.defender
        parts = {"attacker": attack.attacker, "defender": defender, "constraints": attack.limits}
        changed = {f"{part}.{name}": value for part, item in parts.items() for name, value in item.changed().items()}
        return Record(
            status="failed",
            reason="the job did not finish",
            **dict(self.names),
            rate=attack.rate,
            budget=attack.budget,
            mode=attack.mode or attack.mode_against(defender.is_trained),
            inductive=self.inductive,
            trained=defender.is_trained,
            learns_from_validation=defender.learns_from_validation,
            independent_runs=defender.independent_runs,
            changed_settings=changed,
            config=self.config,
        )


def _described(plan: PlannedAttack) -> dict[str, Any]:
    """The fields of the record that the plan decides."""
    metric, hidden = plan.goal.metric, plan.goal.hidden
    return {
        "generated": plan.dataset.generated,
        "rate": plan.rate,
        "budget": plan.budget,
        "targets": plan.targets and plan.targets.text,
        "threat": asdict(plan.attacker.threat),
        "metric": metric.name,
        "higher_is_better": metric.higher_is_better,
        "hidden_class": None if hidden is None else class_names(plan.dataset)[hidden],
    }
