"""Errors whose message is all that a user needs; the command line shows them without a traceback."""


class GraphsiegeError(Exception):
    """Base of every error that graphsiege raises on purpose."""


class InputError(GraphsiegeError, ValueError):
    """A file, a setting or a combination of them is wrong."""


class NotApplicable(GraphsiegeError):
    """The method is not defined for this graph or setting. The job is recorded and does not fail."""


class TooLarge(GraphsiegeError):
    """The method would not fit in memory."""


class ContractError(GraphsiegeError):
    """An attacker returned flips that its budget or constraints forbid."""


def is_expected(error: BaseException) -> bool:
    """Whether the message says it all, so that a traceback would only hide it."""
    return isinstance(error, GraphsiegeError | OSError)


def describe(error: BaseException) -> str:
    if is_expected(error):
        return str(error)
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line}"
