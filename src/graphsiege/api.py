"""The Python interface. Its functions take a PyG `Data`, DeepRobust's matrices, or a `Dataset`."""

from __future__ import annotations

import copy
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import scipy.sparse as sp
import torch
from torch import Tensor, nn

from graphsiege.analysis.statistics import accuracy
from graphsiege.attacks.attacker import Attacker
from graphsiege.attacks.check import checked_apply
from graphsiege.attacks.none import NoAttack
from graphsiege.attacks.peega import Peega
from graphsiege.attacks.threat import Mode
from graphsiege.data.matrices import from_matrices
from graphsiege.data.pyg import from_pyg
from graphsiege.defenses.custom import Custom
from graphsiege.defenses.defender import Defender
from graphsiege.defenses.gcn import Gcn
from graphsiege.defenses.gnat import Gnat
from graphsiege.errors import GraphsiegeError, InputError
from graphsiege.graph.dataset import Dataset
from graphsiege.graph.flips import Flips
from graphsiege.pipeline.attack import Attack
from graphsiege.pipeline.audit import AuditSettings
from graphsiege.pipeline.job import Job
from graphsiege.pipeline.limits import Limits
from graphsiege.pipeline.targets import Targets
from graphsiege.store.manifest import save_manifest
from graphsiege.store.record import Record
from graphsiege.training.fit import Model
from graphsiege.training.trainer import choose_device

if TYPE_CHECKING:
    from graphsiege.analysis.verdict import Verdict

Data = TypeVar("Data")


def as_dataset(data: Any) -> Dataset:
    """From a PyG `Data`, or a tuple `(adj, features, labels)` with or without `idx_train, idx_val, idx_test`."""
    if isinstance(data, Dataset):
        return data
    return from_matrices(data) if isinstance(data, tuple) else from_pyg(data)


def _with_any_labels(data: Any) -> Any:
    """For work that reads no label, a `Data` without `y` gets placeholders."""
    if isinstance(data, Dataset | tuple) or getattr(data, "y", None) is not None:
        return data
    labelled = copy.copy(data)
    labelled.y = torch.arange(data.num_nodes) % 2
    return labelled


def _as_defender(model: Defender | nn.Module) -> Defender:
    return model if isinstance(model, Defender) else Custom(model=model)


def attack(
    data: Any,
    attacker: Attacker | None = None,
    *,
    rate: float = 0.1,
    seed: int = 0,
    limits: Limits | None = None,
    targets: Targets | None = None,
    victim: Defender | nn.Module | None = None,
    mode: Mode | None = None,
    accelerator: str = "auto",
) -> Flips:
    """Flips by `attacker`, PEEGA by default. `victim` is for the attackers that query or study a model."""
    attacker = attacker or Peega()
    blind = attacker.threat.labels == attacker.threat.victim == "none" and targets is None
    dataset = as_dataset(_with_any_labels(data) if blind else data).to(choose_device(accelerator))
    settings = Attack(attacker=attacker, rate=rate, seed=seed, limits=limits or Limits(), targets=targets, mode=mode)
    return settings.plan(dataset, None if victim is None else _as_defender(victim)).run(dataset).flips.to("cpu")


def apply_flips(data: Data, flips: Flips) -> Data:
    """A changed copy, of the same kind as `data`. Its edges are listed in both directions and have no weights."""
    dataset = as_dataset(_with_any_labels(data))
    graph = checked_apply(dataset.graph, flips)
    changed: Any = copy.copy(data)
    if isinstance(data, Dataset):
        changed = dataset.with_graph(graph)
    elif isinstance(data, tuple):
        features = sp.csr_matrix(graph.x.to_scipy()) if len(flips.features) else data[1]
        changed = (sp.csr_matrix(graph.adjacency.to_scipy()), features, *data[2:])
    else:
        changed.edge_index = graph.edge_index.to(changed.edge_index.device)
        changed.edge_weight = changed.edge_attr = None
        if len(flips.features):
            changed.x = graph.x.dense.to(changed.edge_index.device)
    return changed


@dataclass(frozen=True)
class Fitted:
    """A trained defender. Accuracies are fractions, one for each run."""

    model: Model
    val_accuracy: list[float]
    test_accuracy: list[float]

    def predict(self, data: Any = None) -> Tensor:
        """Classes [runs, nodes], on the graph trained on or on another version of it."""
        return self.model.predict(None if data is None else as_dataset(data).graph).cpu()


def fit(
    data: Any, defender: Defender | nn.Module | None = None, *, runs: int = 10, seed: int = 0, accelerator: str = "auto"
) -> Fitted:
    """Trains `defender`, GNAT by default."""
    if runs < 1:
        raise InputError(f"runs={runs} should be at least 1")
    dataset = as_dataset(data).to(choose_device(accelerator))
    model = _as_defender(Gnat() if defender is None else defender).fit(dataset.task(), runs=runs, seed=seed)
    predictions, split = model.predict(), dataset.split
    return Fitted(model, *(accuracy(predictions, dataset.labels, nodes) for nodes in (split.val, split.test)))


def audit(
    data: Any,
    model: Defender | nn.Module | None = None,
    *,
    out: str | Path,
    settings: AuditSettings | None = None,
    limits: Limits | None = None,
    runs: int = 5,
    seed: int = 0,
    accelerator: str = "auto",
) -> Verdict:
    """Audits `model`, a GCN by default, and writes the jobs and `report.html` into `out`."""
    from graphsiege.analysis.report import write_report

    dataset, folder, settings = as_dataset(data), Path(out), settings or AuditSettings()
    plan = settings.plan(dataset, "model", limits, seed)
    settings.save(folder, dataset, plan)
    attackers = {"none": NoAttack()} | {name: attacker for name, (attacker, _) in plan.attacks.items()}
    defenders = {plan.model: _as_defender(Gcn() if model is None else model), **plan.defenses}
    config = {"experiment": {"title": "Audit"}}
    jobs = plan.jobs()
    records = [Record(status="failed", dataset="graph", config=config, **job._asdict()) for job in jobs]
    save_manifest(folder, [(Path(str(number)), record) for number, record in enumerate(records)])
    common: dict[str, Any] = {"dataset": dataset, "runs": runs, "model_seed": seed, "accelerator": accelerator}
    # A cache that lasts for this call, so that each attack is computed once for all models and rates.
    with tempfile.TemporaryDirectory() as cache:
        for number, (attacker, rate, defender) in enumerate(jobs):
            attack = Attack(attacker=attackers[attacker], rate=rate, seed=seed, limits=limits or Limits())
            job = Job(attack=attack, defender=defenders[defender], cache_dir=Path(cache), **common)
            if (record := job.run(folder / str(number), records[number])).status == "failed":
                raise GraphsiegeError(f"{attacker} against {defender}: {record.reason}")
    verdict = write_report([folder], folder).verdict
    assert verdict
    return verdict
