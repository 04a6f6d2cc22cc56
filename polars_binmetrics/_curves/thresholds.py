"""The best threshold for a metric, within limits on others."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import inf
from typing import NamedTuple

import polars as pl

from polars_binmetrics import _options
from polars_binmetrics._curves.points import Points, points_of
from polars_binmetrics._errors import InvalidInput, WrongType
from polars_binmetrics._kernel.sweep import SweptCounts
from polars_binmetrics._metrics.request import MetricLike, Request, request
from polars_binmetrics._reductions.arithmetic import mask_unless
from polars_binmetrics._reductions.counts import Counts, cell_dtypes
from polars_binmetrics._reductions.listing import Groups, listed
from polars_binmetrics._reductions.samples import spread_over, struct_of
from polars_binmetrics._rows.binary import Rows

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


def best_threshold(rows: Rows, objective: Request, limits: Sequence[Constraint]) -> pl.Expr:
    """Return the highest score that optimises `objective` as a threshold, within `limits`."""
    score_dtype = rows.source.dtype if rows.source.dtype != pl.Null else pl.Float64()
    dtype = pl.Struct({"threshold": score_dtype, "value": pl.Float64, **cell_dtypes(rows)})

    def read(steps: SweptCounts) -> Points:
        counts = Counts.at(steps)
        value = objective.value_of_counts(counts)
        for metric, low, high in limits:
            limited = metric.value_of_counts(counts)
            value = mask_unless(
                (limited >= low - TIE_TOLERANCE) & (limited <= high + TIE_TOLERANCE), value
            )
        merit = value if objective.entry.direction == "higher" else -value
        # Steps descend, so the first of the tied candidates has the highest threshold.
        best = steps.first(merit >= steps.per_step(steps.max(merit)) - TIE_TOLERANCE)
        fields = {"row": steps.rows.first_rows, "value": value, **counts._asdict()}
        return Points(best >= 0, {name: v[best[best >= 0]] for name, v in fields.items()})

    def finish(groups: Groups) -> pl.Series:
        has_one, fields = points_of(groups, read)
        best = struct_of({**fields, "threshold": groups.scores[0].gather(fields["row"])}, dtype)
        return spread_over(best, has_one)

    return listed(rows, [rows.score.expr], finish, dtype)
