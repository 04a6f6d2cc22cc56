"""From an audit's `frame` argument to a source."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from polars_binmetrics._errors import WrongType
from polars_binmetrics._source.arrow_tables import ArrowTable
from polars_binmetrics._source.files.table import Files
from polars_binmetrics._source.objects import from_objects
from polars_binmetrics._source.pandas_frames import PandasFrame
from polars_binmetrics._source.reading import Reading
from polars_binmetrics._source.source import PolarsFrame, Source


def open_source(
    frame: Any, named: Sequence[str] | None = None, *, memory_limit: int | None = None
) -> Source:
    """Return a source for `frame` without reading it. A source is returned as it is.

    `named` holds the column names that the call spells out. They tell a text file's header from its
    title. A pandas index, and a `name=value` folder that does not lie below a folder that was
    given, are columns only if named, so that no selector picks them; None names them all.
    """
    if isinstance(frame, Source):
        return frame
    if isinstance(frame, pl.LazyFrame | pl.DataFrame):
        return PolarsFrame(frame.lazy())
    if paths := _paths(frame):
        return Files(paths, named, Reading(memory_limit=memory_limit))
    if _is_instance(frame, "pandas", "DataFrame"):
        return PandasFrame(frame, named)
    if _is_instance(frame, "pyarrow", "RecordBatchReader"):
        return ArrowTable(frame.read_all())
    if _is_instance(frame, "pyarrow", "Table", "RecordBatch"):
        return ArrowTable(frame)
    if isinstance(frame, np.ndarray) and frame.dtype.names:
        frame = {name: frame[name] for name in frame.dtype.names}
    if isinstance(frame, Mapping):
        frame = {name: from_objects(v) if _holds_objects(v) else v for name, v in frame.items()}
    return PolarsFrame(pl.DataFrame(frame).lazy())


def open_shared(frame: Any, named: Sequence[str] | None = None) -> Files:
    """Return a source for workers, touching no file. Relative paths start in this folder."""
    if not (isinstance(frame, Files) or _paths(frame)):
        raise WrongType(
            "with client, frame must be a parquet path, glob or list of files that the "
            f"workers can read, got a {type(frame).__name__}",
            "write it with sink_parquet first",
        )
    source = open_source(frame, named)
    assert isinstance(source, Files)
    return source.shared()


def _paths(frame: object) -> list[str]:
    items: Sequence[Any] = frame if isinstance(frame, list | tuple) else [frame]
    are_paths = all(isinstance(item, str | os.PathLike) for item in items)
    return [os.fspath(item) for item in items] if are_paths else []


def _holds_objects(values: object) -> bool:
    """Recognise an object array, or a list of text with NaN for gaps as from pandas' `tolist`."""
    if isinstance(values, list | tuple):
        return {str, float} <= set(map(type, values))
    dtype = getattr(values, "dtype", None)
    return isinstance(dtype, np.dtype) and dtype.kind == "O" and getattr(values, "ndim", 0) == 1


def _is_instance(frame: object, module: str, *classes: str) -> bool:
    """Test the class without importing `module`: if nobody has, `frame` is none of its own."""
    loaded = sys.modules.get(module)
    return loaded is not None and isinstance(frame, tuple(getattr(loaded, c) for c in classes))
