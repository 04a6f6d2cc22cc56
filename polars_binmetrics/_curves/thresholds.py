"""Threshold metrics at many thresholds, and the best of them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from math import inf
from typing import NamedTuple

import polars as pl

from polars_binmetrics import _options
from polars_binmetrics._curves.points import Picked, curve, unless_empty
from polars_binmetrics._errors import InvalidInput, WrongType
from polars_binmetrics._metrics.request import MetricLike, Request, request
from polars_binmetrics._reductions.binding import field, record
from polars_binmetrics._reductions.counts import Counts
from polars_binmetrics._reductions.sweep import Sweep
from polars_binmetrics._rows.binary import Rows
from polars_binmetrics._rows.columns import Column
from polars_binmetrics._rows.thresholds import Number, comparable, threshold_number

TABLE_FIELDS = ("threshold", *Counts._fields)
TIE_TOLERANCE = 1e-12


class Constraint(NamedTuple):
    metric: Request
    low: float
    high: float


def at_any_threshold(wanted: Request) -> Request:
    """Refuse a metric that is not a function of the threshold."""
    if wanted.threshold is None:
        raise InvalidInput(
            f"{wanted.entry.name} is not a threshold metric; "
            "choose one of kind 'threshold' from binm.catalog()"
        )
    if wanted.entry.kind == "threshold" and not wanted.threshold.is_default:
        raise InvalidInput(f"the threshold varies here, so remove it from {wanted.name!r}")
    return wanted


def constraints(
    at_least: Mapping[MetricLike, float] | None, at_most: Mapping[MetricLike, float] | None
) -> list[Constraint]:
    found = []
    for option, limits in (("at_least", at_least), ("at_most", at_most)):
        if limits is not None and not isinstance(limits, Mapping):
            raise WrongType(f"{option} must map metrics to numbers, got {limits!r}")
        for metric, limit in (limits or {}).items():
            wanted = at_any_threshold(request(metric))
            name = f"{option}[{wanted.name!r}]"
            bound = _options.number(name, limit, -inf, inf)
            found.append(
                Constraint(wanted, *((bound, inf) if option == "at_least" else (-inf, bound)))
            )
    return found


def descending_thresholds(thresholds: object, max_points: int | None) -> list[Number] | None:
    if thresholds is None:
        return None
    if isinstance(thresholds, str) or not isinstance(thresholds, Iterable):
        raise WrongType(f"thresholds must be a list of numbers, got {thresholds!r}")
    listed = sorted(set(map(threshold_number, thresholds)), reverse=True)
    if not listed:
        raise InvalidInput("thresholds is empty; pass None for every distinct score")
    if max_points is None or len(listed) <= max_points:
        return listed
    return [listed[round(i * (len(listed) - 1) / (max_points - 1))] for i in range(max_points)]


def threshold_table(
    rows: Rows,
    metrics: Sequence[Request],
    thresholds: Sequence[Number] | None,
    max_points: int | None,
) -> pl.Expr:
    sweep = Sweep(rows)

    if thresholds is None:
        cells = record({"threshold": sweep.score.cast(pl.Float64), **sweep.counts._asdict()})
        table = curve(sweep, cells, max_points)
    else:
        score, cuts = comparable(Column(sweep.score, sweep.dtype), thresholds)
        selected = score.search_sorted(pl.lit(cuts), side="right", descending=True)
        selects_any = (selected > 0) & pl.lit(cuts.is_not_null())
        steps = Picked(sweep, pl.when(selects_any).then(selected.cast(pl.Int64) - 1))
        given = pl.lit(pl.Series([float(value) for value in thresholds]))
        cells = record({"threshold": given, **steps.counts._asdict()})
        table = curve(sweep, unless_empty(sweep, cells))
    counts = Counts(*map(field, Counts._fields))
    point = {
        "threshold": field("threshold"),
        **counts.as_output(weighted=rows.weight is not None),
        **{metric.name: metric.value_of_counts(counts) for metric in metrics},
    }
    return table.list.eval(record(point))


def best_threshold(rows: Rows, objective: Request, limits: Sequence[Constraint]) -> pl.Expr:
    sweep = Sweep(rows)
    threshold = sweep.score.cast(rows.source.dtype if rows.source.dtype != pl.Null else pl.Float64)
    counts = sweep.counts
    qualifies = pl.all_horizontal(
        True,
        *(
            metric.value_of_counts(counts).is_between(low - TIE_TOLERANCE, high + TIE_TOLERANCE)
            for metric, low, high in limits
        ),
    )
    (value,) = sweep.bind(value=pl.when(qualifies).then(objective.value_of_counts(counts)))
    merit = value if objective.entry.direction == "higher" else -value
    cells = counts.as_output(weighted=rows.weight is not None)
    candidate = record({"threshold": threshold, "value": value, **cells})
    # Steps descend, so the first of the tied candidates has the highest threshold.
    best = candidate.filter(merit >= merit.max() - TIE_TOLERANCE).first()
    return rows.checked(sweep.steps().list.agg(best))
