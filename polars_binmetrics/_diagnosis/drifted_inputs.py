"""Find the feature whose distribution changed when a fault began, in the fault's own rows."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import polars as pl

from polars_binmetrics._diagnosis.examination import Examination
from polars_binmetrics._inference.multiplicity import bonferroni
from polars_binmetrics._inference.psi import PSI, PSI_BINS, homogeneity_p_value, stability_index
from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._reductions.arithmetic import effective_size
from polars_binmetrics._residuals.blocks import RowBlock
from polars_binmetrics._residuals.coding import Response
from polars_binmetrics._residuals.columns import Feature, RangeColumn
from polars_binmetrics._residuals.regions import Region
from polars_binmetrics._residuals.runs import BinSums

# A date or a season is always on the move, so a drift must be this many times the earlier one.
_TIMES_EARLIER = 3.0


class DriftedInput(NamedTuple):
    stability_index: float
    name: str


def drifted_input(exam: Examination, region: Region) -> DriftedInput | None:
    """Compare each feature since the region's first period with before, and name the most changed.

    A feature that bounds the region is compared without that bound, which it may have crossed.
    """
    space = exam.coded.space
    if (since := space.period_of(region)) is None or not space.is_feature.any():
        return None
    first = int(space.offsets[since.column])
    middle = (first + since.low) // 2
    spans = (
        since._replace(low=first, high=middle),
        since._replace(low=middle, high=since.low),
        since,
    )
    places = {
        index: tuple(c for c in space.without_period(region) if c.column != index)
        for index in np.flatnonzero(space.is_feature).tolist()
    }
    regions = [(*place, span) for place in dict.fromkeys(places.values()) for span in spans]
    rows = exam.coded.rows_of(Response(pl.lit(0.0), np.asarray, pl.lit(False), pl.lit(True))).rows
    sums = dict(zip(regions, BinSums.within(regions, rows, space, _weights), strict=True))
    found = []
    for index, place in places.items():
        column, bins = space.columns[index], slice(*space.offsets[index : index + 2])
        assert isinstance(column, Feature)
        oldest, older, later = (sums[(*place, span)].histogram[bins] for span in spans)
        parts = np.array([oldest, older, oldest + older, later])
        counts = _counts(column, parts)
        moved = stability_index(counts[3], counts[2])
        p_value = bonferroni(homogeneity_p_value(counts[2:, :, None]), len(places))
        earlier = float(np.nan_to_num(stability_index(counts[1], counts[0])))
        if p_value < exam.alpha and moved >= max(PSI.min_difference, _TIMES_EARLIER * earlier):
            found.append(DriftedInput(float(moved), column.key.name))
    return max(found, default=None)


def _weights(block: RowBlock) -> Floats:
    return np.column_stack([block.weight, block.power("fp", 2)])


def _counts(column: Feature, parts: Floats) -> Floats:
    """Turn weights and their squares, of shape (4, n_bins, 2), into effective counts by bin.

    Ranges are merged into about the deciles of the third part.
    """
    weight, total = parts[..., 0], parts.sum(axis=1)
    counts = np.nan_to_num(weight / total[:, :1] * effective_size(total[:, :1], total[:, 1:]))
    if isinstance(column, RangeColumn):
        below = np.nan_to_num((weight[2, :-1].cumsum() - weight[2, :-1]) / weight[2, :-1].sum())
        decile = np.append((below * PSI_BINS).astype(int), PSI_BINS + 1)
        counts = np.array([np.bincount(decile, own) for own in counts])
    return np.asarray(counts[:, counts.any(axis=0)])
