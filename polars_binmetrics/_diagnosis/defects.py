"""Faults of the scores as data: they go missing, get stuck, or leave the scale of probabilities.

None needs a label. Each flags some rows, and the residual model then looks for the regions that
hold them, as if every score had claimed a small chance of being flagged.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_binmetrics._binning.quantiles import Distribution
from polars_binmetrics._binning.sample import MULTIPLICITY
from polars_binmetrics._diagnosis.examination import FEW_SCORES, Candidate, Examination
from polars_binmetrics._diagnosis.explanation import drops, explained, selection_of, total_loss
from polars_binmetrics._diagnosis.grouping import groups_of
from polars_binmetrics._kernel.logistic import logit
from polars_binmetrics._residuals.coding import CodedRows, Response
from polars_binmetrics._residuals.model import RegionTerm, ResidualModel
from polars_binmetrics._residuals.regions import OVERALL, Region
from polars_binmetrics._rows.binary import Rows

_CLAIMED = 0.01
# A region is listed if its share of flagged rows exceeds that of its other side by this much.
_LEAST_EXCESS = 0.1
# A stuck value has this share of the rows, and this many times those of any but the commonest few.
# The leaves of trees tie scores too, but their sizes fall off gradually.
_LEAST_SHARE, _TIMES_USUAL, _MOST_STUCK = 0.002, 4, 3


class Defect(NamedTuple):
    candidate: Candidate
    """Its harm is yet to be found, and 0."""
    weight: float
    """The weight of the flagged rows in its region."""
    flag: pl.Expr


def stuck_values(coded: CodedRows, rows: Rows, scores: Distribution) -> list[float]:
    """Return the values that many rows share, far more than share any other.

    A floor or a ceiling is no such value while labels show its rows the least or most positive.
    """
    values, weights = scores.values.to_numpy(), scores.weight
    if len(values) <= FEW_SCORES:
        return []
    usual = np.sort(weights)[-_MOST_STUCK - 1]
    common = values[weights >= max(_LEAST_SHARE * weights.sum(), _TIMES_USUAL * usual)]
    sample, score = coded.sample.filter(rows.kept), rows.probability

    def rate(holds: pl.Expr) -> float:
        weight = pl.col(MULTIPLICITY) * holds
        return float(sample.select((weight * rows.positive).sum() / weight.sum()).item())

    def is_stuck(value: float) -> bool:
        if values[0] < value < values[-1]:
            return True
        others, sign = values[values != value], 1 if value == values[0] else -1
        nearer_half = (sign * (score - float(np.median(others))) < 0) & (score != value)
        return not sign * (rate(score == value) - rate(nearer_half)) <= 0

    return [value for value in common.tolist() if is_stuck(value)]


def defects(
    exam: Examination, metric: str, flag: pl.Expr, kept: pl.Expr, aside: Sequence[Region] = ()
) -> Iterator[Defect]:
    """Yield the regions where `flag` is much more often true, even those whose time has passed."""
    claimed = float(logit(np.array(_CLAIMED)))
    rows = exam.coded.rows_of(Response(pl.lit(claimed), np.asarray, flag, kept, aside))
    selection = selection_of(exam, rows, [RegionTerm(OVERALL, has_slope=False)])
    found = explained(selection)
    removed, space = drops(selection, found.model), exam.coded.space

    def shares(region: Region, named: Sequence[Region] = ()) -> tuple[float, float, float]:
        """Return the flagged share in a region and on its other side, and the flagged weight."""
        own, whole = (
            total_loss(rows.rows, ResidualModel(), part, named)[1:]
            for part in (region, region[:-1] if space.period_of(region) else OVERALL)
        )
        share, reference = np.nan_to_num([part[0] / part.sum() for part in (own, whole - own)])
        return float(share), float(reference), float(own[0])

    named: list[Region] = []
    for group in groups_of(space, found):
        share, reference, weight = shares(group.region, named)
        if share - reference >= _LEAST_EXCESS:
            lead, figures = group.terms[0], shares(group.region)[:2]
            p_adjusted = exam.adjusted(selection.p_value(lead, removed[lead]))
            candidate = Candidate(group.region, "data", metric, p_adjusted, 0.0, figures)
            named.append(group.region)
            yield Defect(candidate._replace(further=group.further), weight, flag)
