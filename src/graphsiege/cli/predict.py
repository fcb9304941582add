"""The `graphsiege-predict` command."""

import argparse
import csv
import sys
from pathlib import Path

from graphsiege.cli.exits import clean_exit
from graphsiege.errors import InputError
from graphsiege.store.spreadsheet import write_csv

COLUMNS = ("id_column", "source_column", "target_column", "weight_column")


def _require_room(out: Path, header: list[str]) -> None:
    """Only an earlier output of this command is replaced."""
    if out.exists() and not (out.is_file() and _is_empty_or_starts_with(out, header)):
        raise InputError(f"{out} is in the way, and is not graphsiege's to overwrite; choose another file")


def _is_empty_or_starts_with(path: Path, header: list[str]) -> bool:
    with path.open(encoding="utf-8", errors="replace", newline="") as file:
        first = file.readline(100_000)
    return not first or next(csv.reader([first])) == header


def _predict(arguments: argparse.Namespace) -> None:
    from graphsiege.data.tables.source import Tables
    from graphsiege.pipeline.fitted import load
    from graphsiege.pipeline.saving.settings import imported

    # A user's own module is found in the current folder, as it was in training.
    sys.path.append(str(Path.cwd()))
    fitted = load(arguments.folder, model=arguments.model and imported(arguments.model), accelerator=arguments.device)
    header = ["id", "prediction", *(f"score_{name}" for name in fitted.class_names)]
    _require_room(arguments.out, header)
    named = {name: getattr(arguments, name) for name in COLUMNS if getattr(arguments, name)}
    read = fitted.schema.read_tables(Tables(edges=arguments.edges, nodes=arguments.nodes, **named))
    scores = fitted.scores(read.graph).mean(0)
    if not scores.isfinite().all():
        raise InputError("the model's scores hold NaN or infinity")
    classes, numbers = scores.argmax(1).tolist(), scores.numpy()
    rows = ([read.node_ids[node], fitted.class_names[classes[node]], *numbers[node]] for node in read.rows.argsort())
    write_csv(arguments.out, header, rows)
    print(*read.notes, f"Wrote the predictions for {len(classes):,} nodes to {arguments.out}", sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description="Classify the nodes of two tables with a saved model.")
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="a job with export=[model], or from Fitted.save")
    parser.add_argument("edges", type=Path, metavar="EDGES")
    parser.add_argument("nodes", type=Path, metavar="NODES", help="the columns trained on; labels are not needed")
    parser.add_argument("-o", "--out", type=Path, required=True, metavar="FILE", help="the CSV file to write")
    parser.add_argument("--model", metavar="PATH", help="the class or function that makes your own module")
    parser.add_argument("--device", choices=["auto", "cpu", "gpu"], default="auto")
    for name in COLUMNS:
        parser.add_argument(f"--{name.replace('_', '-')}", metavar="NAME", help="if it is not as in training")
    arguments = parser.parse_args()
    with clean_exit():
        _predict(arguments)
