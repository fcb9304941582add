"""A PyG model as `custom`, beside a plain PyG loop: `python -m benchmarks.custom_model`.

Both start from the same weights, validate after each epoch and keep the one with the lowest loss. There is no dropout,
so their outputs must agree up to rounding. Times are CPU time, and ours includes the checks on the model.
"""

import argparse
import copy
import time

import torch
from torch.nn.functional import cross_entropy
from torch_geometric.nn import GAT, GCN, GraphSAGE

import graphsiege
from graphsiege.data.npz import Heterophilous, Npz
from graphsiege.defenses.custom import Custom

MODELS = {"sage": (GraphSAGE, {}), "gcn": (GCN, {}), "gat": (GAT, {"heads": 4})}
LR, WEIGHT_DECAY = 0.01, 5e-4
# In any class probability. Adam lets rounding errors grow over the epochs.
TOLERANCE = 0.001


def plain_loop(model, dataset, epochs):
    x, edge_index, labels, split = dataset.graph.x.dense, dataset.graph.edge_index, dataset.labels, dataset.split
    optimizer = torch.optim.Adam(model.parameters(), lr=LR, weight_decay=WEIGHT_DECAY, fused=True)
    lowest, best = float("inf"), None
    for _ in range(epochs):
        optimizer.zero_grad()
        cross_entropy(model.train()(x, edge_index)[split.train], labels[split.train]).backward()
        optimizer.step()
        with torch.no_grad():
            logits = model.eval()(x, edge_index)
        if (loss := cross_entropy(logits[split.val], labels[split.val])) < lowest:
            lowest, best = loss, logits
    return best.softmax(1)


def compare(name, dataset, epochs):
    """Prints a line of the table, and returns the largest difference in a probability."""
    kind, settings = MODELS[name]
    untrained = []

    def make(in_channels, out_channels):
        model = kind(in_channels, 32, 2, out_channels, **settings)
        untrained.append(copy.deepcopy(model))
        return model

    def ours(epochs):
        defender = Custom(model=make, lr=LR, weight_decay=WEIGHT_DECAY, epochs=epochs, select="loss")
        return graphsiege.fit(dataset, defender, runs=1, metric="accuracy", accelerator="cpu").scores()[0]

    # The first training in a process imports much.
    ours(1)
    start = time.process_time()
    found = ours(epochs)
    middle = time.process_time()
    wanted = plain_loop(untrained[0], dataset, epochs)
    plain, own = time.process_time() - middle, middle - start
    difference, same = (found - wanted).abs().max().item(), (found.argmax(1) == wanted.argmax(1)).double().mean()
    print(f"| {name} | {plain:.2f} | {own:.2f} | {plain / own:.1f}x | {difference:.0e} | {same:.1%} |", flush=True)
    return difference


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=["sage"])
    parser.add_argument("--npz", help="a graph's file, in place of Chameleon")
    parser.add_argument("--epochs", type=int, default=100)
    options = parser.parse_args()
    source = Npz(path=options.npz) if options.npz else Heterophilous(file="chameleon_filtered.npz")
    dataset = source.replace(scale=False).load()
    print("| Model | Plain PyG (s) | `custom` (s) | Ratio | Largest difference | Same class |\n" + "|---" * 6 + "|")
    differences = [compare(name, dataset, options.epochs) for name in options.models]
    if not all(difference <= TOLERANCE for difference in differences):
        raise SystemExit(f"the outputs differ by more than {TOLERANCE}")


if __name__ == "__main__":
    main()
