"""How much of a gap in AUC comes from how segments of unequal base rates are mixed."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from polars_binmetrics._diagnosis.examination import Examination
from polars_binmetrics._diagnosis.regions import Region, computed_key
from polars_binmetrics._diagnosis.separation import AucDifferences
from polars_binmetrics._reductions.arithmetic import Sums
from polars_binmetrics._study.parts import Parts
from polars_binmetrics._study.questions import FromSums
from polars_binmetrics._study.slicings import Slicing
from polars_binmetrics._study.study import MAX_SLICES_TESTED


def allowance(
    exam: Examination, region: Region, aside: Sequence[Region], auc: AucDifferences
) -> float:
    """Return the part of a gap in AUC that goes when pairs must agree in every slice column.

    Pairs across segments are easy, so even true probabilities rank better where there are more.
    """
    regions = exam.regions
    has_further_keys = regions.depths[region.slice] < len(regions.keys)
    if not has_further_keys or regions.most_segments() > MAX_SLICES_TESTED:
        return 0.0
    measure = regions.without(exam.separation.measure, aside)

    def read(sums: Sums) -> Sums:
        value, se, *_ = measure.method.estimate(sums)
        return {"value": value, "se": se, "weight_sum": sums["positives"] + sums["negatives"]}

    study = regions.study.on([Slicing((*regions.keys, computed_key("side", regions.side(region))))])
    (found,) = study.ask(
        [FromSums(measure, [measure.method.sizes.plan, *measure.method.gap_plans()], read)]
    )
    means, variance = [], 0.0
    for side in (True, False):
        segment = found.filter(Parts.of(study.slices).value == side)
        value, se, weight_sum = segment.filter(pl.col("se").is_not_nan()).to_numpy().T
        if 2 * weight_sum.sum() <= segment["weight_sum"].sum():
            return 0.0
        means.append(np.average(value, weights=weight_sum))
        variance += ((weight_sum * se / weight_sum.sum()) ** 2).sum()
    gap, within = -auc.difference.item(), means[1] - means[0]
    # The two share most of their error. What is left grows as the segments get small.
    error = np.sqrt(max(variance - (gap / auc.z.item()) ** 2, 0))
    return float(gap - within + error) if gap - within > 2 * error else 0.0
