"""Readable labels for slices, no two of them the same."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import accumulate

import polars as pl

from polars_binmetrics._errors import MOST_LISTED, InputNote, listed

Keys = Mapping[str, pl.Series]
"""One slicing: each key's name, and its value in each slice. The overall slicing has no key."""

TEXT = (pl.String, pl.Categorical, pl.Enum)


def readable(values: pl.Series) -> pl.Series:
    if values.dtype.is_extension():
        values = values.ext.storage()
    if values.dtype.is_nested() or values.dtype in (pl.Binary, pl.Duration):
        values = pl.Series([v if v is None else str(v) for v in values.to_list()], dtype=pl.String)
    return values.cast(pl.String).fill_null("null")


def slice_labels(slicings: Sequence[Keys], tags: Collection[str] = ()) -> list[pl.Series]:
    """Return each slicing's labels, such as `race=Asian, sex=Female`, and warn of look-alikes.

    Text is quoted only where two labels would read the same, so pass all of a call's slicings.
    A key that `tags` names reads `topic has sport`.
    """
    values_by_key = defaultdict(list)
    for keys in slicings:
        for name, values in keys.items():
            values_by_key[name].append(values)
    verbs = {name: " has " if name in tags else "=" for name in values_by_key}
    terms = {
        name: iter(_split(name + verbs[name] + _texts(name, pl.concat(parts)), parts))
        for name, parts in values_by_key.items()
    }
    labels = [_joined([next(terms[name]) for name in keys]) for keys in slicings]
    combined = pl.concat(labels)
    if combined.n_unique() == len(combined):
        return labels
    spelt_out = pl.concat([_quoted_labels(keys, verbs) for keys in slicings])
    combined = spelt_out.zip_with(combined.is_duplicated(), combined)
    # What is left are values that print alike, such as durations a nanosecond apart.
    while combined.n_unique() < len(combined):
        label = pl.col("label")
        count = pl.int_range(1, pl.len() + 1).over(label)
        numbered = pl.when(count > 1).then(pl.format("{} ({})", label, count)).otherwise(label)
        combined = combined.to_frame("label").select(numbered).to_series()
    return _split(combined, labels)


def _texts(name: str, values: pl.Series) -> pl.Series:
    if values.dtype not in TEXT:
        return readable(values)
    texts = values.cast(pl.String)
    found = texts.unique()
    _note_look_alikes(name, found.drop_nulls())
    visible = readable(found).str.strip_chars()
    is_plain = (found == visible) & (visible != "") & (visible != "null")
    unclear = found.filter(visible.is_duplicated() & ~is_plain)
    if not unclear.is_empty():
        unclear = pl.concat([unclear, found.filter(found.str.starts_with('"'))]).unique()
        texts = texts.replace(unclear, _quoted(unclear))
    return readable(texts)


def _note_look_alikes(name: str, values: pl.Series) -> None:
    """Warn of distinct texts that are probably one value typed in two ways. None is merged."""
    plain = values.str.normalize("NFKC").str.to_uppercase().str.to_lowercase()
    plain = plain.str.replace_all(r"\s+", " ").str.replace_all(r"[\p{Cf}\p{Cc}]", "")
    plain = plain.str.strip_chars().str.strip_chars_end(".\u3002")
    alike = pl.DataFrame({"plain": plain, "value": values}).filter(
        plain.is_duplicated() & (plain != "")
    )
    if alike.is_empty():
        return
    shown = alike.sort("plain", "value").head(MOST_LISTED)
    groups = (_listed_apart(group["value"]) for group in shown.partition_by("plain"))
    more = f"; and {alike.height - shown.height:,} more" if alike.height > shown.height else ""
    InputNote(
        f"{name!r} has values that look alike but are separate slices: {'; '.join(groups)}{more}",
        "if they are one, spell them alike",
    ).warn()


def _listed_apart(values: pl.Series) -> str:
    """List the values, by code point where two Unicode forms would print the same."""
    text = listed(values)
    if values.str.normalize("NFC").n_unique() < len(values):
        return text.encode("ascii", "backslashreplace").decode()
    return text


def _quoted_labels(keys: Keys, verbs: Mapping[str, str]) -> pl.Series:
    """Return labels that quote the names and values which hold a label's own punctuation."""

    def guarded(texts: pl.Series) -> pl.Series:
        return _quoted(texts).zip_with(texts.str.contains('[=,"]'), texts)

    terms = [
        guarded(pl.Series([name]))[0] + verbs[name] + guarded(readable(v))
        for name, v in keys.items()
    ]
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
