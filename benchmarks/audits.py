"""What default audits find and cost: `python -m benchmarks.audits PART ...`.

`sage` and `trees` follow docs/audit.md on Tolokers, and check the edits against PyG's PRBCD and against random flips.
Commands run in a process of their own and without the cache, so their time includes starting up.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import torch
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import balanced_accuracy_score
from torch_geometric.nn import GraphSAGE
from torch_geometric.utils import to_torch_csr_tensor

import graphsiege
from benchmarks.any_model import BLOCK, PRBCDAttack, Weighted
from graphsiege.attacks.random import RandomFlips
from graphsiege.data.downloads import default_data_dir
from graphsiege.data.synthetic import Synthetic
from graphsiege.data.tables.source import Tables
from graphsiege.pipeline.audit import AuditSettings
from graphsiege.pipeline.limits import Limits

ROOT = Path(__file__).parents[1]
EPOCHS = 200
RANDOM_SEEDS = 3


def by_command(out, *arguments):
    command = [sys.executable, ROOT / "run.py", "experiment=audit", "cache=false", f"hydra.sweep.dir={out}", *arguments]
    _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
    cost = f"{usage.ru_utime + usage.ru_stime:.0f} CPU-s, {usage.ru_maxrss / 2**20:.1f} GB"
    print(f"{out.name}: exit code {os.waitstatus_to_exitcode(status)}, {cost}", flush=True)
    return json.loads((out / "verdict.json").read_text())


def from_python(out, dataset, function):
    start, gate = time.process_time(), AuditSettings(min_edits=200, defenses=[])
    verdict = graphsiege.audit(dataset, graphsiege.Trained(function), out=out, settings=gate)
    print(*verdict.sentences, f"{out.name}: {verdict.status}, {time.process_time() - start:.0f} CPU-s", sep="\n")
    return verdict


def tolokers(folder):
    if not folder.exists():
        subprocess.run([sys.executable, ROOT / "examples/tolokers_tables.py", folder], check=True)
    return Tables(edges=folder / "edges.csv", nodes=folder / "nodes.csv")


def trained_sage(dataset, path):
    """The model, and the arguments that name its checkpoint."""
    x, train = dataset.graph.x.dense, dataset.split.train
    labels, adjacency = dataset.labels[train], to_torch_csr_tensor(dataset.graph.edge_index, size=len(x))
    torch.manual_seed(0)
    model = GraphSAGE(x.shape[1], 32, 2, dataset.num_classes)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(EPOCHS):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(x, adjacency)[train], labels, 1 / labels.bincount()).backward()
        optimizer.step()
    torch.save(model.state_dict(), path)
    return model.eval().requires_grad_(False), ["defender=graphsage", f"defender.checkpoint={path}"]


def with_neighbours(x, edge_index):
    adjacency = to_torch_csr_tensor(edge_index.flip(0), size=len(x))
    near = torch.sparse.mm(adjacency, x, "mean")
    return torch.cat([x, near, torch.sparse.mm(adjacency, near, "mean")], 1).numpy()


def points_lost(model, dataset, edge_index):
    graph, test = dataset.graph, dataset.split.test
    answers = (model(graph.x.dense, edges)[test].argmax(1) for edges in (graph.edge_index, edge_index))
    before, after = (balanced_accuracy_score(dataset.labels[test], answer) for answer in answers)
    return 100 * (before - after)


def majority(out):
    from_python(out, tolokers(out.parent / "tables").load(), lambda x, _: torch.tensor([1.0, 0.0]).expand(len(x), 2))


def sage(out):
    """PRBCD aims at the same nodes with the same labels. Unlike the audit, it may flip any pair."""
    tables = tolokers(out.parent / "tables")
    dataset = tables.load()
    model, checkpoint = trained_sage(dataset, out.with_suffix(".pt"))
    verdict = by_command(
        out, "dataset=csv", f"dataset.edges={tables.edges}", f"dataset.nodes={tables.nodes}", *checkpoint
    )
    edits, graph, test = verdict["threats"]["evasion"]["edits"], dataset.graph, dataset.split.test
    banned = test[dataset.labels[test] == dataset.class_names.index("banned")]
    torch.manual_seed(0)
    attack = PRBCDAttack(Weighted(model), BLOCK, log=False)
    edge_index, _ = attack.attack(graph.x.dense, graph.edge_index, dataset.labels, edits, banned)
    print(f"With the audit's {edits} edits, PRBCD costs {points_lost(model, dataset, edge_index):.1f} points")


def trees(out):
    dataset = tolokers(out.parent / "tables").load()
    graph, train = dataset.graph, dataset.split.train
    boosted = HistGradientBoostingClassifier(class_weight="balanced", random_state=0)
    boosted.fit(with_neighbours(graph.x.dense, graph.edge_index)[train], dataset.labels[train])

    def model(x, edge_index):
        return boosted.predict_proba(with_neighbours(x, edge_index))

    edits = from_python(out, dataset, model).threats["evasion"]["edits"]
    for factor in (3, 30):
        settings = {"budget": factor * edits, "limits": Limits(controlled_class="banned")}
        drawn = (graphsiege.attack(dataset, RandomFlips(), seed=seed, **settings) for seed in range(RANDOM_SEEDS))
        lost = max(points_lost(model, dataset, flips.apply(graph).edge_index) for flips in drawn)
        print(f"{factor} times the audit's {edits} edits, at random at banned nodes, cost at most {lost:.1f} points")


def generated(out):
    by_command(out, "dataset.num_nodes=3000")


def generated_trained(out):
    _, checkpoint = trained_sage(Synthetic(num_nodes=3000).load(), out.with_suffix(".pt"))
    by_command(out, "dataset.num_nodes=3000", *checkpoint)


def tolokers_gcn(out):
    by_command(out, "dataset=tolokers")


def physics_gcn(out):
    by_command(out, "dataset=npz", f"dataset.path={default_data_dir() / 'coauthor_phy.npz'}")


def main():
    parts = {p.__name__: p for p in (majority, sage, trees, generated, generated_trained, tolokers_gcn, physics_gcn)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--folder", type=Path, default=Path("outputs/audits"))
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.parts:
        parts[name](arguments.folder / name)


if __name__ == "__main__":
    main()
