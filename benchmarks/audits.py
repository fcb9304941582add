"""What default audits find and cost: `python -m benchmarks.audits PART ...`.

`majority`, `sage` and `trees` audit models that came trained, and the last two check the edits against PyG's PRBCD
and against random flips. The other parts are timed, so give each a process of its own.
"""

import argparse
import resource
import time
from pathlib import Path

import torch
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import balanced_accuracy_score
from torch_geometric.data import Data
from torch_geometric.nn import GraphSAGE
from torch_geometric.utils import to_torch_csr_tensor

import graphsiege
from benchmarks import outside_models
from benchmarks.any_model import BLOCK, PRBCDAttack, Weighted
from graphsiege.attacks.random import RandomFlips
from graphsiege.data.downloads import default_data_dir
from graphsiege.data.npz import Heterophilous, Npz
from graphsiege.data.synthetic import Synthetic
from graphsiege.pipeline.audit import AuditSettings
from graphsiege.pipeline.limits import Limits

EVASION = AuditSettings(threats=["evasion"], defenses=[])
BANNED, EPOCHS = 1, 200
RANDOM_SEEDS = 3


def as_data(dataset):
    graph, nodes = dataset.graph, torch.arange(dataset.graph.num_nodes)
    masks = {f"{part}_mask": torch.isin(nodes, getattr(dataset.split, part)) for part in ("train", "val", "test")}
    return Data(x=graph.x.dense, edge_index=graph.edge_index, y=dataset.labels, **masks)


def tolokers():
    return as_data(Heterophilous(file="tolokers.npz").load())


def audited(data, model, out, **more):
    start = time.process_time()
    verdict = graphsiege.audit(data, model, out=out, **more)
    print(*verdict.sentences, sep="\n")
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    print(f"{out.name}: {verdict.status}, {time.process_time() - start:.0f} CPU-s, {megabytes:,} MB", flush=True)
    return verdict


def trained_sage(data):
    """As in docs/audit.md."""
    torch.manual_seed(0)
    model, train = GraphSAGE(data.num_features, 32, 2, 2), data.train_mask
    optimizer, weights = torch.optim.Adam(model.parameters(), lr=0.01), 1 / data.y[train].bincount()
    adjacency = to_torch_csr_tensor(data.edge_index, size=data.num_nodes)
    for _ in range(EPOCHS):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(data.x, adjacency)[train], data.y[train], weights).backward()
        optimizer.step()
    return model.eval().requires_grad_(False)


def with_neighbours(x, edge_index):
    """Each node's features, its neighbours' mean, and the mean of those means."""
    adjacency = to_torch_csr_tensor(edge_index.flip(0), size=len(x))
    near = torch.sparse.mm(adjacency, x, "mean")
    return torch.cat([x, near, torch.sparse.mm(adjacency, near, "mean")], 1).numpy()


def trained_trees(data):
    trees = HistGradientBoostingClassifier(class_weight="balanced", random_state=0)
    trees.fit(with_neighbours(data.x, data.edge_index)[data.train_mask], data.y[data.train_mask])
    return lambda x, edge_index: trees.predict_proba(with_neighbours(x, edge_index))


def points_lost(model, data, edge_index):
    test = data.test_mask
    before, after = (model(data.x, edges)[test].argmax(1) for edges in (data.edge_index, edge_index))
    return 100 * (balanced_accuracy_score(data.y[test], before) - balanced_accuracy_score(data.y[test], after))


def majority(out):
    def always_active(x, edge_index):
        return torch.tensor([1.0, 0.0]).expand(len(x), 2)

    audited(tolokers(), graphsiege.Trained(always_active), out, settings=AuditSettings(min_edits=200))


def sage(out):
    """PRBCD aims at the same nodes with the same labels. Unlike the audit, it may flip any pair."""
    data = tolokers()
    model = trained_sage(data)
    edits = audited(data, graphsiege.Trained(model), out).threats["evasion"]["edits"]
    banned = (data.test_mask & (data.y == BANNED)).nonzero()[:, 0]
    torch.manual_seed(0)
    edge_index, _ = PRBCDAttack(Weighted(model), BLOCK, log=False).attack(
        data.x, data.edge_index, data.y, edits, banned
    )
    print(f"With the audit's {edits} edits, PRBCD costs {points_lost(model, data, edge_index):.1f} points")


def trees(out):
    data = tolokers()
    model = trained_trees(data)
    edits = audited(data, graphsiege.Trained(model), out).threats["evasion"]["edits"]
    for factor in (3, 30):
        common = {"budget": factor * edits, "limits": Limits(controlled_class=BANNED)}
        drawn = (graphsiege.attack(data, RandomFlips(), seed=seed, **common) for seed in range(RANDOM_SEEDS))
        lost = max(points_lost(model, data, graphsiege.apply_flips(data, flips).edge_index) for flips in drawn)
        print(
            f"{factor} times the audit's {edits} edits, drawn at random at banned nodes, cost {lost:.1f} points at most"
        )


def generated(out):
    audited(Synthetic(num_nodes=3000).load(), None, out)


def generated_trained(out):
    data = as_data(Synthetic(num_nodes=3000).load())
    audited(data, graphsiege.Trained(outside_models.trained("GraphSAGE", data, seed=0)), out)


def tolokers_gcn(out):
    audited(Heterophilous(file="tolokers.npz").load(), None, out)


def physics_gcn(out):
    audited(Npz(path=default_data_dir() / "coauthor_phy.npz").load(), None, out)


PARTS = (majority, sage, trees, generated, generated_trained, tolokers_gcn, physics_gcn)


def main():
    parts = {part.__name__: part for part in PARTS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--folder", type=Path, default=Path("outputs/audits"))
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](arguments.folder / name)


if __name__ == "__main__":
    main()
