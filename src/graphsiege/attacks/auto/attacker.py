"""The attack with no setting to tune."""

import logging
from collections.abc import Iterable
from functools import partial
from typing import ClassVar

from graphsiege.attacks.adaptive.attacker import Adaptive
from graphsiege.attacks.auto.contest import Contest
from graphsiege.attacks.auto.soundness import signs_against_control, signs_in_evasion, signs_in_scores
from graphsiege.attacks.direct import DirectAttacker
from graphsiege.attacks.engine.sampling import draw_pairs
from graphsiege.attacks.knowledge import Knowledge
from graphsiege.attacks.probe import Probe
from graphsiege.attacks.rules import Rules
from graphsiege.attacks.threat import Mode, ThreatModel
from graphsiege.attacks.white_box import WhiteBox
from graphsiege.attacks.zero_degree import zero_degree_flips
from graphsiege.defenses.svd import Svd
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.flips import Flips
from graphsiege.numerics.randomness import derive_seed, generator

log = logging.getLogger(__name__)

# The probe also improves on the gradients' flips if those do this share of its own harm.
CLOSE_BEHIND = 0.9
ZERO_DEGREE_TRIES = 2
# From this share of training nodes, few flips cannot mislead the training, and it may pay to attack the prediction.
MANY_LABELS = 0.25
JUDGING_RUNS = 2


class Auto(DirectAttacker):
    """Runs the attacks that apply, lets the real defender judge their flips, and returns the worst."""

    default_mode: ClassVar[Mode] = "poisoning"

    oracle: bool = True

    @property
    def threat(self) -> ThreatModel:
        return ThreatModel(labels="targets" if self.oracle else "train", victim="weights")

    def attack(self, knowledge: Knowledge, budget: int, constraints: Constraints, seed: int) -> Flips:
        members = Members(self.effort, knowledge, budget, constraints, seed)
        contest, signs = members.evasion() if knowledge.mode == "evasion" else members.poisoning()
        for sign in (signs := list(signs)):
            log.warning("About this model: %s.", sign)
        knowledge.findings.update(members=contest.members(), chosen=contest.winner, warnings=signs)
        return contest.entries[contest.winner].flips


class Members:
    """The searches of one job. The knowledge already holds the labels or not, so the members need not be told."""

    def __init__(self, effort: float, knowledge: Knowledge, budget: int, constraints: Constraints, seed: int) -> None:
        self.effort, self.knowledge = effort, knowledge
        self.budget, self.constraints, self.seed = budget, constraints, seed
        self.job = (knowledge, budget, constraints, seed)

    def evasion(self) -> tuple[Contest, Iterable[str]]:
        graph, ask = self.knowledge.graph, self.knowledge.oracle.log_probabilities
        clean = ask(graph)
        goal = self.knowledge.goal.guessing(clean.exp().mean(1).argmax(1))
        contest, clean_merit = Contest(goal, lambda flips: ask(flips.apply(graph))), goal.merit(clean)
        signs = list(signs_in_scores(clean, ask(graph), ask(graph.with_edges(graph.edges[:0]))))
        self._control(contest)
        contest.run("white_box", partial(WhiteBox(effort=self.effort).attack, *self.job))
        contest.enter("probe", Probe(effort=self.effort).attack(*self.job))
        if by_gradients := contest.entries.get("white_box"):
            harm, to_beat = (clean_merit - entry.merit for entry in (by_gradients, contest.entries["probe"]))
            if harm > max(0, CLOSE_BEHIND * to_beat):
                refined = Probe(effort=self.effort / 2).attack(*self.job, start=by_gradients.flips.edges)
                contest.enter("white_box, then probe", refined)
        self._against_low_rank(contest)
        return contest, [*signs, *signs_in_evasion(contest, clean_merit)]

    def poisoning(self) -> tuple[Contest, Iterable[str]]:
        knowledge, defender = self.knowledge, self.knowledge.victim.defender
        goal = knowledge.goal
        if goal.labels is None:
            goal = goal.guessing(knowledge.predictor.mean_probabilities(knowledge.graph).argmax(1))
        runs = 1 if getattr(defender, "runs_alone", True) else JUDGING_RUNS
        contest = Contest(goal, partial(knowledge.retrained, runs=runs, seed=self.seed))
        self._control(contest)
        for name, flips in Adaptive().candidates(*self.job, effort=self.effort):
            contest.enter(f"adaptive: {name}", flips)
        has_many_labels = len(knowledge.train) >= MANY_LABELS * knowledge.graph.num_nodes
        if has_many_labels or knowledge.victim.inductive or knowledge.graph.directed:
            contest.run("probe", partial(Probe(effort=self.effort / 2).attack, *self.job))
        self._against_low_rank(contest)
        return contest, signs_against_control(contest)

    def _control(self, contest: Contest) -> None:
        rules = Rules(self.knowledge.graph, self.constraints)
        contest.enter("random", Flips(draw_pairs(rules, self.budget, generator(self.seed))))

    def _against_low_rank(self, contest: Contest) -> None:
        cleaner, graph = getattr(self.knowledge.victim.defender, "cleaner", None), self.knowledge.graph
        if isinstance(cleaner, Svd) and not graph.directed:
            for attempt in range(ZERO_DEGREE_TRIES):
                flips = zero_degree_flips(
                    cleaner, graph, self.budget, self.constraints, derive_seed(self.seed, attempt)
                )
                contest.enter(f"zero_degree {attempt + 1}", flips)
