"""Time and peak memory of each method with its defaults, each in a process of its own.

`python -m benchmarks.costs peega gnat --graph 20000 --generator mean_degree=4.5 --rate 0.05`.
It needs neither Hydra nor W&B. "Silence" is the longest time in which a terminal would have shown nothing new.
"""

import argparse
import contextlib
import io
import re
import resource
import signal
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise
from multiprocessing import get_context
from pathlib import Path
from statistics import fmean

import torch

import graphsiege
from benchmarks.methods import ATTACKERS, DEFENDERS, any_graph
from graphsiege.errors import GraphsiegeError
from graphsiege.training.trainer import choose_device


class Terminal(io.StringIO):
    """Notes when the progress bars write."""

    def __init__(self):
        super().__init__()
        self.times = [time.perf_counter()]

    def isatty(self):
        return True

    def write(self, text):
        self.times.append(time.perf_counter())
        return super().write(text)

    def last_progress(self):
        shown = re.findall(r"([\w' -]+): +\d+%\|.*?\| (\d+/\d+)", self.getvalue())
        return " ".join(shown[-1]).strip() if shown else "no progress shown"


class TimeIsUp(BaseException):
    """No `Exception`, which graphsiege would report as a failure of the model that was running."""


def time_is_up(*_):
    raise TimeIsUp


def work(name, dataset, options):
    where = {"accelerator": options.accelerator}
    if name in ATTACKERS:
        rate = None if ATTACKERS[name].needs_targets else options.rate
        return graphsiege.attack(dataset, ATTACKERS[name], rate=rate, victim=DEFENDERS["gcn"], **where)
    bounds = {"max_reach": 16, "neighbour_search": "approximate"} if options.bounded and name == "gnat" else {}
    return graphsiege.fit(dataset, DEFENDERS[name].replace(**bounds), runs=options.runs, **where)


def measure(name, options):
    """Seconds, GB, silence, and the test accuracy of the defender, or of a GCN that trains after the attacker."""
    dataset = any_graph(options.graph, **dict(setting.split("=") for setting in options.generator))
    where, gcn = {"accelerator": options.accelerator}, DEFENDERS["gcn"]
    graphsiege.fit(any_graph("100"), gcn.replace(epochs=2), runs=1, **where)
    signal.signal(signal.SIGALRM, time_is_up)
    signal.alarm(options.limit)
    result, terminal = None, Terminal()
    with contextlib.redirect_stderr(terminal), contextlib.suppress(TimeIsUp):
        result = work(name, dataset, options)
    signal.alarm(0)
    times, on_gpu = [*terminal.times, time.perf_counter()], choose_device(options.accelerator).type == "cuda"
    # Linux counts the resident size in KiB.
    peak = torch.cuda.max_memory_allocated() if on_gpu else resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    usage = f"{peak / 1e9:.2f} | {max(later - earlier for earlier, later in pairwise(times)):.1f}"
    if result is None:
        return f"over: {terminal.last_progress()} | {usage} |"
    if name in ATTACKERS and not options.no_accuracy:
        result = graphsiege.fit(result.applied_to(dataset), gcn, runs=options.runs, **where)
    accuracy = "" if options.no_accuracy else f"{100 * fmean(result.test_accuracy):.1f}"
    return f"{times[-1] - times[0]:.1f} | {usage} | {accuracy}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", default=[*ATTACKERS, *DEFENDERS])
    parser.add_argument("--graph", default="cora", help="a public graph, an .npz file, or a number of nodes")
    parser.add_argument(
        "--generator", nargs="+", default=[], metavar="NAME=VALUE", help="the generated graph's settings"
    )
    parser.add_argument("--rate", type=float, default=0.1)
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--limit", type=int, default=0, help="give a method up after this many seconds")
    parser.add_argument("--bounded", action="store_true", help="bound GNAT's views")
    parser.add_argument("--no-accuracy", action="store_true", help="train no GCN after an attacker")
    parser.add_argument("--accelerator", default="cpu")
    parser.add_argument("--out", type=Path, help="also write the table here")
    options = parser.parse_args()
    device = choose_device(options.accelerator)
    hardware = torch.cuda.get_device_name(device) if device.type == "cuda" else f"{torch.get_num_threads()} threads"
    lines = [f"{options.graph}, rate {options.rate}, {options.runs} runs, {hardware}", ""]
    lines += ["| Method | Seconds | Peak GB | Silence (s) | Accuracy (%) |", "|---" * 5 + "|"]
    print(*lines, sep="\n")
    # A server that has done the imports starts each process, which spares them some seconds.
    context = get_context("forkserver")
    context.set_forkserver_preload(["benchmarks.methods", "graphsiege.api"])
    for name in options.methods:
        with ProcessPoolExecutor(1, context) as process:
            try:
                figures = process.submit(measure, name, options).result()
            except GraphsiegeError as error:
                figures = f"{error} | | |"
        lines.append(f"| {name} | {figures} |")
        print(lines[-1], flush=True)
    if options.out:
        options.out.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
