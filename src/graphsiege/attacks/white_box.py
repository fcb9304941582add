"""The attack by the victim's own gradients."""

from functools import partial

import torch
from torch import Tensor

from graphsiege.attacks.direct import DirectAttacker
from graphsiege.attacks.engine.block import BlockSearch
from graphsiege.attacks.knowledge import Knowledge
from graphsiege.attacks.threat import ThreatModel
from graphsiege.defenses.custom import Custom
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.flips import Flips
from graphsiege.graph.graph import Graph
from graphsiege.graph.similarity import binarized
from graphsiege.networks.edge_weighting import WeightedSums
from graphsiege.training.predictor import Predictor


def through_weighted_sums(predictor: Predictor, graph: Graph) -> Tensor:
    """The scores of a user's model, which gets every stored pair as an edge and learns of its weight only in sums."""
    adjacency = graph.adjacency
    listed = Graph(binarized(adjacency), graph.x, graph.directed, graph.given)
    sources, targets = edge_index = listed.edge_list.index
    places = torch.searchsorted(adjacency.pattern.keys, sources * graph.num_nodes + targets)
    weights = adjacency.values.index_select(0, places.clamp(max=len(adjacency.values) - 1))
    with WeightedSums(edge_index, weights.masked_fill(sources == targets, 1), graph.num_nodes):
        return predictor.differentiable(listed)


class WhiteBox(DirectAttacker):
    """Gradient ascent on a block of pairs, through the trained victim and its preprocessing."""

    @property
    def threat(self) -> ThreatModel:
        return ThreatModel(labels="targets" if self.oracle else "none", victim="weights")

    def attack(self, knowledge: Knowledge, budget: int, constraints: Constraints, seed: int) -> Flips:
        oracle, predictor = knowledge.oracle, knowledge.predictor
        defender = knowledge.victim.defender
        is_users = defender.is_trained or isinstance(defender, Custom)
        differentiable = partial(through_weighted_sums, predictor) if is_users else predictor.differentiable
        search = BlockSearch(
            oracle.log_probabilities, differentiable, knowledge.graph, knowledge.goal, constraints, seed
        )
        return search.best(budget, self.effort * oracle.affordable_share**0.5)
