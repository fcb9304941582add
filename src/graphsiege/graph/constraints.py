"""What an attacker may touch."""

from pydantic import NonNegativeInt, PositiveInt

from graphsiege.settings import Settings


class Constraints(Settings):
    """Limits on an attack beside its budget, with nodes and columns given by their index."""

    controlled: tuple[NonNegativeInt, ...] | None = None
    """Each flipped pair has an end among these nodes, and only their features change. None: all nodes."""
    add_only: bool = False
    """No edge is removed."""
    protected: tuple[tuple[NonNegativeInt, NonNegativeInt], ...] = ()
    """Pairs that stay as they are."""
    max_per_node: PositiveInt | None = None
    """The most flips that touch any one node, edges and features together."""
    fixed_features: tuple[NonNegativeInt, ...] = ()
    grouped_features: tuple[NonNegativeInt, ...] = ()
    """Those of `fixed_features` that are fixed only because none can change alone. A new node may choose them."""
    untouchable: tuple[NonNegativeInt, ...] = ()
    """Nodes that no flip touches: the targets of an indirect attack."""
    quotas: tuple[tuple[NonNegativeInt, NonNegativeInt], ...] = ()
    """(node, flips) of a direct targeted attack. Each flip touches exactly one of them, within its quota."""
