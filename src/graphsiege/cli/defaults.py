"""A default is written once, on its class. This puts the defaults into a config, so that it shows every setting."""

import difflib
import pkgutil
from contextlib import suppress
from typing import Any

from pydantic_core import PydanticSerializationError, to_jsonable_python

from graphsiege.cli.startup import load_pipeline
from graphsiege.errors import InputError
from graphsiege.settings import Settings

Config = dict[str, Any]


def with_defaults(node: Any, prefix: str = "") -> Any:
    """Wherever a `_target_` names a `Settings` class, its defaults are added and unknown names are refused."""
    if not isinstance(node, dict):
        return node
    kind = _settings_class(node.get("_target_"))
    if kind is not None:
        refuse_unknown(node, list(kind.model_fields), prefix, kind.__name__)
        defaults = _defaults(kind)
        node = {"_target_": node["_target_"]} | defaults | node
        for name, default in defaults.items():
            # A part that is itself a class with settings keeps that class unless another one is named.
            if _is_class(default) and isinstance(node[name], dict) and not _is_class(node[name]):
                node[name] = default | node[name]
    return {name: with_defaults(value, f"{prefix}{name}.") for name, value in node.items()}


def _is_class(node: Any) -> bool:
    return isinstance(node, dict) and "_target_" in node


def _settings_class(target: Any) -> type[Settings] | None:
    """None also for what cannot be imported, which building it will explain."""
    if not isinstance(target, str) or target.startswith("hydra"):
        return None
    load_pipeline()
    try:
        found = pkgutil.resolve_name(target)
    except Exception:
        return None
    return found if isinstance(found, type) and issubclass(found, Settings) else None


def refuse_unknown(node: Config, known: list[str], prefix: str, owner: str) -> None:
    for name in map(str, node):
        # Hydra's own keys look like `_target_`.
        if name not in known and not (name.startswith("_") and name.endswith("_")):
            close = difflib.get_close_matches(name, known, 1)
            hint = f" Did you mean '{prefix}{close[0]}'?" if close else ""
            listing = f"{owner} has no setting '{name}'; it has {', '.join(known) or 'none'}"
            raise InputError(f"there is no setting '{prefix}{name}'.{hint}\n{listing}")


def _defaults(kind: type[Settings]) -> Config:
    optional = {name: field for name, field in kind.model_fields.items() if not field.is_required()}
    return _as_config({name: field.get_default(call_default_factory=True) for name, field in optional.items()})


def _as_config(values: Config) -> Config:
    """Leaves out what YAML cannot hold, such as a function."""
    config: Config = {}
    for name, value in values.items():
        if isinstance(value, Settings):
            config[name] = {"_target_": f"{type(value).__module__}.{type(value).__name__}"} | _as_config(dict(value))
        else:
            with suppress(PydanticSerializationError):
                config[name] = to_jsonable_python(value)
    return config
