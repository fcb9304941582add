"""The injection attack."""

import math

from pydantic import PositiveInt

from graphsiege.attacks.direct import DirectAttacker
from graphsiege.attacks.engine.retraining import most_poisonous
from graphsiege.attacks.inject.disguise import Disguise
from graphsiege.attacks.inject.search import InjectionSearch
from graphsiege.attacks.knowledge import Knowledge
from graphsiege.attacks.rows.climb import search_length
from graphsiege.attacks.rows.judge import Judge
from graphsiege.attacks.threat import ThreatModel
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.goal import Goal
from graphsiege.graph.perturbations.new_nodes import NewNodes
from graphsiege.settings import Share


class Inject(DirectAttacker):
    """Adds nodes whose features and edges are optimised against the victim itself. The budget counts their edges."""

    edges_per_node: PositiveInt = 1
    """The most edges that a new node has. There are at most budget / edges_per_node new nodes, rounded up."""
    similarity: Share = 0.1
    """The least cosine between the features at the ends of a new edge, unless the median real edge has less."""
    realistic: bool = True
    """A new node is as sparse as real ones, and no more of an outlier. If not, it has any valid values."""
    oracle: bool = True

    @property
    def threat(self) -> ThreatModel:
        return ThreatModel(labels="targets" if self.oracle else "train", victim="weights", adds_nodes=True)

    def attack(self, knowledge: Knowledge, budget: int, constraints: Constraints, seed: int) -> NewNodes:
        disguise = Disguise(knowledge, constraints, self.similarity, self.realistic)

        def aimed_at(goal: Goal) -> NewNodes:
            judge = Judge.of(knowledge, goal, seed)
            search = InjectionSearch(judge, disguise, constraints, self.edges_per_node, seed)
            found = search.best(budget, math.ceil(budget / self.edges_per_node), search_length(judge, self.effort))
            knowledge.findings.update(gradients=judge.has_gradients, least_similarity=disguise.least_cosine)
            return found

        at_prediction = aimed_at(knowledge.goal.sparing(knowledge.train))
        if knowledge.mode == "evasion":
            return at_prediction
        # Training nodes that look like another class teach the model that this class is theirs.
        task = knowledge.task
        at_training = aimed_at(Goal(task.train, task.train_labels, balanced=task.balanced))
        return most_poisonous(knowledge, {"scored nodes": at_prediction, "training nodes": at_training}, seed)
