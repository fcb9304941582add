"""Nettack."""

import math
from typing import ClassVar

import torch
from pydantic import PositiveInt
from torch import Tensor
from torch.nn.functional import one_hot

from graphsiege.attacks.attacker import Access, Attacker
from graphsiege.attacks.engine.greedy import Move, as_flips
from graphsiege.attacks.engine.snapshot import Snapshot
from graphsiege.attacks.knowledge import Knowledge
from graphsiege.attacks.objectives.nettack import CoOccurrence, logits_after_flips
from graphsiege.attacks.objectives.surrogates import LinearGcn, gcn_layers, train_surrogate
from graphsiege.attacks.rules import Rules
from graphsiege.attacks.threat import ThreatModel
from graphsiege.defenses.gcn import Gcn
from graphsiege.errors import NotApplicable
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.flips import Flips
from graphsiege.progress import progress
from graphsiege.settings import Share

SURROGATE = LinearGcn(dropout=0.0, bias=False, weight_decay=5e-4)
BELIEF_RUNS = 5


class Nettack(Attacker):
    """Zügner et al. (KDD 2018): for each target, take the flips that most lower a linear surrogate's margin.

    Without the target's true label, the margin is that of the classes which the attacker finds plausible over
    the rest, since pushing a misjudged target to its runner-up would often correct it.
    """

    needs_targets: ClassVar[bool] = True

    edges: bool = True
    features: bool = False
    influencers: PositiveInt | None = None
    """Control this many of the target's neighbours, and not the target."""
    oracle: bool = False
    """Read each target's true label, as the original does."""
    doubt: Share = 0.2
    """A class is plausible if GCNs trained by the attacker give it this share of their favourite's probability."""
    degree_test: bool = True
    co_occurrence_test: bool = True

    def idle_settings(self) -> dict[str, str]:
        idle = super().idle_settings()
        if self.oracle:
            idle["doubt"] = "oracle=true knows the targets' classes"
        if not self.edges:
            idle["degree_test"] = "edges=false"
        if not self.features:
            idle["co_occurrence_test"] = "features=false"
        return idle

    @property
    def threat(self) -> ThreatModel:
        return ThreatModel(
            labels="targets" if self.oracle else "train", changes_edges=self.edges, changes_features=self.features
        )

    @property
    def target_access(self) -> Access:
        return "neighbours" if self.influencers else "direct"

    def attack(self, knowledge: Knowledge, budget: int, constraints: Constraints, seed: int) -> Flips:
        targets, budgets = knowledge.required_targets()
        search = self.search(knowledge, constraints, seed)
        with progress("Nettack", len(targets), "target") as bar:
            for target, flips in zip(targets.tolist(), budgets.tolist(), strict=True):
                search.attack(target, min(flips, budget - len(search.moves)))
                bar.update()
        return as_flips(search.moves, knowledge.graph.device)

    def search(self, knowledge: Knowledge, constraints: Constraints, seed: int) -> "NettackSearch":
        binary_columns, knowledge = knowledge.graph.binary_columns, knowledge.scaled()
        rules = Rules(knowledge.graph, constraints, singleton_filter=True, degree_test=self.degree_test)
        rules.flippable_columns &= binary_columns
        if not self.edges and not (self.features and rules.flippable_columns.any()):
            raise NotApplicable("edges are switched off, and no feature can flip")
        model = train_surrogate(SURROGATE, knowledge.task, seed)
        (first, _), (second, _) = gcn_layers(model)
        return NettackSearch(self, rules, first @ second, self.plausible_classes(knowledge, seed))

    def plausible_classes(self, knowledge: Knowledge, seed: int) -> Tensor:
        """A mask [nodes, classes] that always holds the likeliest class and never the least likely."""
        task = knowledge.task
        if self.oracle:
            return knowledge.labels[:, None] == torch.arange(task.num_classes, device=task.graph.device)
        beliefs = train_surrogate(Gcn(), task, seed, BELIEF_RUNS).mean_probabilities()
        beliefs[task.train] = one_hot(task.train_labels, task.num_classes).to(beliefs)
        plausible = beliefs >= self.doubt * beliefs.amax(1, keepdim=True)
        return plausible.scatter_(1, beliefs.argmin(1, keepdim=True), False)


class NettackSearch:
    """Targets are attacked one after another, each on the graph that the earlier ones left."""

    def __init__(self, settings: Nettack, rules: Rules, weights: Tensor, plausible: Tensor) -> None:
        self.settings, self.rules, self.weights, self.plausible = settings, rules, weights, plausible
        self.state = Snapshot.of(rules.graph)
        self.projected = self.state.x @ weights
        self.moves: list[Move] = []
        tested = settings.features and settings.co_occurrence_test
        self.co_occurrence = CoOccurrence(rules.graph.x) if tested else None

    def attack(self, target: int, budget: int) -> None:
        self.rules.reference_degree = self.rules.degree.clone()
        controlled = self._controlled(target)
        for _ in range(budget if self.plausible[target].any() else 0):
            nodes = controlled[self.rules.active[controlled]]
            if not len(nodes):
                return
            # Listed first, so that a feature wins a tie.
            options = [self.best_feature(target, nodes)] if self.settings.features else []
            options += [self.best_edge(target, nodes)] if self.settings.edges else []
            margin, move = min(options, key=lambda option: option[0])
            if margin == math.inf:
                return
            flips = as_flips([move], nodes.device)
            self.moves.append(move)
            self.rules.record(flips)
            self.state = self.state.after(flips)
            if move.is_feature:
                self.projected = self.state.x @ self.weights

    def _controlled(self, target: int) -> Tensor:
        """The target, or else the neighbours whose loss would leave it the smallest margin."""
        own = self.rules.degree.new_tensor([target])
        if self.rules.active[target] and not self.settings.influencers:
            return own
        neighbours = self.state.looped.rows(own).col
        neighbours = neighbours[(neighbours != target) & self.rules.active[neighbours]]
        order = self.margins(target, torch.cartesian_prod(own, neighbours)).argsort(stable=True)
        return neighbours[order[: self.settings.influencers]]

    def margins(self, target: int, pairs: Tensor) -> Tensor:
        logits = logits_after_flips(self.state, self.projected, target, pairs)
        return logits[:, self.plausible[target]].amax(1) - logits[:, ~self.plausible[target]].amax(1)

    def best_edge(self, target: int, nodes: Tensor) -> tuple[float, Move]:
        pairs = torch.cartesian_prod(nodes, torch.arange(self.state.num_nodes, device=nodes.device))
        margin, best = self.margins(target, pairs).masked_fill_(~self.rules.allows(pairs), math.inf).min(0)
        return margin.item(), Move(False, *sorted(pairs[best].tolist()))

    def feature_margins(self, target: int, nodes: Tensor) -> Tensor:
        """[nodes, columns]: the margin over today's best wrong class after each flip."""
        reach, plausible = self.state.influence(nodes.new_tensor([target]), 2)[:, 0], self.plausible[target]
        logits = reach @ self.projected
        label, rival = (logits.masked_fill(others, -math.inf).argmax() for others in (~plausible, plausible))
        signs = 1 - 2 * self.state.x.rows(nodes).dense
        return (
            logits[label]
            - logits[rival]
            + signs * reach[nodes, None] * (self.weights[:, label] - self.weights[:, rival])
        )

    def best_feature(self, target: int, nodes: Tensor) -> tuple[float, Move]:
        gains = self.rules.mask_features(nodes, -self.feature_margins(target, nodes))
        if self.co_occurrence:
            gains.masked_fill_(~self.co_occurrence.allows(nodes), -math.inf)
        row, column = divmod(int(gains.argmax()), gains.shape[1])
        return -gains[row, column].item(), Move(True, int(nodes[row]), column)
