"""Readable labels for slices, no two of them the same."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import accumulate

import polars as pl

from polars_binmetrics._source.look_alikes import note_look_alikes

Keys = Mapping[str, pl.Series]
"""One slicing: each key's name, and its value in each slice. The overall slicing has no key."""

TEXT = (pl.String, pl.Categorical, pl.Enum)


def readable(values: pl.Series) -> pl.Series:
    if values.dtype.is_extension():
        values = values.ext.storage()
    if values.dtype.is_nested() or values.dtype in (pl.Binary, pl.Duration):
        values = pl.Series([v if v is None else str(v) for v in values.to_list()], dtype=pl.String)
    return values.cast(pl.String).fill_null("null")


def slice_labels(slicings: Sequence[Keys]) -> list[pl.Series]:
    """Each slicing's labels, such as `race=Asian, sex=Female`, and a warning of look-alike values.

    Text is quoted only where two labels would read the same, so pass all of a call's slicings.
    """
    partitions = defaultdict(list)
    for keys in slicings:
        for name, values in keys.items():
            partitions[name].append(values)
    terms = {
        name: iter(_split(_terms(name, pl.concat(parts)), parts))
        for name, parts in partitions.items()
    }
    labels = [_joined([next(terms[name]) for name in keys]) for keys in slicings]
    together = pl.concat(labels)
    if together.n_unique() == len(together):
        return labels
    spelt_out = pl.concat([_spelt_out(keys) for keys in slicings])
    together = spelt_out.zip_with(together.is_duplicated(), together)
    # What is left are values that print alike, such as durations a nanosecond apart.
    while together.n_unique() < len(together):
        label = pl.col("label")
        count = pl.int_range(1, pl.len() + 1).over(label)
        numbered = pl.when(count > 1).then(pl.format("{} ({})", label, count)).otherwise(label)
        together = together.to_frame("label").select(numbered).to_series()
    return _split(together, labels)


def _terms(name: str, values: pl.Series) -> pl.Series:
    if values.dtype not in TEXT:
        return f"{name}=" + readable(values)
    texts = values.cast(pl.String)
    found = texts.unique()
    note_look_alikes(name, found.drop_nulls())
    visible = readable(found).str.strip_chars()
    is_plain = (found == visible) & (visible != "") & (visible != "null")
    unclear = found.filter(visible.is_duplicated() & ~is_plain)
    if not unclear.is_empty():
        unclear = pl.concat([unclear, found.filter(found.str.starts_with('"'))]).unique()
        texts = texts.replace(unclear, _quoted(unclear))
    return f"{name}=" + readable(texts)


def _spelt_out(keys: Keys) -> pl.Series:
    """For names and values that hold a label's own punctuation."""

    def guarded(texts: pl.Series) -> pl.Series:
        return _quoted(texts).zip_with(texts.str.contains('[=,"]'), texts)

    terms = [guarded(pl.Series([name]))[0] + "=" + guarded(readable(v)) for name, v in keys.items()]
    return _joined(terms)


def _quoted(texts: pl.Series) -> pl.Series:
    return pl.Series([json.dumps(text, ensure_ascii=False) for text in texts], dtype=pl.String)


def _joined(terms: Sequence[pl.Series]) -> pl.Series:
    label = terms[0] if terms else pl.Series(["overall"])
    for term in terms[1:]:
        label = label + ", " + term
    return label.alias("slice")


def _split(whole: pl.Series, like: Sequence[pl.Series]) -> list[pl.Series]:
    starts = accumulate(map(len, like), initial=0)
    return [
        whole.slice(at, len(part)).alias("slice") for at, part in zip(starts, like, strict=False)
    ]
