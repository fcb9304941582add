"""Generates the tables in examples/: `python -m benchmarks.example_tables`.

Accounts mostly deal with their own kind, and a profile tells less than the neighbours do. So a graph network is the
best model on clean data, and a few edges to genuine accounts mislead it.
"""

from pathlib import Path

import numpy as np

from graphsiege.store.spreadsheet import write_csv

FOLDER = Path(__file__).parents[1] / "examples"
ACCOUNTS, EDGES = 600, 1500
FRAUD_SHARE, SAME_KIND = 0.2, 0.93
PARTS = {"train": 0.3, "val": 0.15, "test": 0.4, "": 0.15}
# The chance of a 1, for a genuine account and for a fraudulent one.
FLAGS = {"verified": (0.75, 0.25), "has_photo": (0.7, 0.35), "new_device": (0.2, 0.6)}
REGIONS = ("north", "south", "west")


def edges(is_fraud, random):
    found = set()
    while len(found) < EDGES:
        first = random.integers(ACCOUNTS)
        kind = is_fraud[first] if random.random() < SAME_KIND else not is_fraud[first]
        second = random.choice(np.flatnonzero(is_fraud == kind))
        if first != second:
            found.add((min(first, second), max(first, second)))
    return sorted(found)


def main():
    random = np.random.default_rng(0)
    names = [f"acct-{number:03}" for number in range(ACCOUNTS)]
    is_fraud = random.random(ACCOUNTS) < FRAUD_SHARE
    parts = random.choice(list(PARTS), ACCOUNTS, p=list(PARTS.values()))
    labels = np.where(parts == "", "", np.where(is_fraud, "fraud", "genuine"))
    columns = {"id": names, "label": labels.tolist(), "split": parts.tolist()}
    for name, (genuine, fraud) in FLAGS.items():
        columns[name] = (random.random(ACCOUNTS) < np.where(is_fraud, fraud, genuine)).astype(int)
    columns["balance"] = random.lognormal(np.where(is_fraud, 5.6, 6.5), 0.8).round(2)
    columns["region"] = random.choice(REGIONS, ACCOUNTS).tolist()
    write_csv(FOLDER / "nodes.csv", list(columns), zip(*columns.values(), strict=True))
    write_csv(FOLDER / "edges.csv", ["source", "target"], ((names[a], names[b]) for a, b in edges(is_fraud, random)))
    (FOLDER / "controlled.txt").write_text("".join(f"{name}\n" for name in names[::5]))


if __name__ == "__main__":
    main()
