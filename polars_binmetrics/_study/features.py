"""Cutting a search's numbers and times into bins."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from polars_binmetrics._binning.intervals import (
    Intervals,
    below_maximum,
    common_marks,
    quantile_ranks,
)
from polars_binmetrics._binning.quantiles import Distribution, at_ranks, distributions
from polars_binmetrics._source import MOST_UNCUT_VALUES
from polars_binmetrics._study.engine import Engine
from polars_binmetrics._study.slicings import Slicing, keys_in

_BINS = 4
# A bin that the coarse cut has already tested keeps its own rows in the fine one, under this
# prefix: pooling such bins would add easy pairs to the rest.
_FILLER = "again "


def with_features_cut(engine: Engine, uncut: Sequence[Slicing]) -> list[Slicing]:
    """The slicings, with each many-valued feature cut at its quartiles.

    A value that fills a quartile leaves the other rows with few cuts or none. They are cut at
    their own quartiles as well, in further slicings, since a fault may cover all of them or few.
    """
    inputs = engine.inputs
    keys = {key.column: key for key in keys_in(uncut)}
    dtypes = {column: inputs.dtypes[column] for column, key in keys.items() if key.is_feature}
    scales = [column for column, d in dtypes.items() if d.is_numeric() or d.is_temporal()]
    found = distributions(engine, scales, MOST_UNCUT_VALUES)
    ranks = {column: (quantile_ranks(d, _BINS), _fine_ranks(d)) for column, d in found.items()}
    wanted = {column: (found[column], [*coarse, *fine]) for column, (coarse, fine) in ranks.items()}
    finer = {}
    for column, cuts in at_ranks(engine, wanted).items():
        feature, key, count = pl.col(column), keys[column], len(ranks[column][0])
        coarse, fine = (Intervals.at(found[column], part, _BINS) for part in (cuts[:count], cuts))
        names = [_FILLER * (name in coarse.names) + name for name in fine.names]
        is_finer, null = not set(fine.names) <= set(coarse.names), _FILLER + "null"
        dtype = pl.Enum(coarse.names + [*names, null] * is_finer)
        keys[column] = replace(key, bins=coarse.of(feature, coarse.names, dtype))
        if is_finer:
            bins = fine.of(feature, names, dtype).fill_null(pl.lit(null, dtype))
            finer[column] = replace(key, column=f"finer {column}", bins=bins, filler=_FILLER)
    slicings = [[keys[column] for column in slicing.columns] for slicing in uncut]
    refined = [[finer.get(key.column, key) for key in crossed] for crossed in slicings]
    return list(map(Slicing, dict.fromkeys(map(tuple, slicings + refined))))


def _fine_ranks(distribution: Distribution) -> list[int]:
    """Four bins, shared by size among the stretches between common values, if those hold most."""
    common = common_marks(distribution, _BINS)
    through, at = distribution.through[common], distribution.at[common]
    starts = np.concatenate([[0], through])
    sizes = np.concatenate([through - at, distribution.through[-1:]]) - starts
    if sizes.sum() > at.sum():
        return []
    ranks = [
        start + (size - 1) * cut // bins
        for start, size in zip(starts.tolist(), sizes.tolist(), strict=True)
        for bins in [round(_BINS * size / sizes.sum())]
        for cut in range(1, bins)
    ]
    return below_maximum(distribution, ranks)
