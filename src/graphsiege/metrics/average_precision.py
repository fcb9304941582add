"""Average precision."""

from typing import ClassVar

import numpy as np

from graphsiege.metrics.ranking import RankingMetric


class AveragePrecision(RankingMetric):
    """The precision at each node of the class, going down the ranking, averaged. Guessing scores the class's share."""

    name: ClassVar[str] = "average_precision"

    def of_class(self, scores: np.ndarray, members: np.ndarray) -> float:
        from sklearn.metrics import average_precision_score

        return average_precision_score(members, scores)
