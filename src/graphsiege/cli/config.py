"""From Hydra's config to a job."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra import compose
from hydra.errors import InstantiationException
from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from graphsiege.cli.defaults import Config, refuse_unknown, with_defaults
from graphsiege.cli.exits import config_problem
from graphsiege.cli.startup import load_pipeline
from graphsiege.errors import InputError, NotApplicable, describe, is_expected
from graphsiege.store.record import asked_grid

if TYPE_CHECKING:
    from graphsiege.pipeline.attack import Attack
    from graphsiege.pipeline.job import Job

NAMED = ("dataset", "attacker", "defender")
SECOND_CLEANER = "has_second_cleaner"
# The blocks that no class checks. Hydra would let `+trainer.max_epochs=5` add a name to one, which nothing reads.
PLAIN_BLOCKS = {
    "goal": ["hide"],
    "logger": ["mode", "project", "entity"],
    "rate": ["value"],
    "trainer": ["accelerator", "gpu_index", "threads"],
    "tuning": ["grid", "grids", "runs"],
}


def names_of(choices: Mapping[str, Any]) -> dict[str, str]:
    """What tables call the job's parts, given the option that was chosen in each group."""
    names = {group: choices[group] for group in NAMED}
    if choices.get("cleaner"):
        names["defender"] += f"+{choices['cleaner']}"
    return names


def complete(composed: DictConfig, choices: Mapping[str, Any]) -> Config:
    """The job's config as a record holds it: plain, resolved, and with every default."""
    settings = OmegaConf.masked_copy(composed, [str(key) for key in composed if key != "hydra"])
    try:
        config: Any = OmegaConf.to_container(settings, resolve=True, throw_on_missing=True)
    except OmegaConfBaseException as error:
        raise InputError(config_problem(error)) from None
    _require_blocks(config, ("constraints", "goal", "rate", "trainer", "tuning"))
    for block, known in PLAIN_BLOCKS.items():
        if config.get(block):
            _require_exactly(config[block], known, block)
    _require_blocks(config["tuning"], ("grid", "grids"), "tuning.")
    _require_blocks(config["tuning"]["grids"], config["tuning"]["grids"], "tuning.grids.")
    _require_class(config.get("targets"), "targets", "targets=nettack, targets=degree or targets=ids")
    _require_class(config["defender"].get("cleaner"), "defender.cleaner", "a cleaner, such as cleaner=jaccard")
    config = with_defaults(config | {"targets": config.get("targets") or None, "work_dir": str(Path.cwd())})
    return config | {SECOND_CLEANER: True} if _has_second_cleaner(choices) else config


def _has_second_cleaner(choices: Mapping[str, Any]) -> bool:
    """Hydra lets it take the place of the defender's own, so the composed config no longer shows that."""
    return bool(
        choices.get("cleaner") and compose(overrides=[f"+defender={choices['defender']}"]).defender.get("cleaner")
    )


def _require_blocks(config: Config, names: Iterable[str], prefix: str = "") -> None:
    for name in names:
        if not isinstance(config.get(name), dict):
            raise InputError(f"{prefix}{name} holds several settings; set them one by one, or as {{name:value}}")


def _require_exactly(node: Config, known: list[str], block: str) -> None:
    refuse_unknown(node, known, f"{block}.", block)
    if missing := [name for name in known if name not in node]:
        raise InputError(f"the setting {block}.{missing[0]} needs a value")


def _require_class(node: Any, name: str, choice: str) -> None:
    if isinstance(node, dict) and node and "_target_" not in node:
        raise InputError(f"there is no setting '{name}.{next(iter(node))}' without {choice}")


def _built(node: Config | None) -> Any:
    try:
        return instantiate(node, _convert_="all")
    except InstantiationException as error:
        # Hydra wraps the error once or twice, and its own words name the target.
        cause: BaseException = error
        while cause.__cause__ is not None and not is_expected(cause):
            cause = cause.__cause__
        if is_expected(cause):
            raise cause from None
        failed_step = str(error).splitlines()[0].partition(", set env var")[0].rstrip(":")
        raise InputError(failed_step if cause is error else f"{failed_step}: {describe(cause)}") from None


def _attack(config: Config) -> Attack:
    from graphsiege.pipeline.attack import Attack
    from graphsiege.pipeline.limits import Limits

    rate = config["rate"]["value"]
    return Attack(
        attacker=_built(config["attacker"]),
        # A range of rates holds numbers such as 0.15000000000000002.
        rate=round(rate, 12) if isinstance(rate, float) else rate,
        budget=config["budget"],
        hide=config["goal"]["hide"],
        seed=config["attack_seed"],
        mode=config["mode"],
        limits=Limits(**config["constraints"]),
        targets=_built(config["targets"]),
    )


def build_job(config: Config, names: Mapping[str, str], job_number: int = 0) -> Job:
    """Also sets the number of threads that the config asks for."""
    load_pipeline()
    import torch

    from graphsiege.pipeline.job import Job, Names
    from graphsiege.store.cache import default_cache_dir

    trainer = config["trainer"]
    if trainer["threads"] is not None:
        if type(trainer["threads"]) is not int or trainer["threads"] < 1:
            raise InputError(f"trainer.threads={trainer['threads']!r} should be a positive whole number")
        torch.set_num_threads(trainer["threads"])
    if not isinstance(config["cache"], bool):
        raise InputError(f"cache={config['cache']!r} should be true or false")
    if config.get("logger") and (mode := config["logger"]["mode"]) not in ("offline", "online"):
        raise InputError(f"logger.mode={mode!r} should be offline or online; logger=none turns W&B off")
    if config.get(SECOND_CLEANER):
        raise NotApplicable(f"{names['defender']} would have two cleaners, and a defender can have only one")
    export: Any = [config["export"]] if isinstance(config["export"], str) else config["export"]
    spread = trainer["gpu_index"] == "spread"
    return Job(
        dataset=_built(config["dataset"]),
        attack=_attack(config),
        defender=_built(config["defender"]),
        metric=_built(config["metric"]),
        inductive=config["inductive"],
        runs=config["runs"],
        model_seed=config["model_seed"],
        split_seed=config["split_seed"],
        tuning=asked_grid(config, names["defender"]),
        tuning_runs=config["tuning"]["runs"],
        accelerator=trainer["accelerator"],
        gpu_index=job_number % max(1, torch.cuda.device_count()) if spread else trainer["gpu_index"],
        data_dir=config["data_dir"],
        cache_dir=(config["cache_dir"] or default_cache_dir()) if config["cache"] else None,
        export=export,
        names=Names(**names),
        config=config,
    )
