"""Whether a model has learnt anything. One that has not is perfectly robust."""

import torch
from torch import Tensor

from graphsiege.graph.dataset import Dataset
from graphsiege.metrics.metric import Metric
from graphsiege.numerics.randomness import generator, sample_indices

# A model that guesses beats all of so many shuffles once in twenty times.
SHUFFLES = 19


def beats_guessing(scores: Tensor, dataset: Dataset, metric: Metric) -> bool:
    """On the test nodes, from probabilities [nodes, runs, classes].

    It must beat always giving the commonest class, and its own answers handed out to the nodes at random.
    """
    test = dataset.split.test.cpu()
    scores, labels, source = scores[test], dataset.labels.cpu()[test], generator(0)
    sizes = scores.new_tensor(dataset.class_sizes)
    guesses = [(sizes / sizes.sum()).expand(len(test), 1, -1)]
    guesses += [scores[sample_indices(len(test), len(test), source)] for _ in range(SHUFFLES)]
    best_guess = torch.stack([metric.merit(guess, labels).mean() for guess in guesses]).max()
    return bool(metric.merit(scores, labels).mean() > best_guess)
