"""Format numbers and names for a reader."""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl

_METRIC_NAMES = {
    "roc_auc": "AUC",
    "average_precision": "Average precision",
    "precision": "Precision",
    "recall": "Recall",
    "fpr": "False-positive rate",
    "mcc": "MCC",
    "multiclass_accuracy": "Accuracy",
    "multiclass_log_loss": "Multiclass log loss",
    "log_loss": "Log loss",
    "brier": "Brier score",
    "observed_expected_ratio": "Observed over expected",
    "calibration_slope": "Calibration slope",
    "ece": "Calibration error",
    "prevalence": "Share of positives",
    "missing_rate": "Share without a score",
    "stuck_rate": "Share of stuck scores",
    "out_of_range_rate": "Share of scores outside [0, 1]",
    "mean_score": "Mean score",
    "score_sd": "Standard deviation of the scores",
}
_AUC_WORDS = ((0.9, "excellent"), (0.8, "good"), (0.7, "fair"), (0.6, "poor"))
_ROUNDING = 1e-12


def metric_name(metric: str) -> str:
    return _METRIC_NAMES.get(metric, metric)


def metric_in_sentence(metric: str) -> str:
    name = metric_name(metric)
    return name if name.isupper() else name.lower()


def auc_word(auc: float) -> str:
    return next((word for low, word in _AUC_WORDS if auc >= low - _ROUNDING), "fail")


def auc_text(auc: float) -> str:
    """Format an AUC, with more digits where three would round it into the next word's range."""
    digits = next(d for d in range(3, 17) if auc_word(round(auc, d)) == auc_word(auc))
    return f"{auc:.{digits}f}"


def number(value: float | None) -> str:
    """Format with three decimals, or two significant digits if those would hide a small value."""
    if value is None:
        return "undefined"
    return f"{value:.2g}" if 0 < abs(value) < 0.00995 else f"{value:,.3f}"


def count(value: float) -> str:
    return f"{value:,.0f}" if value == round(value) else f"{value:,.2f}"


def counted(value: float, noun: str) -> str:
    return f"{count(value)} {noun}{'' if value == 1 else 's'}"


def percent(share: float) -> str:
    return f"{share * 100:.10g}%"


def rounded_percent(share: float) -> str:
    """Format a share as a percentage, never rounding a part to none or to all."""
    if 0 < share < 0.001 or 0.999 < share < 1 - _ROUNDING:
        return "under 0.1%" if share < 0.5 else "over 99.9%"
    return percent(round(share, 3))


def p_value(p: float) -> str:
    relation = "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
    return "adjusted " + relation.replace(" ", "\N{NO-BREAK SPACE}")


def some_of(names: Sequence[str], limit: int = 5) -> tuple[Sequence[str], str]:
    """Return the names to show, and the words for the others."""
    return names[:limit], f" and {len(names) - limit:,} more" if len(names) > limit else ""


def axis_positions(periods: pl.Series) -> pl.Series:
    """Return periods as numbers: times as wall-clock milliseconds, which no reader's zone moves."""
    if not periods.dtype.is_temporal():
        return periods.cast(pl.Float64)
    naive = periods.dt.replace_time_zone(None) if periods.dtype == pl.Datetime else periods
    return naive.cast(pl.Datetime("us")).dt.epoch("us") / 1000
