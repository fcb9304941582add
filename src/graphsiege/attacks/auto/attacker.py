"""The attack with no setting to tune."""

import logging
from dataclasses import asdict
from functools import partial
from typing import ClassVar

from torch import Tensor

from graphsiege.attacks.adaptive.attacker import Adaptive
from graphsiege.attacks.adaptive.stand_ins import StandIn
from graphsiege.attacks.auto.contest import Contest
from graphsiege.attacks.auto.lure import Lure
from graphsiege.attacks.auto.soundness import Signs
from graphsiege.attacks.auto.zero_degree import zero_degree_flips
from graphsiege.attacks.direct import DirectAttacker
from graphsiege.attacks.engine.damage import with_guesses
from graphsiege.attacks.engine.sampling import draw_pairs
from graphsiege.attacks.knowledge import Knowledge
from graphsiege.attacks.probe import Probe
from graphsiege.attacks.rules import Rules
from graphsiege.attacks.threat import Mode, ThreatModel
from graphsiege.attacks.white_box import WhiteBox
from graphsiege.defenses.gnat_plus import GnatPlus
from graphsiege.defenses.mlp import Mlp
from graphsiege.defenses.svd import Svd
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.flips import Flips
from graphsiege.numerics.randomness import derive_seed, generator

log = logging.getLogger(__name__)

# The probe also improves on the best flips of the other members if those do this share of its own harm.
CLOSE_BEHIND = 0.9
ZERO_DEGREE_TRIES = 3
# From this share of training nodes, few flips cannot mislead the training, and it may pay to attack the prediction.
MANY_LABELS = 0.25
JUDGING_RUNS = 2
FLATTERY_SHARES = (0.15, 0.4)


class Auto(DirectAttacker):
    """Runs the attacks that apply, lets the real defender judge their flips, and returns the worst."""

    default_mode: ClassVar[Mode] = "poisoning"

    oracle: bool = True
    stand_in: StandIn | None = None
    """One more for the adaptive attack, beside those that it finds."""

    @property
    def threat(self) -> ThreatModel:
        return ThreatModel(labels="targets" if self.oracle else "train", validation=True, victim="weights")

    def attack(self, knowledge: Knowledge, budget: int, constraints: Constraints, seed: int) -> Flips:
        members = Members(self, knowledge, budget, constraints, seed)
        contest, signs = members.run(), members.signs
        for warning in signs.warnings:
            log.warning("About this model: %s.", warning)
        knowledge.findings.update(members=contest.members(), chosen=contest.winner, **asdict(signs))
        return contest.entries[contest.winner].flips


class Members:
    """The searches of one job. The knowledge already holds the labels or not, so the members need not be told."""

    def __init__(self, settings: Auto, knowledge: Knowledge, budget: int, constraints: Constraints, seed: int) -> None:
        self.effort, self.adaptive = settings.effort, Adaptive(stand_in=settings.stand_in)
        self.knowledge, self.defender = knowledge, knowledge.victim.defender
        self.budget, self.constraints, self.seed = budget, constraints, seed
        self.job = (knowledge, budget, constraints, seed)
        self.signs, goal = Signs(), knowledge.goal
        if goal.labels is None:
            goal = with_guesses(goal, knowledge.predictor.log_probabilities(knowledge.graph))
        self.contest = Contest(goal, self._judged)

    def _judged(self, flips: Flips) -> Tensor:
        if self.knowledge.mode == "evasion":
            return self.knowledge.oracle.log_probabilities(flips.apply(self.knowledge.graph))
        runs = 1 if getattr(self.defender, "runs_alone", True) else JUDGING_RUNS
        return self.knowledge.retrained(flips, runs, self.seed)

    def run(self) -> Contest:
        rules = Rules(self.knowledge.graph, self.constraints)
        self.contest.enter("random", Flips(draw_pairs(rules, self.budget, generator(self.seed))))
        if isinstance(self.defender, Mlp):
            self.signs.notes.append("it reads no edges, so no flip can change it")
            return self.contest
        if self.knowledge.mode == "evasion":
            self._evasion()
        else:
            self._poisoning()
        self.signs.check_control(self.contest)
        return self.contest

    def _evasion(self) -> None:
        contest, graph, ask = self.contest, self.knowledge.graph, self.knowledge.oracle.log_probabilities
        clean = ask(graph)
        self.signs.check_scores(clean, ask(graph), ask(graph.with_edges(graph.edges[:0])))
        self._against_low_rank()
        contest.run("white_box", partial(WhiteBox(effort=self.effort).attack, *self.job))
        if isinstance(self.defender, GnatPlus):
            self._by_stand_ins(self.effort)
        elif self.signs.warnings:
            # Its answers are a poor guide, and a stand-in does not depend on them.
            self._by_stand_ins(self.effort / 4)
        leader = contest.winner
        contest.enter("probe", Probe(effort=self.effort).attack(*self.job))
        clean_merit = contest.goal.merit(clean)
        harm, to_beat = (clean_merit - contest.entries[name].merit for name in (leader, "probe"))
        if harm > max(0, CLOSE_BEHIND * to_beat):
            refined = Probe(effort=self.effort / 2).attack(*self.job, start=contest.entries[leader].flips.edges)
            contest.enter(f"{leader}, then probe", refined)
        self.signs.check_gradients(contest, clean_merit)

    def _poisoning(self) -> None:
        knowledge = self.knowledge
        self._by_stand_ins(self.effort)
        has_many_labels = len(knowledge.train) >= MANY_LABELS * knowledge.graph.num_nodes
        if isinstance(self.defender, GnatPlus):
            self._against_gnat_plus(self.defender)
        if has_many_labels or knowledge.victim.inductive or knowledge.graph.directed:
            self.contest.run("probe", partial(Probe(effort=self.effort / 4).attack, *self.job))

    def _against_gnat_plus(self, defender: GnatPlus) -> None:
        contest = self.contest
        # It learns little from the edges, so what misleads the trained model also misleads a retrained one.
        contest.run("white_box", partial(WhiteBox(effort=self.effort).attack, *self.job))
        leader = contest.winner
        refined = partial(Probe(effort=self.effort).attack, *self.job, start=contest.entries[leader].flips.edges)
        contest.run(f"{leader}, then probe", refined)
        if defender.edge_trust and len(self.knowledge.task.val):
            lure = Lure(*self.job, self.effort)
            for share in FLATTERY_SHARES:
                contest.run(f"lure with {share:.0%} flattery", partial(lure.flips, share))

    def _by_stand_ins(self, effort: float) -> None:
        for name, flips in self.adaptive.candidates(*self.job, effort=effort):
            self.contest.enter(f"adaptive: {name}", flips)

    def _against_low_rank(self) -> None:
        cleaner, graph = getattr(self.defender, "cleaner", None), self.knowledge.graph
        if not isinstance(cleaner, Svd) or graph.directed:
            return
        for attempt in range(1, ZERO_DEGREE_TRIES + 1):
            flips = zero_degree_flips(cleaner, graph, self.budget, self.constraints, derive_seed(self.seed, attempt))
            self.contest.enter(f"zero_degree {attempt}", flips)
