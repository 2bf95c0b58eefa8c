"""Metrics that accumulate over batches, take weights, and equal scikit-learn's."""

from jaxdl.metrics._classifier import ClassifierMetric
from jaxdl.metrics._counts import F1, MeanIoU, Precision, Recall
from jaxdl.metrics._means import Accuracy, LogLoss, TopKAccuracy
from jaxdl.metrics._metric import Metric
from jaxdl.metrics._names import get
from jaxdl.metrics._ranking import AUC, AveragePrecision
from jaxdl.metrics._regression import MAE, RMSE

__all__ = [
    "AUC",
    "F1",
    "MAE",
    "RMSE",
    "Accuracy",
    "AveragePrecision",
    "ClassifierMetric",
    "LogLoss",
    "MeanIoU",
    "Metric",
    "Precision",
    "Recall",
    "TopKAccuracy",
    "get",
]
