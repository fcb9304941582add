"""The choice between poisons, by what the real defender learns from each."""

from functools import partial

import torch
from torch import Tensor

from graphsiege.attacks.auto.contest import Contest, Kind
from graphsiege.attacks.knowledge import Knowledge

JUDGING_RUNS = 2


def clean_probabilities(knowledge: Knowledge) -> Tensor:
    """[nodes, classes], from the victim as trained on the clean data."""
    graph = knowledge.graph if knowledge.victim.defender.predicts_on_other_graphs else None
    return knowledge.predictor.mean_probabilities(graph)


def class_pairs(labels: Tensor, classes: int, hidden: int | None) -> Tensor:
    """[pairs, 2]: the two largest classes, the next two, and so on. A hidden class goes with the largest other."""
    sizes = torch.bincount(labels, minlength=classes)
    if hidden is not None:
        sizes[hidden] = len(labels) + 1
    pairs = sizes.argsort(descending=True, stable=True)[: classes // 2 * 2].view(-1, 2)
    return pairs if hidden is None else pairs[:1]


def most_poisonous(knowledge: Knowledge, candidates: dict[str, Kind], seed: int) -> Kind:
    """The record gets what each candidate left, on other seeds than those that the job scores."""
    runs = 1 if getattr(knowledge.victim.defender, "runs_alone", True) else JUDGING_RUNS
    goal = knowledge.goal.sparing(knowledge.train).guessing(clean_probabilities(knowledge).argmax(1))
    contest = Contest(goal, partial(knowledge.retrained, runs=runs, seed=seed))
    for name, poison in candidates.items():
        contest.enter(name, poison)
    knowledge.findings.update(members=contest.members(), chosen=contest.winner)
    return candidates[contest.winner]
