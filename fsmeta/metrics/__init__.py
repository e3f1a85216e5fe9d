"""The metric registry. Result columns, validation, direction and help text all follow from `METRICS`."""

from dataclasses import dataclass

from fsmeta.exceptions import make_unknown_name_error


@dataclass(frozen=True)
class Metric:
    name: str  # The key in results, studies and options.
    title: str
    task: str = "classification"
    sign: int = 1  # -1 if lower values are better.
    # The approximate change in this metric for a unit change in the task's default metric. None if it depends on the
    # data, as for a metric in the unit of the target.
    scale: float | None = 1.0


METRICS = {
    metric.name: metric
    for metric in (
        Metric("auc", "AUC"),
        Metric("accuracy", "accuracy"),
        Metric("balanced_accuracy", "balanced accuracy"),
        Metric("f1_macro", "macro F1"),
        Metric("mcc", "MCC", scale=2.0),
        Metric("log_loss", "log loss", sign=-1, scale=3.0),
        Metric("average_precision", "average precision"),
        Metric("r2", "R²", "regression"),
        Metric("rmse", "RMSE", "regression", sign=-1, scale=None),
        Metric("mae", "MAE", "regression", sign=-1, scale=None),
        Metric("c_index", "concordance", "survival"),
    )
}


def get_metric(name: str) -> Metric:
    if name not in METRICS:
        raise make_unknown_name_error("metric", name, METRICS)
    return METRICS[name]


def list_metric_names(task: str) -> list[str]:
    return [name for name, metric in METRICS.items() if metric.task == task]
