"""One job, from its settings to its folder."""

import logging
from pathlib import Path
from typing import Any, Literal

from pydantic import NonNegativeInt, PositiveInt
from pytorch_lightning.loggers import Logger

from graphsiege.data.downloads import default_data_dir
from graphsiege.data.source import Source
from graphsiege.defenses.defender import Defender
from graphsiege.errors import NotApplicable
from graphsiege.graph.dataset import Dataset
from graphsiege.pipeline import exports
from graphsiege.pipeline.attack import Attack, AttackPlan
from graphsiege.pipeline.evaluation import Evaluation, evaluate
from graphsiege.pipeline.poison import PoisonCallback
from graphsiege.pipeline.tuning import Grid, candidates
from graphsiege.settings import Seed, Settings
from graphsiege.store.cache import content_key, locked_entry
from graphsiege.store.failure import recorded
from graphsiege.store.record import Record, clear_job
from graphsiege.training.trainer import TrainerOptions, choose_device

log = logging.getLogger(__name__)
# The data set of the last job, which the next one in a sweep mostly shares.
_latest: dict[str, Dataset] = {}


class Job(Settings):
    """One cell of a table."""

    dataset: Source | Dataset
    attack: Attack
    defender: Defender
    runs: PositiveInt = 10
    model_seed: Seed = 0
    split_seed: Seed | None = None
    tuning: Grid = {}
    accelerator: Literal["auto", "cpu", "gpu"] = "auto"
    gpu_index: NonNegativeInt = 0
    data_dir: Path | None = None
    cache_dir: Path | None = None
    """None: nothing is read from a cache or written to one."""
    export: tuple[exports.Export, ...] = ()

    def run(self, folder: Path, record: Record, logger: Logger | None = None) -> Record:
        """Fills in `record`, which brings the names, and saves it, also if the job fails."""
        clear_job(folder, [getattr(self.attack.attacker, "path", None)])
        with recorded(record, folder):
            record.mode = self.attack.resolved_mode
            record.changed_settings = self._changed_settings()
            device = choose_device(self.accelerator, self.gpu_index)
            candidates(self.defender, self.tuning)
            dataset = self.load()
            record.generated = dataset.generated
            plan = self.attack.plan(dataset, self.defender, self.runs, self.model_seed, self.data_dir)
            record.rate, record.budget = plan.rate, plan.budget
            record.targets, record.threat = plan.targets_text, plan.threat
            if record.mode == "evasion" and not self.defender.inductive:
                raise NotApplicable("it learns the graph that it trains on, so it cannot predict on another")
            poison = PoisonCallback(self.attack, cache_dir=self.cache_dir, plan=plan)
            evaluation = self._evaluate(dataset, plan, poison, TrainerOptions(device, logger, [poison]))
            exports.write_outputs(folder, dataset, evaluation, plan.feature_cost, self.export)
            for name, value in evaluation.measured.items():
                setattr(record, name, value)
            record.statistics["data_notes"] = list(dataset.notes)
        return record

    def load(self) -> Dataset:
        if isinstance(self.dataset, Dataset):
            return self.dataset
        key = content_key(self.dataset, self.data_dir or default_data_dir(), self.split_seed)
        if key not in _latest:
            _latest.clear()
            _latest[key] = dataset = self.dataset.load(self.data_dir, self.split_seed)
            if dataset.notes:
                log.info("Data check:\n%s\n", "\n".join(f"  {note}" for note in dataset.notes))
        return _latest[key]

    def _evaluate(
        self, dataset: Dataset, plan: AttackPlan, poison: PoisonCallback, options: TrainerOptions
    ) -> Evaluation:
        mode = self.attack.resolved_mode if plan.searches or plan.given else None
        training = [self.defender, self.tuning and list(self.tuning.items()), self.runs, self.model_seed]
        key = content_key(evaluate, dataset.identity, dataset.class_names, plan.key_parts, mode, training)
        with locked_entry(self.cache_dir, "jobs", key) as entry:
            # The cache keeps no weights.
            if "model" not in self.export and (stored := entry.load()):
                evaluation = Evaluation.from_arrays(stored)
                evaluation.measured.update(job_cached=True, attack_cached=plan.searches)
                return evaluation
            evaluation = evaluate(dataset, poison, self.defender, self.tuning, self.runs, self.model_seed, options)
            entry.save(evaluation.to_arrays())
            return evaluation

    def _changed_settings(self) -> dict[str, Any]:
        parts = {
            "attacker": self.attack.attacker,
            "defender": self.defender,
            "constraints": self.attack.limits,
        }
        return {f"{part}.{name}": value for part, item in parts.items() for name, value in item.changed().items()}
