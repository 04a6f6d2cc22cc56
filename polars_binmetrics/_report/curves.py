"""The counts from which the page draws curves, and reads a threshold's confusion matrix."""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from polars_binmetrics._binning.histogram import Histogram
from polars_binmetrics._inference.critical_values import ConfidenceLevel
from polars_binmetrics._inference.proportions import wilson_bounds
from polars_binmetrics._kernel.arrays import Floats, Integers
from polars_binmetrics._reductions.arithmetic import effective_size
from polars_binmetrics._report.evidence import ReportEvidence, confusion_counts
from polars_binmetrics._report.grids import grids
from polars_binmetrics._report.histograms import Histograms, Subset, histograms

# A curve is one model on one slice. These limits bound the counts' share of the file.
_MOST_FINE_CURVES = 450
_MOST_CURVES = 4500
_DRAWN_DIGITS = 5


def curve_data(
    evidence: ReportEvidence, by_interest: Integers, regions: Sequence[Subset]
) -> dict[str, Any]:
    """Count each model overall, on as many of the slices `by_interest` as fit, and `regions`."""
    study, models = evidence.study, evidence.study.models
    slices = by_interest[: _MOST_CURVES // len(models)]
    coarse = len(slices) * len(models) > _MOST_FINE_CURVES
    found = grids(study, evidence.thresholds)
    everyone = [Subset(model, pl.lit(True)) for model in models]
    of_slices, of_subsets = histograms(study, found, slices, [*everyone, *regions], coarse=coarse)
    sheets = [_sheet(evidence, own) for own in of_subsets]
    by_model = []
    for model, grid, by_slice in zip(models, found, of_slices, strict=True):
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
    of_regions = zip(sheets[len(models) :], _in_use(evidence, regions), strict=True)
    counted = [sheet | {"inUse": counts} for sheet, counts in of_regions]
    return {"slices": slices, "models": by_model, "regions": counted}


def _in_use(evidence: ReportEvidence, regions: Sequence[Subset]) -> list[dict[str, Any] | None]:
    """Return each region's confusion matrix at its model's threshold, if that has one."""
    overall = evidence.study.on(evidence.study.slicings[:1])
    questions = {
        index: confusion_counts(overall.measures(model, ["recall"])[0].where(holds))
        for index, (model, holds) in enumerate(regions)
        if model.name in evidence.thresholds
    }
    answers = dict(zip(questions, overall.ask([*questions.values()]), strict=True))
    return [answers[index].to_dict() if index in answers else None for index in range(len(regions))]


def _written(cut: Decimal) -> str:
    return f"{cut:f}" if -7 < cut.adjusted() < 21 else str(cut)


def _sheet(evidence: ReportEvidence, found: Histograms) -> dict[str, Any]:
    """Flatten histograms for the page: a group's bins, and then the next group's."""
    by_threshold, *by_bin = found
    negatives, positives = by_threshold.sums["weight"].reshape(-1, 2).T
    bins = _calibration(evidence, by_bin[0]) if by_bin else None
    return {"negatives": negatives, "positives": positives, "bins": bins}


def _calibration(evidence: ReportEvidence, histogram: Histogram) -> dict[str, Any]:
    """Return each bin's mean score and rate of positives, with Wilson's (1927) interval."""
    sampling = evidence.study.sampling
    totals = histogram.map(lambda sums: sums.sum(axis=2).ravel()).sums
    size = weight_sum = totals["weight"]
    with np.errstate(all="ignore"):
        rate = histogram.sums["weight"][..., 1].ravel() / weight_sum
        mean = totals["expected"] / weight_sum
        if sampling.has_unequal_observations:
            size = effective_size(weight_sum, totals["squares"])
        bounds: Sequence[Floats] = wilson_bounds(rate, size, ConfidenceLevel(evidence.confidence))
    if sampling.is_clustered:  # Wilson's bounds would take the rows to be independent.
        bounds = [np.full_like(rate, np.nan)] * 2
    drawn = pl.DataFrame([mean, rate, *bounds], schema=["mean", "rate", "low", "high"])
    return {
        "weight_sum": weight_sum,
        "isThin": size < evidence.study.settings.min_per_class,
        **drawn.select(pl.all().round_sig_figs(_DRAWN_DIGITS)).to_dict(),
    }
