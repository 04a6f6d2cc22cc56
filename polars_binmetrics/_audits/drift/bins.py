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

MOST_CATEGORIES, MOST_DISTINCT = 100, 100_000
# Beyond a few categories, those with fewer observations share one bin.
_LEAST_OBSERVATIONS = 10


@dataclass(frozen=True, eq=False)
class Deciles:
    """The bins of numbers or times. The outer ones are open, and a last one holds null and NaN."""

    key: Key
    edges: Edges
    ends: np.ndarray
    """The reference's lowest and highest value, or none if it has no value."""
    dtype: pl.DataType

    @property
    def n_bins(self) -> int:
        return self.n_ordinary + 1

    @property
    def n_ordinary(self) -> int:
        return self.edges.n_bins

    def code(self, batch: pl.DataFrame) -> tuple[Integers, Booleans]:
        """Return each row's bin, and whether its value lies outside all of the reference's."""
        column = _stored(batch[self.key.column], self.dtype)
        values = (column if self.dtype.is_float() else column.fill_null(0)).to_numpy()
        is_null = np.isnan(values) if self.dtype.is_float() else column.is_null().to_numpy()
        codes = self.edges.number_by_comparison(values)
        codes[is_null] = self.n_bins - 1
        is_unseen = (values < self.ends[0]) | (values > self.ends[1]) if len(self.ends) else True
        return codes, is_unseen & ~is_null

    def held_out(self, reference: Floats) -> Floats:
        return reference


@dataclass(frozen=True, eq=False)
class Categories:
    """A bin for each common category, then one each for the rare, the unseen and null."""

    key: Key
    values: pl.Series
    """The common ones come first."""
    n_ordinary: int
    """The number of common ones."""
    once: float
    """The share of the rare bin's weight whose value occurs only once."""

    @property
    def n_bins(self) -> int:
        return self.n_ordinary + 3

    def code(self, batch: pl.DataFrame) -> tuple[Integers, Booleans]:
        """Return each row's bin, and whether the reference lacks its value."""
        unseen, numbers = self.n_ordinary + 1, np.arange(len(self.values)).clip(0, self.n_ordinary)
        column = batch[self.key.column].cast(self.values.dtype)
        found = column.replace_strict(self.values, numbers.astype(np.uint8), default=unseen)
        codes = found.cast(pl.UInt8).set(column.is_null(), unseen + 1).to_numpy()
        return codes, codes == unseen

    def held_out(self, reference: Floats) -> Floats:
        """Give the reference's counts, of shape (..., n_bins), their due of unseen values.

        A value that occurs once would be unseen if its row were new (Good 1953).
        """
        moved = np.zeros(self.n_bins)
        moved[self.n_ordinary : self.n_ordinary + 2] = -self.once, self.once
        return np.asarray(reference + reference[..., [self.n_ordinary]] * moved)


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
    is_common = pl.col("n") >= _LEAST_OBSERVATIONS * is_many
    order = is_common, pl.col("weight").round_sig_figs(9), "value"
    table = table.sort(order, descending=True)
    n_ordinary = min(table.filter(is_common).height, MOST_CATEGORIES)
    rare = float(table["weight"][n_ordinary:].sum())
    return Categories(key, table["value"], n_ordinary, float(once) / rare if rare else 0.0)
