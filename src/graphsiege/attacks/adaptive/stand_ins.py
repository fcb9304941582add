"""Each defender's preprocessing in a form that gradients pass through."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from torch import Tensor

from graphsiege.defenses.defender import Defender
from graphsiege.defenses.gcn import Gcn
from graphsiege.defenses.gnat import Gnat
from graphsiege.defenses.gnat_plus import GnatPlus
from graphsiege.defenses.jaccard import Jaccard
from graphsiege.defenses.svd import LowRankGraph, Svd
from graphsiege.defenses.views import View
from graphsiege.errors import NotApplicable
from graphsiege.graph.graph import Graph
from graphsiege.graph.similarity import binarized, unit_rows
from graphsiege.numerics.normalize import normalized, with_loops
from graphsiege.numerics.sparse import Propagation, SparseMatrix


@dataclass(frozen=True, eq=False)
class Channel:
    """One normalised graph that the defender's GCN runs on."""

    propagation: Propagation
    degree: Tensor
    pull_back: Callable[[Tensor], Tensor] | None = lambda gradient: gradient
    """From the gradient [N, N] by this graph's pairs to that by the given graph's. None if it does not follow them."""

    def masked(self, passes: Tensor) -> "Channel":
        """Behind a filter that lets only the pairs in the mask `passes` through."""
        pull_back = self.pull_back
        return replace(self, pull_back=pull_back and (lambda gradient: pull_back(gradient).mul_(passes)))


def require_covered(defender: Defender) -> None:
    plain = type(defender) is Gcn and (defender.cleaner is None or type(defender.cleaner) in (Jaccard, Svd))
    views = type(defender) in (Gnat, GnatPlus) and defender.cleaner is None
    if not plain and not views:
        raise NotApplicable("the adaptive attack has stand-ins for gcn, jaccard, svd, gnat and gnat_plus only")
    if isinstance(defender, Gnat) and (defender.merge or defender.k_t > 2 or defender.max_reach):
        raise NotApplicable("the adaptive attack has no stand-in for merged, sampled or more than two-hop views")


def _channel(view: View) -> Channel:
    return Channel(normalized(view.adjacency, 1 + view.loops), view.adjacency.row_sums() + 1 + view.loops)


def _two_hop_pull_back(graph: Graph) -> Callable[[Tensor], Tensor]:
    """A new edge (i, j) joins i to j's neighbours not yet in reach. A deletion cuts those with no other path."""
    looped = with_loops(graph.adjacency)
    paths = looped @ looped.dense
    # An edge is counted twice, through the self-loop at either end.
    paths[graph.adjacency.row, graph.adjacency.col] -= 1

    def pull_back(gradient: Tensor) -> Tensor:
        gained = gradient * (paths == 0)
        by_addition = graph.adjacency @ gained
        by_addition = (by_addition + by_addition.T).add_(gained)
        lost = gradient.mul_(paths == 1)
        row, col = graph.adjacency.row, graph.adjacency.col
        by_deletion = looped @ lost
        return by_addition.index_put_((row, col), by_deletion[row, col] + by_deletion[col, row] - lost[row, col])

    return pull_back


def _gnat_channels(defender: Gnat, graph: Graph) -> list[Channel]:
    channels = []
    for letter, view in defender.lettered_views(graph).items():
        channel = _channel(view)
        if letter == "f":
            channel = replace(channel, pull_back=None)
        elif letter == "t" and defender.k_t == 2:
            channel = replace(channel, pull_back=_two_hop_pull_back(graph))
        channels.append(channel)
    return channels


def _low_rank_channel(graph: LowRankGraph) -> Channel:
    vectors = graph.right

    def pull_back(gradient: Tensor) -> Tensor:
        """Of a change, the approximation keeps all but the part outside its subspace on both sides."""
        inside = vectors.T @ gradient
        half = vectors @ (inside - (inside @ vectors) @ vectors.T / 2)
        return half + half.T

    return Channel(graph.propagation, graph.degree_with_loops, pull_back)


def _all_similarities(x: SparseMatrix, kind: str) -> Tensor:
    if kind == "cosine":
        return (unit := unit_rows(x)) @ unit.dense.T
    shared = (ones := binarized(x)) @ ones.dense.T
    return shared / (x.pattern.counts[:, None] + x.pattern.counts - shared).clamp_(min=1)


class StandIn:
    """Gives the channels of a covered defender, on any version of one graph."""

    def __init__(self, defender: Defender, clean: Graph) -> None:
        self.defender = defender
        if isinstance(cleaner := defender.cleaner, Jaccard):
            self.similar = _all_similarities(clean.x, cleaner.similarity) >= cleaner.threshold

    def __call__(self, graph: Graph) -> list[Channel]:
        """For `gnat_plus`, those of the plain GNAT among its teachers."""
        defender = self.defender
        if isinstance(defender, Gnat):
            return _gnat_channels(defender, graph)
        cleaned = defender.cleaned(graph)
        if isinstance(cleaned, LowRankGraph):
            return [_low_rank_channel(cleaned)]
        channel = _channel(View(cleaned.adjacency))
        return [channel.masked(self.similar) if defender.cleaner else channel]
