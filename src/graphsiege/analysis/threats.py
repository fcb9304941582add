"""The attackers' declared threat models beside the paper's Table I, with what each achieved in its own setting."""

from graphsiege.analysis.cells import Cell
from graphsiege.analysis.published import published_rows
from graphsiege.analysis.rows import Labels, Row, grouped
from graphsiege.analysis.specs import TableSpec
from graphsiege.analysis.tables import Table

TRAITS = ("parameters", "predictions", "features", "labels", "targeted", "changes_edges", "changes_features")


def _declared(row: Row) -> dict[str, bool]:
    threat = row.record.threat
    return threat | {
        "parameters": threat["victim"] == "design",
        "predictions": threat["victim"] == "predictions",
        "labels": threat["labels"] != "none",
        "targeted": bool(row.record.targets),
    }


def _traits(row: Row) -> list[Cell]:
    if not row.record.threat:
        return [Cell(status=row.status) for _ in TRAITS]
    papers = (entry for entry in published_rows("published_threats.csv") if entry["attacker"] == row.record.attacker)
    paper, declared, words = next(papers, None), _declared(row), ("no", "yes")
    differs = [paper is not None and declared[trait] != int(paper[trait]) for trait in TRAITS]
    return [
        Cell.words(words[declared[trait]] + f" [paper: {words[not declared[trait]]}]" * differ)
        for trait, differ in zip(TRAITS, differs, strict=True)
    ]


def threat_table(spec: TableSpec, rows: list[Row], labels: Labels) -> Table:
    def setting(row: Row) -> tuple[str | None, ...]:
        # A clean job does not depend on the mode, or on the budget and access of a targeted attack.
        return (str(row.record.statistics.get("target_nodes")),)

    clean = grouped((row for row in rows if row.is_clean), setting)
    attacked = (row for row in rows if not row.is_clean)
    body = {}
    for same in grouped(
        attacked, lambda row: (labels.of(row, "attacker"), row.record.mode, row.record.targets)
    ).values():
        row = same[0]
        before, after = Cell.of(clean.get(setting(row), []), "accuracy"), Cell.of(same, "accuracy")
        before.paper = after.paper = None
        both = before.status == after.status == "ok"
        spent = f"{row.record.edge_flips} + {row.record.feature_flips}"
        body[f"{row.record.attacker}: {row.record.mode}, {row.record.targets or 'untargeted'}"] = [
            *_traits(row),
            Cell.words(spent) if row.status == "ok" else Cell(status=row.status),
            before,
            after,
            Cell.words(f"{before.mean - after.mean:.2f}") if both else Cell(),
            Cell.words(Cell.of(same, "attack_seconds").measured_text()),
        ]
    columns = [
        *(trait.replace("_", " ") for trait in TRAITS),
        "edge + feature flips",
        "clean",
        "attacked",
        "damage",
        "seconds",
    ]
    remark = (
        "Each attacker runs in its own setting, so the rows are not a ranking. Accuracy is on the targets where there "
        "are any. Brackets mark where the paper's Table I says otherwise."
    )
    return Table(spec.name, spec.title, "attacker and setting", columns, body, remark)
