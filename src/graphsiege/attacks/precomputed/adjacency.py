"""A poisoned graph as other tools publish it: a bare adjacency, which says neither its split nor its targets."""

import json
import re
from pathlib import Path

import pooch
import scipy.sparse as sp
import torch
from scipy.special import bdtrc, pdtrc
from torch import Tensor

from graphsiege.data.downloads import fetch, registry
from graphsiege.data.preparation import adjacency_pairs
from graphsiege.errors import InputError
from graphsiege.graph.dataset import Dataset
from graphsiege.graph.flips import Flips
from graphsiege.graph.graph import Graph
from graphsiege.store.flips_file import StoredFlips

# Poison around fewer nodes than this share of the training nodes is aimed at no training set.
FEWEST_CENTRES = 0.05
GATHERED_SHARE = 0.7
# A pattern counts if it is this many times as frequent as by chance, and if chance gives it this rarely.
AIMED_FACTOR = 2
CHANCE = 1e-6


def read_adjacency(path: Path, dataset: Dataset, data_dir: Path) -> StoredFlips:
    matrix = sp.load_npz(path)
    if matrix.format in ("csr", "csc"):
        matrix.check_format()
    dataset = dataset.to("cpu")
    flips, targets = _difference(dataset.graph, *adjacency_pairs(matrix)), _public_targets(path, data_dir)
    if not dataset.has_own_split and not _is_aimed_at(dataset.split.train, flips.edges, dataset.graph):
        raise InputError("a bare adjacency is taken to be made for the data set's own split; unset split_seed")
    if targets and not torch.isin(torch.tensor(targets, device="cpu"), dataset.split.test).all():
        raise InputError("made for another split: some of its targets are no test nodes; set dataset.split_file")
    return StoredFlips(flips, targets=targets)


def _difference(clean: Graph, pairs: Tensor, size: int) -> Flips:
    """In an undirected graph, a pair has flipped if either of its directions differs."""
    if size != clean.num_nodes:
        raise InputError(f"made for another graph: it has {size} nodes, not {clean.num_nodes}")
    poisoned = Graph.build(pairs, size, directed=True)
    forwards, backwards = poisoned.has_edges(clean.edges), poisoned.has_edges(clean.edges.flip(1))
    if 2 * (forwards | backwards).sum() < clean.num_edges:
        raise InputError("made for another graph, or numbered differently: most of the clean edges are not in it")
    if clean.directed:
        return Flips.between(clean, clean.with_edges(poisoned.edges))
    # A file may also list each edge once, as a triangular matrix does.
    lists_both_ways = (forwards & backwards).sum() > (forwards ^ backwards).sum()
    if lists_both_ways:
        kept = clean.edges[forwards & backwards]
    elif not (forwards & backwards).any():
        kept = clean.edges[forwards | backwards]
    else:
        raise InputError(
            "most of its edges are listed in one direction and some in both, so a missing direction may or may not be "
            "a deletion; save a symmetric matrix, or set dataset.directed=true"
        )
    added = poisoned.edges[~clean.has_edges(poisoned.edges)]
    return Flips.between(clean, clean.with_edges(torch.cat([kept, added])))


def _public_targets(path: Path, data_dir: Path) -> tuple[int, ...] | None:
    """The public Nettack graphs have their targets in a file beside them. They are known by their checksums."""
    checksum = pooch.file_hash(str(path))
    for name, (known, _) in registry().items():
        companion = re.sub(r"_nettack_adj_.*", "_nettacked_nodes.json", name)
        if known == checksum and companion != name:
            beside = path.parent if (path.parent / companion).exists() else data_dir
            return tuple(sorted(json.loads(fetch(companion, beside).read_bytes())["attacked_test_nodes"]))
    return None


def _is_aimed_at(nodes: Tensor, flips: Tensor, graph: Graph) -> bool:
    """Whether clearly more of the flips touch these nodes than would touch as many random ones."""
    by_chance = 1 - (1 - len(nodes) / graph.num_nodes) ** 2
    wanted = min(AIMED_FACTOR * by_chance, (1 + by_chance) / 2)
    touching = int(torch.isin(flips, nodes).any(1).sum())
    return touching >= wanted * len(flips) and bdtrc(touching - 1, len(flips), by_chance) < CHANCE


def _gathers(flips: Tensor, graph: Graph, centres: int) -> bool:
    """Whether the flips crowd around about as many nodes as `centres`, and far more than random ones would."""
    counts = torch.bincount(flips.flatten(), minlength=graph.num_nodes)
    busiest = counts.topk(centres)
    if (busiest.values > 1).sum() < FEWEST_CENTRES * centres:
        return False
    if torch.isin(flips, busiest.indices).any(1).double().mean() < GATHERED_SHARE:
        return False
    # Random additions meet every node equally often, and random deletions meet it by its degree.
    deletions = graph.has_edges(flips).sum()
    expected = 2 * (len(flips) - deletions) / graph.num_nodes + deletions * graph.degree / graph.num_edges
    meetings, by_chance = int((counts * (counts - 1)).sum()) // 2, expected.square().sum().item() / 2
    return meetings >= AIMED_FACTOR * by_chance and pdtrc(meetings - 1, by_chance) < CHANCE


def require_same_split(flips: Tensor, graph: Graph, train: Tensor) -> None:
    """Untargeted poison gathers around the training nodes, and does little harm if others train."""
    if not _is_aimed_at(train, flips, graph) and _gathers(flips, graph, len(train)):
        share = torch.isin(flips, train).any(1).double().mean()
        raise InputError(
            f"the poison gathers around other nodes than the training nodes, which {share:.0%} of its flips touch. "
            "If it was made for another split, give that with dataset.split_file; if for targets or for test time, set "
            "targets=ids or mode=evasion"
        )
