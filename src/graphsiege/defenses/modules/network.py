"""A user's module in our training loop."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from graphsiege.defenses.modules.caller import Caller
from graphsiege.defenses.modules.interface import Arguments
from graphsiege.errors import InputError
from graphsiege.graph.edge_list import EdgeList
from graphsiege.networks.gcn import mean_probability
from graphsiege.networks.network import Network
from graphsiege.networks.replicas import Replicas
from graphsiege.numerics.randomness import derive_seed
from graphsiege.training.module import DefenderModule


class ModuleNetwork(Network):
    """One run of an ordinary module, with a random stream of its own."""

    def __init__(self, module: nn.Module, caller: Caller, replicas: Replicas) -> None:
        super().__init__(replicas)
        self.module, self.caller, self.steps = module, caller, 0

    def secure(self, views: list[Arguments]) -> None:
        self.module.eval()
        self.caller.secure(views[0], self.replicas.seeds[0])

    def forward(self, focus: tuple[list[Arguments], Tensor]) -> Tensor:
        views, nodes = focus
        self.steps += self.training
        outputs = [
            self.caller(view, derive_seed(self.replicas.seeds[0], self.steps, number))
            for number, view in enumerate(views)
        ]
        return mean_probability([output.index_select(0, nodes)[:, None] for output in outputs])

    def run_state(self, run: int) -> dict[str, Tensor]:
        # A cache in a buffer has not been learnt.
        self.caller.forget()
        return self.module.state_dict()

    def weights_to_save(self) -> dict[str, Tensor]:
        return self.run_state(0)

    @torch.no_grad()
    def require_weighed_loops(self, view: Arguments) -> None:
        """GNAT's ego view is nothing but its repeated self-loops."""
        sources, targets = index = view.edges.index
        if view.edges.weights is not None or (sources == targets).sum() <= view.x.shape[0]:
            return
        variants = (index, index.unique(dim=1), index[:, sources == targets].unique(dim=1))
        repeated, single, edgeless = (self.caller(replace(view, edges=EdgeList(edges)), 0) for edges in variants)
        if torch.allclose(repeated, single, atol=1e-6) and not torch.allclose(single, edgeless, atol=1e-6):
            raise InputError(
                "the model counts repeated self-loops once, so GNAT's ego view would be the plain graph. If it takes "
                "weights as a third argument, set defender.edge_weight=true; otherwise set defender.k_e=0"
            )


class CheckedModule(DefenderModule):
    """Tests the module again once it is trained, since weights that start at zero can hide a cache."""

    def on_fit_end(self) -> None:
        super().on_fit_end()
        assert isinstance(self.network, ModuleNetwork)
        self.network.to(self.task.graph.device).secure(self.inputs)
