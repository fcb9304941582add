"""Seeded 10/10/80 splits."""

import numpy as np
from torch import Tensor

from graphsiege.graph.dataset import UNLABELLED, Split

# The seed of Pro-GNN's public splits serves data sets that have no split of their own.
FIXED_SEED = 15
# A smaller class might leave scikit-learn fewer than the two members that it needs in the second draw.
SMALLEST_STRATUM = 15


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
