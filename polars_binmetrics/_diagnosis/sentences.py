"""A fault as one plain sentence."""

from __future__ import annotations

from collections.abc import Mapping
from math import log
from typing import Any

from polars_binmetrics._diagnosis.departures import LOG_TOLERANCE
from polars_binmetrics._diagnosis.examination import AUC
from polars_binmetrics._diagnosis.overall import INVERTED
from polars_binmetrics._metrics.calibration import RATIO, SLOPE
from polars_binmetrics._wording import counted

_NAMES = {AUC: "AUC", SLOPE: "calibration slope", RATIO: "ratio of observed to expected positives"}


def summary(
    row: Mapping[str, Any], since: str | None, baseline: str | None, unit: str, *, is_overall: bool
) -> str:
    """Word a fault's row, with its `ratio` beside a slope. `unit` is what `n` counts."""
    model, metric = row["model"], row["metric"]
    value, reference = _told_apart(row["value"], row["reference_value"])
    place = "overall" if is_overall else f"in {row['slice']}"
    size, name = counted(row["n"], unit), _name(metric)
    size += ", not counting those of other findings" * row["is_partial"]
    if row["kind"] == "change":
        fault = "has ranked worse" if metric == AUC else f"has been {_error(row)}"
        figures = f"its {name} went from {reference} to {value}"
        return f"{model} {fault} {place} since {since} ({size}): {figures}."
    if row["kind"] == "regression":
        fault, across = f"ranks worse than the baseline, {baseline},", reference
    elif row["kind"] == "ranking" and is_overall:
        is_inverted = row["value"] < INVERTED
        fault = "ranks the wrong way round" if is_inverted else "ranks no better than chance"
        across = "0.5 for guessing"
    elif row["kind"] == "ranking":
        fault, across = "separates the classes worse", f"{reference} elsewhere"
    else:
        fault = f"is {_error(row)}"
        across = (
            f"{row['reference_value']:g} for true probabilities"
            if is_overall
            else f"{reference} elsewhere"
        )
    return f"{model} {fault} {place} ({size}): its {name} is {value} against {across}{_level(row)}."


def with_symptom(sentence: str, row: Mapping[str, Any]) -> str:
    figure = f"{_name(row['metric'])} {_told_apart(row['value'])[0]}"
    return f"{sentence.removesuffix('.')}, and it is {_error(row)} too ({figure})."


def _name(metric: str) -> str:
    return _NAMES.get(metric, "mean calibration error")


def _error(row: Mapping[str, Any]) -> str:
    value = row["value"]
    if row["metric"] not in _NAMES or value is None or not _is_off(row):
        return "miscalibrated"
    if row["metric"] == SLOPE:
        return "underconfident" if value > 1 else "overconfident" if value > 0 else "miscalibrated"
    return "scoring too high" if value < 1 else "scoring too low"


def _level(row: Mapping[str, Any]) -> str:
    if not (ratio := row["ratio"]) or abs(log(ratio)) <= LOG_TOLERANCE:
        return ""
    return (
        f", and it predicts {abs(1 / ratio - 1):.0%} too {'many' if ratio < 1 else 'few'} positives"
    )


def _is_off(row: Mapping[str, Any]) -> bool:
    """Whether the value lies on the same side of 1 as of its reference, and not just beside 1."""
    value, reference = row["value"], row["reference_value"]
    return reference is None or bool((value - 1) / (value - reference or 1) > 1 / 3)


def _told_apart(*values: float | None) -> list[str]:
    """Two decimals, or three where those would hide most of the difference."""
    known = [value for value in values if value is not None]
    digits = 3 if len(known) == 2 and abs(known[0] - known[1]) < 0.05 else 2
    return [
        "undefined"
        if v is None
        else f"{round(v, digits) + 0.0:.{digits}{'f' if abs(v) < 1e6 else 'e'}}"
        for v in values
    ]
