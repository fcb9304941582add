"""Signs that an evaluation may flatter the victim."""

from dataclasses import dataclass, field

import torch
from torch import Tensor

from graphsiege.attacks.auto.contest import Contest

# Differences in the metric below this are taken for noise.
NOISE = 0.01
FAR_AHEAD = 2.0
# Hard labels have one probability for the predicted class, and one for the others.
HARD_LEVELS = 2
MASKED = "so attacks by gradient alone overstate its robustness"


@dataclass
class Signs:
    """Each is a sentence about the victim."""

    warnings: list[str] = field(default_factory=list)
    """That even the worst result found here may flatter it."""
    notes: list[str] = field(default_factory=list)
    """That an evaluation by other means would, or that its robustness is worth little."""

    def check_scores(self, clean: Tensor, again: Tensor, without_edges: Tensor) -> None:
        """From its log-probabilities on the clean graph, twice, and on one with no edges."""
        if _differ(clean, again):
            self.warnings.append("its scores are random: two queries of one graph differ, so the search sees noise")
        elif not _differ(clean, without_edges):
            self.notes.append("its scores are the same without any edge")
        if len(clean.argmax(-1).unique()) == 1:
            self.notes.append("it predicts one class for every node, so there is little to attack")
        if len(clean.exp().round(decimals=4).unique()) <= HARD_LEVELS:
            self.warnings.append("its scores are hard labels, so the search cannot see how near a node is to turning")

    def check_gradients(self, contest: Contest, clean_merit: float) -> None:
        harm = {name: clean_merit - entry.merit for name, entry in contest.entries.items()}
        if "white_box" not in harm or harm["probe"] <= NOISE:
            return
        if not len(contest.entries["white_box"].flips.edges):
            self.notes.append(f"its gradients are zero or lead nowhere, {MASKED}")
        elif harm["white_box"] <= harm["random"]:
            self.notes.append(f"its gradients do no better than random flips, {MASKED}")
        elif harm["probe"] > FAR_AHEAD * harm["white_box"] + NOISE:
            self.notes.append(f"queries do over twice the harm of its gradients, {MASKED}")

    def check_control(self, contest: Contest) -> None:
        searched = [entry.merit for name, entry in contest.entries.items() if name != "random"]
        if searched and min(searched) > contest.entries["random"].merit + NOISE:
            self.warnings.append("random flips did more harm than every search, so a stronger attack is likely")


def _differ(first: Tensor, second: Tensor) -> bool:
    return not torch.allclose(first.exp(), second.exp(), atol=1e-4)
