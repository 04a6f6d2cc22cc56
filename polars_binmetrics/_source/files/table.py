"""All the files as one table."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from itertools import groupby
from pathlib import Path

import polars as pl

from polars_binmetrics._errors import (
    InvalidInput,
    NotInPartitions,
    SchemasDiffer,
    WrongType,
    blaming,
)
from polars_binmetrics._source.columns import position_of, respelt
from polars_binmetrics._source.failures import naming_read_failures
from polars_binmetrics._source.files import delta, hive, stored
from polars_binmetrics._source.files.dtypes import (
    convert_cells,
    infer_dtypes,
    needed_as_numbers,
    unify_dtypes,
)
from polars_binmetrics._source.files.finding import DataFile, data_files, is_url
from polars_binmetrics._source.files.scans import Part, Scan, concat_scans, parts_of
from polars_binmetrics._source.files.stored import Parquet, Parsed, Stored
from polars_binmetrics._source.files.time_columns import with_parsed_times
from polars_binmetrics._source.naming import TEXT
from polars_binmetrics._source.offsets import only_offset
from polars_binmetrics._source.reading import Reading
from polars_binmetrics._source.source import Source
from polars_binmetrics._source.temporary import Scratch, computed_once
from polars_binmetrics._source.text.keys import clean_key
from polars_binmetrics._source.text.labels import binary_label
from polars_binmetrics._source.text.parsing import parse
from polars_binmetrics._source.text.times import holds_dates
from polars_binmetrics._source.uses import INPUT_ROLES, KEY_ROLES, Role, Roles, Uses, column_name

_TYPED = {"parquet": stored.open_parquet, "ipc": stored.open_ipc, "delta": delta.open_delta}
_CLEANED_AS: Roles = {"id input": "id", "key input": "slice"}


@dataclass(frozen=True, eq=False)
class _OpenedFile:
    stored: Stored
    keys: dict[str, str | None]
    header: Sequence[str]
    """The stored columns and then the keys, spelt as the user spells them."""

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(self.header)

    def position(self, name: str) -> int | None:
        """Return a column's position in the file, or None for a hive key."""
        position = position_of(name, self.header)
        return position if position < len(self.stored.header) else None

    def key(self, name: str) -> str | None:
        return list(self.keys.values())[self.header.index(name) - len(self.stored.header)]


class Files(Source):
    """This source reads paths, globs and folders. Nothing is touched until it is needed."""

    def __init__(self, paths: Sequence[str], named: Sequence[str] | None, reading: Reading) -> None:
        self._paths = [os.path.expanduser(path) for path in paths]
        self._base = Path.cwd()
        self._named = named
        self._reading = reading
        self._is_shared = False
        self._parsed_offsets: dict[str, timedelta | None] = {}

    def shared(self) -> Files:
        """Return the same source for workers, who cannot see each other's temporary files."""
        source = copy(self)
        source._is_shared = True
        return source

    @cached_property
    def files(self) -> list[DataFile]:
        with naming_read_failures():
            return data_files(self._paths, self._base)

    def described(self, *, folders: bool = True) -> str:
        first = self.files[0].name if folders else Path(self.files[0].name).name
        return first + (f" and {len(self.files) - 1:,} more" if len(self.files) > 1 else "")

    def parts(self, uses: Uses, rows: int) -> list[Part]:
        """Return the rows of `read` in parts of at most `rows`. The source must be `shared`."""
        with naming_read_failures():
            scans = self._scans(self._roles(uses), uses.pos_label)
            return parts_of(scans, self._selection(scans[0].rows(), uses), rows)

    @cached_property
    def _scratch(self) -> Scratch:
        return Scratch()

    @cached_property
    def _opened(self) -> list[_OpenedFile]:
        texts = [file for file in self.files if file.format not in _TYPED]
        if texts and self._is_shared:
            raise NotInPartitions(
                f"{texts[0].name}: a cluster reads parquet, Arrow IPC and Delta only; save the "
                "rows as parquet"
            )
        opened: list[_OpenedFile] = []
        for file in self.files:
            previous = opened[-1].stored if opened else None
            opened.append(self._open(file, previous))
        return opened

    def _open(self, file: DataFile, previous: Stored | None) -> _OpenedFile:
        named, keys = self._named, hive.keys_of(file.location)
        if is_url(file.location) and previous and is_url(previous.location):
            # A request for each footer would be slow, and the scan refuses files that differ.
            found = replace(previous, file=file, location=file.location)
        elif file.format in _TYPED:
            found = _TYPED[file.format](file)
        else:
            with blaming(file.name):
                found = parse(file, named or (), list(keys), self._reading, self._scratch)
        keys = {name: value for name, value in keys.items() if name not in found.header}
        if named is not None and not self._reading.from_command:
            inner = hive.keys_of(file.location, file.folder) if file.folder else {}
            keys = {name: v for name, v in keys.items() if name in inner or name in named}
        header = [*found.header, *keys]
        if self._reading.from_command:
            with blaming(file.name):
                header = respelt(header, named or ())
        return _OpenedFile(found, keys, header)

    @property
    def has_text(self) -> bool:
        return any(isinstance(opened.stored, Parsed) for opened in self._opened)

    def _names(self) -> list[str]:
        first = self._opened[0].header
        every = dict.fromkeys(name for opened in self._opened for name in opened.header)
        return [*first, *list(every)[len(set(first)) :]]

    def _dtypes(self) -> dict[str, pl.DataType]:
        dtypes: dict[str, pl.DataType] = {}
        for name in self._names():
            holders = [opened for opened in self._opened if name in opened.counts]
            if any(opened.counts[name] > 1 for opened in holders):
                dtypes[name] = pl.Object()
            elif (position := holders[0].position(name)) is None:
                dtypes[name] = self._key(name, holders, as_slice=False).dtype
            elif isinstance(holders[0].stored, Parsed):
                dtypes[name] = self._inferred_dtype(name)
            else:
                dtypes[name] = holders[0].stored.dtypes[position]
        return dtypes

    def _inferred_dtype(self, name: str) -> pl.DataType:
        rows = self._cells_of(name)
        step = infer_dtypes(rows, {name: "input"}, self._reading)
        return rows.with_columns(step).collect_schema()[name]

    def _cells_of(self, name: str) -> pl.LazyFrame:
        """Return a column's cells from the text files that hold it."""
        roles: Roles = {name: "input"}
        texts = [o for o in self._opened if name in o.counts and isinstance(o.stored, Parsed)]
        scans = [convert_cells(s, roles, self._reading) for s in self._stored_scans(texts, roles)]
        return concat_scans([scan.then([pl.nth(0).cast(pl.String)]) for scan in scans])

    def _rows(self, roles: Roles, pos_label: object) -> pl.LazyFrame:
        rows = concat_scans(self._scans(roles, pos_label))
        return computed_once(rows) if self.has_text else rows

    def _roles(self, uses: Uses) -> Roles:
        self._names()  # Each file's own failure names that file.
        with blaming(self.described()):
            roles = dict(super()._roles(uses))
        for item, role in uses.items():
            if self.has_text and isinstance(item, pl.Expr) and column_name(item) is None:
                for name in self._numbers_in(item, role):
                    if roles[name] in INPUT_ROLES:
                        roles[name] = "number"
        for name in filter(None, map(column_name, uses.searched)):
            is_text = roles[name] == "feature" and self._is_only_in_cells(name)
            if is_text and holds_dates(self._cells_of(name), name, self._reading.time_format):
                roles[name] = "time"
        return roles

    def _numbers_in(self, expr: pl.Expr, role: Role) -> list[str]:
        schema = pl.Schema({name: self.schema[name] for name in expr.meta.root_names()})
        texts = [n for n in schema if schema[n] == pl.String and self._is_only_in_cells(n)]
        cells = {name: self._cells_of(name) for name in texts}
        return needed_as_numbers(expr, schema, cells, self._reading, is_number=role == "number")

    def _categories(self, name: str) -> pl.Series | None:
        first = self._opened[0]
        position = first.position(name)
        return None if position is None else first.stored.categories(position)

    def _is_uuid(self, name: str) -> bool:
        first = self._opened[0]
        position = first.position(name)
        return position is not None and first.stored.is_uuid(position)

    def utc_offset(self, name: str) -> timedelta | None:
        if name in self._parsed_offsets:
            return self._parsed_offsets[name]
        offsets = {
            None if (position := opened.position(name)) is None else opened.stored.offset(position)
            for opened in self._opened
        }
        return only_offset(name, offsets)

    def _scans(self, roles: Roles, pos_label: object) -> list[Scan]:
        reading = self._reading
        is_lenient = reading.from_command or self.has_text
        self._refuse_unreadable(roles)
        roles = {name: self._resolve_scale(name, role) for name, role in roles.items()}
        scans = [convert_cells(s, roles, reading) for s in self._stored_scans(self._opened, roles)]
        scans = unify_dtypes(scans, roles, as_text=is_lenient)
        rows = concat_scans(scans)
        with blaming(self.described()):
            if is_lenient and rows.head(1).collect().is_empty():
                raise InvalidInput("it has no data rows")
            keys = self._keys_in_text(rows, roles)
            scans = [scan.then(list(keys.values())) for scan in scans]
            rows = rows.with_columns(keys.values())
            untyped = {
                name: role
                for name, role in roles.items()
                if name in keys or self._is_only_in_cells(name)
            }
            step = [*infer_dtypes(rows, untyped, reading), *self._dtype_steps(rows, roles)]
            if is_lenient:
                scans, offsets = with_parsed_times(scans, roles, reading.time_format)
                self._parsed_offsets |= offsets
            labels = [name for name, role in roles.items() if role == "label" and is_lenient]
            rows = rows.with_columns(step)
            last = [binary_label(rows, name, pos_label, reading) for name in labels]
            # An expression gets the schema's dtype, so only what has stayed text is cleaned.
            inputs = {name: _CLEANED_AS[r] for name, r in roles.items() if r in _CLEANED_AS}
            last += self._keys_in_text(rows, inputs).values()
        return [scan.then(step).then(last) for scan in scans]

    def _is_only_in_cells(self, name: str) -> bool:
        first = self._opened[0]
        are_parsed = all(isinstance(opened.stored, Parsed) for opened in self._opened)
        return are_parsed and name in first.counts and first.position(name) is not None

    def _keys_in_text(self, rows: pl.LazyFrame, roles: Roles) -> dict[str, pl.Expr]:
        """Return the cleaned keys that some file holds as text cells, or in a folder's name."""
        schema, comma = rows.collect_schema(), self._reading.decimal_comma
        return {
            name: clean_key(rows, name, role, decimal_comma=comma).alias(name)
            for name, role in roles.items()
            if role in KEY_ROLES and schema[name] == pl.String
            if self.has_text or any(opened.position(name) is None for opened in self._opened)
        }

    def _resolve_scale(self, name: str, role: Role) -> Role:
        if role != "scale":
            return role
        scans = [scan.rows() for scan in self._stored_scans(self._opened, {name: role})]
        texts = (rows for rows in scans if rows.collect_schema()[name] in TEXT)
        is_time = any(holds_dates(rows, name, self._reading.time_format) for rows in texts)
        return "time" if is_time else "number"

    def _refuse_unreadable(self, roles: Roles) -> None:
        for name in roles:
            holder = next(opened for opened in self._opened if name in opened.header)
            for opened in self._opened:
                file = opened.stored.file.name
                if name not in opened.header:
                    raise SchemasDiffer(
                        f"the source files' schemas differ: column {name!r} is in "
                        f"{holder.stored.file.name!r} but missing in {file!r}",
                        "write them alike",
                    )
                with blaming(file):
                    position = opened.position(name)
                    if position is not None and opened.stored.dtypes[position] == pl.Object:
                        raise WrongType(f"column {name!r} has a type that Polars cannot hold")

    def _key(self, name: str, files: Sequence[_OpenedFile], *, as_slice: bool) -> pl.Series:
        texts = [opened.key(name) if opened.position(name) is None else None for opened in files]
        return hive.typed(pl.Series(texts, dtype=pl.String), as_slice=as_slice)

    def _stored_scans(self, files: Sequence[_OpenedFile], roles: Roles) -> list[Scan]:
        keys = {
            name: self._key(name, files, as_slice=role in KEY_ROLES)
            for name, role in roles.items()
            if any(opened.position(name) is None for opened in files)
        }

        def layout(index: int) -> object:
            found, positions = files[index].stored, map(files[index].position, roles)
            columns = [p if p is None else found.stored_as(p) for p in positions]
            return (found.file.format, columns) if isinstance(found, Parquet) else index

        scans = []
        for _, group in groupby(range(len(files)), layout):
            members = list(group)
            columns = {
                name: keys[name][members] if (p := files[members[0]].position(name)) is None else p
                for name in roles
            }
            scans.append(Scan([files[index].stored for index in members], columns))
        return scans
