"""The base of every configurable object: typed, keyword-only, immutable, unknown names refused."""

from functools import partial
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import to_jsonable_python

from graphsiege.errors import InputError

Share = Annotated[float, Field(ge=0, le=1)]
DropoutRate = Annotated[float, Field(ge=0, lt=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]


class Settings(BaseModel):
    """Subclasses declare their settings as annotated fields, with defaults."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        arbitrary_types_allowed=True,
        defer_build=True,
        # Otherwise pydantic 2.9 warns about `model_seed`.
        protected_namespaces=(),
    )

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise InputError(_first_problem(type(self), error)) from None

    def replace(self, **changes: Any) -> Any:
        """A validated copy with some settings changed."""
        return type(self)(**{**dict(self), **changes})

    def idle_settings(self) -> dict[str, str]:
        """The settings that have no effect as the others stand, each with the cause, such as `gnat=false`."""
        return {}

    def all_idle_settings(self) -> dict[str, str]:
        """With those of its parts, under dotted names."""
        idle = self.idle_settings()
        for name, value in self:
            if isinstance(value, Settings):
                idle |= {f"{name}.{inner}": cause for inner, cause in value.all_idle_settings().items()}
        return idle

    def changed(self) -> dict[str, Any]:
        """The settings that differ from their defaults, as plain values under dotted names."""
        found: dict[str, Any] = {}
        for name, value in self:
            default = type(self).model_fields[name].default
            if isinstance(value, Settings):
                if type(value) is not type(default):
                    found[name] = type(value).__name__
                found |= {f"{name}.{inner}": setting for inner, setting in value.changed().items()}
            elif value != default:
                found[name] = to_jsonable_python(value, fallback=_name)
        return found


def _name(value: Any) -> str:
    """Of a class or function, with the arguments that are bound to it."""
    if isinstance(value, partial):
        return f"{_name(value.func)}({', '.join(f'{key}={item!r}' for key, item in value.keywords.items())})"
    return getattr(value, "__qualname__", type(value).__name__)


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
