"""The clean data set, and the graphs that a job trains and tests on."""

from pathlib import Path

from graphsiege.data.source import Source
from graphsiege.graph.dataset import Dataset
from graphsiege.graph.graph import Graph
from graphsiege.metrics.metric import Metric
from graphsiege.training.batches import Batch, Once, TaskDataModule


class GraphDataModule(TaskDataModule):
    """Serves the clean graph until a `PoisonCallback` replaces it. `clean` always stays as it was read."""

    clean: Dataset
    test_graph: Graph

    def __init__(
        self,
        source: Source | Dataset,
        *,
        data_dir: str | Path | None = None,
        split_seed: int | None = None,
        metric: Metric | None = None,
        inductive: bool = False,
    ) -> None:
        super().__init__()
        self.source = source
        self.data_dir = data_dir
        self.split_seed = split_seed
        self.metric = metric
        self.inductive = inductive

    def setup(self, stage: str) -> None:
        # Lightning calls this again before testing, which must not bring back the clean graph.
        if hasattr(self, "clean"):
            return
        source = self.source
        dataset = source.load(self.data_dir, self.split_seed) if isinstance(source, Source) else source
        device = self.trainer.strategy.root_device if self.trainer else dataset.graph.device
        # Other accelerators, such as Apple's, lack the sparse products of the attacks. They still get the batches.
        self.clean = dataset.to(device if device.type == "cuda" else "cpu")
        self.use(self.clean, self.clean.graph)

    def use(self, training_data: Dataset, test_graph: Graph) -> None:
        self.task = training_data.task(metric=self.metric, inductive=self.inductive)
        self.test_graph = test_graph

    def test_dataloader(self) -> Once:
        test = self.clean.split.test
        return Once(Batch(self.test_graph, test, self.clean.labels[test]))
