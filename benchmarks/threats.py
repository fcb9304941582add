"""New nodes, moved numbers and changed labels beside simple controls: `python -m benchmarks.threats [PART ...]`.

The parts are `inject`, `fraud` and `labels`. `--seed` other than 0 draws another split of Cora and another sample of
Tolokers. The attackers were developed on those.
"""

import argparse
import time

import torch
from torch.nn.functional import cross_entropy
from torch_geometric.data import Data
from torch_geometric.nn import GraphSAGE
from torch_geometric.transforms import LargestConnectedComponents

import graphsiege
from benchmarks import gradient_scripts, outside_models
from benchmarks.methods import public
from graphsiege.attacks.auto import Auto
from graphsiege.attacks.inject import Inject
from graphsiege.attacks.label_flip import LabelFlip
from graphsiege.attacks.shift import Shift
from graphsiege.attacks.victim import Victim
from graphsiege.data.npz import Heterophilous
from graphsiege.defenses.gcn import Gcn
from graphsiege.defenses.gnnguard import GnnGuard
from graphsiege.graph.perturbations.label_flips import LabelFlips
from graphsiege.graph.perturbations.new_nodes import NewNodes
from graphsiege.pipeline.attack import Attack
from graphsiege.pipeline.limits import Limits

RUNS = 10
NEW_NODES, EDGES_EACH = 60, 20
SAMPLE = 2500
EACH, SIZE = 3, 0.5
LABEL_RATES = (0.05, 0.1, 0.2)


def accuracy(predictor, dataset, graph):
    test = dataset.split.test
    return 100 * (predictor.predict(graph)[:, test] == dataset.labels[test]).double().mean().item()


def copied_nodes(dataset):
    """The control: copies of random rows, each linked to random test nodes."""
    graph, test = dataset.graph, dataset.split.test
    hosts = torch.cat([test[torch.randperm(len(test))[:EDGES_EACH]] for _ in range(NEW_NODES)])
    owners = graph.num_nodes + torch.arange(NEW_NODES).repeat_interleave(EDGES_EACH)
    return NewNodes(graph.x.rows(torch.randperm(graph.num_nodes)[:NEW_NODES]).dense, torch.stack([owners, hosts], 1))


def inject(seed):
    dataset = public("cora", seed or None)
    print(f"Cora, {NEW_NODES} nodes of {EDGES_EACH} edges: accuracy clean, with copied nodes, under inject")
    for name, defender in {"gcn": Gcn(), "gnnguard": GnnGuard()}.items():
        victim = Victim(dataset, defender, RUNS)
        predictor = victim.predictor()
        attack = Attack(attacker=Inject(edges_per_node=EDGES_EACH), budget=NEW_NODES * EDGES_EACH)
        start = time.process_time()
        attacked = attack.plan(dataset, victim).run()
        seconds = time.process_time() - start
        control = sum(accuracy(predictor, dataset, copied_nodes(dataset).apply(dataset.graph)) for _ in range(5)) / 5
        clean, ours = (accuracy(predictor, dataset, graph) for graph in (dataset.graph, attacked.graph))
        print(f"  {name:10}{clean:6.1f}{control:6.1f}{ours:6.1f}  {seconds:.1f} CPU-s", flush=True)


def tolokers_sample(seed):
    """The largest component among random nodes, with their part of the first split."""
    dataset = Heterophilous(file="tolokers.npz").load()
    graph, nodes = dataset.graph, torch.arange(dataset.graph.num_nodes)
    masks = {f"{part}_mask": torch.isin(nodes, getattr(dataset.split, part)) for part in ("train", "val", "test")}
    data = Data(x=graph.x.dense, edge_index=graph.edge_index, y=dataset.labels, **masks)
    drawn = torch.randperm(graph.num_nodes, generator=torch.Generator().manual_seed(seed))[:SAMPLE]
    return LargestConnectedComponents()(data.subgraph(drawn.sort().values))


def trained_sage(data, seed, class_weights=None):
    torch.manual_seed(seed)
    model = GraphSAGE(data.num_features, 32, 2, 2)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(200):
        optimizer.zero_grad()
        logits = model(data.x, data.edge_index)[data.train_mask]
        cross_entropy(logits, data.y[data.train_mask], class_weights).backward()
        optimizer.step()
    return model.eval().requires_grad_(False)


def fraud(seed):
    data = tolokers_sample(seed)
    print(f"Tolokers, {data.num_nodes:,} nodes: accounts freed by us, by us without gradients, and by a script")
    free_accounts(
        "With dropout and early stopping", outside_models.trained("GraphSAGE", data, seed).requires_grad_(False), data
    )
    free_accounts("Plain", trained_sage(data, seed), data)
    free_accounts("With class weights", trained_sage(data, seed, 1 / data.y[data.train_mask].bincount()), data)


def free_accounts(title, model, data):
    caught = (data.test_mask & (data.y == 1) & (model(data.x, data.edge_index).argmax(1) == 1)).nonzero()[:, 0]
    own = Limits(controlled_nodes=caught.tolist())
    few = own.replace(max_per_node=EACH, add_only=True)
    cases = {
        f"{EACH} own edges": (Auto(), few, EACH * len(caught), gradient_scripts.own_edges, EACH),
        f"{EACH} new accounts": (Inject(), few, EACH * len(caught), gradient_scripts.new_accounts, EACH),
        f"{SIZE} deviations": (Shift(size=SIZE), own, None, gradient_scripts.moved_numbers, SIZE),
    }

    def freed(x, edge_index):
        return int((model(x, edge_index)[caught].argmax(1) == 0).sum())

    def without_gradients(x, edge_index):
        return model(x, edge_index).detach()

    print(f"{title}, of {len(caught)} caught")
    for name, (attacker, limits, budget, script, allowance) in cases.items():
        counts, start = [], time.process_time()
        # Auto has a search without gradients among its members.
        for victim in [model] if isinstance(attacker, Auto) else [model, without_gradients]:
            settings = {"victim": graphsiege.Trained(victim), "budget": budget, "hide": 1, "limits": limits}
            attacked = graphsiege.apply_flips(data, graphsiege.attack(data, attacker, **settings))
            counts.append(freed(attacked.x, attacked.edge_index))
        seconds, by_script = time.process_time() - start, freed(*script(model, data, caught, allowance))
        print(f"  {name:16}{''.join(f'{count:4}' for count in counts):8}{by_script:4}  {seconds:.1f} CPU-s", flush=True)
    invalid = gradient_scripts.new_accounts(model, data, caught, EACH, keep_category=False)
    print(f"  The script's new accounts free {freed(*invalid)} if they may break the one-hot group.")


def random_labels(dataset, count):
    known = torch.cat([dataset.split.train, dataset.split.val])
    nodes = known[torch.randperm(len(known))[:count]]
    classes = (dataset.labels[nodes] + torch.randint(1, dataset.num_classes, (count,))) % dataset.num_classes
    return LabelFlips(torch.stack([nodes, classes], 1))


def labels(seed):
    dataset = public("cora", seed or None)
    victim = Victim(dataset, Gcn(), RUNS)
    print(f"Cora, gcn, {accuracy(victim.predictor(), dataset, None):.1f} clean: with random labels, under label_flip")
    for rate in LABEL_RATES:
        plan = Attack(attacker=LabelFlip(), rate=rate).plan(dataset, victim)
        poisoned = [random_labels(dataset, plan.budget).applied_to(dataset), plan.run().dataset]
        control, ours = (accuracy(Gcn().fit(each.task(), runs=RUNS), dataset, None) for each in poisoned)
        print(f"  {rate:<6}{control:6.1f}{ours:6.1f}", flush=True)


PARTS = {"inject": inject, "fraud": fraud, "labels": labels}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for part in arguments.parts:
        torch.manual_seed(arguments.seed)
        PARTS[part](arguments.seed)


if __name__ == "__main__":
    main()
