"""Recognising our files in folders from before they were listed. In doubt, a file is the user's."""

import base64
from pathlib import Path

from graphsiege.errors import InputError
from graphsiege.store.record import RESULT_FILE, Record

# What each file has in its first bytes. An archive has the name of its first member there.
_MARKS = {
    "flips.npz": b"edges.npy",
    "predictions.npz": b"predictions.npy",
    "flips.csv": b"source,target,action\r\n",
    "feature_flips.csv": b"id,column,new_value\r\n",
    "distrusted.csv": b"source,target\r\n",
    "predictions.csv": b"id,split,label,prediction,share_of_runs\r\n",
    "poisoned_edges.csv": b"source,target\r\n",
    "poisoned_adjacency.npz": b"indices.npy",
    "poisoned_features.npz": b"indices.npy",
    "model.pt": b"archive/data.pkl",
    "error.log": b"Traceback",
    "summary.csv": b"status,dataset,attacker,defender,rate,",
    "audit.npz": b"edges.npy",
}
_EXPORTED = {
    "predictions": ["predictions.csv"],
    "graph": ["poisoned_edges.csv", "poisoned_adjacency.npz", "poisoned_features.npz"],
    "model": ["model.pt"],
}
# The record and the page were written last. Copying a folder may put its files' times out of order by this much.
_COPY_SECONDS = 60


def _has_mark(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return _MARKS[path.name] in file.read(100)


def _unchanged_since(last: Path, files: set[Path]) -> set[Path]:
    latest = last.stat().st_mtime + _COPY_SECONDS
    return {file for file in files if file.is_file() and file.stat().st_mtime <= latest}


def _text(path: Path) -> str:
    return path.read_text("utf-8", "replace") if path.is_file() else ""


def _names_in(record: Record) -> list[str]:
    """Of the files that a job with this record wrote."""
    if record.status != "ok":
        return ["error.log"] if "error.log" in (record.reason or "") else []
    names = ["flips.npz", "predictions.npz", "flips.csv"]
    if record.feature_flips:
        names.append("feature_flips.csv")
    if record.defender.startswith("gnat_plus") or "distrust_precision" in record.statistics:
        names.append("distrusted.csv")
    exports = record.config.get("export", [])
    return names + [name for export, files in _EXPORTED.items() if export in exports for name in files]


def job_files(folder: Path) -> set[Path]:
    try:
        record = Record.load(folder)
    except (InputError, OSError):
        return set()
    files = {folder / name for name in _names_in(record) if _has_mark(folder / name)}
    if "name: graphsiege\n" in _text(folder / ".hydra/hydra.yaml"):
        files |= {folder / ".hydra" / f"{name}.yaml" for name in ("config", "hydra", "overrides")}
    return {folder / RESULT_FILE} | _unchanged_since(folder / RESULT_FILE, files)


def audit_files(folder: Path) -> set[Path]:
    return {folder / "audit.npz"} if _has_mark(folder / "audit.npz") else set()


def report_files(folder: Path) -> set[Path]:
    files = {folder / "summary.csv"} if _has_mark(folder / "summary.csv") else set()
    page = _text(folder / "report.html")
    if " · graphsiege</title>" not in page:
        return files
    for table in (folder / "tables").glob("*.csv"):
        is_ours = ",column,status,mean,std,n,varied,beyond_noise," in _text(table).partition("\n")[0]
        if is_ours and _text(table.with_suffix(".tex")).startswith(r"% Needs \usepackage{booktabs,graphicx}."):
            files |= {table.with_suffix(suffix) for suffix in (".csv", ".md", ".tex")}
    for figure in (folder / "figures").glob("*.png"):
        if f'base64,{base64.b64encode(figure.read_bytes()).decode()}"' in page:
            files |= {figure, figure.with_suffix(".pdf")}
    return {folder / "report.html"} | _unchanged_since(folder / "report.html", files)
