"""The threats that an audit can test."""

from typing import Literal, NamedTuple

ThreatName = Literal["evasion", "injection", "poisoning", "shift", "label_flip"]


class Threat(NamedTuple):
    meaning: str
    unit: str
    """What its budget counts."""
    mode: Literal["evasion", "poisoning"]
    advice: str
    """What makes it harder, apart from the model."""


THREATS: dict[str, Threat] = {
    "evasion": Threat(
        "edges change after training",
        "edit",
        "evasion",
        "Let a new edge count only once it is old or confirmed, and review nodes whose class changes with one.",
    ),
    "injection": Threat(
        "new nodes link to real ones",
        "edit",
        "evasion",
        "Keep new nodes out of the model's graph until they are established.",
    ),
    "poisoning": Threat(
        "edges change before training",
        "edit",
        "poisoning",
        "Train on vetted edges, and compare each new model with the last before it goes live.",
    ),
    "shift": Threat(
        "nodes move their own numbers",
        "moved node",
        "evasion",
        "Rely on columns that a node cannot set for itself.",
    ),
    "label_flip": Threat(
        "training labels are falsified",
        "label",
        "poisoning",
        "Have labels confirmed by a second source before training on them.",
    ),
}
