"""What an audit is asked."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from graphsiege.analysis.audit.threats import ThreatName
from graphsiege.settings import Settings

DefenseName = Literal["edge_free", "gnat_plus", "adversarial", "cautious", "gnat", "rung", "grand", "gprgnn"]


class AuditSettings(Settings):
    points: PositiveFloat = 5.0
    """The loss in the metric that the verdict asks about."""
    min_edits: PositiveInt | None = None
    """The audit is failed if fewer edits than this are found to cost that much."""
    threats: Annotated[tuple[ThreatName, ...], Field(min_length=1)] | None = None
    """None: evasion, injection and poisoning, as far as the model can meet them."""
    rates: tuple[PositiveFloat, ...] = ()
    """Budgets that are run in any case, as shares of the edges. The search then goes no higher than the largest."""
    defenses: tuple[DefenseName, ...] | None = None
    """None: the first four, as far as they fit in the time."""
    seconds_per_attack: PositiveFloat = 45.0
    """About how long the attack of one threat may take on one model, over all its budgets."""
    inductive: bool = True
    """A model that we train meets the attacks after training on test nodes that it has not seen."""
    hide_rare_class: bool = True
    """Where one class is rare, its nodes are the attacker's, and want to pass as another."""
