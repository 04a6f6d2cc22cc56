"""Pieces on disk: one file each, to which parcels are appended."""

from __future__ import annotations

import errno
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from polars_binmetrics._audit.pieces.scatter import unpacked

_LENGTH_BYTES = 8


@dataclass(frozen=True)
class Spill:
    folder: Path

    def append(self, piece: int, parcel: bytes) -> None:
        with (self.folder / str(piece)).open("ab") as file:
            file.write(len(parcel).to_bytes(_LENGTH_BYTES))
            file.write(parcel)

    def read(self, piece: int) -> pl.DataFrame:
        return unpacked(self._parcels(piece))

    def _parcels(self, piece: int) -> Iterator[bytes]:
        path = self.folder / str(piece)
        if path.exists():
            with path.open("rb") as file:
                while length := file.read(_LENGTH_BYTES):
                    yield file.read(int.from_bytes(length))


@contextmanager
def temporary_spill() -> Iterator[Spill]:
    try:
        with tempfile.TemporaryDirectory(prefix="binm-") as folder:
            yield Spill(Path(folder))
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise OSError(
            error.errno,
            f"binm: the disk of the temporary folder {tempfile.gettempdir()!r} is full "
            f"({error.strerror}); free some space, or set TMPDIR to a folder on a larger disk",
        ) from error
