"""ReWatt."""

import math

import torch
from pydantic import PositiveInt
from torch import Tensor
from torch.nn.functional import one_hot

from graphsiege.attacks.engine.snapshot import Snapshot
from graphsiege.attacks.knowledge import Knowledge
from graphsiege.attacks.rl.learning import Environment, Policy, QueryAttacker, best_in_groups
from graphsiege.numerics.randomness import gumbel, random_neighbours, sample_indices
from graphsiege.numerics.sparse import add_at
from graphsiege.numerics.stacked import picker

# The third node is chosen among the ends of this many walks, since near a hub most of the graph is two hops away.
WALKS = 32
# In a larger graph, each round chooses among a sample of this many edges, or of a few for each rewiring.
SAMPLED_EDGES = 20_000
EDGES_PER_REWIRING = 16


class ReWatt(QueryAttacker):
    """Ma et al. (KDD 2021): REINFORCE learns to replace an edge (a, b) by (a, c), with c two hops from a.

    The original attacks graph classification. Here an episode makes budget / 2 rewirings in a few rounds, one query
    each, and a rewiring is rewarded for the predictions that change at its three nodes.
    """

    rounds: PositiveInt = 4
    episodes: PositiveInt = 400

    def policy(self, knowledge: Knowledge, predictions: Tensor, source: torch.Generator) -> Policy:
        aimed = torch.zeros_like(predictions).index_fill_(0, knowledge.goal.nodes, 1)
        return RewiringPolicy(one_hot(predictions), aimed, self.hidden, self.rounds, source)


class RewiringPolicy(Policy):
    """It sees the edges, the victim's answers, and what changing them would be worth."""

    def __init__(self, classes: Tensor, aimed: Tensor, hidden: int, rounds: int, source: torch.Generator) -> None:
        super().__init__(source)
        self.classes, self.aimed, self.rounds = classes, aimed, rounds
        self.first, self.second = self.glorot(6, hidden), self.glorot(hidden, hidden)
        # The graph is always the same one, so the policy can remember which nodes give way.
        self.memory = torch.nn.Parameter(torch.zeros(len(classes), hidden, device="cpu"))
        # A layer on [state of a, state of the other node] is the sum of one on each, which can be applied per node.
        self.heads = torch.nn.ParameterList(self.glorot(2 * hidden, hidden) for _ in range(4))
        self.agreements = self.glorot(2, hidden)
        self.outputs = self.glorot(2, hidden)

    def node_states(self, environment: Environment) -> Tensor:
        state, classes = environment.state, self.classes.to(self.first)
        near = state.walk @ classes
        agreeing = [(around * classes).sum(1) for around in (near, state.walk @ near)]
        inputs = torch.stack(
            [
                state.degree.reciprocal(),
                *agreeing,
                environment.harm,
                environment.worth[:, :-1].topk(min(2, classes.shape[1]), largest=False).values.sum(1),
                self.aimed.to(classes),
            ],
            1,
        )
        hidden = (inputs @ self.first + self.memory).relu()
        return torch.cat([hidden, (state.propagate(hidden) @ self.second).relu()], 1)

    def score(self, states: Tensor, pairs: Tensor, head: int) -> Tensor:
        own, other = (
            picker(pairs[:, end], len(states), states) @ (states @ self.heads[2 * head + end]) for end in (0, 1)
        )
        same = (self.classes[pairs[:, 0]] * self.classes[pairs[:, 1]]).sum(1, keepdim=True)
        return (own + other + same * self.agreements[head]).relu() @ self.outputs[head]

    def rewire(self, environment: Environment, count: int) -> tuple[Tensor, Tensor] | None:
        """Samples and makes up to `count` rewirings [k, 3] on distinct nodes, and returns their log-probabilities."""
        state, rules, states = environment.state, environment.rules, self.node_states(environment)
        edges = torch.stack([state.looped.row, state.looped.col], 1)
        if len(edges) > (most := max(SAMPLED_EDGES, EDGES_PER_REWIRING * count)):
            edges = edges[sample_indices(len(edges), most, self.source).to(edges.device)]
        edges = edges[rules.allows(edges)]
        by_edge = self.score(states, edges, 0).log_softmax(0)
        noisy = by_edge.detach() + gumbel(by_edge, self.source)
        drawn = best_in_groups(noisy, edges[:, 0])
        # Some will find no third node or share a node with an earlier one.
        drawn = drawn[noisy[drawn].topk(min(3 * count, len(drawn))).indices]
        action, additions = _two_hops(state, edges[drawn, 0], self.source)
        allowed = rules.allows(additions) & (rules.room[additions[:, 0]] > 1) & ~state.looped.has(*additions.T)
        action, additions = action[allowed], additions[allowed]
        if not len(action):
            return None
        by_third = self.score(states, additions, 1)
        picked = best_in_groups(by_third.detach() + gumbel(by_third, self.source), action)
        triples = torch.cat([edges[drawn[action[picked]]], additions[picked, 1:]], 1)
        kept = _disjoint(triples, count)
        chances = _log_softmax_in_groups(by_third, action, len(drawn))
        environment.edit(triples[kept][:, [0, 1, 0, 2]].reshape(-1, 2))
        return triples[kept], by_edge[drawn[action[picked[kept]]]] + chances[picked[kept]]

    def play(self, environment: Environment, elapsed: float) -> Tensor | None:
        rewards, log_probabilities = [], []
        # A round may fall short of its share, which later ones make up for.
        for left in range(self.rounds, -self.rounds, -1):
            count = math.ceil(environment.remaining // 2 / max(1, left))
            if not count or (made := self.rewire(environment, count)) is None:
                break
            before = environment.harm
            rewards.append(((environment.ask() - before) * self.aimed)[made[0]].sum(1))
            log_probabilities.append(made[1])
        if not rewards:
            return None
        reward = torch.cat(rewards).to(self.first)
        return -((reward - reward.mean()) * torch.cat(log_probabilities)).mean()


def _log_softmax_in_groups(scores: Tensor, groups: Tensor, count: int) -> Tensor:
    highest = scores.new_full((count,), -math.inf).scatter_reduce_(0, groups, scores.detach(), "amax")
    shifted = scores - highest[groups]
    return shifted - add_at(scores.new_zeros(count), groups, shifted.exp()).index_select(0, groups).log()


def _two_hops(state: Snapshot, nodes: Tensor, source: torch.Generator) -> tuple[Tensor, Tensor]:
    """Pairs (node, the end of a random two-step walk from it), each with the position of its node."""
    position = torch.arange(len(nodes), device=nodes.device).repeat(WALKS)
    ends = nodes[position]
    for _ in range(2):
        ends = random_neighbours(state.looped.pattern, ends, source)
    keys = torch.unique(position * state.num_nodes + ends)
    position = keys // state.num_nodes
    return position, torch.stack([nodes[position], keys % state.num_nodes], 1)


def _disjoint(triples: Tensor, count: int) -> list[int]:
    """The first `count` that share no node with an earlier one."""
    used: set[int] = set()
    kept: list[int] = []
    for index, nodes in enumerate(triples.tolist()):
        if used.isdisjoint(nodes) and len(kept) < count:
            used.update(nodes)
            kept.append(index)
    return kept
