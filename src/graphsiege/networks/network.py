"""What the training loop asks of a network."""

from typing import Any

from torch import Tensor, nn

from graphsiege.networks.replicas import Replicas


class Network(nn.Module):
    """Several runs of one architecture. It holds weights and no graph, so it can predict on another one."""

    def __init__(self, replicas: Replicas) -> None:
        super().__init__()
        self.replicas = replicas

    def focus(self, inputs: Any, nodes: Tensor) -> Any:
        """What `forward` needs to classify `nodes`, given the prepared graph. Computed once per set of nodes.

        Override it to leave out the part of the graph that cannot reach them.
        """
        return inputs, nodes

    def lasting_focus(self, inputs: Any, nodes: Tensor) -> Any:
        """The same, for every epoch of a training. Override it to do some work once that `forward` would repeat."""
        return self.focus(inputs, nodes)

    def forward(self, focus: Any) -> Tensor:
        """Logits [nodes, runs, classes]."""
        raise NotImplementedError

    def penalty(self) -> Tensor | float:
        """Each run's extra training loss [runs], for the forward pass just made."""
        return 0.0

    def run_state(self, run: int) -> dict[str, Tensor]:
        """Views of everything that one run has learnt, so that its best epoch can be kept and restored."""
        return {name: parameter.detach()[:, run] for name, parameter in self.named_parameters()}

    def weights_to_save(self) -> dict[str, Tensor]:
        """Of all runs."""
        return self.state_dict()
