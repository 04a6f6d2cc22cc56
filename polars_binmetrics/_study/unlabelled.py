"""Questions about the scores alone, which count a row whether or not it has a label."""

from __future__ import annotations

from dataclasses import replace

import polars as pl

from polars_binmetrics._rows.binary import Rows
from polars_binmetrics._rows.columns import Column

NO_LABEL = pl.lit(False).alias("no label")
"""Stands in for the label of a study that has none."""


def scored_rows(rows: Rows) -> Rows:
    present = rows.source.expr.is_not_null()
    if rows.weight is not None:
        present &= rows.weight.is_not_null()
    return replace(rows, mask=present, label=Column(rows.positive.fill_null(False), pl.Boolean()))
