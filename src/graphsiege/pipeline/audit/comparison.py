"""Letting a defense meet the attacks that the audited model met."""

from graphsiege.analysis.audit.remedies import Remedy
from graphsiege.analysis.audit.results import Results
from graphsiege.defenses.mlp import Mlp
from graphsiege.pipeline.audit.bench import Bench, Model
from graphsiege.pipeline.audit.budgets import two_digits
from graphsiege.pipeline.audit.searches import Searches

# Defenses are compared under this many times the edits that hurt, or under a budget near that which has been run.
STRESS = 10


def comparison_budget(bench: Bench, results: Results) -> int:
    weakest, min_edits = results.weakest or results.findings[0], bench.settings.min_edits
    budgets, tried = bench.plan.campaigns[weakest.threat].budgets, [trial.budget for trial in weakest.searches]
    if weakest.cheapest is None or not Searches(bench, weakest.threat).can_go_on:
        return max(tried)
    edits = weakest.cheapest.edits
    if min_edits and edits < min_edits:
        return budgets.rounded_up(min_edits)
    wanted = min(budgets.top, budgets.rounded_up(two_digits(STRESS * edits)))
    near = [budget for budget in tried if wanted / 2 <= budget <= 2 * wanted]
    return min(near, key=lambda budget: abs(budget - wanted), default=wanted)


def try_defense(bench: Bench, model: Model, results: Results, budget: int) -> None:
    """It meets the attacks that hurt the audited model most first, and no further one once it is out."""
    audited, best = results.findings, results.recommended
    met = [trial for finding in audited for trial in finding.at(budget) if trial.is_done]
    # A model that came trained may follow the direction of edges that a defense reads both ways.
    is_same_graph = bench.plan.graph.directed == bench.plan.dataset.graph.directed
    bench.clean(model, audited[0].threat)
    for trial in sorted(met, key=lambda trial: trial.merit):
        remedy = Remedy.of(bench.trials, model.name, audited, budget)
        threat, name = str(trial.step.threat), str(trial.step.attacker)
        if remedy is None or remedy.shortcoming or (best and best.worst.merit >= remedy.worst.merit):
            return
        if not bench.clean(model, threat).is_done:
            return
        attacker = bench.job_of(trial).attack.attacker
        changes_rows = attacker.threat.changes_features or attacker.threat.changes_labels
        if isinstance(model.defender, Mlp) and not changes_rows and is_same_graph:
            # No search can move a model through edges that it does not read, and the replay shows that it does not.
            bench.replay(model, trial)
        else:
            bench.search(model, threat, name, attacker, budget)
