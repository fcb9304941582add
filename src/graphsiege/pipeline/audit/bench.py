"""Where an audit's jobs are made, run and kept."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from graphsiege.analysis.audit.finding import Finding, clean_trial
from graphsiege.analysis.audit.threats import THREATS
from graphsiege.analysis.audit.trials import STEP_KEY, Step, Trial
from graphsiege.attacks.attacker import Attacker
from graphsiege.attacks.precomputed import Precomputed
from graphsiege.attacks.victim import Victim
from graphsiege.defenses.defender import Defender
from graphsiege.defenses.trained import Trained
from graphsiege.metrics.accuracy import Accuracy
from graphsiege.numerics.archive import open_npz
from graphsiege.pipeline.audit.guessing import beats_guessing
from graphsiege.pipeline.audit.plan import AuditPlan
from graphsiege.pipeline.audit.progress import Progress
from graphsiege.pipeline.audit.settings import AuditSettings
from graphsiege.pipeline.audit.trimming import can_be_trimmed, trimmed
from graphsiege.pipeline.job import Job
from graphsiege.store.flips_file import FLIPS_FILE, StoredFlips, read_flips, save_flips
from graphsiege.store.record import Record

TRIMMED_FOLDER = "trimmed"
# Jobs of these kinds take their edits from a file in the audit's folder.
STORED_KINDS = ("trimmed", "replayed")


class Model(NamedTuple):
    name: str
    defender: Defender | Trained


class Entrance:
    """What differs between the command line and Python."""

    def described(self, job: Job, number: int) -> tuple[Job, str]:
        """The job with the config for its record, and the command that runs it again."""
        return job, f"verdict.rerun({number})"

    def run(self, job: Job, folder: Path, victim: Victim) -> Record:
        return job.run(folder, victim=victim)


@dataclass(eq=False)
class Bench:
    plan: AuditPlan
    settings: AuditSettings
    folder: Path
    entrance: Entrance
    progress: Progress
    jobs: list[Job] = field(default_factory=list)
    trials: list[Trial] = field(default_factory=list)
    _victims: dict[tuple[str, bool, int], Victim] = field(default_factory=dict)

    @property
    def audited(self) -> Model:
        return Model(self.plan.job.names.defender, self.plan.job.defender)

    def finding(self, model: Model, threat: str) -> Finding | None:
        return Finding.of(self.trials, model.name, threat, self.settings.points)

    def job_of(self, trial: Trial) -> Job:
        return self.jobs[self.trials.index(trial)]

    def clean(self, model: Model, threat: str) -> Trial:
        """Runs once for all threats of one mode."""
        if trial := clean_trial(self.trials, model.name, threat):
            return trial
        with self.progress.job(f"{model.name} without an attack, for {threat}"):
            return self._run(self._job(model, threat), Step(kind="clean", threat=threat))

    def search(self, model: Model, threat: str, name: str, attacker: Attacker, budget: int) -> Trial:
        job = self._job(model, threat, name, attacker)
        attack, targets = job.attack, job.attack.targets
        if attacker.takes_budget and targets:
            each = budget // self.plan.campaigns[threat].budgets.step
            attack = attack.replace(targets=targets.replace(budget=each))
        elif attacker.takes_budget:
            attack = attack.replace(budget=budget)
        with self.progress.job(f"{threat} of {model.name} by {name}, budget {budget:,}"):
            step = Step(kind="search", threat=threat, attacker=name)
            return self._run(job.replace(attack=attack), step)

    def node_costs(self) -> Trial:
        job = self._job(self.audited, "evasion")
        with self.progress.job(f"the cost of each node of {self.audited.name}"):
            step = Step(kind="node_costs", threat="evasion")
            return self._run(job.replace(export=("node_costs",)), step)

    def replay(self, model: Model, trial: Trial) -> Trial:
        """Lets another model meet the edits of a trial."""
        step = trial.step.model_copy(update={"kind": "replayed", "budget": trial.budget})
        with self.progress.job(f"{step.threat} of {model.name}, replayed"):
            return self._run(self._stored_job(model, str(step.threat), trial.folder / FLIPS_FILE), step)

    def trim(self, finding: Finding, trial: Trial) -> None:
        """Adds a trial with as few of this one's edits as still cost the points, if that is fewer."""
        job = self.job_of(trial)
        victim = self._victim(job)
        with open_npz(trial.folder / FLIPS_FILE) as arrays:
            stored = read_flips(arrays, victim.dataset)
        if not can_be_trimmed(stored.perturbation):
            return
        aim = job.attack.plan(victim.dataset, victim, job.metric, job.data_dir)
        nodes, metric = (aim.targets.nodes, Accuracy()) if aim.targets else (aim.dataset.split.test, aim.goal.metric)

        def is_enough(scores: Tensor) -> bool:
            return finding.is_far_below(metric.merit(scores[nodes], aim.dataset.labels[nodes]).mean().item())

        attack = stored.perturbation.to(aim.dataset.graph.device)
        kept = trimmed(attack, aim.dataset, victim.predictor(), aim.goal, is_enough)
        if kept is None or (finding.cheapest and kept.cost() >= finding.cheapest.edits):
            return
        path = self.folder / TRIMMED_FOLDER / f"{len(self.trials)}.npz"
        save_flips(path, StoredFlips(kept, targets=stored.targets), victim.dataset)
        step = trial.step.model_copy(update={"kind": "trimmed"})
        self._run(self._stored_job(self.audited, finding.threat, path), step)

    def _job(self, model: Model, threat: str, name: str = "none", attacker: Attacker | None = None) -> Job:
        job, mode = self.plan.job, THREATS[threat].mode
        changes = {
            "defender": model.defender,
            "attack": job.attack.replace(attacker=attacker or job.attack.attacker, mode=mode),
            "names": job.names.replace(attacker=name, defender=model.name),
            "tuning": job.tuning if model.name == self.audited.name else {},
        }
        if mode == "evasion" and not model.defender.is_trained:
            # What is deployed is one set of weights, and an attack on several at once would flatter it.
            changes |= {"runs": 1, "inductive": job.inductive or self.plan.is_inductive}
        return job.replace(**changes)

    def _stored_job(self, model: Model, threat: str, path: Path) -> Job:
        job = self._job(model, threat, "precomputed", Precomputed(path=path))
        # The file names its targets itself.
        return job.replace(attack=job.attack.replace(targets=None))

    def _victim(self, job: Job) -> Victim:
        """Shared by all jobs that train one model in one way."""
        key = (job.names.defender, job.inductive, job.runs)
        if key not in self._victims:
            # Only the audited model is needed again once another has its turn.
            self._victims = {k: v for k, v in self._victims.items() if k[0] in (self.audited.name, key[0])}
            victim = job.victim(self.plan.dataset)
            self._victims[key] = job.tuned(victim, victim.dataset)[0]
        return self._victims[key]

    def _run(self, planned: Job, step: Step) -> Trial:
        number = len(self.trials)
        folder, victim = self.folder / str(number), self._victim(planned)
        job, command = self.entrance.described(planned, number)
        step = step.model_copy(update={"command": command})
        job = job.replace(config=job.config | {STEP_KEY: step.model_dump()})
        record = self.entrance.run(job, folder, victim)
        is_guessing = step.kind == "clean" and record.status == "ok" and not _beats_guessing(folder, victim)
        self.jobs.append(job)
        self.trials.append(Trial(folder, record, step, self.plan.job.attack.targets is not None, not is_guessing))
        return self.trials[-1]


def _beats_guessing(folder: Path, victim: Victim) -> bool:
    with open_npz(folder / "predictions.npz") as arrays:
        scores = torch.from_numpy(arrays["scores"]).transpose(0, 1)
    return beats_guessing(scores, victim.dataset, victim.dataset.metric(victim.metric))
