"""The built-in metrics by name, for Python callers. The command line finds them in `conf/metric/`."""

import importlib
import pkgutil

from graphsiege import metrics
from graphsiege.errors import InputError
from graphsiege.metrics.metric import Metric


def built_in_metrics() -> dict[str, type[Metric]]:
    """Each lives in the module that has its name."""
    found = {}
    for module in pkgutil.iter_modules(metrics.__path__):
        for member in vars(importlib.import_module(f"{metrics.__name__}.{module.name}")).values():
            if isinstance(member, type) and issubclass(member, Metric) and getattr(member, "name", "") == module.name:
                found[module.name] = member
    return found


def as_metric(metric: Metric | str) -> Metric:
    if isinstance(metric, Metric):
        return metric
    known = built_in_metrics()
    if metric not in known:
        raise InputError(f"there is no metric '{metric}'; the options are {', '.join(known)}")
    return known[metric]()
