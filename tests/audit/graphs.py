"""A small graph with a rare class, as tables and in memory."""

import csv

import numpy as np

from graphsiege.data.tables.source import Tables

RARE = 'fraud "ring", $1'
SIZE = 150


def name(node):
    return f"<b>acct</b>-{node}"


def write_tables(folder):
    """One node in five is of the rare class. Edges stay within a class, and the features are a weaker sign."""
    random, is_rare = np.random.default_rng(0), np.arange(SIZE) % 5 == 0
    parts = ["train", "val", "test", "test", "train", "test"]
    with (folder / "nodes.csv").open("w", newline="") as file:
        rows = [
            [name(node), RARE if is_rare[node] else "genuine", parts[node % 6], *random.normal(is_rare[node], 0.7, 4)]
            for node in range(SIZE)
        ]
        csv.writer(file).writerows([["id", "label", "split", "a", "b", "c", "d"], *rows])
    with (folder / "edges.csv").open("w", newline="") as file:
        pairs = [(node, random.choice(np.flatnonzero(is_rare == is_rare[node]))) for node in [*range(SIZE)] * 2]
        csv.writer(file).writerows([["source", "target"], *([name(a), name(b)] for a, b in pairs)])
    return Tables(edges=folder / "edges.csv", nodes=folder / "nodes.csv")
