"""The contract of a defender."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any, ClassVar, Self

from torch import Tensor

from graphsiege.errors import NotApplicable
from graphsiege.graph.dataset import Task
from graphsiege.graph.graph import Graph
from graphsiege.settings import Settings
from graphsiege.training.batches import TaskDataModule
from graphsiege.training.fit import TrainedRuns, fit
from graphsiege.training.module import DefenderModule
from graphsiege.training.predictor import Predictor
from graphsiege.training.sparring import merit_under_attack
from graphsiege.training.trainable import Trainable
from graphsiege.training.trainer import TrainerOptions


class Cleaner(Settings):
    """A transform from a graph to a more trustworthy one. It goes in front of any defender."""

    query_cost: ClassVar[float] = 0.0
    """What it adds to the defender's."""

    @abstractmethod
    def __call__(self, graph: Graph) -> Graph: ...


class Defender(Trainable):
    """A model under attack. A subclass gives `inputs` and `network`."""

    predicts_on_other_graphs: ClassVar[bool] = True
    """Evasion and inductive evaluation require it."""
    learns_from_validation: ClassVar[bool] = False
    """It uses validation labels for more than the choice of epoch, so its validation score flatters it."""
    independent_runs: ClassVar[bool] = True
    """False if its runs share something random, so that their spread understates the noise."""
    own_query_cost: ClassVar[float] = 1.0
    """Its `query_cost` without a cleaner."""
    module: ClassVar[type[DefenderModule]] = DefenderModule

    cleaner: Cleaner | None = None

    @property
    def is_trained(self) -> bool:
        """Whether `fit` only loads weights."""
        return False

    @property
    def query_cost(self) -> float:
        return self.own_query_cost + (self.cleaner.query_cost if self.cleaner else 0)

    @abstractmethod
    def inputs(self, graph: Graph) -> Any:
        """What the network reads, made from the cleaned graph. Raise `NotApplicable` if there is no such thing."""

    def cleaned(self, graph: Graph) -> Graph:
        return self.cleaner(graph) if self.cleaner else graph

    def prepare(self, graph: Graph) -> Any:
        return self.inputs(self.cleaned(graph))

    def distrusted_edges(self, predictor: Predictor, graph: Graph) -> Tensor | None:
        """The edges [k, 2] of the graph that the defender takes for an attacker's, if it names any."""
        return None

    def fit(
        self,
        data: Task | TaskDataModule,
        *,
        runs: int = 1,
        seed: int = 0,
        options: TrainerOptions | None = None,
    ) -> TrainedRuns:
        if self.adversarial and not self.predicts_on_other_graphs:
            raise NotApplicable("it learns the graph that it trains on, so it cannot be trained against attacks")
        recipe = self
        if self.adversarial and self.adversarial_loss == "auto":
            recipe = self._with_best_loss(data, seed, options and replace(options, logger=None))
        return fit(recipe, data, runs=runs, seed=seed, options=options, module=self.module)

    def _with_best_loss(self, data: Task | TaskDataModule, seed: int, options: TrainerOptions | None) -> Self:
        """Pairing suits a model that can fall back on a node's own features, and ruins one that cannot, as a GCN."""
        candidates = [self.replace(adversarial_loss=loss) for loss in ("labels", "pairing")]
        return max(candidates, key=lambda it: merit_under_attack(it.fit(data, seed=seed, options=options)))
