"""What `inject` and `shift` share: whom a search is aimed at, in evasion and in poisoning."""

from collections.abc import Callable

import torch
from torch import Tensor

from graphsiege.attacks.auto.contest import Kind
from graphsiege.attacks.direct import DirectAttacker
from graphsiege.attacks.engine.damage import Scores
from graphsiege.attacks.engine.retraining import class_pairs, most_poisonous
from graphsiege.attacks.knowledge import Knowledge
from graphsiege.attacks.objectives.surrogates import train_surrogate
from graphsiege.attacks.rows.judge import Judge
from graphsiege.defenses.gcn import Gcn
from graphsiege.graph.dataset import Task
from graphsiege.graph.goal import Goal

# Up to this many nodes and edges, a query is so quick that a search has its full length.
QUICK_SIZE = 100_000
# Added to a log-probability, it puts that class out of the running.
IGNORED = -20.0
MOST_PAIRS = 2


class RowAttacker(DirectAttacker):
    oracle: bool = True

    def strongest(self, search: Callable[[Judge, float], Kind], knowledge: Knowledge, seed: int) -> Kind:
        """`search` takes a judge and the share of its usual length that it gets."""
        graph, task = knowledge.graph, knowledge.task
        length = self.effort * min(1, QUICK_SIZE / (graph.num_nodes + graph.num_edges)) ** 0.5
        if knowledge.victim.defender.predicts_on_other_graphs:
            model, scores = knowledge.predictor, knowledge.oracle.log_probabilities
            length *= min(1, 2 * knowledge.oracle.affordable_share)
        else:
            model = train_surrogate(Gcn(), task, seed)
            scores = model.log_probabilities
        judge = Judge(scores, model.differentiable, graph, knowledge.goal.sparing(task.train))
        candidates = {"scored nodes": search(judge, length)}
        knowledge.findings.update(gradients=judge.has_gradients)
        if knowledge.mode == "evasion":
            return candidates["scored nodes"]

        # If the training nodes of two classes look like each other's, the model learns to confuse the two.
        clean = judge.clean.log_probabilities
        pairs = class_pairs(task.train_labels, clean.shape[2], knowledge.goal.hidden)
        for count in range(1, min(len(pairs), MOST_PAIRS) + 1):
            goal, offsets = _swapping(task, pairs[:count], clean)
            swapper = Judge(_plus(scores, offsets), _plus(model.differentiable, offsets), graph, goal)
            candidates[f"training nodes of {2 * count} classes"] = search(swapper, length / 4)
        return most_poisonous(knowledge, candidates, seed)


def _swapping(task: Task, pairs: Tensor, like: Tensor) -> tuple[Goal, Tensor]:
    """The training nodes of these classes, and offsets to the scores that leave each only its partner as a rival."""
    offsets = torch.zeros_like(like[:, :1])
    for pair in pairs:
        rivals = torch.full_like(like[0, 0], IGNORED).index_fill_(0, pair, 0)
        offsets[task.train[torch.isin(task.train_labels, pair)]] = rivals
    swapped = torch.isin(task.train_labels, pairs)
    return Goal(task.train[swapped], task.train_labels[swapped], balanced=task.balanced), offsets


def _plus(scores: Scores, offsets: Tensor) -> Scores:
    return lambda graph: scores(graph)[: len(offsets)] + offsets
