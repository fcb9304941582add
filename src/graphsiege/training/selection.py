"""Each run's best epoch and stopping point."""

import math

from torch import Tensor

from graphsiege.networks.network import Network
from graphsiege.training.trainable import Criterion


class BestEpochs:
    """Keeps a copy of each run's weights at its best validation result.

    A run that has lost patience goes on training beside the others, but its copy stays as it is.
    """

    def __init__(self, network: Network, criterion: Criterion, patience: int | None) -> None:
        runs = len(network.replicas)
        self.network = network
        self.criterion = criterion
        self.patience = patience or math.inf
        self.lowest_loss = [math.inf] * runs
        self.highest_score = [-math.inf] * runs
        self.waited = [0] * runs
        self.states: dict[int, list[Tensor]] = {}

    @property
    def all_stopped(self) -> bool:
        return min(self.waited) >= self.patience

    def update(self, losses: Tensor, scores: Tensor) -> None:
        for run, (loss, score) in enumerate(zip(losses.tolist(), scores.tolist(), strict=True)):
            if self.waited[run] >= self.patience:
                continue
            lower, higher = loss < self.lowest_loss[run], score > self.highest_score[run]
            self.lowest_loss[run] = min(self.lowest_loss[run], loss)
            self.highest_score[run] = max(self.highest_score[run], score)
            self.waited[run] += 1
            if {"loss": lower, "accuracy": higher, "either": lower or higher}[self.criterion]:
                self.waited[run] = 0
                self.states[run] = [tensor.clone() for tensor in self.network.run_state(run).values()]

    def restore(self) -> None:
        for run, state in self.states.items():
            for tensor, best in zip(self.network.run_state(run).values(), state, strict=True):
                tensor.copy_(best)
        self.states.clear()
