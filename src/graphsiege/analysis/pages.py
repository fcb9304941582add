"""HTML pages that need no other file."""

import base64
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined


def _embedded(path: Path) -> str:
    return base64.b64encode(path.read_bytes()).decode()


def render_page(template: str, parts: Mapping[str, Any], **filters: Callable[..., str]) -> str:
    """`template` is a path within this package. All that it is given is escaped."""
    environment = Environment(
        loader=PackageLoader("graphsiege.analysis", "."), autoescape=True, undefined=StrictUndefined
    )
    environment.filters |= {"embedded": _embedded, **filters}
    return environment.get_template(template).render(parts)
