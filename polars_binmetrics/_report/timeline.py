"""Metrics period by period."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import polars as pl

from polars_binmetrics._report.evidence import Evidence, can_answer
from polars_binmetrics._study import wording
from polars_binmetrics._study.inputs import Model
from polars_binmetrics._study.periods import Periods
from polars_binmetrics._study.questions import Measure, Values
from polars_binmetrics._study.slicings import Slicing
from polars_binmetrics._study.study import Study

MOST_PERIODS = 2000
_RATIO = "observed_expected_ratio"
_IDEALS = {_RATIO: 1.0, "calibration_slope": 1.0}


class Track(NamedTuple):
    """A metric on those of a model's rows for which `holds`."""

    model: Model
    metric: str
    holds: pl.Expr | None = None


class Timeline(NamedTuple):
    data: dict[str, Any]
    undated: float
    """The most observations that a model has without a time."""


def timeline(evidence: Evidence, further: Sequence[Track]) -> Timeline | None:
    """Of each model overall, and of `further`. None without periods, or with too many to draw."""
    study, periods = evidence.study, evidence.periods
    if periods is None or len(periods.observed) > MOST_PERIODS:
        return None
    overall = [Track(model, "roc_auc") for model in study.models]
    overall += [Track(model, _RATIO) for model in study.models if study.is_probability(model)]
    tracks, by_period = [*overall, *further], study.on([Slicing((periods.key,))])
    measures = [_measure(study, track) for track in tracks]
    answers = by_period.ask([Values(measure, evidence.confidence) for measure in measures])
    # Periods ascend, and the rows without a time come last.
    starts = periods.shown(periods.observed)
    found = [
        {
            "model": track.model.position,
            "metric": wording.metric_name(measure.request.name),
            "ideal": _IDEALS.get(measure.request.name),
            **answer.head(len(starts))["n", "too_small", "value", "ci_low", "ci_high"].to_dict(),
        }
        for track, measure, answer in zip(tracks, measures, answers, strict=True)
    ]
    data = {
        "isDated": starts.dtype.is_temporal(),
        "at": wording.axis_positions(starts),
        "names": _names(starts),
        "overall": found[: len(overall)],
        "tracks": found[len(overall) :],
    }
    return Timeline(data, max(answer["n"][len(starts) :].sum() for answer in answers))


def period_name(periods: Periods, start: object) -> str:
    name: str = _names(pl.Series([start], dtype=periods.dtype)).item()
    return name


def _measure(study: Study, track: Track) -> Measure:
    (measure,) = study.measures(track.model, [track.metric])
    # A calibration slope cannot be fitted in pieces; the chart then names the metric it has.
    if not can_answer(study, measure, "interval"):
        (measure,) = study.measures(track.model, [_RATIO])
    return measure if track.holds is None else measure.where(track.holds)


def _names(starts: pl.Series) -> pl.Series:
    if starts.dtype != pl.Datetime:
        return starts.cast(pl.String)
    return starts.dt.to_string("%Y-%m-%d %H:%M:%S%.f").str.replace(r"( 00:00)?:00$", "")
