"""The contract of a defender."""

from abc import abstractmethod
from typing import Any, ClassVar

from torch import Tensor

from graphsiege.graph.dataset import Task
from graphsiege.graph.graph import Graph
from graphsiege.settings import Settings
from graphsiege.training.batches import TaskDataModule
from graphsiege.training.fit import TrainedRuns, fit
from graphsiege.training.module import DefenderModule
from graphsiege.training.predictor import Predictor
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
        return fit(self, data, runs=runs, seed=seed, options=options, module=self.module)
