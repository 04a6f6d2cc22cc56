"""Keep partitions on disk, in one file each, to which shuffle blocks are appended."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from polars_binmetrics._engines.scatter import ShuffleBlocks, read_blocks

_LENGTH_BYTES = 8


@dataclass(frozen=True)
class Spill:
    folder: Path

    def append(self, partition: int, block: bytes) -> None:
        with (self.folder / str(partition)).open("ab") as file:
            file.write(len(block).to_bytes(_LENGTH_BYTES))
            file.write(block)

    def extend(self, blocks: ShuffleBlocks) -> None:
        for partition, block in blocks:
            self.append(partition, block)

    def read(self, partition: int) -> pl.DataFrame:
        return read_blocks(self._blocks(partition))

    def _blocks(self, partition: int) -> Iterator[bytes]:
        path = self.folder / str(partition)
        if path.exists():
            with path.open("rb") as file:
                while length := file.read(_LENGTH_BYTES):
                    yield file.read(int.from_bytes(length))
