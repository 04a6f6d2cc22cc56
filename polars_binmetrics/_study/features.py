"""Cutting a search's numbers and times into bins."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from polars_binmetrics._binning.intervals import (
    Intervals,
    common_values,
    cuts_at_ranks,
    quantile_cuts,
)
from polars_binmetrics._binning.quantiles import Distribution, Variable, distributions
from polars_binmetrics._kernel.arrays import Integers
from polars_binmetrics._source import MOST_UNCUT_VALUES
from polars_binmetrics._study.engine import Engine
from polars_binmetrics._study.slicings import Slicing, keys_in

_BINS = 4
# A bin that the coarse cut has already tested keeps its own rows in the fine one, under this
# prefix: pooling such bins would add easy pairs to the rest.
_FILLER = "again "


def with_features_cut(engine: Engine, uncut: Sequence[Slicing]) -> list[Slicing]:
    """Return the slicings, with each many-valued feature cut at its quartiles.

    A value that fills a quartile leaves the other rows with few cuts or none. They are cut at
    their own quartiles as well, in further slicings, since a fault may cover all of them or few.
    """
    inputs = engine.inputs
    keys = {key.column: key for key in keys_in(uncut)}
    dtypes = {column: inputs.dtypes[column] for column, key in keys.items() if key.is_feature}
    scales = [column for column, d in dtypes.items() if d.is_numeric() or d.is_temporal()]
    variables = {column: Variable.of_column(column) for column in scales}
    finer = {}
    for column, found in distributions(engine, variables, _all_cuts, MOST_UNCUT_VALUES).items():
        feature, key = pl.col(column), keys[column]
        coarse = Intervals.at(found, quantile_cuts(found, _BINS), _BINS)
        fine = Intervals.at(found, _all_cuts(found), _BINS)
        names = [_FILLER * (name in coarse.names) + name for name in fine.names]
        is_finer, null = not set(fine.names) <= set(coarse.names), _FILLER + "null"
        dtype = pl.Enum(coarse.names + [*names, null] * is_finer)
        keys[column] = replace(key, bins=coarse.label(feature, coarse.names, dtype))
        if is_finer:
            bins = fine.label(feature, names, dtype).fill_null(pl.lit(null, dtype))
            finer[column] = replace(key, column=f"finer {column}", bins=bins, filler=_FILLER)
    slicings = [[keys[column] for column in slicing.columns] for slicing in uncut]
    refined = [[finer.get(key.column, key) for key in crossed] for crossed in slicings]
    return list(map(Slicing, dict.fromkeys(map(tuple, slicings + refined))))


def _all_cuts(distribution: Distribution) -> Integers:
    fine = cuts_at_ranks(distribution, _fine_ranks(distribution))
    return np.concatenate([quantile_cuts(distribution, _BINS), fine])


def _fine_ranks(distribution: Distribution) -> list[int]:
    """Share four bins by size among the ranges between common values, if those values hold most."""
    common = common_values(distribution, _BINS)
    ends, counts = distribution.cumulative[common], distribution.weight[common]
    starts = np.concatenate([[0], ends])
    sizes = np.concatenate([ends - counts, distribution.cumulative[-1:]]) - starts
    if sizes.sum() > counts.sum():
        return []
    return [
        start + (size - 1) * cut // bins
        for start, size in zip(starts.tolist(), sizes.tolist(), strict=True)
        for bins in [round(_BINS * size / sizes.sum())]
        for cut in range(1, bins)
    ]
