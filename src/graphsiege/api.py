"""The Python interface. Its functions take a PyG `Data`, DeepRobust's matrices, or a `Dataset`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from torch import nn

from graphsiege.attacks.attacker import Attacker
from graphsiege.attacks.check import checked_apply
from graphsiege.attacks.none import NoAttack
from graphsiege.attacks.peega import Peega
from graphsiege.attacks.threat import Mode
from graphsiege.attacks.victim import Victim
from graphsiege.data.memory import as_dataset, has_labels, with_changes
from graphsiege.data.names import Name
from graphsiege.defenses.custom import Custom
from graphsiege.defenses.defender import Defender
from graphsiege.defenses.gcn import Gcn
from graphsiege.defenses.gnat import Gnat
from graphsiege.defenses.trained import Trained
from graphsiege.errors import InputError
from graphsiege.graph.perturbations.contract import Perturbation
from graphsiege.metrics.accuracy import Accuracy
from graphsiege.metrics.metric import Metric
from graphsiege.metrics.names import as_metric
from graphsiege.pipeline.attack import Attack
from graphsiege.pipeline.audit import AuditSettings
from graphsiege.pipeline.fitted import Fitted, load
from graphsiege.pipeline.job import Job
from graphsiege.pipeline.limits import Limits
from graphsiege.pipeline.saving.folder import RESULTS
from graphsiege.pipeline.saving.schema import Schema
from graphsiege.pipeline.targets import Targets
from graphsiege.training.trainer import choose_device

if TYPE_CHECKING:
    from graphsiege.analysis.audit.verdict import Verdict

__all__ = ["Fitted", "Trained", "apply_flips", "as_dataset", "attack", "audit", "fit", "load"]

Data = TypeVar("Data")
AnyModel = Defender | Trained | nn.Module


def _with_any_labels(data: Any) -> Any:
    """For work that reads no label, data without labels gets placeholders."""
    return data if has_labels(data) else as_dataset(data, needs_labels=False)


def _as_defender(model: AnyModel) -> Defender | Trained:
    if isinstance(model, Defender | Trained):
        return model
    if not isinstance(model, nn.Module):
        raise InputError("give a defender or a module to train, or wrap a trained model or function in Trained(...)")
    return Custom(model=model)


def attack(
    data: Any,
    attacker: Attacker | None = None,
    *,
    rate: float | None = None,
    budget: int | None = None,
    seed: int = 0,
    limits: Limits | None = None,
    targets: Targets | None = None,
    hide: Name | None = None,
    victim: AnyModel | None = None,
    mode: Mode | None = None,
    metric: Metric | str = "auto",
    inductive: bool = False,
    accelerator: str = "auto",
) -> Any:
    """The `Flips`, or other perturbation, of `attacker`. By default it is PEEGA, at rate 0.1.

    `victim` is for the attackers that query or study a model.
    """
    attacker, measure = attacker or Peega(), as_metric(metric)
    blind = attacker.threat.labels == attacker.threat.victim == "none" and targets is None and hide is None
    dataset = as_dataset(_with_any_labels(data) if blind else data).to(choose_device(accelerator))
    settings = Attack(
        attacker=attacker,
        rate=rate,
        budget=budget,
        seed=seed,
        limits=limits or Limits(),
        targets=targets,
        mode=mode,
        hide=hide,
    )
    if victim is None:
        return settings.plan(dataset, None, measure).run().flips.to("cpu")
    job = Job(
        dataset=dataset,
        attack=settings,
        defender=_as_defender(victim),
        metric=measure,
        inductive=inductive,
        runs=1,
        accelerator=accelerator,  # type: ignore[arg-type]
    )
    attacked_model = job.victim(dataset)
    return settings.plan(attacked_model.dataset, attacked_model, measure).run().flips.to("cpu")


def apply_flips(data: Data, flips: Perturbation) -> Data:
    """A changed copy, of the same kind as `data`. Flips that were made for another graph or split are refused."""
    labelled = _with_any_labels(data)
    dataset = as_dataset(labelled)
    if flips.origin and flips.origin.graph != dataset.graph.fingerprint:
        # Flips against a trained model are for the edges as they were listed.
        dataset = dataset.with_graph(dataset.graph.as_given())
    if flips.origin and labelled is not data:
        # Data without labels has no split of its own to compare.
        flips = replace(flips, origin=flips.origin._replace(split=dataset.split.fingerprint))
    return with_changes(data, checked_apply(dataset, flips)[0])


def fit(
    data: Any,
    defender: AnyModel | None = None,
    *,
    runs: int = 10,
    seed: int = 0,
    metric: Metric | str = "auto",
    inductive: bool = False,
    accelerator: str = "auto",
) -> Fitted:
    """Trains `defender`, GNAT by default. A `Trained` model is only scored."""
    if runs < 1:
        raise InputError(f"runs={runs} should be at least 1")
    dataset = as_dataset(data).to(choose_device(accelerator))
    model, measure = _as_defender(Gnat() if defender is None else defender), dataset.metric(as_metric(metric))
    if model.is_trained:
        dataset = dataset.with_graph(dataset.graph.as_given())
    predictor = Victim(dataset, model, runs, seed, measure, inductive).predictor()
    test = dataset.split.test
    on_val = predictor.validation_scores(), predictor.task.val_labels
    on_test = predictor.log_probabilities(dataset.graph)[test].exp(), dataset.labels[test]
    scores = [each(*part).tolist() for each in (measure, Accuracy()) for part in (on_val, on_test)]
    results: dict[str, Any] = dict(zip(RESULTS, [measure.name, *scores], strict=True))
    return Fitted(
        predictor, schema=Schema.of(dataset, data), device=dataset.graph.device, graph=dataset.graph, **results
    )


def audit(
    data: Any,
    model: AnyModel | None = None,
    *,
    out: str | Path,
    settings: AuditSettings | None = None,
    attackers: Mapping[str, Attacker] | None = None,
    limits: Limits | None = None,
    targets: Targets | None = None,
    hide: Name | None = None,
    metric: Metric | str = "auto",
    runs: int = 5,
    seed: int = 0,
    accelerator: str = "auto",
) -> Verdict:
    """Audits `model`, a GCN by default, and writes the jobs, `verdict.json` and `report.html` into `out`.

    `attackers`, by their names in the report, replace the audit's own.
    """
    from graphsiege.pipeline.audit.runner import Audit

    job = Job(
        dataset=as_dataset(data),
        attack=Attack(attacker=NoAttack(), seed=seed, limits=limits or Limits(), targets=targets, hide=hide),
        defender=_as_defender(Gcn() if model is None else model),
        metric=as_metric(metric),
        runs=runs,
        model_seed=seed,
        accelerator=accelerator,  # type: ignore[arg-type]
    )
    planned = Audit(job, settings or AuditSettings(), attackers)
    verdict = planned.run(Path(out)).verdict
    assert verdict
    return replace(verdict, rerun=planned.rerun)
