"""Metrics by name."""

from jaxdl.metrics._counts import F1, MeanIoU, Precision, Recall
from jaxdl.metrics._means import Accuracy, LogLoss, TopKAccuracy
from jaxdl.metrics._metric import Metric
from jaxdl.metrics._ranking import AUC, AveragePrecision
from jaxdl.metrics._regression import MAE, RMSE

_DEFAULTS = (
    *(Accuracy(), TopKAccuracy(), Precision(), Recall(), F1(), AUC(), AveragePrecision()),
    *(LogLoss(), MAE(), RMSE(), MeanIoU()),
)


def get(metric: str | Metric) -> Metric:
    """The metric with this name and default settings. A metric is returned as it is.

    >>> get("auc") == AUC()
    True
    """
    if isinstance(metric, Metric):
        return metric
    named = {default.name: default for default in _DEFAULTS}
    if metric not in named:
        raise ValueError(f"Unknown metric {metric!r}. Pass a Metric, or one of {list(named)}.")
    return named[metric]
