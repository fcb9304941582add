"""Our defenders' test accuracy beside DeepRobust's, on the clean graphs and the public 10% Metattack graphs."""

import argparse
from statistics import fmean

import numpy as np
import torch

import graphsiege
from benchmarks.methods import DEFENDERS, public
from benchmarks.peer import Peer, quiet
from graphsiege.attacks.precomputed import Precomputed
from graphsiege.errors import NotApplicable


def peer_accuracy(name, dataset, defender, seed):
    torch.manual_seed(seed)
    np.random.seed(seed)
    with quiet():
        return Peer(dataset).prognn(defender) if name == "prognn" else getattr(Peer(dataset), name)()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("defenders", nargs="*", default=["gcn", "jaccard", "svd", "gat", "simpgcn", "rgcn"])
    parser.add_argument("--graphs", nargs="+", default=["cora", "citeseer", "polblogs"])
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--peer-runs", type=int, default=3)
    arguments = parser.parse_args()
    print("| Defender | Graph | graphsiege | DeepRobust |\n" + "|---" * 4 + "|")
    for name in arguments.defenders:
        defender = DEFENDERS[name]
        for graph in arguments.graphs:
            clean = public(graph)
            flips = graphsiege.attack(clean, Precomputed(path=f"{graph}_meta_adj_0.1.npz"))
            for kind, dataset in (("clean", clean), ("attacked", graphsiege.apply_flips(clean, flips))):
                try:
                    ours = fmean(graphsiege.fit(dataset, defender, runs=arguments.runs).test_accuracy)
                except NotApplicable:
                    continue
                theirs = [peer_accuracy(name, dataset, defender, seed) for seed in range(arguments.peer_runs)]
                peer = f"{100 * fmean(theirs):.1f}" if theirs else ""
                print(f"| {name} | {graph}, {kind} | {100 * ours:.1f} | {peer} |", flush=True)


if __name__ == "__main__":
    main()
