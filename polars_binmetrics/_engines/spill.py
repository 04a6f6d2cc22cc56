"""Pieces on disk: one file each, to which parcels are appended."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from polars_binmetrics._engines.scatter import Parcels, unpacked

_LENGTH_BYTES = 8


@dataclass(frozen=True)
class Spill:
    folder: Path

    def append(self, piece: int, parcel: bytes) -> None:
        with (self.folder / str(piece)).open("ab") as file:
            file.write(len(parcel).to_bytes(_LENGTH_BYTES))
            file.write(parcel)

    def extend(self, parcels: Parcels) -> None:
        for piece, parcel in parcels:
            self.append(piece, parcel)

    def read(self, piece: int) -> pl.DataFrame:
        return unpacked(self._parcels(piece))

    def _parcels(self, piece: int) -> Iterator[bytes]:
        path = self.folder / str(piece)
        if path.exists():
            with path.open("rb") as file:
                while length := file.read(_LENGTH_BYTES):
                    yield file.read(int.from_bytes(length))
