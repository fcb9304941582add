"""Small rewrites of the command line, for what stock Hydra would reject."""

import re

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import OverrideParseException

# `rate` is a config group, whose options Hydra wants as words.
_NUMERIC_RATE = re.compile(r"^rate=(?=[-+\d.]|(range|choice)\([-\d.])")
_METHOD_SETTING = re.compile(r"^(attacker|defender|dataset|targets)\.[\w.]+=")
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


def _deferred(argument: str) -> str:
    """The value twice, as a sweep whose repeat is dropped later.

    Hydra would try a plain value on the default method first, which may lack the setting.
    """
    try:
        swept = OverridesParser.create().parse_override(argument).is_sweep_override()
    except OverrideParseException:
        return argument
    value = argument.partition("=")[2]
    return argument if swept or not value else f"{argument},{value}"


def rewritten(arguments: list[str]) -> list[str]:
    arguments = [_PYTHON_NONE.sub(r"\1=null", _NUMERIC_RATE.sub("rate.value=", text)) for text in arguments]
    arguments = [_NOT_A_WORD.sub(r"\1='\2'", text) for text in arguments if not is_left_unset(text)]
    sweeping = any(text in ("-m", "--multirun") or text.startswith("experiment=") for text in arguments)
    if not sweeping or {"-c", "--cfg", "-h", "--help", "-i", "--info"} & set(arguments):
        return arguments
    # Without the flag, Hydra takes an experiment with a mistaken override for a single job, and blames another one.
    flag = [] if {"-m", "--multirun"} & set(arguments) else ["-m"]
    return flag + [_deferred(text) if _METHOD_SETTING.match(text) else text for text in arguments]
