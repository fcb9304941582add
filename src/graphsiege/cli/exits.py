"""How the commands end: a short message and an exit code, and a traceback only for a fault of ours."""

import difflib
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf.errors import OmegaConfBaseException

from graphsiege.cli.interrupts import noticing_ctrl_c
from graphsiege.errors import GraphsiegeError, describe, is_expected

FAILED, THRESHOLD_MISSED, INTERRUPTED = 1, 3, 130


class ThresholdMissed(GraphsiegeError):
    """Everything ran, and the result is not what the user requires."""


def config_problem(error: Exception) -> str:
    """Hydra's and OmegaConf's messages, cut to two lines."""
    if isinstance(error, MissingConfigException) and error.options:
        group, _, option = str(error.missing_cfg_file).rpartition("/")
        close = difflib.get_close_matches(option, error.options, 1)
        hint = f" Did you mean '{close[0]}'?" if close else ""
        number = ", or a number from 0" if group == "rate" else ""
        return f"there is no {group} '{option}'.{hint}\nThe options are {', '.join(error.options)}{number}"
    first, _, rest = str(error).strip().partition("\n")
    if unknown := re.match(r"Could not override '([^']+)'", first):
        return f"there is no setting '{unknown[1]}'; add --cfg job to the command to list the settings"
    if missing := re.match(r"Missing mandatory value: (.+)", first):
        key = re.search(r"full_key: (.+)", rest)
        return f"the setting {key[1] if key else missing[1]} needs a value"
    if isinstance(error, OverrideParseException):
        hint = """Write name=value, and quote a value with unusual characters twice: "name='a (1).csv'\""""
        return f"the argument {error.override} cannot be read\n{hint}"
    if first.startswith("Ambiguous value"):
        return f"{first}\nAdd -m to sweep over several values, or quote the value. --cfg shows one job at a time"
    return first


@contextmanager
def clean_exit() -> Iterator[None]:
    try:
        with noticing_ctrl_c():
            yield
    except KeyboardInterrupt:
        _stop("interrupted; finished jobs are kept, and the same command resumes", INTERRUPTED)
    except (HydraException, OmegaConfBaseException) as error:
        _stop(f"error: {config_problem(error)}", FAILED)
    except ThresholdMissed as error:
        _stop(str(error), THRESHOLD_MISSED)
    except Exception as error:
        if not is_expected(error):
            raise
        _stop(f"error: {describe(error)}", FAILED)


def _stop(message: str, code: int) -> None:
    print(message, file=sys.stderr)
    raise SystemExit(code)
