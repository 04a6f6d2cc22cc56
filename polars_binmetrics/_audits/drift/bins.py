"""Cut each input into the bins of the reference: its deciles or categories, and null."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from polars_binmetrics._binning.edges import Edges
from polars_binmetrics._binning.quantiles import Variable, distributions, quantile_levels
from polars_binmetrics._inference.psi import PSI_BINS
from polars_binmetrics._kernel.arrays import Booleans, Floats, Integers
from polars_binmetrics._residuals.features import SkippedFeature, compared_as
from polars_binmetrics._source.naming import TEXT
from polars_binmetrics._study.slicings import Key
from polars_binmetrics._study.study import Study

MOST_BINS, MOST_DISTINCT = 100, 100_000
# Beyond a few categories, a bin needs about this many of the reference's observations.
_OBSERVATIONS_PER_BIN = 50


@dataclass(frozen=True, eq=False)
class Deciles:
    """Bins of numbers or times, then those below and above the reference, and for null or NaN."""

    key: Key
    edges: Edges
    ends: np.ndarray
    """The reference's lowest and highest value, or none if it has no value."""
    dtype: pl.DataType

    @property
    def n_bins(self) -> int:
        return self.n_ordinary + 3

    @property
    def n_ordinary(self) -> int:
        return self.edges.n_bins

    def code(self, batch: pl.DataFrame) -> tuple[Integers, Booleans]:
        """Return each row's bin, and whether its value lies outside all of the reference's."""
        column = _stored(batch[self.key.column], self.dtype)
        values = (column if self.dtype.is_float() else column.fill_null(0)).to_numpy()
        is_null = np.isnan(values) if self.dtype.is_float() else column.is_null().to_numpy()
        codes = self.edges.number_by_comparison(values)
        if len(self.ends):
            codes[values < self.ends[0]] = self.n_ordinary
            codes[values > self.ends[1]] = self.n_ordinary + 1
        else:
            codes[:] = self.n_ordinary
        codes[is_null] = self.n_bins - 1
        return codes, (codes >= self.n_ordinary) & ~is_null

    def held_out(self, reference: Floats) -> Floats:
        return reference

    def extrapolated(self, shares: Floats) -> Floats:
        """Count the values beyond the reference's range in its outer bins."""
        found, outer = shares.copy(), self.n_ordinary
        found[:, 0] += shares[:, outer]
        found[:, outer - 1] += shares[:, outer + 1]
        found[:, outer : outer + 2] = 0
        return found


@dataclass(frozen=True, eq=False)
class Categories:
    """Bins of categories, then one for the unseen and one for null."""

    key: Key
    values: pl.Series
    numbers: Integers
    """Each value's bin."""
    once: Floats
    """The share of each bin's weight whose value occurs only once."""

    @property
    def n_ordinary(self) -> int:
        return len(self.once)

    @property
    def n_bins(self) -> int:
        return self.n_ordinary + 2

    def code(self, batch: pl.DataFrame) -> tuple[Integers, Booleans]:
        """Return each row's bin, and whether the reference lacks its value."""
        unseen, column = self.n_ordinary, batch[self.key.column].cast(self.values.dtype)
        found = column.replace_strict(self.values, self.numbers, default=unseen)
        codes = found.cast(pl.UInt8).set(column.is_null(), unseen + 1).to_numpy()
        return codes, codes == unseen

    def held_out(self, reference: Floats) -> Floats:
        """Give the reference's counts, of shape (n_slices, n_bins), their due of unseen values.

        A value that occurs once would be unseen if its row were new (Good 1953).
        """
        moved = reference[:, : self.n_ordinary] * self.once
        return reference + np.column_stack([-moved, moved.sum(axis=1), np.zeros(len(moved))])

    def extrapolated(self, shares: Floats) -> Floats:
        return shares


Bins = Deciles | Categories


def bins_of(reference: Study, keys: Sequence[Key]) -> list[Bins | SkippedFeature]:
    """Find each key's bins in a study of the reference's rows, or say why it has none."""
    dtypes = {key: reference.inputs.dtypes[key.column] for key in keys}
    ordered = {k: compared_as(d) for k, d in dtypes.items() if d.is_numeric() or d.is_temporal()}
    named = [key for key, dtype in dtypes.items() if dtype in (*TEXT, pl.Boolean, pl.Null)]
    found = {**_deciles(reference, ordered), **_categories(reference, named)}
    return [
        found.get(key) or SkippedFeature.of(key, f"a column of dtype {dtype} has no bins")
        for key, dtype in dtypes.items()
    ]


def _stored(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    return (column if column.dtype == dtype else column.cast(dtype)).to_physical()


def _deciles(reference: Study, dtypes: dict[Key, pl.DataType]) -> dict[Key, Deciles]:
    weight = reference.models[0].rows.weight

    def variable(key: Key) -> Variable:
        def read(batch: pl.DataFrame) -> pl.DataFrame:
            rows = _stored(batch[key.column], dtypes[key]).to_frame("value")
            if weight is not None:
                rows = rows.hstack(batch.select(weight=weight))
            return rows.drop_nulls().drop_nans() if dtypes[key].is_float() else rows.drop_nulls()

        return Variable(read, [key.column, *["weight"] * (weight is not None)])

    variables = {key.column: variable(key) for key in dtypes}
    levels = quantile_levels(PSI_BINS)
    found = distributions(reference.engine, variables, lambda coarse: coarse.quantiles(levels))

    def deciles(key: Key) -> Deciles:
        if (distribution := found.get(key.column)) is None:
            return Deciles(key, Edges.closed("right", np.zeros(0)), np.zeros(0), dtypes[key])
        edges, ends = distribution.edges(PSI_BINS), distribution.values.gather([0, -1]).to_numpy()
        return Deciles(key, Edges(np.asarray(edges.values), edges.opens), ends, dtypes[key])

    return {key: deciles(key) for key in dtypes}


def _categories(reference: Study, keys: Sequence[Key]) -> dict[Key, Categories | SkippedFeature]:
    if not keys:
        return {}
    weight = reference.models[0].rows.weight
    terms = {
        "weight": pl.lit(1.0) if weight is None else weight,
        "n": weight if weight is not None and reference.sampling.repeats_rows else pl.lit(1.0),
    }
    columns = [key.column for key in keys] + ["weight"] * (weight is not None)
    tables = reference.engine.gather(partial(_frequencies, keys, terms), _merged, columns)
    return {key: _binned(key, table) for key, table in zip(keys, tables, strict=True)}


def _frequencies(
    keys: Sequence[Key], terms: dict[str, pl.Expr], batch: pl.DataFrame
) -> list[pl.DataFrame]:
    each = (batch.lazy().select(value=pl.col(key.column).cast(pl.String), **terms) for key in keys)
    return pl.collect_all(_added(rows.drop_nulls()) for rows in each)


def _merged(parts: Sequence[list[pl.DataFrame]]) -> list[pl.DataFrame]:
    return pl.collect_all(_added(pl.concat(own).lazy()) for own in zip(*parts, strict=True))


def _added(rows: pl.LazyFrame) -> pl.LazyFrame:
    return rows.group_by("value").sum().head(MOST_DISTINCT + 1)


def _binned(key: Key, table: pl.DataFrame) -> Categories | SkippedFeature:
    once = table.filter(pl.col("n") <= 1)["weight"].sum()
    is_many = table.height > PSI_BINS
    if table.height > MOST_DISTINCT:
        return SkippedFeature.of(key, f"the reference has over {MOST_DISTINCT:,} values of it")
    if is_many and 2 * once > table["weight"].sum():
        return SkippedFeature.of(key, "few of its values recur, as in an id or free text")
    table = table.sort(pl.col("weight").round_sig_figs(9), "value", descending=True)
    count = int(np.clip(float(table["n"].sum()) // _OBSERVATIONS_PER_BIN, PSI_BINS, MOST_BINS))
    count = min(count, table.height)
    # Values are dealt out back and forth. Pooling the rarest would pool those that were low by
    # chance, and any new sample would seem to have more of them.
    turn, place = np.divmod(np.arange(table.height), max(count, 1))
    numbers = np.where(turn % 2, count - 1 - place, place).astype(np.uint8)
    weight = table["weight"].to_numpy()
    singles, all_rows = (
        np.bincount(numbers, w, count) for w in (weight * (table["n"] <= 1).to_numpy(), weight)
    )
    return Categories(key, table["value"], numbers, singles / all_rows * is_many)
