"""`result.json`: all that reports know about a job."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from graphsiege.errors import InputError
from graphsiege.store.atomic import write_text
from graphsiege.store.drafts import find

RESULT_FILE = "result.json"


def flattened(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings or statistics under dotted names."""
    flat: dict[str, Any] = {}
    for name, value in tree.items():
        flat |= flattened(value, f"{prefix}{name}.") if isinstance(value, Mapping) else {f"{prefix}{name}": value}
    return flat


def asked_grid(config: Mapping[str, Any], defender: str) -> dict[str, Any]:
    """The tuning grid that a config has for this defender, under the one for any."""
    tuning = config.get("tuning", {})
    return flattened(tuning.get("grids", {}).get(defender, {})) | flattened(tuning.get("grid", {}))


class Record(BaseModel):
    """The keys are described in docs/formats.md. Keys that this version does not know are kept."""

    model_config = ConfigDict(extra="allow")

    format_version: Literal[1] = 1
    status: Literal["ok", "failed", "not_applicable"]
    reason: str | None = None
    dataset: str
    attacker: str
    defender: str
    rate: float | None = None
    mode: str = "poisoning"
    inductive: bool = False
    trained: bool = False
    metric: str = "accuracy"
    higher_is_better: bool = True
    hidden_class: str | None = None
    generated: bool = False
    targets: str | None = None
    budget: int | None = None
    edge_flips: int | None = None
    feature_flips: int | None = None
    new_nodes: int = 0
    label_flips: int = 0
    test_score: list[float] = []
    clean_score: list[float] = []
    val_score: list[float] = []
    test_accuracy: list[float] = []
    val_accuracy: list[float] = []
    attack_seconds: float | None = None
    attack_cached: bool = False
    attack_details: dict[str, Any] = {}
    train_seconds: float | None = None
    job_cached: bool = False
    threat: dict[str, Any] = {}
    learns_from_validation: bool = False
    independent_runs: bool = True
    tuning: dict[str, Any] | None = None
    changed_settings: dict[str, Any] = {}
    statistics: dict[str, Any] = {}
    config: dict[str, Any] = {}
    versions: dict[str, Any] = {}

    @model_validator(mode="before")
    @classmethod
    def _with_scores(cls, stored: Any) -> Any:
        """A record that names no metric was measured in accuracy."""
        if not isinstance(stored, dict) or "metric" in stored:
            return stored
        return {f"{part}_score": stored.get(f"{part}_accuracy", []) for part in ("test", "val")} | stored

    @model_validator(mode="before")
    @classmethod
    def _with_defenders_traits(cls, stored: Any) -> Any:
        """Before records had these two keys, `gnat_plus` was the one defender that differed in them."""
        if not isinstance(stored, dict) or str(stored.get("defender")).partition("+")[0] != "gnat_plus":
            return stored
        return {"learns_from_validation": True, "independent_runs": False} | stored

    @property
    def tuning_grid(self) -> dict[str, Any]:
        return asked_grid(self.config, self.defender)

    def save(self, folder: Path) -> None:
        write_text(folder / RESULT_FILE, self.model_dump_json(indent=1) + "\n")

    @classmethod
    def load(cls, folder: Path) -> Record:
        path = folder / RESULT_FILE
        try:
            return cls.model_validate_json(path.read_bytes())
        except ValidationError as error:
            problem = error.errors()[0]
            where = "".join(f"{part}: " for part in problem["loc"])
            raise InputError(f"{path} is not a record that this version reads ({where}{problem['msg']})") from None


def job_folders(root: Path) -> list[Path]:
    """Every folder at or under `root` that holds a record, with numbered ones in their order."""
    folders = [path.parent for path in find(root, RESULT_FILE)]
    return sorted(folders, key=lambda folder: [(len(part), part) for part in folder.parts])
