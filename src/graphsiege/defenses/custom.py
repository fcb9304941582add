"""The user's own model as a victim."""

import copy
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from graphsiege.defenses.defender import Defender
from graphsiege.defenses.views import View, ViewSettings
from graphsiege.errors import InputError
from graphsiege.graph.dataset import Task
from graphsiege.graph.graph import Graph
from graphsiege.networks.gcn import mean_probability
from graphsiege.networks.network import Network
from graphsiege.networks.replicas import Replicas
from graphsiege.numerics.memory import require_memory
from graphsiege.numerics.normalize import with_loops
from graphsiege.numerics.randomness import derive_seed, seeded_globally


@dataclass(frozen=True)
class ModuleInputs:
    x: Tensor
    views: list[tuple[Tensor, ...]]
    """For each view, the module's arguments after `x`."""


class ModuleNetwork(Network):
    """One run of an ordinary module, with a random stream of its own."""

    def __init__(self, module: nn.Module, classes: int, replicas: Replicas) -> None:
        super().__init__(replicas)
        self.module, self.classes, self.steps = module, classes, 0

    def forward(self, focus: tuple[ModuleInputs, Tensor]) -> Tensor:
        inputs, nodes = focus
        self.steps += self.training
        with seeded_globally(derive_seed(self.replicas.seeds[0], self.steps), nodes.device):
            outputs = [self.module(inputs.x, *arguments) for arguments in inputs.views]
        if not isinstance(outputs[0], Tensor) or outputs[0].shape != (len(inputs.x), self.classes):
            found = tuple(outputs[0].shape) if isinstance(outputs[0], Tensor) else type(outputs[0]).__name__
            raise InputError(f"the model must return logits of shape {(len(inputs.x), self.classes)}, not {found}")
        return mean_probability([output[nodes, None] for output in outputs])

    def run_state(self, run: int) -> dict[str, Tensor]:
        return self.module.state_dict()


class Custom(Defender, ViewSettings):
    """Any module that maps `(x, edge_index)` to logits or log-probabilities. Its runs train one after another."""

    # Alone, a run works with any optimiser and any module, and copies would share nothing anyway.
    runs_alone: ClassVar[bool] = True

    model: Callable[..., Any]
    """A function or class that makes the module, or a module, which is copied and has its layers reset."""
    size_arguments: tuple[str, str] | tuple[()] = ("in_channels", "out_channels")
    """The keywords under which that function takes the numbers of features and classes. Empty: it takes neither."""
    optimizer: Callable[..., torch.optim.Optimizer] | None = None
    """Makes the optimiser from the parameters. None: Adam with `lr` and `weight_decay`."""
    gnat: bool = False
    """Run the module on GNAT's views and average its probabilities."""
    edge_weight: bool = False
    """Pass edge weights as a third argument. Without them, the ego view repeats its self-loops."""

    def inputs(self, graph: Graph) -> ModuleInputs:
        needed = 4 * graph.num_nodes * graph.num_features
        require_memory(needed, graph.device, "a dense feature matrix", "defender=gcn keeps features sparse")
        views = self.build_views(graph) if self.gnat else [View(graph.adjacency)]
        return ModuleInputs(graph.x.uncached().dense, [self._arguments(view) for view in views])

    def _arguments(self, view: View) -> tuple[Tensor, ...]:
        matrix = with_loops(view.adjacency, view.loops) if view.loops else view.adjacency
        edge_index = torch.stack([matrix.row, matrix.col])
        if self.edge_weight:
            return edge_index, matrix.values.clone()
        return (edge_index.repeat_interleave(matrix.values.long(), 1),)

    def network(self, task: Task, inputs: ModuleInputs, replicas: Replicas) -> ModuleNetwork:
        with seeded_globally(replicas.seeds[0], replicas.device):
            module = self._fresh_module(inputs.x.shape[1], task.num_classes).to(replicas.device)
            # Lazy layers make their weights in the first call, which the optimiser must come after.
            with torch.no_grad():
                module.eval()(inputs.x, *inputs.views[0])
        return ModuleNetwork(module.train(), task.num_classes, replicas)

    def _fresh_module(self, features: int, classes: int) -> nn.Module:
        if isinstance(self.model, nn.Module):
            module = copy.deepcopy(self.model)
            for layer in module.modules():
                getattr(layer, "reset_parameters", lambda: None)()
            return module
        try:
            return self.model(**dict(zip(self.size_arguments, (features, classes), strict=False)))
        except TypeError as error:
            raise InputError(f"the model could not be made: {error}\nSee defender.size_arguments") from None

    def make_optimizer(self, parameters: Iterable[nn.Parameter]) -> torch.optim.Optimizer:
        return self.optimizer(parameters) if self.optimizer else super().make_optimizer(parameters)
