"""Each defender against its strongest attack."""

from dataclasses import replace

from graphsiege.analysis.cells import Cell, mark_best
from graphsiege.analysis.rows import Labels, Row, grouped
from graphsiege.analysis.specs import TableSpec
from graphsiege.analysis.tables import Table, attacked_by_rate, worst_case


def leaderboard_table(spec: TableSpec, rows: list[Row], labels: Labels) -> Table:
    rates = list(attacked_by_rate(rows))
    accuracy, seconds = {}, {}
    for name, own in grouped(rows, lambda row: labels.of(row, "defender")).items():
        clean, by_rate = [row for row in own if row.is_clean], attacked_by_rate(own)
        worst = [worst_case(by_rate.get(rate, []), labels, "accuracy") for rate in rates]
        accuracy[name] = [replace(Cell.of(clean, "accuracy"), paper=None), *worst]
        seconds[name] = replace(Cell.of(clean, "seconds_per_run"), paper=None)
    for column in zip(*accuracy.values(), strict=True):
        mark_best(list(column))
    baseline = accuracy.get(spec.baseline or "", [Cell()])[-1]

    def margin(cell: Cell) -> Cell:
        return Cell.words(f"{cell.mean - baseline.mean:+.2f}") if cell.status == baseline.status == "ok" else Cell()

    ranked = sorted(accuracy, key=lambda name: -accuracy[name][-1].mean if accuracy[name][-1].values else 0)
    body = {
        name: [*accuracy[name], margin(accuracy[name][-1]), Cell.words(seconds[name].measured_text())]
        for name in ranked
    }
    columns = [
        "clean",
        *(f"worst at {rate}" for rate in rates),
        f"margin over {spec.baseline}",
        "seconds per run",
    ]
    remark = (
        "Each worst case names its attacker. The margin is at the highest rate. Defenders are compared within a column."
    )
    return Table(spec.name, spec.title, "defender", columns, body, remark)
