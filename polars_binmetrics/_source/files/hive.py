"""The `name=value` folders above a file, as columns."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import PurePath
from urllib.parse import unquote

import polars as pl

_NULL = "__HIVE_DEFAULT_PARTITION__"


def keys_of(location: str, below: str = "") -> dict[str, str | None]:
    folders = PurePath(location).parent.parts[len(PurePath(below).parts) :]
    pairs = (folder.split("=", 1) for folder in folders if "=" in folder)
    return {unquote(name): None if value == _NULL else unquote(value) for name, value in pairs}


def typed(texts: pl.Series, *, as_slice: bool) -> pl.Series:
    """Type a key's values as Polars does, unless that would merge two, such as `007` and `7`.

    A slice's numbers must also read as they were written.
    """
    for values in _candidate_types(texts):
        if values.null_count() == texts.null_count() and values.n_unique() == texts.n_unique():
            printed = values.cast(pl.String)
            is_as_written = ((printed == texts) | (printed == texts + ".0")).all()
            return texts if as_slice and values.dtype.is_numeric() and not is_as_written else values
    return texts


def _candidate_types(texts: pl.Series) -> Iterator[pl.Series]:
    if texts.null_count() == len(texts):
        return
    if texts.str.contains(r"^[+-]?\d+$").all():
        yield texts.cast(pl.Int64, strict=False)
        return
    yield texts.cast(pl.Float64, strict=False)
    yield texts.str.to_lowercase().replace_strict({"true": True, "false": False}, default=None)
    yield texts.str.to_date("%Y-%m-%d", strict=False)
    spaced = texts.str.replace("T", " ", literal=True)
    yield spaced.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False)
    yield texts.str.to_time("%H:%M:%S%.f", strict=False)
