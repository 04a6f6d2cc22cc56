"""The calibration curve."""

from __future__ import annotations

import polars as pl

from polars_binmetrics._curves.points import curve
from polars_binmetrics._metrics.probability import NEEDS_PROBABILITIES
from polars_binmetrics._reductions.bins import Strategy, calibration_binning, checked_bins
from polars_binmetrics._reductions.sweep import Sweep
from polars_binmetrics._rows.binary import Rows


def calibration_curve(rows: Rows, bins: int, strategy: Strategy) -> pl.Expr:
    bins = checked_bins(bins)
    sweep = Sweep(rows.with_checks(NEEDS_PROBABILITIES))
    binned = sweep.binned(calibration_binning(bins, strategy))

    def edge(index: pl.Expr) -> pl.Expr:
        share = index.replace_strict(
            {j: j / bins for j in range(bins + 1)}, return_dtype=pl.Float64
        )
        return share if strategy == "uniform" else _quantile(sweep, share)

    mass = binned.at("tp") + binned.at("fp")
    point = pl.struct(
        low=edge(binned.index),
        high=edge(binned.index + 1),
        n=mass.cast(pl.Int64 if rows.weight is None else pl.Float64),
        mean_score=(binned.at("expected") / mass).fill_nan(None).clip(0.0, 1.0),
        positive_rate=(binned.at("tp") / mass).fill_nan(None),
    )
    return curve(sweep, point.reverse())


def _quantile(sweep: Sweep, share: pl.Expr) -> pl.Expr:
    """The linearly interpolated quantile of the scores, as if weights were repeated rows."""
    unit, score = sweep.unit.first(), sweep.score.cast(pl.Float64)
    # Counted from the top, the quantile is the mean score over one unit of mass from `start`.
    start = (1 - share) * (sweep.size - unit)
    last = pl.len().cast(pl.Int64) - 1
    step = sweep.selected.search_sorted(start, side="right").cast(pl.Int64).clip(upper_bound=last)
    spill: pl.Expr = ((start + unit - sweep.selected.gather(step)) / unit).clip(0.0, 1.0)
    upper, lower = score.gather(step), score.gather((step + 1).clip(upper_bound=last))
    return upper + (lower - upper) * spill
