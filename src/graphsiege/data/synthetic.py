"""A generated graph, so that everything runs without a download."""

from pathlib import Path
from typing import Annotated

import numpy as np
import scipy.sparse as sp
import torch
from pydantic import Field, PositiveFloat, PositiveInt

from graphsiege.data.reading import Reading
from graphsiege.data.source import Source
from graphsiege.errors import InputError
from graphsiege.graph.graph import Graph
from graphsiege.numerics.sparse import SparseMatrix
from graphsiege.settings import Seed, Share

# The least connected nodes have about this degree however dense the graph is, as in citation graphs.
LOW_DEGREE = 2


class Synthetic(Source):
    """A degree-corrected block model (Karrer and Newman, 2011) with bag-of-words features."""

    num_nodes: Annotated[int, Field(ge=20, le=5_000_000)] = 1000
    mean_degree: PositiveFloat = 4.0
    num_classes: Annotated[int, Field(ge=2)] = 6
    num_features: PositiveInt = 500
    homophily: Share = 0.92
    """The share of edges within a block."""
    label_noise: Share = 0.13
    """The share of nodes whose class is not their block's. No model gets those right, as on real graphs."""
    words_per_node: PositiveInt = 18
    topic_share: Share = 0.36
    """The share of a node's words that come from its block's own part of the vocabulary."""
    seed: Seed = 0

    def read(self, data_dir: Path) -> Reading:
        if self.num_classes > min(self.num_features, self.num_nodes // 3):
            raise InputError("each generated class needs at least one feature and three nodes")
        if self.mean_degree > self.num_nodes / self.num_classes / 2:
            raise InputError(f"mean_degree={self.mean_degree:g} is more than half the size of a class")
        random = np.random.default_rng(self.seed)
        classes = random.permutation(self.num_nodes) % self.num_classes
        pairs = torch.from_numpy(self._edges(classes, random))
        graph = Graph.build(pairs, self.num_nodes, self._words(classes, random))
        strays = random.random(self.num_nodes) < self.label_noise
        shift = random.integers(1, self.num_classes, self.num_nodes)
        labels = torch.from_numpy((classes + strays * shift) % self.num_classes)
        return Reading(graph, labels, details={"generated": True})

    def _edges(self, classes: np.ndarray, random: np.random.Generator) -> np.ndarray:
        size, wanted = self.num_nodes, round(self.num_nodes * self.mean_degree / 2)
        # A Pareto law with this shape has that minimum and mean. No graph gets a tail lighter than shape 2.
        shape = 1 / (1 - min(0.5, LOW_DEGREE / self.mean_degree))
        weight = (1 + random.pareto(shape, size)).clip(max=size**0.5)
        by_class = np.argsort(classes, kind="stable")
        cumulative = weight[by_class].cumsum()
        bounds = np.concatenate([[0], np.bincount(classes, weight).cumsum()])

        def partners(nodes: np.ndarray) -> np.ndarray:
            shift = random.integers(1, self.num_classes, len(nodes))
            block = (classes[nodes] + shift * (random.random(len(nodes)) >= self.homophily)) % self.num_classes
            places = np.searchsorted(cumulative, random.uniform(bounds[block], bounds[block + 1]))
            return by_class[places.clip(max=size - 1)]

        # Every node starts an edge in the first round, so that hardly any stays isolated.
        keys, sources = np.empty(0, np.int64), random.permutation(size)[:wanted]
        while len(sources):
            targets = partners(sources)
            drawn = np.minimum(sources, targets) * size + np.maximum(sources, targets)
            keys = np.union1d(keys, drawn[sources != targets])
            sources = random.choice(size, wanted - len(keys), p=weight / weight.sum())
        return np.stack(np.divmod(keys, size), 1)

    def _words(self, classes: np.ndarray, random: np.random.Generator) -> SparseMatrix:
        nodes = np.arange(self.num_nodes).repeat(self.words_per_node)
        topic_size = self.num_features // self.num_classes
        topical = classes[nodes] * topic_size + random.integers(topic_size, size=len(nodes))
        common = random.integers(self.num_features, size=len(nodes))
        words = np.where(random.random(len(nodes)) < self.topic_share, topical, common)
        counts = sp.csr_array((np.ones(len(nodes)), (nodes, words)), shape=(self.num_nodes, self.num_features))
        return SparseMatrix.from_scipy(counts > 0)
