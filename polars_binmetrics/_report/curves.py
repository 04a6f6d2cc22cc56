"""The counts from which the page draws curves, and reads a threshold's confusion matrix."""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from polars_binmetrics._inference.level import ConfidenceLevel
from polars_binmetrics._inference.proportions import wilson_bounds
from polars_binmetrics._kernel.arrays import Floats, Integers
from polars_binmetrics._report.evidence import Evidence
from polars_binmetrics._report.grids import grids
from polars_binmetrics._report.tallies import Region, Tally, tallied

# Of one model on one slice. Together they bound the counts' share of the file.
_MOST_FINE_CURVES = 450
_MOST_CURVES = 4500
_DRAWN_DIGITS = 5


def curve_data(
    evidence: Evidence, by_interest: Integers, regions: Sequence[Region]
) -> dict[str, Any]:
    """Of each model overall, on as many of the slices `by_interest` as fit, and of `regions`."""
    study, models = evidence.study, evidence.study.models
    slices = by_interest[: _MOST_CURVES // len(models)]
    coarse = len(slices) * len(models) > _MOST_FINE_CURVES
    found = grids(study, evidence.thresholds)
    everyone = [Region(model, pl.lit(True)) for model in models]
    tallies = tallied(study, found, slices, [*everyone, *regions], coarse=coarse)
    sheets = [_sheet(evidence, tally) for tally in tallies.regions]
    by_model = []
    for model, grid, by_slice in zip(models, found, tallies.slices, strict=True):
        counts = evidence.counts.get(model.name)
        by_model.append(
            {
                "cuts": list(map(_written, grid.cuts)),
                "sliceCuts": grid.coarse if coarse else np.arange(len(grid.cuts)),
                "ownCut": grid.own,
                "edges": grid.edges,
                "overall": sheets[model.position],
                "slices": _sheet(evidence, by_slice),
                "inUse": None if counts is None else counts[np.append(0, slices)].to_dict(),
            }
        )
    return {"slices": slices, "models": by_model, "regions": sheets[len(models) :]}


def _written(cut: Decimal) -> str:
    return f"{cut:f}" if -7 < cut.adjusted() < 21 else str(cut)


def _sheet(evidence: Evidence, tally: Tally) -> dict[str, Any]:
    """Each array is flat: a group's bands, or bins, and then the next group's."""
    negatives, positives = tally.bands.reshape(-1, 2).T
    has_bins = bool(tally.expected.shape[1])
    bins = _calibration(evidence, tally) if has_bins else None
    return {"negatives": negatives, "positives": positives, "bins": bins}


def _calibration(evidence: Evidence, tally: Tally) -> dict[str, Any]:
    sampling = evidence.study.sampling
    weight_sum, expected, squares = (sums.sum(axis=2).ravel() for sums in tally[1:])
    with np.errstate(all="ignore"):
        rate, mean = tally.bins[..., 1].ravel() / weight_sum, expected / weight_sum
        size = (
            weight_sum / squares * weight_sum if sampling.has_unequal_observations else weight_sum
        )
        bounds: Sequence[Floats] = wilson_bounds(rate, size, ConfidenceLevel(evidence.confidence))
    if sampling.is_clustered:  # Wilson's bounds would take the rows to be independent.
        bounds = [np.full_like(rate, np.nan)] * 2
    drawn = pl.DataFrame([mean, rate, *bounds], schema=["mean", "rate", "low", "high"])
    return {
        "mass": weight_sum,
        "isThin": size < evidence.study.settings.min_per_class,
        **drawn.select(pl.all().round_sig_figs(_DRAWN_DIGITS)).to_dict(),
    }
