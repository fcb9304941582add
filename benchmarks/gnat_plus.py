"""What `gnat_plus` costs and gains: `python -m benchmarks.gnat_plus [PART ...]`.

The parts are `clean`, `metattack`, `labels`, `time` and `dial`, on the default splits. `--npz` and `--tables` add
graphs of your own to `clean`.
"""

import argparse
import time
from pathlib import Path

import torch

from benchmarks.methods import any_graph, public
from graphsiege.attacks.auto import Auto
from graphsiege.attacks.label_flip import LabelFlip
from graphsiege.attacks.precomputed import Precomputed
from graphsiege.attacks.victim import Victim
from graphsiege.data.tables.source import Tables
from graphsiege.defenses.gcn import Gcn
from graphsiege.defenses.gnat import Gnat
from graphsiege.defenses.gnat_plus import GnatPlus
from graphsiege.defenses.mlp import Mlp
from graphsiege.pipeline.attack import Attack

RUNS = 10
PAPER_GRAPHS = ("cora", "citeseer", "polblogs")
OTHER_GRAPHS = ("cora_ml", "actor", "chameleon_filtered", "tolokers")
METATTACK_RATES = (0.05, 0.1, 0.25)
DIAL_RATES = (0.05, 0.1, 0.15)


def score(defender, dataset):
    """The mean test score in percent, in the metric that suits the data."""
    scores, test = defender.fit(dataset.task(), runs=RUNS).log_probabilities().exp(), dataset.split.test
    return f"{100 * dataset.metric()(scores[test], dataset.labels[test]).mean():.1f}"


def attacked(dataset, defender, **settings):
    return Attack(**settings).plan(dataset, Victim(dataset, defender)).run().flips.applied_to(dataset)


def clean(arguments):
    datasets = {name: any_graph(name) for name in (*PAPER_GRAPHS, *OTHER_GRAPHS, *arguments.npz)}
    if arguments.tables:
        datasets["tables"] = Tables(edges=arguments.tables / "edges.csv", nodes=arguments.tables / "nodes.csv").load()
    for name, dataset in datasets.items():
        yield f"{name}, gcn / mlp / gnat_plus", [score(defender(), dataset) for defender in (Gcn, Mlp, GnatPlus)]


def metattack(_):
    for name in PAPER_GRAPHS:
        dataset, figures = public(name), []
        for rate in METATTACK_RATES:
            attacker = Precomputed(path=f"{name}_meta_adj_{rate}.npz").loaded(dataset, None)
            figures.append(score(GnatPlus(), attacked(dataset, GnatPlus(), attacker=attacker)))
        yield f"{name}, public Metattack at {METATTACK_RATES}", figures


def labels(_):
    for name in PAPER_GRAPHS[:2]:
        dataset = public(name)
        for defender in (Gcn(), GnatPlus()):
            flipped = attacked(dataset, defender, attacker=LabelFlip(), rate=0.1)
            figures = [score(defender, data) for data in (dataset, flipped)]
            yield f"{name}, {type(defender).__name__}, clean / label_flip at 0.1", figures


def cpu_time(_):
    for runs in (1, RUNS):
        seconds = []
        for defender in (Gnat(), GnatPlus()):
            task, start = public("cora").task(), time.process_time()
            defender.fit(task, runs=runs)
            seconds.append(f"{time.process_time() - start:.1f}")
        yield f"cora, CPU seconds for {runs} runs, gnat / gnat_plus", seconds


def dial(arguments):
    for name in PAPER_GRAPHS[:2]:
        dataset = public(name)
        for trust in arguments.trust:
            defender = GnatPlus(edge_trust=trust)
            poisoned = [attacked(dataset, defender, attacker=Auto(), rate=rate) for rate in DIAL_RATES]
            figures = [score(defender, data) for data in (dataset, *poisoned)]
            yield f"{name}, edge_trust={trust:g}, clean and auto at {DIAL_RATES}", figures


PARTS = {"clean": clean, "metattack": metattack, "labels": labels, "time": cpu_time, "dial": dial}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--npz", nargs="*", default=[])
    parser.add_argument("--tables", type=Path, help="a folder with edges.csv and nodes.csv")
    parser.add_argument("--trust", type=float, nargs="+", default=[0.25, 1, 2], help="the values of edge_trust in dial")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    for part in arguments.parts:
        for title, figures in PARTS[part](arguments):
            print(f"{title}: {' / '.join(figures)}", flush=True)
