"""An audit's findings in plain sentences. Each figure is followed by the number of the job that measured it."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from graphsiege.analysis.audit.finding import Finding
from graphsiege.analysis.audit.fragile import node_cost_shares, node_costs_trial
from graphsiege.analysis.audit.remedies import Remedy
from graphsiege.analysis.audit.results import Results
from graphsiege.analysis.audit.threats import THREATS
from graphsiege.analysis.audit.trials import Trial
from graphsiege.analysis.values import in_words

CAVEAT = "This is what these attacks found, not a guarantee: a stronger attacker may need fewer edits."


def percent(share: float) -> str:
    return f"{100 * share:.1f}%"


def counted(number: int, unit: str) -> str:
    return f"1 {unit}" if number == 1 else f"{number:,} {unit}s"


def _explained(threat: str) -> str:
    return f"{threat.replace('_', ' ')} ({THREATS[threat].meaning})"


def _listed(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


@dataclass
class Wording:
    results: Results
    cited: dict[str, Trial] = field(default_factory=dict)
    """The jobs that the sentences so far refer to."""

    def _cite(self, *trials: Trial) -> str:
        numbered = {trial.number: trial for trial in trials}
        self.cited |= numbered
        return f"[{', '.join(numbered)}]"

    @property
    def metric(self) -> str:
        clean = self.results.clean
        if clean is None:
            return "score"
        if clean.on_targets:
            return f"accuracy on the {len(clean.record.statistics['target_nodes'])} targets"
        if clean.record.metric == "recall" and self.results.hidden_class is not None:
            return f"recall of {self.results.hidden_class}"
        return in_words(clean.record.metric)

    @property
    def points(self) -> str:
        points = self.results.audit.points
        return "1 point" if points == 1 else f"{points:g} points"

    @property
    def damage(self) -> str:
        return f"{self.points} of {self.metric}"

    def job(self, trial: Trial) -> str:
        step = trial.step
        if step.kind == "clean":
            return "no attack, test nodes unseen in training" if trial.record.inductive else "no attack"
        if step.kind == "node_costs":
            return "no attack, and the cost of each node"
        budget = counted(trial.budget, THREATS[str(step.threat)].unit)
        how = {"search": f"with {budget}", "trimmed": f"cut down to {budget}", "replayed": f"with {budget}, replayed"}
        return f"{step.threat} by {step.attacker} {how[step.kind]}"

    def headline(self) -> str:
        results, threshold = self.results, self.results.audit.min_edits
        if results.status == "undecided":
            return f"Undecided: {results.reason}."
        if results.status == "pass":
            return f"Pass: no attack with fewer than {threshold:,} edits was found that costs {self.damage}."
        weakest, cheapest = results.weakest, results.cheapest
        if weakest is None or cheapest is None:
            return f"No attack was found that costs {self.damage}."
        amount = counted(cheapest.edits, THREATS[weakest.threat].unit)
        verb, threat = "was" if cheapest.edits == 1 else "were", _explained(weakest.threat)
        found = f"{amount} {verb} found to cost {self.damage}, by {threat}"
        return f"Fail: {found}. At least {threshold:,} should be needed." if threshold else f"{found}."

    def setting(self) -> Iterator[str]:
        clean, hidden = self.results.clean, self.results.hidden_class
        if clean is None:
            return
        text = f"Without an attack, {clean.model} has {percent(clean.score)} {self.metric}"
        if not clean.on_targets:
            text += f", where always giving the commonest class has {percent(clean.guess)}"
        if hidden is not None and clean.record.metric != "recall":
            text += f", and it recognises {percent(clean.recall(hidden) or 0)} of the class {hidden}"
        yield f"{text} {self._cite(clean)}."
        if hidden is not None:
            yield f"The attacker wants nodes of the class {hidden} to pass as another."

    def _fall(self, finding: Finding, trial: Trial) -> str:
        """Such as "accuracy from 80.0% to 70.0% [1, 2]"."""
        text = f"{self.metric} from {percent(finding.clean.score)} to {percent(trial.score)}"
        if (hidden := self.results.hidden_class) is not None and trial.record.metric != "recall":
            before, after = (percent(each.recall(hidden) or 0) for each in (finding.clean, trial))
            text += f", and the recall of {hidden} from {before} to {after}"
        return f"{text} {self._cite(finding.clean, trial)}"

    def about(self, finding: Finding) -> Iterator[str]:
        cheapest, worst, unit = finding.cheapest, finding.worst(), THREATS[finding.threat].unit
        if cheapest is None:
            most, tried = counted(finding.withstood, unit), self._cite(*finding.at(finding.withstood))
            yield f"No attack of up to {most} was found that costs {self.damage} {tried}."
        else:
            verb = "takes" if cheapest.edits == 1 else "take"
            yield f"{counted(cheapest.edits, unit)} {verb} {self._fall(finding, cheapest)}."
            if finding.withstood:
                short = self._cite(*finding.at(finding.withstood))
                yield f"A search with {finding.withstood:,} fell short of {self.points} {short}."
        if worst is not cheapest and finding.loss(worst) > 0:
            yield f"The worst attack, with {worst.edits:,}, takes {self._fall(finding, worst)}."
        for doubt in dict.fromkeys(doubt for trial in finding.done for doubt in trial.doubts):
            yield f"The model may be weaker than this, since {doubt}."

    def node_costs(self) -> Iterator[str]:
        trial = node_costs_trial(self.results)
        if trial is None:
            return
        total, shares = node_cost_shares(trial)
        if not total:
            return
        hidden = self.results.hidden_class
        nodes = f"{total:,} nodes" if hidden is None else f"{total:,} nodes of the class {hidden}"
        verb = "change class" if hidden is None else "escape"
        parts = [f"{share:.0%} with up to {most}" for most, share in shares.items()]
        parts[0] = f"{shares[1]:.0%} {verb} with 1 edit"
        attacked = f"Of {nodes} that the model gets right, each attacked alone"
        yield f"{attacked}, {_listed(parts)} {self._cite(trial)}."

    def recommendation(self) -> Iterator[str]:
        results, remedy = self.results, self.results.recommended
        if results.cheapest is None:
            return
        if remedy is None:
            names = ", ".join(each.name for each in results.remedies)
            yield f"None of the defenses that were tried helps ({names})." if names else "No defense was tried."
            return
        to_beat = remedy.to_beat
        assert to_beat
        yield (
            f"Recommended: {remedy.name}. Under the same attacks of {counted(remedy.budget, 'edit')} it keeps "
            f"{percent(remedy.worst.score)} {self.metric} {self._cite(remedy.worst)}, where {to_beat.model} keeps "
            f"{percent(to_beat.score)} {self._cite(to_beat)}. {self._price(remedy)}"
        )
        if not remedy.was_studied:
            yield f"These attacks were not made for {remedy.name}, and one that is may do worse."
        if remedy.name == results.audit.control and "shift" in results.untested:
            yield "It ignores the edges, so it is as safe as the nodes' own features are, which were not attacked."

    def _price(self, remedy: Remedy) -> str:
        clean, audited = remedy.costliest
        points = 100 * (audited.merit - clean.merit)
        change = f"{abs(points):.1f} points {'worse' if points > 0 else 'better'}"
        return (
            f"On clean data it has {percent(clean.score)} against {percent(audited.score)}, "
            f"which is {change} {self._cite(clean, audited)}."
        )

    def untested(self) -> Iterator[str]:
        by_reason: dict[str, list[str]] = {}
        for threat, reason in self.results.untested.items():
            by_reason.setdefault(reason, []).append(_explained(threat))
        for reason, threats in by_reason.items():
            yield f"Not tested: {_listed(threats)}, since {reason}."

    def sentences(self) -> list[str]:
        """The first is the answer."""
        sentences = [self.headline(), " ".join(self.setting())]
        for finding in self.results.findings:
            sentences.append(f"{_explained(finding.threat).capitalize()}: {' '.join(self.about(finding))}")
        sentences += [*self.node_costs(), *self.recommendation(), *self.untested(), CAVEAT]
        return [sentence for sentence in sentences if sentence]
