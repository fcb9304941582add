"""The user's own model as a victim."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from pydantic import model_validator
from torch import Tensor, nn

from graphsiege.defenses.defender import Defender
from graphsiege.defenses.modules.caller import Caller
from graphsiege.defenses.modules.checkpoint import Checkpoint
from graphsiege.defenses.modules.fresh import copied, fresh_module, frozen, made
from graphsiege.defenses.modules.interface import Arguments, ModelInterface
from graphsiege.defenses.modules.network import CheckedModule, ModuleNetwork
from graphsiege.defenses.trained import FunctionPredictor
from graphsiege.defenses.views import View, ViewSettings
from graphsiege.errors import InputError
from graphsiege.graph.dataset import Task
from graphsiege.graph.edge_list import EdgeList
from graphsiege.graph.graph import Graph
from graphsiege.networks.replicas import Replicas
from graphsiege.numerics.normalize import with_loops
from graphsiege.training.batches import TaskDataModule
from graphsiege.training.module import DefenderModule
from graphsiege.training.trainable import Trainable

_OF_TRAINING = (*Trainable.model_fields, "optimizer")


class Custom(Defender, ViewSettings, ModelInterface):
    """Any module that maps `(x, edge_index)` to logits or log-probabilities. Its runs train one after another."""

    # Alone, a run works with any optimiser and any module, and copies would share nothing anyway.
    runs_alone: ClassVar[bool] = True
    own_query_cost: ClassVar[float] = 3.0
    follows_direction: ClassVar[bool] = True
    module: ClassVar[type[DefenderModule]] = CheckedModule

    model: Callable[..., Any]
    """A function or class that makes the module, or a module, which is copied and has its layers reset."""
    size_arguments: tuple[str, str] | tuple[()] = ("in_channels", "out_channels")
    """The keywords under which that function takes the numbers of features and classes. Empty: it takes neither."""
    checkpoint: Path | None = None
    """The module's weights. It is then scored as it is, and never trained."""
    optimizer: Callable[..., torch.optim.Optimizer] | None = None
    """Makes the optimiser from the parameters. None: Adam with `lr` and `weight_decay`."""
    gnat: bool = False
    """Run the module on GNAT's views and average its probabilities."""

    @model_validator(mode="after")
    def _trains_or_loads(self) -> Self:
        # Ready-made configs such as `graphsage` set a patience. The command line refuses one that is typed.
        given = [name for name in _OF_TRAINING if name in self.changed() and name != "patience"]
        if self.checkpoint and given:
            raise ValueError(f"a checkpoint is scored as it is and never trained, so leave out {', '.join(given)}")
        return self

    def idle_settings(self) -> dict[str, str]:
        idle = super().idle_settings()
        if not self.gnat:
            idle |= dict.fromkeys(ViewSettings.model_fields, "gnat=false")
        if self.optimizer:
            idle |= dict.fromkeys(("lr", "weight_decay"), "an optimizer of your own")
        if self.checkpoint:
            idle |= dict.fromkeys(_OF_TRAINING, "a checkpoint")
        return idle

    @property
    def is_trained(self) -> bool:
        return self.checkpoint is not None

    def inputs(self, graph: Graph) -> list[Arguments]:
        if self.gnat:
            return [self._arguments(graph, view) for view in self.build_views(graph.undirected)]
        return [Arguments(graph.x, graph.edge_list)]

    def _arguments(self, graph: Graph, view: View) -> Arguments:
        """Without weights, the ego view repeats its self-loops."""
        matrix = with_loops(view.adjacency, view.loops) if view.loops else view.adjacency
        index = torch.stack([matrix.row, matrix.col])
        if self.edge_weight:
            return Arguments(graph.x, EdgeList(index, matrix.values), view.loops > 0)
        return Arguments(graph.x, EdgeList(index.repeat_interleave(matrix.values.long(), 1)), view.loops > 0)

    def _factory(self, features: int, classes: int) -> nn.Module | Callable[[], Any]:
        if isinstance(self.model, nn.Module):
            return self.model
        sizes = dict(zip(self.size_arguments, (features, classes), strict=False))
        if self.is_trained:
            # A model for two classes may have been trained with a single output.
            sizes = {name: size for name, size in sizes.items() if name not in getattr(self.model, "keywords", {})}
        return partial(self.model, **sizes)

    def network(self, task: Task, inputs: list[Arguments], replicas: Replicas) -> ModuleNetwork:
        module = fresh_module(self._factory(inputs[0].x.shape[1], task.num_classes), replicas.seeds[0])
        caller = Caller(module.to(replicas.device), task.num_classes, self, borrowed=False)
        network = ModuleNetwork(module, caller, replicas)
        # Lazy layers make their weights in the first call, which the optimiser must come after.
        network.secure(inputs)
        for view in inputs:
            if view.has_loops:
                network.require_weighed_loops(view)
        if not any(parameter.requires_grad for parameter in module.parameters()):
            raise InputError("the model has no parameter to train. To score it as it is, use Trained(module)")
        return network.train()

    def trained_network(
        self, task: Task, inputs: list[Arguments], replicas: Replicas, weights: dict[str, Tensor]
    ) -> ModuleNetwork:
        module = self._loaded(Checkpoint(weights), task)
        # The first graph may be too small to expose a cache, so the module is put back after every call.
        network = ModuleNetwork(module, Caller(module, task.num_classes, self, borrowed=True), replicas)
        network.secure(inputs)
        return network

    def _loaded(self, checkpoint: Checkpoint, task: Task) -> nn.Module:
        factory = self._factory(task.graph.num_features, task.num_classes)
        module = copied(factory if isinstance(factory, nn.Module) else made(factory, 0))
        checkpoint.load_into(module)
        return frozen(module, task.graph.device)

    def make_optimizer(self, parameters: Iterable[nn.Parameter]) -> torch.optim.Optimizer:
        return self.optimizer(parameters) if self.optimizer else super().make_optimizer(parameters)

    def fit(self, data: Task | TaskDataModule, **settings: Any) -> Any:
        if self.checkpoint is None:
            return super().fit(data, **settings)
        task = data if isinstance(data, Task) else data.task
        checkpoint = Checkpoint.read(self.checkpoint.expanduser())
        caller = Caller(self._loaded(checkpoint, task), task.num_classes, self, borrowed=True)

        def views(graph: Graph) -> list[Arguments]:
            return self.prepare(graph.with_features(checkpoint.scaling(graph.x)))

        offsets = None if checkpoint.offsets is None else task.graph.x.values.new_tensor(checkpoint.offsets)
        return FunctionPredictor(caller, task, views, offsets)
