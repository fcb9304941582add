"""The usual table: some settings down, others across."""

from graphsiege.analysis.cells import Cell, mark_best
from graphsiege.analysis.labels import Labels
from graphsiege.analysis.rows import Row, grouped
from graphsiege.analysis.specs import TableSpec
from graphsiege.analysis.tables import Table
from graphsiege.analysis.values import in_words, is_score, is_share, value_name
from graphsiege.analysis.worst_case import WorstCases, at_rate

Body = dict[str, list[Cell]]


def grid_table(spec: TableSpec, rows: list[Row], labels: Labels) -> Table:
    value, remark = spec.values[0], ""
    lines = grouped(rows, lambda row: labels.joined(row, spec.rows))
    columns, body = _by_setting(spec, rows, lines, labels) if spec.columns else _by_value(spec, rows, lines, labels)
    if is_score(rows[0], value) and spec.columns == ["defender"]:
        if spec.rows == ["attacker"]:
            body |= _worst_cases(rows, labels, value, columns)
        for cells in body.values():
            mark_best(cells)
        remark = "Defenders are compared within a row." if len(columns) > 1 else ""
    elif is_score(rows[0], value) and spec.rows == ["defender"] and spec.columns:
        for column in zip(*body.values(), strict=True):
            mark_best(list(column))
        remark = "Defenders are compared within a column." if len(body) > 1 else ""
    return Table(spec.name, spec.title, ", ".join(spec.rows), columns, body, remark, is_share(rows[0], value))


def _by_setting(
    spec: TableSpec, rows: list[Row], lines: dict[str, list[Row]], labels: Labels
) -> tuple[list[str], Body]:
    # Defenders stay side by side, so that they can be compared. Any other column gets a clean one before it.
    if spec.columns == ["defender"]:
        lines = {
            f"{label}, clean" if is_marked else label: same
            for label, line in lines.items()
            for is_marked, same in grouped(line, labels.needs_clean_mark).items()
        }

    def heading(row: Row) -> str:
        label = labels.joined(row, spec.columns)
        return f"{label}, clean" if labels.needs_clean_mark(row) and spec.columns != ["defender"] else label

    by_column = grouped(rows, lambda row: labels.joined(row, spec.columns))
    columns = list(dict.fromkeys(heading(row) for same in by_column.values() for row in same))
    body = {}
    for label, line in lines.items():
        jobs = grouped(line, heading)
        body[label] = [Cell.of(jobs.get(column, []), spec.values[0]) for column in columns]
    return columns, body


def _by_value(spec: TableSpec, rows: list[Row], lines: dict[str, list[Row]], labels: Labels) -> tuple[list[str], Body]:
    """One column for each value, with a clean one before it if the lines do not say which jobs are attacked."""
    columns: dict[str, tuple[str, bool]] = {}
    for value in spec.values:
        name = in_words(value_name(rows, value))
        if any(labels.needs_clean_mark(row) and row.values(value) for row in rows):
            columns[f"{name}, clean"] = value, True
        columns[name] = value, False
    body = {}
    for label, line in lines.items():
        jobs = grouped(line, labels.needs_clean_mark)
        body[label] = [Cell.of(jobs.get(is_marked, []), value) for value, is_marked in columns.values()]
    return list(columns), body


def _worst_cases(rows: list[Row], labels: Labels, value: str, defenders: list[str]) -> Body:
    if len({labels.of(row, "attacker") for row in rows if not row.is_clean}) < 2:
        return {}
    worst = WorstCases(rows, labels, value)
    return {f"worst case{at_rate(rate)}": [worst.at(name, rate) for name in defenders] for rate in worst.rates}
