"""The calibration curve."""

from __future__ import annotations

import numpy as np
import polars as pl

from polars_binmetrics._curves.points import Points, curve, float_fields
from polars_binmetrics._kernel.arrays import Floats, Integers, lengths_of
from polars_binmetrics._kernel.cumulative import ScoredCounts
from polars_binmetrics._metrics.probability import NEEDS_PROBABILITIES, expected_positives
from polars_binmetrics._reductions.arithmetic import effective_size
from polars_binmetrics._reductions.bins import InnerEdges, Strategy, calibration_binning
from polars_binmetrics._reductions.counts import count_dtype
from polars_binmetrics._rows.binary import Rows


def calibration_curve(
    rows: Rows, bins: int | InnerEdges, strategy: Strategy, *, with_effective_n: bool = False
) -> pl.Expr:
    """Return the reliability diagram: each filled bin's mean score and rate of positives.

    `effective_n` is Kish's (1965) sample size, which an interval needs under sampling weights.
    """
    binning, dtype = calibration_binning(bins, strategy), rows.score.dtype

    def read(counts: ScoredCounts) -> Points:
        binned, index = counts.merged(binning.index(counts, dtype))

        def edge(position: Integers) -> Floats:
            if not isinstance(bins, int):
                return np.array([0.0, *bins, 1.0])[position]
            share: Floats = position / bins
            return share if strategy == "uniform" else _quantile(counts, binned.group, share)

        weight_sum = binned.at("tp") + binned.at("fp")
        fields = {
            "low": edge(index),
            "high": edge(index + 1),
            "n": weight_sum,
            "mean_score": (expected_positives(binned) / weight_sum).clip(0.0, 1.0),
            "positive_rate": binned.at("tp") / weight_sum,
        }
        if with_effective_n:
            fields["effective_n"] = effective_size(
                weight_sum, binned.at("tp^2") + binned.at("fp^2")
            )
        ascending = np.lexsort((index, binned.group))
        return Points(lengths_of(binned.offsets), {n: v[ascending] for n, v in fields.items()})

    fields = float_fields("low", "high", "n", "mean_score", "positive_rate")
    fields |= float_fields("effective_n") if with_effective_n else {}
    return curve(rows.with_checks(NEEDS_PROBABILITIES), fields | {"n": count_dtype(rows)}, read)


def _quantile(counts: ScoredCounts, groups: Integers, share: Floats) -> Floats:
    """Return interpolated quantiles (Hyndman and Fan 1996, type 7), with weights as repeated rows.

    `groups` and `share` have one entry for each quantile.
    """
    unit, score, selected = counts.units[groups], counts.score.astype(np.float64), counts.selected
    last = counts.offsets[groups + 1] - 1
    # Counted from the top, the quantile is the mean score over one unit of weight from `start`.
    start = (1 - share) * (selected[last] - unit)
    position = counts.search(selected, groups, start)
    fraction = ((start + unit - selected[position]) / unit).clip(0.0, 1.0)
    upper, lower = score[position], score[np.minimum(position + 1, last)]
    found: Floats = upper + (lower - upper) * fraction
    return found
