"""Slices' names on the page: a result's labels, with quotes around any value that could mislead."""

from __future__ import annotations

import polars as pl

from polars_binmetrics._source.naming import TEXT, readable
from polars_binmetrics._study.slices import Slices

# Blank, the word for a missing value, a label's own punctuation, or spaces that do not show.
_UNCLEAR = r'^$|^null$|[,="]|^ | $|  |[\p{C}\p{Z}--[ ]]'
_ESCAPES = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t"}


def slice_names(slices: Slices) -> pl.Series:
    values = {column: _shown(found) for column, found in slices.values.items()}
    parts = []
    for index in range(len(slices.slicings)):
        keys = slices.keys_of(index).items()
        terms = [pl.lit(f"{key.name}=" + values[key.column][codes]) for key, (_, codes) in keys]
        parts.append(pl.select(slice=pl.concat_str(terms or pl.lit("overall"), separator=", ")))
    names = pl.concat(parts)["slice"]
    return slices.described["slice"].zip_with(names.is_duplicated(), names)


def _shown(values: pl.Series) -> pl.Series:
    if values.dtype not in TEXT:
        return readable(values)
    texts = values.cast(pl.String)
    quoted = '"' + texts.str.replace_many(_ESCAPES) + '"'
    return readable(quoted.zip_with(texts.str.contains(_UNCLEAR), texts))
