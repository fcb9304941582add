"""Threat models: what an attacker declares that it sees and changes."""

from dataclasses import dataclass
from typing import Literal

Mode = Literal["poisoning", "evasion"]
VictimAccess = Literal["none", "predictions", "scores", "design", "weights"]


@dataclass(frozen=True)
class ThreatModel:
    """Every attacker sees the edges. This says what else it sees, and what it changes."""

    features: bool = True
    split: bool = False
    """Which nodes are training nodes."""
    labels: Literal["none", "train", "targets", "all"] = "none"
    """`targets` is those of the training nodes and of the nodes that it aims at."""
    validation: bool = False
    """The validation nodes and their labels, beside the training labels."""
    victim: VictimAccess = "none"
    """`predictions` and `scores`: its answers on graphs of the attacker's choosing. `design`: its architecture and
    settings. `weights`: all of that, the trained model itself, and the means to retrain it."""
    changes_edges: bool = True
    changes_features: bool = False
    changes_labels: bool = False
    adds_nodes: bool = False
    any_values: bool = False
    """It may write values that a feature column never takes, such as 0.5 in a binary one."""
