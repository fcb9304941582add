"""Seeded 10/10/80 splits, and the completion of a given split."""

import numpy as np
from torch import Tensor

from graphsiege.data.given_splits import Parts
from graphsiege.errors import InputError
from graphsiege.graph.dataset import UNLABELLED, Split
from graphsiege.numerics.randomness import generator, sample_indices

# The seed of Pro-GNN's public splits serves data sets that have no split of their own.
FIXED_SEED = 15
# A smaller class might leave scikit-learn fewer than the two members that it needs in the second draw.
SMALLEST_STRATUM = 15
HELD_OUT_SHARE = 0.2


def complete_split(parts: Parts, labels: Tensor) -> tuple[Split, list[str]]:
    """The given parts without their unlabelled nodes, the missing parts filled in, and notes on both."""
    labelled = labels.cpu().numpy() != UNLABELLED
    given = np.concatenate([part for part in parts if part is not None])
    if repeats := len(given) - len(np.unique(given)):
        raise InputError(f"the parts of the split overlap: {repeats:,} nodes are listed twice")
    notes = []
    if dropped := np.count_nonzero(~labelled[given]):
        notes.append(f"{dropped:,} of its nodes have no label, and are in the graph but in no part.")
    train, val, test = (None if part is None else np.sort(part[labelled[part]]) for part in parts)
    rest = np.setdiff1d(np.flatnonzero(labelled), given)
    if train is None:
        train, rest = rest, rest[:0]
        notes.append("It names no training nodes, so all other labelled nodes train.")
    if test is None:
        test = rest
        notes.append("It names no test nodes, so they are taken from the other labelled nodes.")
        if val is None and len(rest):
            # As in a 10/10/80 split, one in nine of them validates.
            val, test = rest[::9], np.delete(rest, np.s_[::9])
    if (val is None or not len(val)) and len(train) > 1:
        shuffled = train[sample_indices(len(train), len(train), generator(FIXED_SEED)).numpy()]
        val, train = np.split(shuffled, [max(1, int(HELD_OUT_SHARE * len(train)))])
        notes.append("It has no validation nodes, so a fifth of the training nodes serve for that.")
    return Split.of(train, [] if val is None else val, test), notes


def draw_split(labels: Tensor, seed: int = FIXED_SEED) -> Split:
    """A stratified draw over the labelled nodes, equal to DeepRobust's for the same seed.

    Its rounding may leave a node in no part. A tiny class gets one training node, and one validation node
    if that leaves a test node.
    """
    classes = labels.cpu().numpy()
    random = np.random.RandomState(seed)
    nodes = np.flatnonzero(classes != UNLABELLED)
    tiny = np.bincount(classes[nodes])[classes[nodes]] < SMALLEST_STRATUM
    draws = [_stratified(nodes[~tiny], classes, random)] if not tiny.all() else []
    for label in np.unique(classes[nodes[tiny]]):
        members = random.permutation(np.flatnonzero(classes == label))
        draws.append(np.split(members, [1, 2 if len(members) > 2 else 1]))
    return Split.of(*(np.concatenate([nodes[:0], *(draw[part] for draw in draws)]) for part in range(3)))


def _stratified(nodes: np.ndarray, classes: np.ndarray, random: np.random.RandomState) -> list[np.ndarray]:
    # Imported here because it takes longer than reading a data set that has its own split.
    from sklearn.model_selection import train_test_split

    val_share, test_share = 0.1, 0.8
    # Not 0.1 but 0.09999999999999998, on which the sizes of the public splits depend.
    train_share = 1 - val_share - test_share
    known_share = train_share + val_share
    known, test = train_test_split(
        nodes, train_size=known_share, test_size=test_share, stratify=classes[nodes], random_state=random
    )
    train, val = train_test_split(
        known,
        train_size=train_share / known_share,
        test_size=val_share / known_share,
        stratify=classes[known],
        random_state=random,
    )
    return [train, val, test]
