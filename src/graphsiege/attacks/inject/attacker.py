"""The injection attack."""

import math

from pydantic import PositiveInt

from graphsiege.attacks.inject.disguise import Disguise
from graphsiege.attacks.inject.search import InjectionSearch
from graphsiege.attacks.knowledge import Knowledge
from graphsiege.attacks.rows.attacker import RowAttacker
from graphsiege.attacks.rows.judge import Judge
from graphsiege.attacks.threat import ThreatModel
from graphsiege.errors import InputError, NotApplicable
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.perturbations.new_nodes import NewNodes
from graphsiege.numerics.memory import require_memory
from graphsiege.settings import Share

# The new rows are dense, and copied while they are checked.
BYTES_PER_ENTRY = 16


class Inject(RowAttacker):
    """Adds nodes whose features and edges are optimised against the victim itself. The budget counts their edges."""

    edges_per_node: PositiveInt = 1
    """The most edges that a new node has. There are at most budget / edges_per_node new nodes, rounded up."""
    similarity: Share = 0.1
    """The least cosine between the features at the ends of a new edge, unless the median real edge has less."""
    realistic: bool = True
    """A new node is as sparse as real ones, and no more of an outlier. If not, it has any valid values."""

    @property
    def threat(self) -> ThreatModel:
        return ThreatModel(labels="targets" if self.oracle else "train", victim="weights", adds_nodes=True)

    def attack(self, knowledge: Knowledge, budget: int, constraints: Constraints, seed: int) -> NewNodes:
        _require_room_for_nodes(knowledge)
        most_nodes, graph = math.ceil(budget / self.edges_per_node), knowledge.graph
        needed = BYTES_PER_ENTRY * most_nodes * graph.num_features
        require_memory(needed, graph.device, "inject", "lower the budget, or raise attacker.edges_per_node")
        disguise = Disguise(knowledge, constraints, self.similarity, self.realistic)
        knowledge.findings.update(least_similarity=disguise.least_cosine)

        def search(judge: Judge, length: float) -> NewNodes:
            injection = InjectionSearch(judge, disguise, constraints, self.edges_per_node, seed)
            return injection.best(budget, most_nodes, length)

        return self.strongest(search, knowledge, seed)


def _require_room_for_nodes(knowledge: Knowledge) -> None:
    defender, graph = knowledge.victim.defender, knowledge.graph
    if getattr(defender, "per_node_data", False):
        knowledge.oracle.log_probabilities(graph)
        try:
            knowledge.oracle.log_probabilities(graph.with_nodes(graph.x.rows(graph.degree.new_zeros(1))))
        except InputError:
            raise NotApplicable("the model looks up data by node number, and has none for a new node") from None
