"""Time and peak memory of each method with its defaults, each in a process of its own.

`python -m benchmarks.costs peega gnat --graph 20000 --generator mean_degree=4.5 --rate 0.05`.
It needs neither Hydra nor W&B.
"""

import argparse
import resource
import signal
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import fmean

import torch

import graphsiege
from benchmarks.methods import ATTACKERS, DEFENDERS, public
from graphsiege.data.synthetic import Synthetic
from graphsiege.errors import GraphsiegeError
from graphsiege.training.trainer import choose_device


def time_is_up(*_):
    raise TimeoutError("over the limit")


def measure(name, options):
    """Seconds, GB, and the test accuracy of the defender, or of a GCN after the attacker."""
    generator = dict(setting.split("=") for setting in options.generator)
    dataset = (
        Synthetic(num_nodes=options.graph, **generator).load() if options.graph.isdigit() else public(options.graph)
    )
    where, gcn = {"accelerator": options.accelerator}, DEFENDERS["gcn"]
    graphsiege.fit(Synthetic(num_nodes=100).load(), gcn.replace(epochs=2), runs=1, **where)
    signal.signal(signal.SIGALRM, time_is_up)
    signal.alarm(options.limit)
    start = time.perf_counter()
    if name in ATTACKERS:
        flips = graphsiege.attack(dataset, ATTACKERS[name], rate=options.rate, victim=gcn, **where)
    else:
        bounds = {"max_reach": 16, "neighbour_search": "approximate"} if options.bounded and "gnat" in name else {}
        fitted = graphsiege.fit(dataset, DEFENDERS[name].replace(**bounds), runs=options.runs, **where)
    seconds, on_gpu = time.perf_counter() - start, choose_device(options.accelerator).type == "cuda"
    signal.alarm(0)
    # Linux counts the resident size in KiB.
    peak = torch.cuda.max_memory_allocated() if on_gpu else resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    if name in ATTACKERS:
        fitted = graphsiege.fit(graphsiege.apply_flips(dataset, flips), gcn, runs=options.runs, **where)
    return f"{seconds:.1f} | {peak / 1e9:.2f} | {100 * fmean(fitted.test_accuracy):.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", default=[*ATTACKERS, *(name for name in DEFENDERS if name != "prognn")])
    parser.add_argument("--graph", default="cora", help="a public graph, or the number of nodes to generate")
    parser.add_argument(
        "--generator", nargs="+", default=[], metavar="NAME=VALUE", help="the generated graph's settings"
    )
    parser.add_argument("--rate", type=float, default=0.1)
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--limit", type=int, default=0, help="give a method up after this many seconds")
    parser.add_argument("--bounded", action="store_true", help="bound GNAT's views")
    parser.add_argument("--accelerator", default="cpu")
    parser.add_argument("--out", type=Path, help="also write the table here")
    options = parser.parse_args()
    device = choose_device(options.accelerator)
    hardware = torch.cuda.get_device_name(device) if device.type == "cuda" else f"{torch.get_num_threads()} threads"
    lines = [f"{options.graph}, rate {options.rate}, {options.runs} runs, {hardware}", ""]
    lines += ["| Method | Seconds | Peak GB | Accuracy (%) |", "|---" * 4 + "|"]
    print(*lines, sep="\n")
    for name in options.methods:
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            try:
                figures = process.submit(measure, name, options).result()
            except (GraphsiegeError, TimeoutError) as error:
                figures = f"{error} | |"
        lines.append(f"| {name} | {figures} |")
        print(lines[-1], flush=True)
    if options.out:
        options.out.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
