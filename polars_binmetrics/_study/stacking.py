"""Resolve a frame and a reference that is a frame of its own, so that they stack as one table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import polars as pl
import polars.selectors as cs

from polars_binmetrics._errors import (
    EmptyLabel,
    InputNote,
    MissingColumns,
    WrongType,
    blaming,
    listed,
)
from polars_binmetrics._rows.columns import single_column
from polars_binmetrics._source import Source
from polars_binmetrics._source.naming import TEXT
from polars_binmetrics._study.arguments import Columns
from polars_binmetrics._study.inputs import IN_REFERENCE, Inputs, resolve
from polars_binmetrics._study.periods import TIME

Resolved = tuple[Inputs, pl.LazyFrame]


def resolve_all(sources: Sequence[Source], columns: Columns) -> list[Resolved]:
    """Resolve the frame and, if a second source is given, the reference, to the same columns.

    A selector of scores or features takes the columns that both have. The reference's time is not
    read.
    """
    if len(sources) == 1:
        return [resolve(sources[0], columns)]
    frame, reference = sources
    with blaming("reference"):
        skip = [name for name in reference.schema if name not in frame.schema]
    skip += [name for name in frame.schema if name not in reference.schema]
    label = single_column("label", columns.label)
    unlabelled = replace(columns, label=pl.lit(None).alias(label.meta.output_name()))
    is_absent = columns.is_label_optional and not set(label.meta.root_names()) <= set(frame.schema)
    try:
        ours = resolve(frame, unlabelled if is_absent else columns, skip)
    except EmptyLabel:
        ours = resolve(frame, unlabelled, skip)
    _warn_of_lost_columns(frame, reference, columns)
    skip += [name for time in columns.carried.values() for name in time.meta.root_names()]
    with blaming("reference"):
        theirs = resolve(reference, replace(columns, carried={}, every=None), skip)
        names = {private: _counterpart(private, ours[0], theirs[0]) for private in ours[0].sources}
    dtypes = {
        private: _common_dtype(ours, private, theirs[0].dtypes.get(other, pl.Null()))
        for private, other in names.items()
    }
    return [
        _conformed(ours, {name: name for name in names}, dtypes, is_reference=False),
        _conformed(theirs, names, dtypes, is_reference=True),
    ]


def _counterpart(private: str, ours: Inputs, theirs: Inputs) -> str:
    """Return the reference's private name of a column. A selector may number them otherwise."""
    role, name = private.split()[0], ours.column(private).name
    if role not in ("score", "key", "feature"):
        return private
    for other in theirs.sources:
        if other.split()[0] == role and theirs.column(other).name == name:
            return other
    raise MissingColumns(f"it has no column {name!r} that the selector takes, as the frame has")


def _warn_of_lost_columns(frame: Source, reference: Source, columns: Columns) -> None:
    """Name the columns that a selector takes in the reference alone. They may have broken."""
    given = [columns.score, columns.searched]
    items = [item for own in given for item in (own if isinstance(own, list | tuple) else [own])]
    selectors = [i for i in items if isinstance(i, pl.Expr) and i.meta.is_column_selection()]
    ours, theirs = (
        [
            n
            for s in selectors
            if s.meta.has_multiple_outputs()
            for n in cs.expand_selector(source.schema, s, strict=False)
        ]
        for source in (frame, reference)
    )
    if lost := [name for name in theirs if name not in ours and name not in columns.names]:
        InputNote(
            f"{listed(lost)} was left out: the selector takes it in the reference alone",
            "check whether the frame has lost that column, or holds it in another dtype",
        ).warn()


def _common_dtype(frame: Resolved, private: str, theirs: pl.DataType) -> pl.DataType:
    inputs, rows = frame
    ours = inputs.dtypes[private]
    if ours == theirs or pl.Null in (ours, theirs):
        return theirs if ours == pl.Null else ours
    if ours in TEXT and theirs in TEXT:
        return pl.String()
    # Widened, a Float32 value is no longer equal to the same value in Float64.
    if {ours, theirs} == {pl.Float32, pl.Float64} and private.startswith(("key", "feature")):
        return pl.Float32()
    is_zoned_alike = getattr(ours, "time_zone", None) == getattr(theirs, "time_zone", None)
    are_numbers = all(dtype.is_numeric() or dtype == pl.Boolean for dtype in (ours, theirs))
    are_alike = type(ours) is type(theirs) and _layout(ours) == _layout(theirs) and is_zoned_alike
    if are_numbers or are_alike:
        empty = [pl.DataFrame(schema={private: dtype}) for dtype in (ours, theirs)]
        return pl.concat(empty, how="vertical_relaxed").dtypes[0]
    if rows.select(private).drop_nulls().head(1).collect().is_empty():
        return theirs
    raise WrongType(
        f"{inputs.column(private).name!r} has dtype {ours} in the frame, but {theirs} in the "
        "reference",
        "cast one of them, if their values still mean the same",
    )


def _layout(dtype: pl.DataType) -> object:
    """Return a Struct's field names or an Array's shape, which widening its numbers keeps."""
    return [field.name for field in getattr(dtype, "fields", ())], getattr(dtype, "shape", None)


def _conformed(
    resolved: Resolved, names: dict[str, str], dtypes: dict[str, pl.DataType], *, is_reference: bool
) -> Resolved:
    """Give one source's columns the frame's private names and the common dtypes, and flag them."""
    inputs, rows = resolved
    flag = {IN_REFERENCE: pl.lit(is_reference).alias(IN_REFERENCE)}
    absent = {TIME: pl.lit(None)} if is_reference else {}
    sources = {n: {**inputs.sources, **absent}[own].cast(dtypes[n]) for n, own in names.items()}
    columns = {n: absent.get(n, pl.col(own)).cast(dtypes[n]) for n, own in names.items()}
    rows = rows.with_columns(**columns, **flag).select(*names, IN_REFERENCE)
    return replace(inputs, sources=sources | flag, dtypes=rows.collect_schema()), rows
