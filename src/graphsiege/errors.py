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
