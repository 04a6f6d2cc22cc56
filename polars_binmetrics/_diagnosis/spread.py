"""Find regions of features whose scores hardly vary, and so cannot rank.

Such scores may be calibrated, and then leave no residual. Their variance needs no label, so it can
choose among all ranges, and only the few regions chosen have their AUC tested.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from polars_binmetrics._diagnosis import harm
from polars_binmetrics._diagnosis.examination import AUC, MOST_SEARCHES, Candidate, Examination
from polars_binmetrics._diagnosis.explanation import total_loss
from polars_binmetrics._diagnosis.ranking import AucGap
from polars_binmetrics._inference import tails
from polars_binmetrics._inference.multiplicity import bonferroni
from polars_binmetrics._kernel.arrays import Floats, Integers
from polars_binmetrics._residuals.blocks import RowBlock
from polars_binmetrics._residuals.coding import ResponseRows
from polars_binmetrics._residuals.model import ResidualModel
from polars_binmetrics._residuals.regions import OVERALL, Region, SearchSpace
from polars_binmetrics._residuals.runs import BinSums, variance_contrast

# The other rows must have this many times the variance.
_CONTRAST = 6.0
_MOST_TESTED = 3
# Scores that are all the same would have an infinite contrast, however few they were.
_LEAST_SHARE_OF_VARIANCE = 0.01


def flat_regions(
    exam: Examination, rows: ResponseRows, aside: Sequence[Region]
) -> Iterator[Candidate]:
    """Yield the regions of least spread that rank worse than the other rows, best first."""
    space = exam.coded.space
    if not space.is_feature.any():
        return
    (sums,) = BinSums.within([OVERALL], rows.rows, space, partial(_moments, rows.grid.centre))
    weight, first, second = sums.histogram.T
    # Spread is taken within bins, since any range of a feature that the model uses has less.
    squares = (second - np.nan_to_num(first**2 / weight)).clip(0)
    within = BinSums(space, np.column_stack([weight, squares, first, second]))
    totals = within.of(space.offsets[:-1], space.offsets[1:])
    for condition in within.best(OVERALL, partial(_merit, space, totals), _MOST_TESTED):
        gap = AucGap.of(exam, region := (condition,), exam.without(exam.measure(AUC), aside))
        p_value = tails.normal_p_value(np.divide(gap.reference - gap.value, gap.se)) / 2
        p_adjusted = exam.adjusted(float(bonferroni(p_value, _MOST_TESTED * MOST_SEARCHES)))
        if p_adjusted < exam.alpha and gap.clears(exam):
            loss, positives, negatives = total_loss(rows.rows, ResidualModel(), region)
            excess = max(loss - harm.entropy(positives, negatives), 0) * exam.is_probability
            yield Candidate(region, "ranking", AUC, p_adjusted, gap.harm + excess)


def _moments(centre: float, block: RowBlock) -> Floats:
    return np.asarray(block.weight[:, None] * np.vander(block.x - centre, 3, increasing=True))


def _merit(
    space: SearchSpace, totals: Floats, sums: Floats, log_tests: Floats, columns: Integers
) -> Floats:
    (weight, squares, *_), (all_weight, all_squares, *_) = parts = sums, totals[:, columns]
    own, whole = (second / size - (first / size) ** 2 for size, _, first, second in parts)
    least = _LEAST_SHARE_OF_VARIANCE * whole
    gain, ratio = variance_contrast(weight, squares, all_weight, all_squares, least)
    is_flat = (ratio < 1 / _CONTRAST) & (gain > 2 * log_tests) & space.is_feature[columns]
    # Scores that follow this very feature vary little within its bins, but still rank.
    is_flat &= own < whole / 2
    return np.where(is_flat, gain - 2 * log_tests, -np.inf)
