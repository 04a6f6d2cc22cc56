"""Divide a study's rows into folds for cross-validation, alike in any order and on any engine."""

from __future__ import annotations

import numpy as np
import polars as pl

from polars_binmetrics._binning.sample import MULTIPLICITY, as_hashable
from polars_binmetrics._residuals.coding import CodedRows
from polars_binmetrics._study.slicings import keys_in
from polars_binmetrics._study.study import Study

N_FOLDS = 4
FOLD = "fold"
# With fewer distinct rows, folds of whole ones would each miss some scores or segments altogether.
_FEWEST_DISTINCT = 2000


def fold_number(study: Study) -> pl.Expr:
    """Number each row's fold by a hash of its cluster, or of all that it holds but its label.

    So equal rows are held out together, and a repeated row cannot vouch for itself.
    """
    sources = study.inputs.sources
    if FOLD in sources:
        return pl.col(FOLD)
    keys = [key.column for key in (*keys_in(study.slicings), *study.inputs.searched)]
    weights = ["weight"] * study.sampling.has_unequal_observations
    names = ["cluster"] if "cluster" in sources else ["score 0", *keys, *weights]
    hashed = pl.struct(as_hashable(name, study.inputs.dtypes[name]) for name in names)
    return hashed.hash(study.settings.seed) % N_FOLDS


def split_counts(coded: CodedRows) -> pl.DataFrame | None:
    """Share out the counts of a table with few distinct rows among the folds, at random.

    Return those rows with their `FOLD` and `MULTIPLICITY`, or None if hashing will do.
    """
    sample, sampling = coded.sample, coded.study.sampling
    if (
        sample.height >= _FEWEST_DISTINCT
        or sampling.is_clustered
        or sampling.has_unequal_observations
    ):
        return None
    counts = sample[MULTIPLICITY].to_numpy()
    whole = np.ceil(counts).astype(np.int64)
    random = np.random.default_rng(coded.study.settings.seed)
    shares = random.multinomial(whole, np.full(N_FOLDS, 1 / N_FOLDS)).T * (counts / whole.clip(1))
    return pl.concat(
        sample.with_columns(pl.Series(MULTIPLICITY, own), pl.lit(fold).alias(FOLD))
        for fold, own in enumerate(shares)
    )
