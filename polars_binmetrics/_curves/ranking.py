"""The ROC and precision-recall curves, and the gains table."""

from __future__ import annotations

from math import inf

import numpy as np
import polars as pl

from polars_binmetrics._curves.points import Picked, curve, unless_empty
from polars_binmetrics._metrics import threshold
from polars_binmetrics._metrics.top import lift, within_cut
from polars_binmetrics._reductions.binding import field
from polars_binmetrics._reductions.counts import Counts
from polars_binmetrics._reductions.sweep import Sweep
from polars_binmetrics._rows.binary import Rows

# A cut that falls on the end of a step must not slip into the next one through rounding.
_CUT_SLACK = 1e-13


def roc_curve(rows: Rows, max_points: int | None) -> pl.Expr:
    sweep = Sweep(rows)
    point = pl.struct(
        threshold=sweep.score.cast(pl.Float64),
        fpr=sweep.rate("fp").fill_nan(None),
        tpr=sweep.rate("tp").fill_nan(None),
    )
    start = {"threshold": inf, "fpr": 0.0, "tpr": 0.0}
    origin = pl.struct(pl.lit(value, pl.Float64).alias(name) for name, value in start.items())
    return curve(sweep, point, max_points, origin)


def pr_curve(rows: Rows, max_points: int | None) -> pl.Expr:
    sweep = Sweep(rows)
    point = pl.struct(
        threshold=sweep.score.cast(pl.Float64),
        recall=sweep.rate("tp").fill_nan(None),
        precision=threshold.precision(sweep.counts),
    )
    return curve(sweep, point, max_points)


def gains_table(rows: Rows, bins: int) -> pl.Expr:
    sweep = Sweep(rows)
    fractions = pl.lit(pl.Series(np.arange(1, bins + 1) / bins))
    cuts = fractions * sweep.size
    steps = Picked(sweep, sweep.selected.search_sorted(cuts * (1 - _CUT_SLACK), side="left"))
    tp, fp = (steps.above(mass) + within_cut(steps, cuts, mass) for mass in ("tp", "fp"))
    taken = pl.struct(
        fraction=fractions,
        threshold=steps.pick(sweep.score).cast(pl.Float64),
        tp=tp,
        fp=fp,
        fn=(steps.total("tp") - tp).clip(lower_bound=0.0),
        tn=(steps.total("fp") - fp).clip(lower_bound=0.0),
    )
    counts = Counts(*map(field, Counts._fields))
    point = pl.struct(
        field("fraction"),
        field("threshold"),
        precision=threshold.precision(counts),
        recall=threshold.recall(counts).fill_nan(None),
        lift=lift(counts).fill_nan(None),
    )
    return curve(sweep, unless_empty(sweep, taken)).list.eval(point)
