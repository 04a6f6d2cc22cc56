"""One Python callback for all the groups of an aggregation."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl


def over_groups(
    inputs: Sequence[pl.Expr], finish: Callable[[list[pl.Series]], pl.Series], dtype: pl.DataType
) -> pl.Expr:
    """Call `finish` with the aggregations `inputs` as columns, which have a row for each group."""

    # Polars offers `return_dtype`, and calls again without it if that raises.
    def callback(fields: Sequence[pl.Series], **_options: object) -> pl.Series:
        with np.errstate(all="ignore"):
            return finish(fields[0].struct.unnest().get_columns())

    # Given lists and sums as separate inputs, Polars would call once for each group.
    fields = pl.struct([value.alias(str(index)) for index, value in enumerate(inputs)])
    return pl.map_batches([fields], callback, dtype, is_elementwise=True)
