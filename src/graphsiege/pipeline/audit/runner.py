"""An audit from its plan to its report. The command line and Python both run it."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from graphsiege.analysis.audit.finding import Finding
from graphsiege.analysis.audit.remedies import Remedy
from graphsiege.analysis.audit.results import Results
from graphsiege.analysis.audit.threats import THREATS
from graphsiege.analysis.audit.trials import Trial
from graphsiege.analysis.report import Report, write_report
from graphsiege.attacks.auto import Auto
from graphsiege.attacks.precomputed import Precomputed
from graphsiege.data.names import class_names, node_names
from graphsiege.defenses.mlp import Mlp
from graphsiege.errors import GraphsiegeError, InputError
from graphsiege.pipeline.audit.bench import Bench, Entrance, Model
from graphsiege.pipeline.audit.budgets import two_digits
from graphsiege.pipeline.audit.defenses import FLOOR, defenses_to_try
from graphsiege.pipeline.audit.plan import Attackers, AuditPlan
from graphsiege.pipeline.audit.progress import Progress
from graphsiege.pipeline.audit.settings import AuditSettings
from graphsiege.pipeline.job import Job
from graphsiege.store.audit_file import AuditFile
from graphsiege.store.cache import reusing
from graphsiege.store.failure import ERROR_FILE
from graphsiege.store.flips_file import FLIPS_FILE
from graphsiege.store.folder import paths_in, replacing
from graphsiege.store.manifest import save_manifest
from graphsiege.store.record import Record

log = logging.getLogger(__name__)
# Defenses are compared under this many times the edits that hurt, or under a budget near that which has been run.
STRESS = 10
# A model can learn its way around much poison and fall for less, so a pass also needs a budget this much smaller.
SUBTLER = 4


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
        expected += self._wants_node_costs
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
        if self.bench.trials[number].step.kind in ("trimmed", "replayed"):
            stored = Precomputed(path=self.folder / str(number) / FLIPS_FILE)
            job = job.replace(attack=job.attack.replace(attacker=stored))
        with TemporaryDirectory() as scratch:
            return job.replace(cache_dir=None).run(Path(scratch))

    def _run_jobs(self) -> None:
        bench = self.bench
        for threat in self.plan.campaigns:
            with bench.progress.stage(self._expected_searches(threat)):
                clean = bench.clean(bench.audited, threat)
                if not any(trial.is_done for trial in bench.trials):
                    raise _first_failure(clean)
                if clean.is_done and clean.beats_guessing:
                    self._find_budget(threat)
        for finding in self._results().findings:
            if self.settings.min_edits and self._results().status != "fail":
                self._challenge(finding, self.settings.min_edits)
        results = self._results()
        if not results.findings:
            return
        if self._wants_node_costs and results.findings[0].threat == "evasion":
            bench.node_costs()
        self.compared_at = self._stress(results)
        for name, defender in self.defenses.items():
            with bench.progress.stage(self._defense_jobs):
                if results.cheapest:
                    self._try_defense(Model(name, defender), results, self.compared_at)
                elif name == FLOOR:
                    bench.clean(Model(name, defender), results.findings[0].threat)

    def _results(self) -> Results:
        """So far."""
        return Results(self._file(finished=False), self.bench.trials)

    @property
    def _wants_node_costs(self) -> bool:
        """They come from queries of the model, which a list of other attackers does not ask for."""
        campaign = self.plan.campaigns.get("evasion")
        return campaign is not None and any(isinstance(each, Auto) for each in campaign.attackers.values())

    def _find_budget(self, threat: str) -> None:
        campaign = self.plan.campaigns[threat]
        budgets = campaign.budgets
        for budget in budgets.fixed:
            self._attack(threat, campaign.attackers, budget)
        while self._can_search(threat) and (larger := budgets.larger(self._finding(threat))):
            # A search that may be the last word must not be a quick one.
            is_first_bound = larger == budgets.first < budgets.top
            self._attack(threat, campaign.quick_attackers if is_first_bound else campaign.attackers, larger)
        made = 0
        while self._can_search(threat) and (smaller := budgets.smaller(self._finding(threat), made)):
            self._attack(threat, campaign.attackers, smaller)
            made += 1

    def _challenge(self, finding: Finding, threshold: int) -> None:
        """Before a pass: the gate asks whether fewer edits than its threshold are enough."""
        campaign = self.plan.campaigns[finding.threat]
        is_narrow = finding.cheapest is not None and finding.cheapest.edits == threshold
        could_differ = is_narrow or campaign.thorough_attackers != campaign.attackers
        if threshold == 1 or campaign.budgets.step > 1:
            return
        if could_differ:
            self._attack(finding.threat, campaign.thorough_attackers, threshold - 1)
        if THREATS[finding.threat].mode == "poisoning" and threshold >= SUBTLER:
            self._attack(finding.threat, campaign.attackers, threshold // SUBTLER)

    def _attack(self, threat: str, attackers: Attackers, budget: int) -> None:
        """Lets each attacker that has not done so meet the audited model with this budget."""
        bench = self.bench
        for name, attacker in attackers.items():
            has_run = any(trial.step.attacker == name for trial in self._finding(threat).at(budget))
            if has_run or self._is_spent(threat, name):
                continue
            trial = bench.search(bench.audited, threat, name, attacker, budget)
            finding = self._finding(threat)
            if THREATS[threat].mode == "evasion" and trial.is_done and finding.costs_points(trial):
                bench.trim(finding, trial)

    def _finding(self, threat: str) -> Finding:
        finding = self.bench.finding(self.bench.audited, threat)
        assert finding
        return finding

    def _is_spent(self, threat: str, name: str) -> bool:
        """Whether another budget could change nothing, since the attacker has failed or its edits are fixed."""
        takes_budget = self.plan.campaigns[threat].attackers[name].takes_budget
        earlier = (trial for trial in self._finding(threat).attacks if trial.step.attacker == name)
        return any(not trial.is_done or not takes_budget for trial in earlier)

    def _can_search(self, threat: str) -> bool:
        return not all(self._is_spent(threat, name) for name in self.plan.campaigns[threat].attackers)

    def _stress(self, results: Results) -> int:
        """The budget with which the defenses are attacked."""
        weakest = results.weakest or results.findings[0]
        budgets, tried = self.plan.campaigns[weakest.threat].budgets, [t.budget for t in weakest.searches]
        if weakest.cheapest is None or not self._can_search(weakest.threat):
            return max(tried)
        edits = weakest.cheapest.edits
        if self.settings.min_edits and edits < self.settings.min_edits:
            return budgets.rounded_up(self.settings.min_edits)
        wanted = min(budgets.top, budgets.rounded_up(two_digits(STRESS * edits)))
        near = [budget for budget in tried if wanted / 2 <= budget <= 2 * wanted]
        return min(near, key=lambda budget: abs(budget - wanted), default=wanted)

    def _try_defense(self, model: Model, results: Results, budget: int) -> None:
        """It meets the attacks that hurt the audited model most first, and no further one once it is out."""
        bench, threats = self.bench, [finding.threat for finding in results.findings]
        for threat in threats:
            self._attack(threat, self.plan.campaigns[threat].quick_attackers, budget)
        audited = [self._finding(threat) for threat in threats]
        met = [trial for finding in audited for trial in finding.at(budget) if trial.is_done]
        best = self._results().recommended
        bench.clean(model, threats[0])
        for trial in sorted(met, key=lambda trial: trial.merit):
            remedy = Remedy.of(bench.trials, model.name, audited, budget)
            threat, name = str(trial.step.threat), str(trial.step.attacker)
            if remedy is None or remedy.shortcoming or (best and best.worst.merit >= remedy.worst.merit):
                return
            if not bench.clean(model, threat).is_done:
                return
            attacker = bench.job_of(trial).attack.attacker
            changes_rows = attacker.threat.changes_features or attacker.threat.changes_labels
            if isinstance(model.defender, Mlp) and not changes_rows:
                # No search can move a model through edges that it does not read, and the replay shows that it does not.
                bench.replay(model, trial)
            else:
                bench.search(model, threat, name, attacker, budget)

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
