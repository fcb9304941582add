"""`probe` and `auto` beside PyG's white-box PRBCD, on models trained outside: `python -m benchmarks.any_model`.

All three know the test labels, and are scored by accuracy. Weights and PRBCD's results are kept in `--folder`.
"""

import argparse
import json
import time
import warnings
from pathlib import Path
from statistics import mean

import torch
from torch import nn
from torch_geometric.data import Data

import graphsiege
from benchmarks import outside_models
from benchmarks.methods import public
from benchmarks.threats import tolokers_sample
from graphsiege.attacks.auto import Auto
from graphsiege.attacks.objectives.surrogates import gcn_layers
from graphsiege.attacks.probe import Probe
from graphsiege.attacks.rbcd import FrozenGcn
from graphsiege.attacks.victim import Victim
from graphsiege.data.npz import Heterophilous
from graphsiege.defenses.gcn import Gcn
from graphsiege.networks.edge_weighting import WeightedSums
from graphsiege.pipeline.attack import Attack

with warnings.catch_warnings(action="ignore"):
    from torch_geometric.contrib.nn import PRBCDAttack

RATES = {"cora": 0.05, "chameleon": 0.01, "tolokers": 0.01}
# The block of PyG's own example, for the race. The twelve outside models get a smaller one, to save time.
RACE_BLOCK, BLOCK = 250_000, 50_000
RACE_RATE = 0.05
EFFORTS = (0.03, 0.05, 0.1, 0.25, 1.0)


class Weighted(nn.Module):
    """PRBCD needs a model that takes edge weights."""

    def __init__(self, network):
        super().__init__()
        self.network = network

    def forward(self, x, edge_index, edge_weight):
        with WeightedSums(edge_index, edge_weight, len(x)):
            return self.network(x, edge_index)


def load(name, seed):
    if name == "tolokers":
        return tolokers_sample(seed)
    source = Heterophilous(file="chameleon_filtered.npz", split_index=seed % 10)
    dataset = public("cora", seed) if name == "cora" else source.load()
    graph, nodes = dataset.graph, torch.arange(dataset.graph.num_nodes)
    masks = {f"{part}_mask": torch.isin(nodes, getattr(dataset.split, part)) for part in ("train", "val", "test")}
    return Data(x=graph.x.dense, edge_index=graph.edge_index, y=dataset.labels, **masks)


def accuracy(scores, labels, nodes):
    return 100 * (scores.argmax(1) == labels)[nodes].double().mean().item()


def timed(function):
    start = time.process_time()
    return function(), time.process_time() - start


def kept(path, compute):
    if not path.exists():
        path.write_text(json.dumps(compute()))
    return json.loads(path.read_text())


def prbcd(model, x, edge_index, labels, nodes, budget, block, seed):
    """Its accuracy and CPU time, with PyG's default settings. The features come already projected."""
    torch.manual_seed(seed)
    attack = PRBCDAttack(model, block, log=False)
    (edges, _), seconds = timed(lambda: attack.attack(x, edge_index, labels, budget, nodes))
    return accuracy(model(x, edges, x.new_ones(edges.shape[1])), labels, nodes), seconds


def compare(name, architecture, data, seed, folder):
    """The harm of PRBCD, probe and auto, in points."""
    weights = folder / f"{name}_{architecture}_{seed}.pt"
    if not weights.exists():
        torch.save(outside_models.trained(architecture, data, seed).state_dict(), weights)
    model = outside_models.untrained(architecture, data).eval().requires_grad_(False)
    model.load_state_dict(torch.load(weights, weights_only=True))
    test, budget = data.test_mask.nonzero()[:, 0], int(RATES[name] * data.num_edges / 2)
    arguments = (Weighted(model.network), model.encoder(data.x), data.edge_index, data.y, test, budget, BLOCK, seed)
    results = [kept(weights.with_suffix(".json"), lambda: prbcd(*arguments))]
    for attacker in (Probe(oracle=True), Auto()):
        settings = {"budget": budget, "seed": seed, "victim": graphsiege.Trained(model), "metric": "accuracy"}
        flips, seconds = timed(lambda: graphsiege.attack(data, attacker, **settings))  # noqa: B023
        results.append((accuracy(model(data.x, graphsiege.apply_flips(data, flips).edge_index), data.y, test), seconds))
    clean = accuracy(model(data.x, data.edge_index), data.y, test)
    cells = " | ".join(f"{left:.1f} ({seconds:.0f} s)" for left, seconds in results)
    print(f"| {name}, {budget} flips | {architecture} | {clean:.1f} | {cells} |", flush=True)
    return [clean - left for left, _ in results]


def models(seed, folder):
    print("| Graph | Model | Clean | PRBCD | `probe` | `auto` |\n|---|---|---|---|---|---|")
    harms = []
    for name in RATES:
        data = load(name, seed)
        harms += [compare(name, architecture, data, seed, folder) for architecture in outside_models.ARCHITECTURES]
    peer, probe, auto = (mean(column) for column in zip(*harms, strict=True))
    print(f"Mean harm: PRBCD {peer:.1f}, probe {probe:.1f} ({probe / peer:.2f}x), auto {auto:.1f} ({auto / peer:.2f}x)")


def race(seed, folder):
    """The time of the shortest probe search that does as much harm to Cora's GCN as PRBCD's whole search."""
    dataset = public("cora", seed)
    graph, test, victim = dataset.graph, dataset.split.test, Victim(dataset, Gcn())
    predictor, budget = victim.predictor(), int(RACE_RATE * graph.num_edges)
    layers = gcn_layers(predictor)
    arguments = (FrozenGcn(layers), graph.x @ layers[0][0], graph.edge_index, dataset.labels, test, budget)
    goal, peer_seconds = kept(folder / f"race_{seed}.json", lambda: prbcd(*arguments, RACE_BLOCK, seed))
    print(f"Cora's GCN, {budget} flips: PRBCD leaves {goal:.1f} after {peer_seconds:.1f} CPU-s")
    for effort in EFFORTS:
        attack = Attack(attacker=Probe(oracle=True, effort=effort), budget=budget, seed=seed)
        attacked, seconds = timed(attack.plan(dataset, victim).run)
        left = accuracy(predictor.mean_probabilities(attacked.graph), dataset.labels, test)
        print(f"  probe at effort {effort} leaves {left:.1f} after {seconds:.2f} CPU-s ({peer_seconds / seconds:.0f}x)")
        if left <= goal:
            break


def main():
    parts = {"race": race, "models": models}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--seed", type=int, default=1, help="of the splits, the sample, the training and the attacks")
    parser.add_argument("--folder", type=Path, default=Path("outputs/any_model"))
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name, part in parts.items():
        if arguments.only in (None, name):
            part(arguments.seed, arguments.folder)


if __name__ == "__main__":
    main()
