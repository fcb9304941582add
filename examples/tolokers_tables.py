"""Writes the public Tolokers graph as two tables like your own: `python tolokers_tables.py FOLDER`.

Its nodes are 11,758 crowd workers, joined if they worked on the same task. One in five was banned.
"""

import argparse
import csv
from pathlib import Path

from graphsiege.data.npz import Heterophilous

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path, help="a folder that does not exist yet")
folder = parser.parse_args().folder
if folder.exists():
    parser.error(f"{folder} exists already")

tolokers = Heterophilous(file="tolokers.npz").load()
parts = {node: part for part in ("train", "val", "test") for node in getattr(tolokers.split, part).tolist()}
folder.mkdir(parents=True)

with (folder / "edges.csv").open("w", newline="") as file:
    table = csv.writer(file)
    table.writerow(["source", "target"])
    table.writerows([f"worker-{end}" for end in edge] for edge in tolokers.graph.edges.tolist())

with (folder / "nodes.csv").open("w", newline="") as file:
    table = csv.writer(file)
    table.writerow(["id", "label", "split", *(f"profile_{column}" for column in range(tolokers.graph.num_features))])
    for node, profile in enumerate(tolokers.graph.x.dense.tolist()):
        table.writerow([f"worker-{node}", "banned" if tolokers.labels[node] else "active", parts[node], *profile])
