"""From a defender to the imitations of it that are worth attacking, the most promising first."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from graphsiege.attacks.adaptive.adjacency import Adjacency
from graphsiege.attacks.adaptive.filters import PairFilter, filter_of_cleaner, filter_of_model
from graphsiege.attacks.adaptive.gradient import Change
from graphsiege.attacks.adaptive.ridge import Ridge
from graphsiege.attacks.adaptive.stand_ins import Diffusion, GnatViews, Hops, Means, SeparateHops, StandIn, Sums
from graphsiege.attacks.adaptive.votes import may_lean_on_votes
from graphsiege.attacks.knowledge import Knowledge
from graphsiege.defenses.defender import Defender
from graphsiege.defenses.edge_free import EdgeFree
from graphsiege.defenses.gat import Gat
from graphsiege.defenses.gcn import Gcn
from graphsiege.defenses.gnat import Gnat
from graphsiege.defenses.gnat_plus import GnatPlus
from graphsiege.defenses.gnnguard import GnnGuard
from graphsiege.defenses.jaccard import Jaccard
from graphsiege.defenses.mlp import Mlp
from graphsiege.defenses.prognn import ProGnn
from graphsiege.defenses.rgcn import Rgcn
from graphsiege.defenses.soft_median import SoftMedian
from graphsiege.defenses.stable import Stable
from graphsiege.defenses.svd import Svd
from graphsiege.defenses.views import ViewSettings
from graphsiege.graph.dataset import Task
from graphsiege.graph.graph import Graph
from graphsiege.numerics.randomness import generator, sample_indices
from graphsiege.training.predictor import Predictor

RESIDUAL = Diffusion(hops=2, restart=0.5, caution=0.35)
MENU = (Hops(), Diffusion(), RESIDUAL, SeparateHops(), Means(), Sums())
# The attacker's own copy of an unknown defender has no validation nodes to stop it, and need not be good.
STUDY_EPOCHS = 100
STUDY_STEPS = 50


@dataclass(frozen=True)
class Imitation:
    """A stand-in for the network, and what the defender does to the graph before it."""

    stand_in: StandIn
    filters: tuple[PairFilter, ...] = ()
    rank: int | None = None
    """That of the SVD cleaner."""
    votes: GnatPlus | None = None
    """If given, that defender's own votes take the place of the stand-in."""

    @property
    def name(self) -> str:
        parts = ["votes" if self.votes else type(self.stand_in).__name__]
        for name, value in self.stand_in:
            if isinstance(value, int | float) and value != type(self.stand_in).model_fields[name].default:
                parts.append(f"{name}={value:g}")
        parts += [f"{rule.measure}{'<=' if rule.at_most else '>='}{rule.threshold:.3g}" for rule in self.filters]
        if self.rank:
            parts.append(f"rank={self.rank}")
        return " ".join(parts)

    def with_caution(self, factor: float) -> Imitation:
        return replace(self, stand_in=self.stand_in.replace(caution=factor * self.stand_in.caution))


def imitations(knowledge: Knowledge, given: StandIn | None, seed: int) -> list[Imitation]:
    """The plain GCN is always among them, since its attack transfers to much that no stand-in captures."""
    defender, task, plain = knowledge.victim.defender, knowledge.scaled().task, Imitation(Hops())
    task = replace(task, graph=task.graph.undirected)
    if not isinstance(defender, Defender) or defender.is_trained:
        # Studying a model that came trained would be a query attack.
        return [Imitation(stand_in) for stand_in in ([given] if given else MENU)]
    stand_ins, filters = _known(defender, task.graph)
    if is_unknown := not stand_ins:
        stand_ins, filters = _studied(defender, knowledge.task, task, seed)
    behind = _behind_cleaner(defender, task.graph, filters)
    first, *rest = (replace(behind, stand_in=stand_in) for stand_in in stand_ins)
    if isinstance(defender, GnatPlus):
        return _against_votes(defender, task, first, given)
    if first.rank and not is_unknown:
        # A low-rank graph is smooth already, so more hops add nothing, while its searches differ much by chance.
        rest = [first.with_caution(0.6)]
    ordered = [first, *rest[:1], plain, first.with_caution(2)]
    if is_unknown:
        ordered += [first.with_caution(0.5), *rest[1:]]
    if given:
        ordered.insert(0, replace(first, stand_in=given))
    return list({imitation.name: imitation for imitation in ordered}.values())


def _against_votes(defender: GnatPlus, task: Task, gcn: Imitation, given: StandIn | None) -> list[Imitation]:
    """The votes come first, unless they are too poor for the defender to lean on them."""
    chosen = [replace(gcn, stand_in=Hops(), votes=defender), gcn]
    if not may_lean_on_votes(defender, task):
        chosen.reverse()
    return [replace(gcn, stand_in=given), *chosen] if given else chosen


def _known(defender: Any, graph: Graph) -> tuple[list[StandIn], list[PairFilter]]:
    """By the exact class, since a subclass may do anything. No stand-ins for a defender that is not listed."""
    kind = type(defender)
    if kind is Gcn:
        return [Hops(hops=defender.layers), Diffusion()], []
    if kind in (Mlp, EdgeFree, ProGnn, GnatPlus):
        return [Hops(hops=defender.layers)], []
    if kind is Rgcn:
        return [Hops(), Diffusion()], []
    if kind is Gat:
        return [Means(), Diffusion()], []
    if kind is SoftMedian:
        return [Diffusion(restart=defender.alpha)], []
    if kind is GnnGuard:
        return [Hops(), Diffusion()], [PairFilter("cosine", max(defender.threshold, 1e-6))]
    if kind is Stable:
        filters = [] if graph.has_identity_features else [PairFilter("jaccard", defender.jaccard_threshold)]
        return [Diffusion(), Hops(hops=3)], filters
    if kind is Gnat:
        return [GnatViews.of(defender, graph), RESIDUAL], []
    return [], []


def _behind_cleaner(defender: Defender, graph: Graph, filters: list[PairFilter]) -> Imitation:
    cleaner = defender.cleaner
    if isinstance(cleaner, Svd):
        return Imitation(Hops(), tuple(filters), rank=min(cleaner.rank, graph.num_nodes - 1))
    if type(cleaner) is Jaccard:
        filters = [*filters, PairFilter(cleaner.similarity, cleaner.threshold)]
    elif cleaner:
        filters = [*filters, *filter_of_cleaner(cleaner, graph)]
    return Imitation(Hops(), tuple(filters))


def _studied(defender: Defender, given: Task, scaled: Task, seed: int) -> tuple[list[StandIn], list[PairFilter]]:
    """Trains a copy without its cleaner, to see which edges it ignores and which stand-ins behave most like it."""
    menu: list[StandIn] = list(MENU)
    if not defender.predicts_on_other_graphs:
        return menu, []
    if isinstance(defender, ViewSettings) and getattr(defender, "gnat", True):
        menu.append(GnatViews.of(defender, scaled.graph))
    given = replace(given, val=given.val[:0], val_labels=given.val_labels[:0])
    copy = defender.replace(cleaner=None, epochs=min(defender.epochs, STUDY_EPOCHS)).fit(given, seed=seed)
    filters = filter_of_model(copy, given.graph, scaled.graph)
    return _by_resemblance(menu, copy, scaled), filters


def _by_resemblance(menu: list[StandIn], copy: Predictor, task: Task) -> list[StandIn]:
    """On the clean graph all good models agree. With the edges moved to random nodes, only alike ones do."""
    graph = copy.task.graph
    moved = sample_indices(graph.num_nodes, graph.num_nodes, generator(0)).to(graph.device)[graph.edges]
    shuffled = graph.with_edges(moved)
    wanted = _standardised(copy.log_probabilities(shuffled)[:, 0])

    def resemblance(stand_in: StandIn) -> float:
        ridge = Ridge(stand_in, task, Adjacency(task.graph.adjacency, Change()), STUDY_STEPS)
        scores = ridge.scores(Adjacency(shuffled.undirected.adjacency, Change()))
        return (_standardised(scores) * wanted).sum().item()

    return sorted(menu, key=resemblance, reverse=True)


def _standardised(scores: Tensor) -> Tensor:
    scores = scores - scores.mean(1, keepdim=True)
    scores = scores - scores.mean(0)
    return scores / torch.linalg.norm(scores).clamp(min=1e-12)
