"""Records made by hand, and the tables that they give."""

from pathlib import Path

from graphsiege.analysis.report import build_tables, write_report
from graphsiege.analysis.rows import Row
from graphsiege.analysis.specs import TableSpec
from graphsiege.store.record import Record


def record(attacker="peega", defender="gcn", accuracy=(0.70, 0.71, 0.72), **more):
    fields = {"status": "ok", "dataset": "cora", "rate": 0.1, "test_accuracy": accuracy} | more
    return Record(attacker=attacker, defender=defender, **fields)


def runs(percent):
    """Three runs with this mean, and a standard deviation of one point."""
    return [(percent + offset) / 100 for offset in (-1, 0, 1)]


def job(attacker, defender, score, clean=85, metric="accuracy", **more):
    scores = {"metric": metric, "test_score": runs(score), "clean_score": runs(clean)}
    accuracy = runs(score if metric == "accuracy" else 90)
    return record(attacker, defender, accuracy, **({"dataset": "graph"} | scores | more))


def no_result(attacker, defender, status, **more):
    return record(attacker, defender, (), status=status, reason="why", dataset="graph", **more)


def rows_of(*records):
    return [Row(Path(), each) for each in records]


def tables_of(*records, **spec):
    return list(build_tables([TableSpec(**spec)], rows_of(*records)))


def report_of(folder, *records):
    for number, each in enumerate(records):
        each.save(folder / str(number))
    return write_report([folder], folder)


def texts(table):
    header, *rows = table.text_rows("*{}")
    return {(row[0], column): text for row in rows for column, text in zip(header[1:], row[1:], strict=True)}
