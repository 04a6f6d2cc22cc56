"""Slice values that are probably one value, typed in two ways. They are never merged."""

from __future__ import annotations

import polars as pl

from polars_binmetrics._errors import MOST_LISTED, InputNote, listed


def note_look_alikes(name: str, values: pl.Series) -> None:
    """`values` are distinct texts."""
    plain = values.str.normalize("NFKC").str.to_uppercase().str.to_lowercase()
    plain = plain.str.replace_all(r"\s+", " ").str.replace_all(r"[\p{Cf}\p{Cc}]", "")
    plain = plain.str.strip_chars().str.strip_chars_end(".\u3002")
    alike = pl.DataFrame({"plain": plain, "value": values}).filter(
        plain.is_duplicated() & (plain != "")
    )
    if alike.is_empty():
        return
    shown = alike.sort("plain", "value").head(MOST_LISTED)
    groups = (_spelt(group["value"]) for group in shown.partition_by("plain"))
    more = f"; and {alike.height - shown.height:,} more" if alike.height > shown.height else ""
    InputNote(
        f"{name!r} has values that look alike but are separate slices: {'; '.join(groups)}{more}",
        "if they are one, spell them alike",
    ).warn()


def _spelt(values: pl.Series) -> str:
    """Two Unicode forms print the same, so their code points are shown."""
    text = listed(values)
    if values.str.normalize("NFC").n_unique() < len(values):
        return text.encode("ascii", "backslashreplace").decode()
    return text
