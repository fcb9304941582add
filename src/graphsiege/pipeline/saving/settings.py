"""A defender's settings as JSON. They name classes, and reading them calls nothing but a defender's or a module's."""

import importlib
import json
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from pydantic_core import to_jsonable_python
from torch import nn

from graphsiege.defenses.custom import Custom
from graphsiege.defenses.defender import Cleaner, Defender
from graphsiege.errors import InputError
from graphsiege.settings import Settings
from graphsiege.training.trainable import Trainable

_GIVE_MODEL = "name it: graphsiege.load(folder, model=Net), or graphsiege-predict --model my_model.Net"


def _path(function: Any) -> str | None:
    """None for what cannot be imported by name, such as a lambda or an instance."""
    name = getattr(function, "__qualname__", "")
    return f"{function.__module__}.{name}" if name.isidentifier() else None


def imported(path: str) -> Any:
    module, _, name = path.rpartition(".")
    # Some of these do things when they are imported, and none holds a model.
    if module.partition(".")[0] in sys.stdlib_module_names or module.endswith(".__main__"):
        raise InputError(f"{path} is no model")
    try:
        return getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"the model's code {path} cannot be imported: {error}") from None


def describe_settings(settings: Settings) -> dict[str, Any]:
    """Defaults are written too, so that a later change of one leaves the saved model as it is."""
    values = dict(settings)
    if isinstance(settings, Custom):
        values |= {"model": _describe_module(settings.model), "optimizer": None}
    described: dict[str, Any] = {"_target_": _path(type(settings))}
    if described["_target_"] is None:
        raise InputError(f"{type(settings).__name__} cannot be saved, since it cannot be imported by its name")
    for name, value in values.items():
        try:
            described[name] = describe_settings(value) if isinstance(value, Settings) else to_jsonable_python(value)
        except ValueError:
            raise InputError(f"{type(settings).__name__} cannot be saved, since its {name} is no plain value") from None
    return described


def _describe_module(model: Callable[..., Any]) -> dict[str, Any]:
    bound = partial(model)
    while isinstance(inner := bound.func, partial):
        bound = partial(inner.func, *inner.args, *bound.args, **inner.keywords | bound.keywords)
    try:
        json.dumps([bound.args, bound.keywords])
    except TypeError:
        return {"path": None, "arguments": [], "keywords": {}}
    return {"path": _path(bound.func), "arguments": list(bound.args), "keywords": bound.keywords}


def read_defender(described: dict[str, Any], model: Callable[..., Any] | None) -> Trainable:
    """`model` stands in for a user's module that the settings cannot name."""
    defender = _read(described, model)
    if not isinstance(defender, Defender):
        raise InputError(f"{described['_target_']} is no defender")
    return defender


def _read(described: dict[str, Any], model: Callable[..., Any] | None) -> Settings:
    kind = imported(described["_target_"])
    if not (isinstance(kind, type) and issubclass(kind, Defender | Cleaner)):
        raise InputError(f"{described['_target_']} is no defender or cleaner")
    values: dict[str, Any] = {
        name: _read(value, model) if isinstance(value, dict) and "_target_" in value else value
        for name, value in described.items()
        if name != "_target_"
    }
    if issubclass(kind, Custom):
        values["model"] = _read_module(values["model"], model)
    return kind(**values)


def _read_module(described: dict[str, Any], model: Callable[..., Any] | None) -> Callable[..., Any]:
    if isinstance(model, nn.Module | partial):
        return model
    if model is None:
        if described["path"] is None:
            raise InputError(f"the folder holds the weights of your own module, but not how to make it; {_GIVE_MODEL}")
        try:
            model = imported(described["path"])
        except InputError as error:
            raise InputError(f"{error}\nStart in the folder that holds it, or {_GIVE_MODEL}") from None
        if not (isinstance(model, type) and issubclass(model, nn.Module)):
            raise InputError(f"a saved model may not call the function {described['path']} unless you {_GIVE_MODEL}")
    return partial(model, *described["arguments"], **described["keywords"])
