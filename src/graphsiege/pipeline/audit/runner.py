"""An audit from its plan to its report. The command line and Python both run it."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from graphsiege.analysis.audit.results import Results
from graphsiege.analysis.audit.trials import Trial
from graphsiege.analysis.report import Report, write_report
from graphsiege.attacks.auto import Auto
from graphsiege.attacks.precomputed import Precomputed
from graphsiege.data.names import class_names, node_names
from graphsiege.errors import GraphsiegeError, InputError
from graphsiege.pipeline.audit.bench import STORED_KINDS, Bench, Entrance, Model
from graphsiege.pipeline.audit.comparison import comparison_budget, try_defense
from graphsiege.pipeline.audit.defenses import FLOOR, defenses_to_try
from graphsiege.pipeline.audit.plan import Attackers, AuditPlan
from graphsiege.pipeline.audit.progress import Progress
from graphsiege.pipeline.audit.searches import Searches
from graphsiege.pipeline.audit.settings import AuditSettings
from graphsiege.pipeline.job import Job
from graphsiege.store.audit_file import AuditFile
from graphsiege.store.failure import ERROR_FILE
from graphsiege.store.flips_file import FLIPS_FILE
from graphsiege.store.folder import paths_in, replacing
from graphsiege.store.manifest import save_manifest
from graphsiege.store.record import Record
from graphsiege.store.reuse import reusing

log = logging.getLogger(__name__)


class Audit:
    """`job` holds the data, the model and the attacker's limits. `attackers` replace the audit's own."""

    def __init__(self, job: Job, settings: AuditSettings, attackers: Attackers | None = None) -> None:
        self.settings, self.plan = settings, AuditPlan.of(job, settings, attackers or {})
        self.defenses, about_defenses = defenses_to_try(self.plan, settings)
        self.choices = [*self.plan.choices, *about_defenses]
        self.compared_at: int | None = None
        self.report: Report | None = None
        """Also set when `run` is interrupted, if a job had finished."""

    def run(self, out: Path, entrance: Entrance | None = None) -> Report:
        """Earlier results in `out` stay until these are whole."""
        log.info("%s\n", "\n".join(self.choices))
        inputs = self.plan.job.inputs() | paths_in([each.attackers for each in self.plan.campaigns.values()])
        with reusing(), replacing(out, "sweep", inputs) as self._draft:
            return self._run_in(self._draft.path, entrance or Entrance())

    @property
    def folder(self) -> Path:
        """Where the results have ended up."""
        return self._draft.path

    def _run_in(self, folder: Path, entrance: Entrance) -> Report:
        expected = sum(map(self._expected_searches, self.plan.campaigns)) + len(self.defenses) * self._defense_jobs
        if self._wants_node_costs:
            expected += 1
        self.bench = Bench(self.plan, self.settings, folder, entrance, Progress(expected))
        try:
            with _attackers_quiet(), closing(self.bench.progress):
                self._run_jobs()
        except KeyboardInterrupt:
            if self.bench.trials:
                self._write_report(finished=False)
            raise
        return self._write_report(finished=True)

    def rerun(self, number: int) -> Record:
        """Runs a job again from scratch, and keeps nothing but its record."""
        job = self.bench.jobs[number]
        if self.bench.trials[number].step.kind in STORED_KINDS:
            stored = Precomputed(path=self.folder / str(number) / FLIPS_FILE)
            job = job.replace(attack=job.attack.replace(attacker=stored))
        with TemporaryDirectory() as scratch:
            return job.replace(cache_dir=None).run(Path(scratch))

    def _run_jobs(self) -> None:
        bench, min_edits = self.bench, self.settings.min_edits
        for threat in self.plan.campaigns:
            with bench.progress.stage(self._expected_searches(threat)):
                clean = bench.clean(bench.audited, threat)
                if not any(trial.is_done for trial in bench.trials):
                    raise _first_failure(clean)
                if clean.is_done and clean.beats_guessing:
                    Searches(bench, threat).find_fewest_edits()
        tested = [finding.threat for finding in self._results().findings]
        if not tested:
            return
        for threat in tested:
            if min_edits and self._results().status != "fail":
                Searches(bench, threat).challenge(min_edits)
        if self._wants_node_costs and "evasion" in tested:
            bench.node_costs()
        self._compare_defenses(tested)

    def _compare_defenses(self, threats: list[str]) -> None:
        bench, results = self.bench, self._results()
        budget = self.compared_at = comparison_budget(bench, results)
        for name, defender in self.defenses.items():
            with bench.progress.stage(self._defense_jobs):
                if results.cheapest:
                    # The audited model must have met every attack with this budget too.
                    for threat in threats:
                        Searches(bench, threat).attack(self.plan.campaigns[threat].quick_attackers, budget)
                    try_defense(bench, Model(name, defender), self._results(), budget)
                elif name == FLOOR:
                    bench.clean(Model(name, defender), threats[0])

    def _results(self) -> Results:
        """So far."""
        return Results(self._file(finished=False), self.bench.trials)

    @property
    def _wants_node_costs(self) -> bool:
        """They come from queries of the model, which a list of other attackers does not ask for."""
        campaign = self.plan.campaigns.get("evasion")
        return campaign is not None and any(isinstance(each, Auto) for each in campaign.attackers.values())

    def _expected_searches(self, threat: str) -> int:
        campaign = self.plan.campaigns[threat]
        return 1 + len(campaign.attackers) * (max(1, len(campaign.budgets.fixed)) + campaign.budgets.refinements)

    @property
    def _defense_jobs(self) -> int:
        return 1 + sum(len(campaign.attackers) for campaign in self.plan.campaigns.values())

    def _file(self, *, finished: bool) -> AuditFile:
        dataset, graph = self.plan.dataset, self.plan.graph
        return AuditFile(
            model=self.plan.job.names.defender,
            control=FLOOR,
            points=self.settings.points,
            min_edits=self.settings.min_edits,
            choices=self.choices,
            node_ids=list(node_names(dataset)),
            class_names=class_names(dataset),
            edges=graph.edges.cpu().numpy(),
            labels=dataset.labels.cpu().numpy(),
            train=dataset.split.train.cpu().numpy(),
            directed=graph.directed,
            threats={threat: list(campaign.attackers) for threat, campaign in self.plan.campaigns.items()},
            untested=self.plan.untested,
            compared_at=self.compared_at,
            guessing=[trial.number for trial in self.bench.trials if not trial.beats_guessing],
            finished=finished,
        )

    def _write_report(self, *, finished: bool) -> Report:
        folder = self.bench.folder
        self._file(finished=finished).save(folder)
        save_manifest(folder, [(Path(trial.number), trial.record) for trial in self.bench.trials])
        self.report = write_report([folder], folder)
        return self.report


def _first_failure(trial: Trial) -> GraphsiegeError:
    """There is nothing to report, so the job's folder goes, and any traceback must be in the message."""
    traceback = trial.folder / ERROR_FILE
    return GraphsiegeError(traceback.read_text()) if traceback.exists() else InputError(trial.record.reason)


@contextmanager
def _attackers_quiet() -> Iterator[None]:
    """They would warn about "this model" in every job. The verdict says it once, and of which model."""
    logger = logging.getLogger("graphsiege.attacks")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
