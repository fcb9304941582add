"""From Hydra's config to a record's names, and to a job."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra.errors import InstantiationException
from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from graphsiege.cli.defaults import with_defaults
from graphsiege.cli.exits import config_problem
from graphsiege.cli.startup import load_pipeline
from graphsiege.errors import InputError, is_expected
from graphsiege.store.record import Record

if TYPE_CHECKING:
    from graphsiege.pipeline.job import Job

Config = dict[str, Any]
NAMED = ("dataset", "attacker", "defender")


def _require_blocks(config: Config, names: Iterable[str], prefix: str = "") -> None:
    for name in names:
        if not isinstance(config.get(name), dict):
            raise InputError(f"{prefix}{name} holds several settings; set them one by one, or as {{name:value}}")


def new_record(config: DictConfig, choices: Mapping[str, Any]) -> Record:
    """A record with the job's names and resolved config, not yet run."""
    try:
        plain: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    except OmegaConfBaseException as error:
        raise InputError(config_problem(error)) from None
    _require_blocks(plain, ("constraints", "goal", "tuning"))
    _require_blocks(plain["tuning"], ("grid", "grids"), "tuning.")
    _require_blocks(plain["tuning"]["grids"], plain["tuning"]["grids"], "tuning.grids.")
    if plain.get("targets") and "_target_" not in plain["targets"]:
        raise InputError("settings of targets need targets=nettack, targets=degree or targets=ids")
    plain = with_defaults(plain | {"targets": plain.get("targets") or None})
    plain["work_dir"] = str(Path.cwd())
    rate = plain["rate"]["value"]
    names = {group: choices[group] for group in NAMED}
    if choices.get("cleaner"):
        names["defender"] += f"+{choices['cleaner']}"
    return Record(
        status="failed",
        reason="the job did not finish",
        rate=round(rate, 12) if isinstance(rate, int | float) else None,
        mode=str(plain["mode"] or "poisoning"),
        config=plain,
        **names,
    )


def _built(node: Config | None) -> Any:
    try:
        return instantiate(node, _convert_="all")
    except InstantiationException as error:
        cause = error.__cause__
        if cause is not None and is_expected(cause):
            raise cause from None
        detail = str(cause or error).strip().splitlines()[0]
        raise InputError(f"{str(error).splitlines()[0].rstrip(':')}: {detail}") from None


def build_job(record: Record, job_number: int = 0) -> Job:
    load_pipeline()
    import torch

    from graphsiege.pipeline.attack import Attack
    from graphsiege.pipeline.job import Job, Names
    from graphsiege.pipeline.limits import Limits
    from graphsiege.store.cache import default_cache_dir

    config = record.config
    trainer = config["trainer"]
    if trainer["threads"] is not None:
        if not isinstance(trainer["threads"], int) or trainer["threads"] < 1:
            raise InputError(f"trainer.threads={trainer['threads']!r} should be a positive whole number")
        torch.set_num_threads(trainer["threads"])
    if not isinstance(config["cache"], bool):
        raise InputError(f"cache={config['cache']!r} should be true or false")
    attack = Attack(
        attacker=_built(config["attacker"]),
        rate=config["rate"]["value"],
        budget=config.get("budget"),
        hide=config.get("goal", {}).get("hide"),
        seed=config["attack_seed"],
        mode=config["mode"],
        limits=Limits(**config["constraints"]),
        targets=_built(config.get("targets")),
    )
    export: Any = [config["export"]] if isinstance(config["export"], str) else config["export"]
    spread = trainer["gpu_index"] == "spread"
    return Job(
        dataset=_built(config["dataset"]),
        attack=attack,
        defender=_built(config["defender"]),
        metric=_built(config.get("metric", {"_target_": "graphsiege.metrics.accuracy.Accuracy"})),
        inductive=config.get("inductive", False),
        runs=config["runs"],
        model_seed=config["model_seed"],
        split_seed=config["split_seed"],
        tuning=record.tuning_grid,
        accelerator=trainer["accelerator"],
        gpu_index=job_number % max(1, torch.cuda.device_count()) if spread else trainer["gpu_index"],
        data_dir=config["data_dir"],
        cache_dir=(config["cache_dir"] or default_cache_dir()) if config["cache"] else None,
        export=export,
        names=Names(dataset=record.dataset, attacker=record.attacker, defender=record.defender),
        config=config,
    )
