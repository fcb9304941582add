"""Small rewrites of the command line, for what stock Hydra would reject."""

import re

# `rate` is a config group, whose options Hydra wants as words.
_NUMERIC_RATE = re.compile(r"^rate=(?=[-+\d.]|(range|choice)\([-\d.])")
# Hydra refuses a `+` before a setting that the method's YAML file happens to list. It is never needed there.
_NEEDLESS_PLUS = re.compile(r"^\+(?=(attacker|defender|dataset|metric|targets)\.)")
# W&B Sweeps write a null as Python does.
_PYTHON_NONE = re.compile(r"^(split_seed|mode)=None$")
# Hydra takes only words for a group's options, and fails with a traceback on anything else.
_NOT_A_WORD = re.compile(
    r"^(dataset|attacker|defender|cleaner|metric|rate|targets|tuning|trainer|logger|launcher|experiment)"
    r"=((?i:null|true|false|nan|inf)|[\d.]+)$"
)


def is_left_unset(argument: str) -> bool:
    """Whether it gives null to a group that has no option by default, which Hydra refuses."""
    return argument in ("cleaner=null", "targets=null", "tuning=null", "launcher=null", "experiment=null")


def _rewritten(argument: str) -> str:
    argument = _NUMERIC_RATE.sub("rate.value=", argument)
    argument = _NEEDLESS_PLUS.sub("", argument)
    argument = _PYTHON_NONE.sub(r"\1=null", argument)
    return _NOT_A_WORD.sub(r"\1='\2'", argument)


def rewritten(arguments: list[str]) -> list[str]:
    arguments = [_rewritten(text) for text in arguments if not is_left_unset(text)]
    has_flag = {"-m", "--multirun", "-c", "--cfg", "-h", "--help", "-i", "--info"} & set(arguments)
    if has_flag or not any(text.startswith("experiment=") for text in arguments):
        return arguments
    # Without the flag, Hydra takes an experiment with a mistaken override for a single job, and blames another one.
    return ["-m", *arguments]
