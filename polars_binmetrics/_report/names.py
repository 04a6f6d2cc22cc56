"""Slices' names on the page: a result's labels, with quotes around any value that could mislead."""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl

from polars_binmetrics._source.naming import TEXT, readable
from polars_binmetrics._study.slicings import Slicing

# Blank, the word for a missing value, a label's own punctuation, or spaces that do not show.
_UNCLEAR = r'^$|^null$|[,="]|^ | $|  |[\p{C}\p{Z}--[ ]]'
_ESCAPES = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t"}


def slice_names(result: pl.DataFrame, slicings: Sequence[Slicing]) -> pl.Series:
    """Name each row of an audit's `result`. A name that is not unique gives way to the label."""
    labelled = result.select("slice_by", "slice").with_row_index()
    parts = []
    for (slice_by,), rows in labelled.group_by("slice_by"):
        keys, *namesakes = [s.keys for s in slicings if s.name == slice_by]
        name = pl.col("slice")
        if keys and not namesakes:
            values = result["keys"][rows["index"]].struct
            terms = (
                pl.lit(
                    key.name + (" has " if key.is_tags else "=") + _shown(values.field(key.name))
                )
                for key in keys
            )
            name = pl.concat_str(terms, separator=", ")
        parts.append(rows.with_columns(name=name))
    is_unique = pl.col("slice").n_unique().over("name") == 1
    names = pl.when(is_unique).then("name").otherwise("slice")
    return pl.concat(parts).sort("index").select(slice=names).to_series()


def _shown(values: pl.Series) -> pl.Series:
    if values.dtype not in TEXT:
        return readable(values)
    texts = values.cast(pl.String)
    quoted = '"' + texts.str.replace_many(_ESCAPES) + '"'
    return readable(quoted.zip_with(texts.str.contains(_UNCLEAR), texts))
