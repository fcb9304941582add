"""The Python interface. Its functions take a PyG `Data`, DeepRobust's matrices, or a `Dataset`."""

from __future__ import annotations

import warnings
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
from graphsiege.graph.dataset import Dataset
from graphsiege.graph.perturbations.contract import Perturbation
from graphsiege.metrics.accuracy import Accuracy
from graphsiege.metrics.metric import Metric
from graphsiege.metrics.names import as_metric
from graphsiege.pipeline.attack import Attack
from graphsiege.pipeline.audit import AuditSettings
from graphsiege.pipeline.fitted import Fitted, load
from graphsiege.pipeline.job import Job
from graphsiege.pipeline.limits import Limits
from graphsiege.pipeline.saving.schema import Schema
from graphsiege.pipeline.targets import Targets
from graphsiege.settings import Settings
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


def _warn_of_idle_settings(*methods: object) -> None:
    """The command line refuses them, since it sees all jobs. Here the next turn of a loop may use the setting."""
    for method in methods:
        if not isinstance(method, Settings):
            continue
        changed = method.changed()
        for name, cause in method.all_idle_settings().items():
            if name in changed:
                warnings.warn(f"{type(method).__name__}: {name} has no effect, since {cause}", stacklevel=3)


def _victim(dataset: Dataset, model: AnyModel, attack: Attack, **settings: Any) -> Victim:
    """As a job makes it, so that one seed gives one model in `attack`, in `fit` and on the command line."""
    job = Job(dataset=dataset, attack=attack, defender=_as_defender(model), model_seed=attack.seed, **settings)
    return job.victim(dataset)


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
    runs: int = 1,
    mode: Mode | None = None,
    metric: Metric | str = "auto",
    inductive: bool = False,
    accelerator: str = "auto",
) -> Any:
    """The `Flips`, or other perturbation, of `attacker`. By default it is PEEGA, at rate 0.1.

    `victim` is for the attackers that query or study a model. It is trained as `fit` would with these `runs`,
    `seed`, `metric` and `inductive`.
    """
    settings = Attack(
        attacker=Peega() if attacker is None else attacker,
        rate=rate,
        budget=budget,
        seed=seed,
        limits=limits or Limits(),
        targets=targets,
        mode=mode,
        hide=hide,
    )
    _warn_of_idle_settings(attacker, targets, victim)
    threat, measure = settings.attacker.threat, as_metric(metric)
    blind = threat.labels == threat.victim == "none" and targets is None and hide is None
    dataset = as_dataset(_with_any_labels(data) if blind else data)
    if victim is not None:
        attacked_model = _victim(
            dataset, victim, settings, runs=runs, metric=measure, inductive=inductive, accelerator=accelerator
        )
        plan = settings.plan(attacked_model.dataset, attacked_model, measure)
    elif inductive or runs != 1:
        raise InputError("inductive and runs say how the victim is trained, so they need a victim")
    else:
        plan = settings.plan(dataset.to(choose_device(accelerator)), None, measure)
    return plan.run().flips.to("cpu")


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
    _warn_of_idle_settings(defender)
    victim = _victim(
        as_dataset(data),
        Gnat() if defender is None else defender,
        Attack(attacker=NoAttack(), seed=seed),
        runs=runs,
        metric=as_metric(metric),
        inductive=inductive,
        accelerator=accelerator,
    )
    dataset, predictor = victim.dataset, victim.predictor()
    measure, test = dataset.metric(victim.metric), dataset.split.test
    on_val = predictor.validation_scores(), predictor.task.val_labels
    on_test = predictor.log_probabilities(dataset.graph)[test].exp(), dataset.labels[test]
    return Fitted(
        predictor,
        metric=measure.name,
        val_score=measure(*on_val).tolist(),
        test_score=measure(*on_test).tolist(),
        val_accuracy=Accuracy()(*on_val).tolist(),
        test_accuracy=Accuracy()(*on_test).tolist(),
        schema=Schema.of(dataset, data),
        device=dataset.graph.device,
        graph=dataset.graph,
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

    attackers = attackers or {}
    if not isinstance(attackers, Mapping) or not all(isinstance(each, Attacker) for each in attackers.values()):
        raise InputError('attackers should map names to attackers, such as {"peega": Peega()}')
    _warn_of_idle_settings(model, targets, *attackers.values())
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
    verdict = planned.run(Path(out).expanduser()).verdict
    assert verdict
    return replace(verdict, rerun=planned.rerun)
