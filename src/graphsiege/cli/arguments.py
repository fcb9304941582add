"""Small rewrites of the command line, for what stock Hydra would reject."""

import re

_GROUP = "dataset|attacker|defender|cleaner|metric|rate|targets|tuning|trainer|logger|launcher|experiment"
# `rate` is a config group, whose options Hydra wants as words.
_NUMERIC_RATE = re.compile(r"^rate=(?=[-+\d.]|(range|choice)\([-\d.])")
# Hydra refuses a `+` before a group, or before a setting that the method's YAML file happens to list.
_NEEDLESS_PLUS = re.compile(rf"^\+(?=(attacker|defender|dataset|metric|targets)\.|({_GROUP})=)")
# A tuning grid starts out empty, so Hydra wants a `+` before all of its names.
_MISSING_PLUS = re.compile(r"^(?=tuning\.grids?(\.|=\{\s*\w))")
# W&B Sweeps write a null as Python does.
_PYTHON_NONE = re.compile(r"^(split_seed|mode)=None$")
# Hydra takes only words for a group's options, and fails with a traceback on anything else.
_NOT_A_WORD = re.compile(rf"^({_GROUP})=((?i:null|true|false|nan|inf)|[\d.]+)$")
_OVERRIDE = re.compile(r"~|[+\w][\w+.@/-]*=")
_TAKE_A_FOLDER = {"-cd", "--config-dir", "-cp", "--config-path"}
_SWEEP_FLAGS = {"-m", "--multirun"}
_ONLY_SHOW = {"-c", "--cfg", "-h", "--help", "-i", "--info"}


def is_left_unset(argument: str) -> bool:
    """Whether it gives null to a group that has no option by default, which Hydra refuses."""
    return argument in ("cleaner=null", "targets=null", "tuning=null", "launcher=null", "experiment=null")


def flag_names(arguments: list[str]) -> set[str]:
    return {text.partition("=")[0] for text in arguments if text.startswith("-")}


def _rewritten(override: str) -> str:
    override = _NEEDLESS_PLUS.sub("", override)
    override = _MISSING_PLUS.sub("++", override)
    override = _NUMERIC_RATE.sub("rate.value=", override)
    override = _PYTHON_NONE.sub(r"\1=null", override)
    return _NOT_A_WORD.sub(r"\1='\2'", override)


def rewritten(arguments: list[str]) -> list[str]:
    """The overrides come first, since Hydra's parser gives up on a flag that stands between two of them."""
    overrides, flags = [], []
    for before, text in zip(["", *arguments], arguments, strict=False):
        if before in _TAKE_A_FOLDER or not _OVERRIDE.match(text):
            flags.append(text)
        elif not is_left_unset(text):
            overrides.append(_rewritten(text))
    if flag_names(flags) & _ONLY_SHOW:
        # Hydra refuses them beside -m.
        flags = [flag for flag in flags if flag not in _SWEEP_FLAGS]
    elif any(text.startswith("experiment=") for text in overrides):
        # Without -m, Hydra takes an experiment with a mistaken override for a single job, and blames another one.
        flags.append("-m")
    return overrides + flags
