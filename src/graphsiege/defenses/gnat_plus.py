"""This project's defense: features decide, and each edge has one bounded vote."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, ClassVar

import torch
from pydantic import InstanceOf, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn

from graphsiege.defenses.defender import Defender
from graphsiege.defenses.gcn import Gcn
from graphsiege.defenses.known_nodes import KnownNodes
from graphsiege.defenses.mlp import Mlp
from graphsiege.defenses.panel import COMMUNITIES, GOOD_AGREEMENT, VOTES, Panel
from graphsiege.defenses.votes import agreement
from graphsiege.graph.dataset import Task
from graphsiege.graph.graph import Graph
from graphsiege.networks.network import Network
from graphsiege.networks.replicas import Replicas
from graphsiege.settings import Share
from graphsiege.training.fit import TrainedRuns
from graphsiege.training.predictor import Predictor
from graphsiege.training.trainable import Criterion

# By how much the perceptron's standing must exceed the regression's to show that the classes are not linear.
CLEAR_LEAD = 2.0
NETWORK_RUNS = 3
CALIBRATION_EPOCHS = 20


class GnatPlus(Gcn):
    """A regression judges each node by its own features, and its neighbours' votes are added to that.

    Where the features do not vouch for the edges, the validation nodes weigh that against a GCN, a perceptron and
    votes of other weights. The settings of `Gcn` are for those two networks.
    """

    learns_from_validation: ClassVar[bool] = True
    independent_runs: ClassVar[bool] = False
    own_query_cost: ClassVar[float] = 3.0

    edge_trust: NonNegativeFloat = 1.0
    """How much edges count. Less costs clean score and limits what an attack can do; at 0 no edge is read."""
    rounds: PositiveInt = 8
    """How often the regression is fitted to its own guesses."""
    min_agreement: Share = 0.2
    """An edge is reported as distrusted if its ends share a class with less than this probability."""

    def specialised(self, task: Task, seed: int) -> tuple[Calibrated, Task]:
        return self._calibrated(self._panel(replace(task, graph=self.cleaned(task.graph)), seed)), task

    def put_together(self, learnt: dict[str, Any]) -> Calibrated:
        return self._calibrated(Panel.from_dict(learnt))

    def _calibrated(self, panel: Panel) -> Calibrated:
        return Calibrated(settings=self, panel=panel, cleaner=self.cleaner)

    def _panel(self, task: Task, seed: int) -> Panel:
        panel = Panel(KnownNodes.of(task), self.rounds, self.edge_trust, task.balanced)
        has_features = not task.graph.has_identity_features
        if not len(task.val):
            panel.weights = {"votes" if has_features or not self.edge_trust else COMMUNITIES: 1.0}
            return panel
        settings = {name: getattr(self, name) for name in Gcn.model_fields if name != "cleaner"}
        panel.networks["mlp"] = Mlp(**settings).replace(adversarial=False).fit(task, runs=NETWORK_RUNS, seed=seed)
        if not self.edge_trust:
            panel.weigh(["mlp", "features"] if has_features else ["mlp"], task)
            return panel
        panel.has_good_features = has_features and _has_good_features(panel, task)
        if panel.vouches_for(task.graph):
            panel.networks.clear()
        else:
            panel.networks["gcn"] = Gcn(**settings).fit(task, runs=NETWORK_RUNS, seed=seed)
            panel.weigh([*panel.networks, *(VOTES if has_features else [COMMUNITIES])], task)
        return panel

    def distrusted_edges(self, predictor: Predictor, graph: Graph) -> Tensor:
        assert isinstance(predictor, TrainedRuns)
        edges = graph.undirected.edges
        return edges[predictor.mean_probabilities(graph)[edges].prod(1).sum(1) < self.min_agreement]


def _has_good_features(panel: Panel, task: Task) -> bool:
    """Whether the regression does well on the validation nodes. No edge has a say in that."""
    return (
        agreement(panel.guesses(task.graph)[task.val], task.val_labels, task.num_classes) >= GOOD_AGREEMENT
        and panel.standing("mlp", task) < panel.standing("features", task) + CLEAR_LEAD
    )


def panel_of(predictor: Predictor) -> Panel:
    """That of a trained `gnat_plus`."""
    assert isinstance(predictor, TrainedRuns)
    recipe = predictor.groups[0].recipe
    assert isinstance(recipe, Calibrated)
    return recipe.panel


class Calibrated(Defender):
    """The panel's answers. All that is left to train is how confident they are."""

    settings: InstanceOf[GnatPlus]
    panel: InstanceOf[Panel]
    lr: PositiveFloat = 0.05
    epochs: PositiveInt = CALIBRATION_EPOCHS
    select: Criterion = "loss"

    @property
    def query_cost(self) -> float:
        return self.settings.query_cost * len(self.panel.weights)

    def inputs(self, graph: Graph) -> Tensor:
        return self.panel.log_probabilities(graph)

    def network(self, task: Task, inputs: Tensor, replicas: Replicas) -> Temperature:
        return Temperature(replicas)

    def bytes_per_run(self, task: Task, inputs: Tensor) -> float:
        return 16 * inputs.numel()

    def taken_apart(self) -> tuple[GnatPlus, dict[str, Any]]:
        return self.settings, self.panel.to_dict()


class Temperature(Network):
    def __init__(self, replicas: Replicas) -> None:
        super().__init__(replicas)
        self.log_factor = nn.Parameter(replicas.draw(lambda _: torch.zeros(1, 1, device="cpu")))

    def forward(self, focus: tuple[Tensor, Tensor]) -> Tensor:
        log_probabilities, nodes = focus
        return log_probabilities.index_select(0, nodes)[:, None] * self.log_factor.exp()
