"""The base of every configurable object: typed, keyword-only, immutable, unknown names refused."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from graphsiege.errors import InputError

Share = Annotated[float, Field(ge=0, le=1)]
DropoutRate = Annotated[float, Field(ge=0, lt=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]


class Settings(BaseModel):
    """Subclasses declare their settings as annotated fields, with defaults."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, arbitrary_types_allowed=True, defer_build=True
    )

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise InputError(_first_problem(type(self), error)) from None

    def replace(self, **changes: Any) -> Any:
        """A validated copy with some settings changed."""
        return type(self)(**{**dict(self), **changes})


def _first_problem(owner: type[Settings], error: ValidationError) -> str:
    problem = error.errors()[0]
    if cause := problem.get("ctx", {}).get("error"):
        return str(cause)
    name = problem["loc"][0]
    if problem["type"] == "extra_forbidden":
        return f"{owner.__name__} has no setting '{name}'; it has {', '.join(owner.model_fields) or 'none'}"
    if problem["type"] == "missing":
        return f"{owner.__name__} needs the setting '{name}'"
    # A union reports one problem for each of its members.
    reasons = dict.fromkeys(p["msg"].removeprefix("Input ") for p in error.errors() if p["loc"][:1] == (name,))
    return f"{owner.__name__}: {name}={problem['input']!r} {', or '.join(reasons)}"
