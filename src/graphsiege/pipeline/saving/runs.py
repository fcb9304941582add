"""Trained runs as JSON and arrays, and the predictor that is made from those."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from graphsiege.errors import InputError
from graphsiege.graph.dataset import Task
from graphsiege.graph.graph import Graph
from graphsiege.graph.scaling import Scaling
from graphsiege.networks.network import Network
from graphsiege.networks.replicas import Replicas
from graphsiege.pipeline.saving.settings import describe_settings, read_defender
from graphsiege.training.fit import TrainedRuns
from graphsiege.training.predictor import Predictor
from graphsiege.training.trainable import Trainable


@dataclass
class SavedGroup:
    """Runs that trained together. Their network is made on the first graph, since making one takes its inputs."""

    recipe: Trainable
    seeds: list[int]
    weights: dict[str, Tensor]
    network: Network | None = None

    def logits(self, graph: Graph, inputs: Any, classes: int) -> Tensor:
        nodes = torch.arange(graph.num_nodes, device=graph.device)
        if self.network is None:
            task = Task(graph, classes, nodes[:0], nodes[:0], nodes[:0], nodes[:0])
            self.network = self.recipe.trained_network(task, inputs, Replicas(self.seeds, graph.device), self.weights)
        return self.network.eval()(self.network.focus(inputs, nodes))


@dataclass
class SavedRuns(Predictor):
    """It has no task, and predicts on the graph that it is given."""

    groups: list[SavedGroup]
    classes: int
    scaling: Scaling
    offsets: Tensor | None

    @classmethod
    def of(cls, runs: TrainedRuns) -> SavedRuns:
        groups = [SavedGroup(group.recipe, list(group.seeds), group.network.weights_to_save()) for group in runs.groups]
        return cls(groups, runs.task.num_classes, runs.groups[0].scaling, runs.offsets)

    @torch.no_grad()
    def log_probabilities(self, graph: Graph | None = None) -> Tensor:
        if graph is None:
            raise InputError("a loaded model holds no graph; give it the data to predict on")
        graph, parts = graph.with_features(self.scaling(graph.x)), []
        for group in self.groups:
            read = graph if group.recipe.follows_direction else graph.undirected
            parts.append(group.logits(read, group.recipe.prepare(read), self.classes))
        logits = torch.cat(parts, 1)
        return (logits if self.offsets is None else logits + self.offsets).log_softmax(-1)


@dataclass
class Writer:
    """Turns runs into plain values, in which each tensor is the name of one of the `arrays`."""

    arrays: dict[str, Any] = field(default_factory=dict)

    def runs(self, runs: TrainedRuns | SavedRuns) -> dict[str, Any]:
        runs = SavedRuns.of(runs) if isinstance(runs, TrainedRuns) else runs
        groups = []
        for group in runs.groups:
            defender, learnt = group.recipe.taken_apart()
            if not getattr(defender, "predicts_on_other_graphs", True):
                raise InputError("this defender learns the graph that it trains on, so it cannot be saved for another")
            described = {"defender": describe_settings(defender), "seeds": group.seeds}
            groups.append(described | self._value({"learnt": learnt, "weights": group.weights}))
        offsets = None if runs.offsets is None else runs.offsets.tolist()
        return {"classes": runs.classes, "scaling": runs.scaling.to_dict(), "offsets": offsets, "groups": groups}

    def _value(self, value: Any) -> Any:
        if isinstance(value, Tensor):
            name = f"array_{len(self.arrays)}"
            self.arrays[name] = value.detach().cpu().numpy()
            return {"$array": name}
        if isinstance(value, TrainedRuns | SavedRuns):
            return {"$runs": self.runs(value)}
        if isinstance(value, dict):
            return {name: self._value(item) for name, item in value.items()}
        return value


@dataclass
class Reader:
    arrays: Mapping[str, np.ndarray]
    device: torch.device
    model: Callable[..., Any] | None

    def runs(self, stored: dict[str, Any]) -> SavedRuns:
        groups = []
        for group in stored["groups"]:
            recipe = read_defender(group["defender"], self.model).put_together(self._value(group["learnt"]))
            groups.append(SavedGroup(recipe, group["seeds"], self._value(group["weights"])))
        offsets = stored["offsets"] and torch.tensor(stored["offsets"], device=self.device)
        return SavedRuns(groups, stored["classes"], Scaling.from_dict(stored["scaling"]), offsets)

    def _value(self, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        if "$array" in value:
            return torch.from_numpy(self.arrays[value["$array"]]).to(self.device)
        if "$runs" in value:
            return self.runs(value["$runs"])
        return {name: self._value(item) for name, item in value.items()}
