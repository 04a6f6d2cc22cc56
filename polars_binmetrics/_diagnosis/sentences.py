"""A fault as one plain sentence."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import log
from typing import Any

import polars as pl

from polars_binmetrics._diagnosis.examination import (
    AUC,
    CHANCE,
    ECE,
    LOG_LOSS,
    MEAN,
    MISSING,
    OUT_OF_RANGE,
    PREVALENCE,
    SD,
    STUCK,
)
from polars_binmetrics._diagnosis.kinds import SHOWN
from polars_binmetrics._metrics.calibration import RATIO, SLOPE
from polars_binmetrics._residuals.places import Place
from polars_binmetrics._residuals.predicates import Equals
from polars_binmetrics._wording import counted, metric_in_sentence, some_of

Row = Mapping[str, Any]

_NAMES = {RATIO: "ratio of observed to expected positives", ECE: "mean calibration error"}
_NAMES |= {SD: "scores' standard deviation", MISSING: "share of rows without a score"}
_DEFECTS = {MISSING: "missing scores", STUCK: "stuck scores", AUC: "stuck scores"}
_DEFECTS |= dict.fromkeys((OUT_OF_RANGE, RATIO, MEAN, SD), "scores on another scale")
# The references that are not of other rows.
CLAIMS = {LOG_LOSS: "once corrected", PREVALENCE: "for such scores elsewhere"}
_MOST_FURTHER, _MOST_CLASSES = 3, 6


def summary(row: Row, place: Place, unit: str, baseline: str | None, *, is_inverted: bool) -> str:
    """Word a fault's row, without a full stop. `unit` is what `n` counts."""
    kind, metric, since = row["kind"], row["metric"], place.span[0]
    value, reference = _told_apart(row["value"], row["reference_value"])
    where = "overall" if place.is_overall else f"in {place.label}"
    where += "" if since is None else f" since {period_text(place, since)}"
    size = counted(row["n"] + row["n_missing"] * counts_left_out(row), unit)
    if kind == "data":
        fault = f"has {'had ' * (since is not None)}{_DEFECTS[metric]}"
    elif kind == "change":
        fault = "has ranked worse" if metric == AUC else f"has been {_error(row)}"
    elif kind == "regression":
        fault = f"ranks worse than the baseline, {baseline},"
    elif kind == "ranking" and place.is_overall:
        fault = "ranks the wrong way round" if is_inverted else "ranks no better than chance"
    else:
        fault = "separates the classes worse" if kind == "ranking" else f"is {_error(row)}"
    if metric in CLAIMS:
        figures = f"is {value} against {reference} {CLAIMS[metric]}"
    elif since is not None:
        figures = f"went from {reference} to {value}"
    elif kind == "regression" or not place.is_overall:
        figures = f"is {value} against {reference}{' elsewhere' * (kind != 'regression')}"
    elif kind == "data":
        figures = f"is {value}"
    else:
        due = "guessing" if row["reference_value"] == CHANCE else "true probabilities"
        figures = f"is {value} against {row['reference_value']:g} for {due}"
    return f"{row['model']} {fault} {where} ({size}): its {_name(metric)} {figures}{_level(row)}"


def counts_left_out(row: Row) -> bool:
    """Return whether a fault lies in rows that its `n` leaves out: unscored or unlabelled ones."""
    return row["metric"] == MISSING or not row["n"]


def symptom(row: Row) -> str:
    figure = f"{_name(row['metric'])} {_told_apart(row['value'])[0]}"
    return f", and it is {_error(row)} too ({figure})"


def further(places: Sequence[Place]) -> str:
    labels, others = some_of(list(dict.fromkeys(place.label for place in places)), _MOST_FURTHER)
    return f"; the same fault shows in {' and in '.join(labels)}{others}" if labels else ""


def classes(own: str | None, swapped: str | None, others: Sequence[str]) -> str:
    clause = "" if swapped is None else f"; the columns of {own} and {swapped} look swapped there"
    names, more = some_of(others, _MOST_CLASSES)
    noun = "class" if len(others) == 1 else "classes"
    return clause + (f"; it shows in {noun} {', '.join(names)}{more} too" if others else "")


def drifted(feature: str, index: float) -> str:
    return f"; the input {feature} drifted in these rows at the same time (PSI {index:.2f})"


def shared(n_models: int) -> str:
    models = "both models" if n_models == 2 else f"all {n_models:,} models"
    return f"; {models} share this weakness, so look at the data"


def period_text(place: Place, stored: int | None) -> str:
    assert place.periods is not None
    start = place.periods.shown(pl.Series([stored], dtype=pl.Int64))
    return f"{place.periods.name} {start[0]}" if start.dtype.is_integer() else Equals(start).text


def _name(metric: str) -> str:
    return _NAMES.get(metric) or metric_in_sentence(metric)


def _error(row: Row) -> str:
    metric, value = row["metric"], row["value"]
    if metric == PREVALENCE:
        return "scoring too high" if value < row["reference_value"] else "scoring too low"
    if metric == SD:
        return "overconfident"
    if metric == SLOPE and value > 0:
        return "underconfident" if value > 1 else "overconfident"
    if metric == RATIO:
        return "scoring too high" if value < 1 else "scoring too low"
    return "miscalibrated"


def _level(row: Row) -> str:
    if not (ratio := row["ratio"]) or abs(log(ratio)) <= SHOWN or row["kind"] == "change":
        return ""
    amount = "many" if ratio < 1 else "few"
    return f", and it predicts {abs(1 / ratio - 1):.0%} too {amount} positives"


def _told_apart(*values: float | None) -> list[str]:
    """Format with two decimals, or three where those would hide most of the difference."""
    known = [value for value in values if value is not None]
    digits = 3 if len(known) == 2 and abs(known[0] - known[1]) < 0.05 else 2

    def text(value: float) -> str:
        is_plain = value == 0 or 0.005 <= abs(value) < 1e6
        return f"{value + 0.0:.{digits}f}" if is_plain else f"{value:.2g}"

    return ["undefined" if value is None else text(value) for value in values]
