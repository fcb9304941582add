"""The floor: the best model that we can train without edges."""

from dataclasses import replace
from typing import ClassVar

import torch
from pydantic import PositiveInt

from graphsiege.defenses.mlp import Mlp
from graphsiege.defenses.self_training import SelfTraining
from graphsiege.graph.dataset import Task
from graphsiege.training.trainable import Criterion

TRIAL_RUNS = 3


class EdgeFree(Mlp):
    """A perceptron that also learns from the unlabelled nodes, whose classes a self-trained regression has guessed.

    Guesses can mislead, so the validation nodes choose between that, the labels alone, and the plain `mlp`.
    """

    learns_from_validation: ClassVar[bool] = True
    independent_runs: ClassVar[bool] = False

    hidden: PositiveInt = 64
    patience: PositiveInt | None = 50
    select: Criterion = "accuracy"
    rounds: PositiveInt = 6
    """How often the regression is fitted to its own guesses."""

    def specialised(self, task: Task, seed: int) -> tuple[Mlp, Task]:
        task = replace(task, graph=task.graph.with_edges(task.graph.edges[:0]))
        own = Mlp(**{name: getattr(self, name) for name in Mlp.model_fields if name != "cleaner"})
        if task.graph.has_identity_features or not len(task.val):
            return own, task
        nodes = torch.arange(task.graph.num_nodes, device=task.graph.device)
        taught = replace(task, train=nodes, train_labels=SelfTraining(task, self.rounds).guesses.argmax(1))
        control = own.replace(hidden=Mlp().hidden, patience=None, select="either")
        candidates = [(control, task), (own, task), (own, taught)]
        return max(candidates, key=lambda candidate: _validation_merit(candidate[0], candidate[1], seed))


def _validation_merit(perceptron: Mlp, task: Task, seed: int) -> float:
    scores = perceptron.fit(task, runs=TRIAL_RUNS, seed=seed).validation_scores()
    return task.metric.merit(scores, task.val_labels).mean().nan_to_num(-torch.inf).item()
