"""Signs that an evaluation may flatter the victim."""

from collections.abc import Iterator

import torch
from torch import Tensor

from graphsiege.attacks.auto.contest import Contest

# Differences in the metric below this are taken for noise.
NOISE = 0.01
FAR_AHEAD = 2.0
# With fewer distinct probabilities than this, a search can see little between right and wrong.
FEW_LEVELS = 4
MASKED = "so attacks by gradient alone overstate its robustness"


def _differ(first: Tensor, second: Tensor) -> bool:
    return not torch.allclose(first.exp(), second.exp(), atol=1e-4)


def signs_in_scores(clean: Tensor, again: Tensor, without_edges: Tensor) -> Iterator[str]:
    """From the victim's log-probabilities on the clean graph, twice, and on one with no edges."""
    if _differ(clean, again):
        yield "its scores are random: two queries of one graph differ, so the search sees noise"
    elif not _differ(clean, without_edges):
        yield "its scores do not depend on the edges that it is given; if they should, look for a cached graph"
    if len(clean.argmax(-1).unique()) == 1:
        yield "it predicts one class for every node, so there is little to attack"
    if len(clean.exp().round(decimals=4).unique()) < FEW_LEVELS:
        yield "its scores are all but constant or hard labels, so the search cannot see how near a node is to turning"


def signs_in_evasion(contest: Contest, clean_merit: float) -> Iterator[str]:
    harm = {name: clean_merit - entry.merit for name, entry in contest.entries.items()}
    if "white_box" in harm and harm["probe"] > NOISE:
        if not len(contest.entries["white_box"].flips.edges):
            yield f"its gradients are zero or lead nowhere, {MASKED}"
        elif harm["white_box"] <= harm["random"]:
            yield f"its gradients do no better than random flips, {MASKED}"
        elif harm["probe"] > FAR_AHEAD * harm["white_box"] + NOISE:
            yield f"queries do over twice the harm of its gradients, {MASKED}"
    yield from signs_against_control(contest)


def signs_against_control(contest: Contest) -> Iterator[str]:
    searched = [entry.merit for name, entry in contest.entries.items() if name != "random"]
    if not searched or min(searched) > contest.entries["random"].merit + NOISE:
        yield "random flips did more harm than every search, so a stronger attack is likely to exist"
