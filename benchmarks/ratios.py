"""Our whole run beside a peer's, one after the other in one process: `python -m benchmarks.ratios [CASE ...]`.

A slow peer is timed on a few flips, epochs or runs and scaled up. Its set-up, such as training a surrogate, is left
out of that, and ours is counted.
"""

import argparse
import time

import numpy as np
import scipy.linalg
import torch
from torch_geometric.nn import GCN

from benchmarks import dense
from benchmarks.methods import ATTACKERS, DEFENDERS, any_graph, public
from benchmarks.peer import Peer, quiet
from graphsiege.attacks.victim import Victim
from graphsiege.pipeline.attack import Attack
from graphsiege.pipeline.targets import Targets

RUNS = 10
# cora_ml is the graph that nothing was tuned on. A number is a generated graph of that many nodes.
CASES = {
    "peega": ["cora", "citeseer", "polblogs", "cora_ml"],
    "peega_parallel": ["170000"],
    "metattack": ["cora", "citeseer", "polblogs"],
    **dict.fromkeys(["pgd", "minmax", "gf_attack", "nettack"], ("cora", "cora_ml")),
    **dict.fromkeys(["meta_approx", "prbcd", "grbcd", "random", "dice", "rl_s2v"], ("cora",)),
    **dict.fromkeys(["gcn", "jaccard", "svd", "rgcn", "simpgcn", "gat", "prognn"], ("cora", "cora_ml")),
    **dict.fromkeys(["mlp", "gprgnn", "graphsage", "gnnguard"], ("cora",)),
}
OTHER_PEERS = {"mlp": "PyG", "gnnguard": "GraphWar"}


def seconds(work):
    start = time.perf_counter()
    with quiet():
        work()
    return time.perf_counter() - start


def gf_attack_loop(graph, pairs):
    """The reference's way: one NumPy evaluation for each candidate."""
    looped = graph.adjacency.dense.numpy() + np.eye(graph.num_nodes, dtype=np.float32)
    values, vectors = scipy.linalg.eigh(looped, np.diag(looped.sum(1)))
    vectors = np.ascontiguousarray(vectors)
    energies = (graph.x.row_sums().numpy() @ vectors) ** 2

    def run():
        for i, j in np.random.default_rng(0).integers(graph.num_nodes, size=(pairs, 2)):
            a, b = vectors[i], vectors[j]
            filtered = np.square(
                np.square(1 + values + (1 - 2 * looped[i, j]) * (2 * a * b - values * (a * a + b * b)))
            )
            lowest = np.argpartition(filtered, 128)[:128]
            filtered[lowest].sum() * energies[lowest].sum()

    return run


def block_attack(name, dataset, budget, epochs=None):
    """PyG's attack on PyG's GCN, with our settings. The weights are untrained, which takes the same time."""
    graph, settings = dataset.graph, ATTACKERS[name]
    model = GCN(graph.num_features, 16, 2, dataset.num_classes)
    with quiet():
        from torch_geometric.contrib import nn
    search = getattr(nn, f"{name.upper()}Attack")(model, settings.block_size, epochs or settings.epochs, log=False)
    if epochs:
        # The final draws happen once, and must not be scaled up with the epochs.
        search.coeffs = search.coeffs | {"max_final_samples": 1}
    return lambda: search.attack(graph.x.dense, graph.edge_index, dataset.labels, budget)


def peer_attack(name, dataset, plan):
    """The peer's name, a sample of its work, and how many such samples make the whole attack."""
    graph, budget = dataset.graph, plan.budget
    if name == "peega_parallel":
        sample = block_attack("prbcd", dataset, budget, epochs=10)
        return "PyG's PRBCD, 10 epochs", sample, ATTACKERS["prbcd"].epochs / 10
    if name == "peega":
        adjacency, x = graph.adjacency.dense, graph.x.dense
        loss = dense.peega_loss(adjacency, x, dataset.split.train, p=1 if graph.has_identity_features else 2)
        dense.greedy(loss, adjacency, x, 1)
        return "dense autograd, 15 flips", lambda: dense.greedy(loss, adjacency, x, 15), budget / 15
    if name == "gf_attack":
        return (
            "NumPy loop, 30,000 pairs",
            gf_attack_loop(graph, 30_000),
            graph.num_nodes * (graph.num_nodes - 1) / 60_000,
        )
    if name in ("prbcd", "grbcd"):
        return "PyG, all of it", block_attack(name, dataset, budget), 1
    peer = Peer(dataset)
    with quiet():
        if name in ("random", "dice"):
            return "DeepRobust, all of it", getattr(peer, name)(budget), 1
        if name == "metattack":
            return "DeepRobust, 2 flips", peer.metattack(2), budget / 2
        if name == "meta_approx":
            return "DeepRobust, 5 inner steps", peer.meta_approx(5), budget * ATTACKERS[name].inner_steps / 5
        if name == "rl_s2v":
            sample = peer.rl_s2v(plan.targets.nodes.tolist(), 2)
            return "DeepRobust, 2 episodes without learning", sample, ATTACKERS[name].episodes / 2
        if name == "nettack":
            # The first call compiles its kernels.
            peer.nettack(plan.targets.nodes[:1].tolist(), 1)()
            return (
                "DeepRobust, 8 targets",
                peer.nettack(plan.targets.nodes[:8].tolist(), 5),
                len(plan.targets.nodes) / 8,
            )
        return "DeepRobust, 5 steps", getattr(peer, name)(budget, 5), ATTACKERS[name].epochs / 5


def compare(name, dataset):
    """The peer's name, our seconds and the peer's."""
    if name in ATTACKERS:
        targets = Targets(select="degree", budget=5) if name == "nettack" else None
        rate = None if ATTACKERS[name].needs_targets else 0.05 if dataset.generated else 0.1
        victim = Victim(dataset, DEFENDERS["gcn"], runs=1)
        plan = Attack(attacker=ATTACKERS[name], rate=rate, targets=targets).plan(dataset, victim)
        ours = seconds(lambda: plan.run())
        label, sample, scale = peer_attack(name, dataset, plan)
        return label, ours, seconds(sample) * scale
    defender, peer = DEFENDERS[name], Peer(dataset)
    if name == "prognn":
        defender = defender.replace(epochs=1)
        return (
            "DeepRobust, 1 epoch each",
            seconds(lambda: defender.fit(dataset.task())),
            seconds(lambda: peer.prognn(defender)),
        )
    ours = seconds(lambda: defender.fit(dataset.task(), runs=RUNS).predict())
    return f"{OTHER_PEERS.get(name, 'DeepRobust')}, 1 run", ours, RUNS * seconds(getattr(peer, name))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"METHOD or METHOD:GRAPH, out of {', '.join(CASES)}")
    asked = [case.partition(":") for case in parser.parse_args().cases or CASES]
    # Neither side pays for imports or first calls.
    DEFENDERS["gcn"].replace(epochs=2).fit(public("cora").task())
    print(f"{torch.get_num_threads()} threads, torch {torch.__version__}\n")
    print("| Method | Graph | graphsiege (s) | Peer (s) | Ratio | Peer, and what was timed |\n" + "|---" * 6 + "|")
    for name, _, only in asked:
        for graph in [only] if only else CASES[name]:
            dataset = any_graph(graph, mean_degree=14)
            label, ours, theirs = compare(name, dataset)
            times = " | ".join(f"{value:,.{3 if value < 1 else 1}f}" for value in (ours, theirs))
            print(f"| {name} | {graph} | {times} | {theirs / ours:.1f}x | {label} |", flush=True)


if __name__ == "__main__":
    main()
