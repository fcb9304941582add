"""The area under the ROC curve."""

from typing import ClassVar

import numpy as np

from graphsiege.metrics.ranking import RankingMetric


class RocAuc(RankingMetric):
    """The chance that a node of the class scores above a node outside it."""

    name: ClassVar[str] = "roc_auc"

    def of_class(self, scores: np.ndarray, members: np.ndarray) -> float:
        from sklearn.metrics import roc_auc_score

        return roc_auc_score(members, scores)
