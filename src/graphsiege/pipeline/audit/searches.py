"""The attacks on the audited model: which budget each attacker gets next, and when to stop."""

from dataclasses import dataclass

from graphsiege.analysis.audit.finding import Finding
from graphsiege.analysis.audit.threats import THREATS
from graphsiege.pipeline.audit.bench import Bench
from graphsiege.pipeline.audit.plan import Attackers, Campaign

# A model can learn its way around much poison and fall for less, so a pass also needs a budget this much smaller.
SUBTLER = 4


@dataclass(frozen=True)
class Searches:
    """Those of one threat. The model must have its clean result."""

    bench: Bench
    threat: str

    @property
    def campaign(self) -> Campaign:
        return self.bench.plan.campaigns[self.threat]

    @property
    def finding(self) -> Finding:
        """So far."""
        finding = self.bench.finding(self.bench.audited, self.threat)
        assert finding
        return finding

    @property
    def can_go_on(self) -> bool:
        return not all(self._is_spent(name) for name in self.campaign.attackers)

    def find_fewest_edits(self) -> None:
        campaign, budgets = self.campaign, self.campaign.budgets
        for budget in budgets.fixed:
            self.attack(campaign.attackers, budget)
        while self.can_go_on and (larger := budgets.larger(self.finding)):
            # A search that may be the last word must not be a quick one.
            is_first_bound = larger == budgets.first < budgets.top
            self.attack(campaign.quick_attackers if is_first_bound else campaign.attackers, larger)
        made = 0
        while self.can_go_on and (smaller := budgets.smaller(self.finding, made)):
            self.attack(campaign.attackers, smaller)
            made += 1

    def challenge(self, threshold: int) -> None:
        """Before a pass: the gate asks whether fewer edits than its threshold are enough."""
        campaign, cheapest = self.campaign, self.finding.cheapest
        is_narrow = cheapest is not None and cheapest.edits == threshold
        could_differ = is_narrow or campaign.thorough_attackers != campaign.attackers
        if could_differ and (just_below := campaign.budgets.rounded_down(threshold - 1)):
            self.attack(campaign.thorough_attackers, just_below)
        is_poisoning = THREATS[self.threat].mode == "poisoning"
        if is_poisoning and (far_below := campaign.budgets.rounded_down(threshold / SUBTLER)):
            self.attack(campaign.attackers, far_below)

    def attack(self, attackers: Attackers, budget: int) -> None:
        """Lets each attacker that has not done so meet the audited model with this budget."""
        for name, attacker in attackers.items():
            has_run = any(trial.step.attacker == name for trial in self.finding.at(budget))
            if has_run or self._is_spent(name):
                continue
            trial = self.bench.search(self.bench.audited, self.threat, name, attacker, budget)
            if THREATS[self.threat].mode == "evasion" and trial.is_done and self.finding.costs_points(trial):
                self.bench.trim(self.finding, trial)

    def _is_spent(self, name: str) -> bool:
        """Whether another budget could change nothing, since the attacker has failed or its edits are fixed."""
        takes_budget = self.campaign.attackers[name].takes_budget
        earlier = (trial for trial in self.finding.attacks if trial.step.attacker == name)
        return any(not trial.is_done or not takes_budget for trial in earlier)
