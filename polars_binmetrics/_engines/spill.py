"""Pieces on disk: one file each, to which parcels are appended."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from polars_binmetrics._engines.scatter import ShuffleBlocks, unpacked

_LENGTH_BYTES = 8


@dataclass(frozen=True)
class Spill:
    folder: Path

    def append(self, partition: int, shuffle_block: bytes) -> None:
        with (self.folder / str(partition)).open("ab") as file:
            file.write(len(shuffle_block).to_bytes(_LENGTH_BYTES))
            file.write(shuffle_block)

    def extend(self, shuffle_blocks: ShuffleBlocks) -> None:
        for partition, shuffle_block in shuffle_blocks:
            self.append(partition, shuffle_block)

    def read(self, partition: int) -> pl.DataFrame:
        return unpacked(self._shuffle_blocks(partition))

    def _shuffle_blocks(self, partition: int) -> Iterator[bytes]:
        path = self.folder / str(partition)
        if path.exists():
            with path.open("rb") as file:
                while length := file.read(_LENGTH_BYTES):
                    yield file.read(int.from_bytes(length))
