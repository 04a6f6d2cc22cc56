"""Assembling an audit's long result table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from polars_binmetrics._audit.study import Study
from polars_binmetrics._audit.totals import Totals
from polars_binmetrics._source import slice_labels


@dataclass(frozen=True, eq=False)
class Block:
    """One model's columns for one metric: a row per slice, slicing after slicing."""

    model: str
    metric: str
    columns: pl.DataFrame


def stacked(totals: Sequence[Totals], job: int) -> pl.DataFrame:
    """One job's sums over all the slicings."""
    return pl.concat([part.sums[job] for part in totals])


def slice_columns(study: Study, totals: Sequence[Totals]) -> pl.DataFrame:
    """`slice_by`, `slice` and, if there are slices, `keys`."""
    dtypes = study.frame.collect_schema()

    def describe(part: Totals, labels: pl.Series) -> pl.DataFrame:
        columns = [pl.lit(part.slicing.name).alias("slice_by"), pl.col("slice")]
        values = [
            pl.col(key.column) if key in part.slicing.keys else pl.lit(None, dtypes[key.column])
            for key in study.keys
        ]
        if values:
            named = (value.alias(key.name) for value, key in zip(values, study.keys, strict=True))
            columns.append(pl.struct(named).alias("keys"))
        return pl.DataFrame([labels, *part.slices.get_columns()]).select(columns)

    labels = slice_labels([part.slicing.values(part.slices) for part in totals])
    return pl.concat(map(describe, totals, labels))


def named_rows(slices: pl.DataFrame, block: Block) -> pl.DataFrame:
    named = slices.with_columns(model=pl.lit(block.model), metric=pl.lit(block.metric))
    return named.hstack(block.columns)


def long_table(slices: pl.DataFrame, blocks: Sequence[Block]) -> pl.DataFrame:
    """Rows by slice, then model, then metric."""
    by_block = pl.concat([named_rows(slices, block) for block in blocks])
    position = pl.int_range(by_block.height, eager=True)
    return by_block[position % len(blocks) * slices.height + position // len(blocks)]
