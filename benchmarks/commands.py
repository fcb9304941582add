"""Wall time and peak memory of whole commands, each in a process of its own, as a Markdown table.

`python -m benchmarks.commands` times start-up, jobs and readers. With `--attackers` or `--defenders` it times those
methods instead. "Work" is the attack and training time in the records, or a reader's time without its imports.
"""

# Linux counts a parent's memory into its child's peak, so this module imports nothing large.
import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from importlib.machinery import PathFinder
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
# The methods are brief, so that the time is mostly the interface's.
BRIEF = ["attacker=random", "defender.epochs=10", "runs=2"]
SWEEP = ["-m", "defender=gcn,mlp", "rate=0.02,0.04,0.06,0.08,0.1,0.12"]
PEERS = {"npz": ["deeprobust", "pyg"], "csv": ["pandas"], "pyg": ["pyg"], "archive": ["deeprobust"]}
PEER_MODULES = {"deeprobust": "deeprobust", "pyg": "torch_geometric", "pandas": "pandas"}


class Timing(NamedTuple):
    wall: float
    peak_gb: float
    output: str
    work: float | None = None

    def cells(self):
        work, rest = ("", "") if self.work is None else (f"{self.work:.2f}", f"{self.wall - self.work:.2f}")
        return f"{self.wall:.2f} | {work} | {rest} | {self.peak_gb:.2f}"


def timed(*arguments, exit_code=0):
    """Runs Python with these arguments."""
    command, start = [sys.executable, *map(str, arguments)], time.perf_counter()
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as child:
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if os.waitstatus_to_exitcode(status) != exit_code:
        sys.exit(f"{' '.join(command)} ended unexpectedly:\n{output}")
    return Timing(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9, output)


def recorded_work(folder):
    """What the records say was computed by this command."""
    records = [json.loads(path.read_bytes()) for path in folder.rglob("result.json")]
    fresh = [record for record in records if record["status"] == "ok" and not record["job_cached"]]
    return sum(record["train_seconds"] + record["attack_seconds"] * (not record["attack_cached"]) for record in fresh)


def graphsiege(out, cache, *arguments):
    places = [f"hydra.run.dir={out}", f"hydra.sweep.dir={out}", f"cache_dir={cache}"]
    return timed("run.py", *arguments, *places)._replace(work=recorded_work(out))


def start_up():
    yield "`--help`", timed("run.py", "--help")
    yield "A misspelt option", timed("run.py", "attacker=pega", exit_code=1)
    yield "`import graphsiege`", timed("-c", "import graphsiege")
    yield "`import graphsiege.api`", timed("-c", "import graphsiege.api")
    yield "`import pytorch_lightning`, for comparison", timed("-c", "import pytorch_lightning")


def jobs(data, folder):
    for name, arguments in (("One brief job", ["defender=gcn"]), ("A sweep of 12 brief jobs", SWEEP)):
        place = folder / ("sweep" if "-m" in arguments else "job")
        yield name, graphsiege(place / "cold", place / "cache", *arguments, *data, *BRIEF)
        yield "The same from the cache", graphsiege(place / "warm", place / "cache", *arguments, *data, *BRIEF)
    yield "`graphsiege-report`", timed("-c", "from graphsiege.cli.report import main; main()", folder / "sweep/cold")


def readers(data, folder):
    def read(name):
        timing = timed("-m", "benchmarks.readers", name, folder)
        return timing._replace(work=float(timing.output.split()[-1]))

    timed("-m", "benchmarks.readers", "write", folder, *data)
    places = [*sys.path, str(ROOT / ".peer")]
    for reader, peers in PEERS.items():
        yield f"Read {reader}", read(reader)
        timings = {peer: read(f"{reader}_{peer}") for peer in peers if PathFinder.find_spec(PEER_MODULES[peer], places)}
        if timings:
            fastest = min(timings, key=lambda peer: timings[peer].work)
            yield f"Read {reader} with {fastest}", timings[fastest]


def methods(data, folder, options):
    """Attackers are followed by a GCN, and defenders train on the clean graph. Every command has an empty cache."""
    kinds = (("attacker", options.attackers, "defender=gcn"), ("defender", options.defenders, "attacker=none"))
    for kind, names, partner in kinds:
        for name in [*names, ",".join(names)] if len(names) > 1 else names:
            arguments, place = (
                ["-m"] * ("," in name) + [f"{kind}={name}", partner],
                folder / kind / name.replace(",", "+"),
            )
            yield (
                f"`{' '.join(arguments)}`",
                graphsiege(place / "out", place / "cache", *arguments, *data, *options.set),
            )


def dataset_arguments(graph):
    if graph.endswith(".npz"):
        return ["dataset=npz", f"dataset.path={Path(graph).resolve()}"]
    return [f"dataset.num_nodes={graph}" if graph.isdigit() else f"dataset={graph}"]


def rows(options):
    named = options.attackers or options.defenders
    if "start" in options.parts and not named:
        yield from (("", *row) for row in start_up())
    for graph in options.graphs or (["cora"] if named else ["cora", "25000", "flickr"]):
        data = dataset_arguments(graph)
        with tempfile.TemporaryDirectory() as folder:
            parts = [part(data, Path(folder)) for part in (jobs, readers) if part.__name__ in options.parts]
            for part in [methods(data, Path(folder), options)] if named else parts:
                yield from ((graph, *row) for row in part)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parts = ["start", "jobs", "readers"]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--graphs", nargs="+", help="public graphs, .npz files, or numbers of nodes to generate")
    parser.add_argument("--attackers", nargs="+", default=[])
    parser.add_argument("--defenders", nargs="+", default=[])
    parser.add_argument("--set", nargs="+", default=[], metavar="NAME=VALUE", help="overrides for the named methods")
    parser.add_argument("--out", type=Path, help="also write the table here")
    options = parser.parse_args()
    lines = ["| Graph | Command | Wall (s) | Work (s) | Rest (s) | Peak GB |", "|---" * 6 + "|"]
    print(*lines, sep="\n")
    for graph, name, timing in rows(options):
        lines.append(f"| {graph} | {name} | {timing.cells()} |")
        print(lines[-1], flush=True)
    if options.out:
        options.out.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
