"""What the attackers share that meet the victim itself, and no model of their own."""

from typing import ClassVar

from pydantic import PositiveFloat

from graphsiege.attacks.attacker import Attacker
from graphsiege.attacks.threat import Mode


class DirectAttacker(Attacker):
    default_mode: ClassVar[Mode] = "evasion"
    follows_direction: ClassVar[bool] = True

    oracle: bool = False
    """It knows the labels of the nodes that it aims at. Otherwise it takes the victim's predictions for them."""
    effort: PositiveFloat = 1.0
    """A factor on the length of the search, which otherwise follows from the size of the job."""
