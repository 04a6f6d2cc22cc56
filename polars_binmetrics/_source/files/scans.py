"""Scans of opened files with the steps that type them: whole, or in parts for workers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

import polars as pl

from polars_binmetrics._source.failures import naming_read_failures, source_changed
from polars_binmetrics._source.files.stored import PATH, Parquet, Stored, value_by_file


@dataclass(frozen=True, eq=False)
class Scan:
    """A scan reads files that store the wanted columns alike."""

    files: Sequence[Stored]
    columns: Mapping[str, int | pl.Series]
    """A position in the first file, or a hive key's value for each file."""
    steps: Sequence[Sequence[pl.Expr]] = ()
    """The arguments of one `with_columns` after another."""

    def then(self, step: Sequence[pl.Expr]) -> Scan:
        return replace(self, steps=[*self.steps, step]) if step else self

    def rows(self) -> pl.LazyFrame:
        first, *others = self.files
        positions = [c for c in self.columns.values() if isinstance(c, int)]
        varies = any(isinstance(c, pl.Series) and c.n_unique() > 1 for c in self.columns.values())
        if isinstance(first, Parquet):
            rows = first.scan_with(others, positions, PATH if varies or not positions else None)
        else:
            rows = first.scan(positions or [0])

        def value(column: int | pl.Series) -> pl.Expr:
            if isinstance(column, int):
                return pl.nth(positions.index(column))
            return value_by_file([file.location for file in self.files], column)

        # Keys alone would make one row, so they are selected beside a column of the file.
        named = [value(column).alias(name) for name, column in self.columns.items()]
        rows = rows.select(*named, pl.nth(0).alias(PATH)).drop(PATH)
        for step in self.steps:
            rows = rows.with_columns(step)
        return rows

    def utc_offset(self, name: str) -> timedelta | None:
        column = self.columns[name]
        return self.files[0].offset(column) if isinstance(column, int) else None

    def alone(self, index: int) -> Scan:
        first, file = self.files[0], self.files[index]
        stored = [file.stored_as(position) for position in range(len(file.header))]
        columns = {
            name: stored.index(first.stored_as(c)) if isinstance(c, int) else c[index : index + 1]
            for name, c in self.columns.items()
        }
        return replace(self, files=[file], columns=columns)


@dataclass(frozen=True, eq=False)
class Part:
    """A part stands for consecutive rows of one file. It can be pickled, and holds no rows."""

    _scan: Scan
    _selection: Sequence[pl.Expr]
    _file_rows: int
    offset: int
    length: int

    def scan(self) -> pl.LazyFrame:
        """Return the rows, with the columns and dtypes of the source's `read`."""
        with naming_read_failures():
            if _height(self._scan) != self._file_rows:
                raise source_changed()
            return self._scan.rows().slice(self.offset, self.length).select(self._selection)


def parts_of(scans: Sequence[Scan], selection: Sequence[pl.Expr], rows: int) -> list[Part]:
    parts = []
    each = (scan.alone(index) for scan in scans for index in range(len(scan.files)))
    for alone in (replace(s, files=[file]) for s in each for file in s.files[0].by_file()):
        height = _height(alone)
        starts = range(0, height, rows)
        parts += [Part(alone, selection, height, at, min(rows, height - at)) for at in starts]
    return parts


def concat_scans(scans: Sequence[Scan]) -> pl.LazyFrame:
    return pl.concat([scan.rows() for scan in scans], parallel=False)


def _height(scan: Scan) -> int:
    return int(replace(scan, steps=()).rows().select(pl.len()).collect().item())
