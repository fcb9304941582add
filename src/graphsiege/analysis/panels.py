"""The rows of one table or figure, split into groups that may be shown together."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from graphsiege.analysis.clean import CleanResults, model_of
from graphsiege.analysis.labels import Labels
from graphsiege.analysis.rows import Row
from graphsiege.analysis.specs import FigureSpec, TableSpec
from graphsiege.analysis.values import is_shown_with_clean


@dataclass(frozen=True)
class Panel:
    """Jobs that differ only along the axes. Clean ones come first."""

    context: str
    metric: str | None
    """None if the metric is an axis."""
    rows: list[Row]
    labels: Labels

    def title(self, named: str | None = None) -> str:
        """The context, and the metric unless it is accuracy or `named` already."""
        if self.metric in (None, "accuracy", named):
            return self.context
        return f"{self.context}, metric={self.metric}".removeprefix(", ")


def panels(spec: TableSpec | FigureSpec, rows: list[Row], axes: Collection[str]) -> list[Panel]:
    chosen, results = [row for row in rows if row.matches(spec.where)], CleanResults(rows)
    clean = [row for row in chosen if row.is_clean]
    attacked = [row for row in chosen if not row.is_clean]
    before = {row: results.before(row) for row in attacked if any(is_shown_with_clean(row, v) for v in spec.values)}
    labels = Labels([*chosen, *filter(None, before.values())], axes)
    varied = labels.varied(chosen)

    def place(row: Row) -> tuple[str, str | None]:
        return labels.context(row, varied), None if "metric" in axes else row.record.metric

    groups: dict[tuple[str, str | None], list[Row]] = defaultdict(list)
    for row in attacked:
        groups[place(row)] += filter(None, [before.get(row), row])
    shown = {model_of(row) for row in before.values() if row}
    for row in clean:
        # No table is needed for a clean job that already stands beside its attacks.
        if place(row) in groups or model_of(row) not in shown:
            groups[place(row)].append(row)

    defenders = list(dict.fromkeys(labels.of(row, "defender") for row in chosen))

    def order(row: Row) -> int:
        return defenders.index(labels.of(row, "defender")) if row.is_clean else len(defenders)

    return [Panel(context, metric, sorted(same, key=order), labels) for (context, metric), same in groups.items()]
