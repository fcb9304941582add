"""What the attacker stands to gain at each node."""

import math

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from graphsiege.attacks.engine.damage import Damage, soft_error
from graphsiege.attacks.probe.observation import Observation

# How much of a change in a node's logits is taken to reach its neighbours.
SPILL = 0.5
# How much a weak node makes its neighbours worth trying.
NEIGHBOURS_INTEREST = 0.05


class Stakes:
    """What a change in each node's logits would add to the damage, at the node and around it."""

    def __init__(self, damage: Damage, seen: Observation, temperature: float) -> None:
        self.damage, self.logits = damage, seen.logits
        own = one_hot(damage.labels, seen.logits.shape[1])
        self.others = seen.logits.masked_fill(own.bool(), -math.inf)
        margins = seen.margins.mean(1)
        # The guess is about the runs' mean, which says no more than the runs agree on.
        self.temperature = temperature + damage.goal.mean(seen.margins[damage.goal.nodes].std(1, correction=0)).item()
        scaled = margins / self.temperature
        self.errors = soft_error(scaled)

        slopes = damage.weights * (soft_error(scaled - 0.5) - soft_error(scaled + 0.5)) / self.temperature
        gradient = slopes[:, None] * (one_hot(self.others.argmax(1), own.shape[1]) - own)
        self.around = SPILL * seen.neighbour_sums(gradient * seen.sizes.rsqrt()) * seen.sizes.rsqrt()

        # A node is weak if it is nearly wrong and has few neighbours, or is wrong but only just.
        still_right = (1 + margins.relu() * seen.sizes[:, 0]) ** -0.75
        weakness = damage.weights * torch.where(scaled > 0, still_right, scaled.exp())
        self.interest = weakness + NEIGHBOURS_INTEREST * seen.handed_back(weakness[:, None])[:, 0] + 1e-9

    def margins_after(self, nodes: Tensor, change: Tensor) -> Tensor:
        """[nodes, k] from changes [classes, nodes, k] in their logits."""
        labels, rows = self.damage.labels[nodes], torch.arange(len(nodes), device=nodes.device)
        own = change[labels, rows] + self.logits[nodes, labels][:, None]
        return own - (change + self.others[nodes].T[:, :, None]).amax(0)

    def gains(self, nodes: Tensor, change: Tensor) -> Tensor:
        """Of the same shapes."""
        around = (change * self.around[nodes].T[:, :, None]).sum(0)
        gains = soft_error(self.margins_after(nodes, change) / self.temperature) - self.errors[nodes, None]
        return torch.addcmul(around, gains, self.damage.weights[nodes, None])
