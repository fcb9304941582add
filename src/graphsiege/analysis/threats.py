"""The attackers' declared threat models beside the paper's Table I, with what each achieved in its own setting."""

from dataclasses import replace

from graphsiege.analysis.cells import Cell
from graphsiege.analysis.clean import model_of
from graphsiege.analysis.labels import Labels
from graphsiege.analysis.published import published_rows
from graphsiege.analysis.rows import Row, grouped
from graphsiege.analysis.specs import TableSpec
from graphsiege.analysis.tables import Table

TRAITS = ("parameters", "predictions", "features", "labels", "targeted", "changes_edges", "changes_features")
WORDS = {True: "yes", False: "no"}


def _declared(row: Row) -> dict[str, bool]:
    threat = row.record.threat
    return threat | {
        "parameters": threat["victim"] in ("design", "weights"),
        "predictions": threat["victim"] in ("predictions", "scores", "weights"),
        "labels": threat["labels"] != "none",
        "targeted": bool(row.record.targets),
    }


def _traits(row: Row) -> list[Cell]:
    if not row.record.threat:
        return [Cell(status=row.status) for _ in TRAITS]
    papers = {entry["attacker"]: entry for entry in published_rows("published_threats.csv")}
    paper, declared = papers.get(row.record.attacker), _declared(row)
    cells = []
    for trait in TRAITS:
        text = WORDS[declared[trait]]
        if paper and (in_paper := paper[trait] == "1") != declared[trait]:
            text += f" [paper: {WORDS[in_paper]}]"
        cells.append(Cell.words(text))
    return cells


def threat_table(spec: TableSpec, rows: list[Row], labels: Labels) -> Table:
    def setting(row: Row) -> str:
        return f"{labels.of(row, 'attacker')}: {row.record.mode}, {row.record.targets or 'untargeted'}"

    clean = grouped((row for row in rows if row.is_clean), model_of)
    body = {}
    for label, same in grouped((row for row in rows if not row.is_clean), setting).items():
        row = same[0]
        same_models = [other for attacked in same for other in clean.get(model_of(attacked), [])]
        before, after = (replace(Cell.of(jobs, spec.values[0]), paper=None) for jobs in (same_models, same))
        spent = f"{row.record.edge_flips} + {row.record.feature_flips}"
        body[label] = [
            *_traits(row),
            Cell.words(spent) if row.status == "ok" else Cell(status=row.status),
            before,
            after,
            Cell.computed(before.merit - after.merit) if before.status == after.status == "ok" else Cell(),
            Cell.words(Cell.of(same, "attack_seconds").measured_text()),
        ]
    columns = [trait.replace("_", " ") for trait in TRAITS]
    columns += ["edge + feature flips", "clean", "attacked", "damage", "seconds"]
    remark = (
        "Each attacker runs in its own setting, so the rows are not a ranking. Where there are targets, the figure is "
        "the accuracy on them. Brackets mark where the paper's Table I says otherwise."
    )
    return Table(spec.name, spec.title, "attacker and setting", columns, body, remark)
