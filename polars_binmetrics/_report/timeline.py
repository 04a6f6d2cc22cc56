"""Metrics period by period."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import polars as pl

from polars_binmetrics import _wording as wording
from polars_binmetrics._metrics.calibration import RATIO, SLOPE
from polars_binmetrics._report.answering import can_answer
from polars_binmetrics._report.evidence import ReportEvidence
from polars_binmetrics._study.inputs import Model
from polars_binmetrics._study.late_labels import Pending
from polars_binmetrics._study.periods import Periods
from polars_binmetrics._study.questions import Measure, Values
from polars_binmetrics._study.slicings import Slicing
from polars_binmetrics._study.study import Study

MOST_PERIODS = 2000


class Track(NamedTuple):
    """This is one line of a chart: a metric on the rows of a model for which `holds` is true."""

    model: Model
    metric: str
    holds: pl.Expr | None = None


class Timeline(NamedTuple):
    data: dict[str, Any]
    undated: float
    """The most observations that a model has without a time."""


def timeline(evidence: ReportEvidence, further: Sequence[Track]) -> Timeline | None:
    """Evaluate each model, and `further`, by period. Return None for no periods or too many."""
    study, periods = evidence.study, evidence.periods
    overall = [Track(model, "roc_auc") for model in study.models]
    if periods is None or not can_draw(evidence, overall[0]):
        return None
    overall += [Track(model, RATIO) for model in study.models if study.is_probability(model)]
    tracks, by_period = [*overall, *further], study.on([Slicing((periods.key,))])
    answers = by_period.ask([Values(_measure(study, t), evidence.confidence) for t in tracks])
    # Periods ascend, and the rows without a time come last.
    starts = periods.shown(periods.observed)
    found = [
        {
            "model": track.model.position,
            "metric": wording.metric_name(track.metric),
            "ideal": 1.0 if track.metric in (RATIO, SLOPE) else None,
            **answer.head(len(starts))["n", "too_small", "value", "ci_low", "ci_high"].to_dict(),
        }
        for track, answer in zip(tracks, answers, strict=True)
    ]
    data = {
        "axis": period_axis(starts),
        "labelled": _labelled_if_pending(evidence.pending, periods.observed),
        "overall": found[: len(overall)],
        "tracks": found[len(overall) :],
    }
    return Timeline(data, max(sum(answer["n"][len(starts) :]) for answer in answers))


def can_draw(evidence: ReportEvidence, track: Track) -> bool:
    # The calibration error grows as rows get fewer, so a period's would overstate the fault.
    if track.metric not in ("roc_auc", RATIO, SLOPE):
        return False
    study, periods = evidence.study, evidence.periods
    has_room = periods is not None and len(periods.observed) <= MOST_PERIODS
    return has_room and can_answer(study, _measure(study, track), "interval")


def period_name(periods: Periods, start: object) -> str:
    name: str = period_names(pl.Series([start], dtype=periods.dtype)).item()
    return name


def period_axis(starts: pl.Series) -> dict[str, Any]:
    return {
        "isDated": starts.dtype.is_temporal(),
        "at": wording.axis_positions(starts),
        "names": period_names(starts),
    }


def _labelled_if_pending(pending: Pending | None, starts: pl.Series) -> list[str | None]:
    """Return the labelled share of each pending period, and None for the others."""
    shares = dict(zip(pending.starts, pending.shares.tolist(), strict=True)) if pending else {}
    return [wording.rounded_percent(shares[at]) if at in shares else None for at in starts]


def _measure(study: Study, track: Track) -> Measure:
    (measure,) = study.measures(track.model, [track.metric])
    return measure if track.holds is None else measure.where(track.holds)


def period_names(starts: pl.Series) -> pl.Series:
    if starts.dtype != pl.Datetime:
        return starts.cast(pl.String)
    return starts.dt.to_string("%Y-%m-%d %H:%M:%S%.f").str.replace(r"( 00:00)?:00$", "")
