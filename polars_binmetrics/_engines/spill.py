"""Keep partitions and staged batches in temporary files."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import polars as pl

from polars_binmetrics._engines.scatter import ShuffleBlocks, read_blocks
from polars_binmetrics._source import Scratch, writing_temporary
from polars_binmetrics._study.staged import Found, Item, Staged

_LENGTH_BYTES = 8


@dataclass(frozen=True)
class Spill:
    """Each partition is one file, to which shuffle blocks are appended."""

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


class OnDisk(Staged[Item]):
    """Staged items, of which one at a time is in memory."""

    def __init__(self, items: Iterable[Item]) -> None:
        self._scratch, self._paths = Scratch(), []
        for item in items:
            path = self._scratch.file(".pickle")
            with writing_temporary():
                path.write_bytes(pickle.dumps(item, pickle.HIGHEST_PROTOCOL))
            self._paths.append(path)

    def map(self, function: Callable[[Item], Found]) -> Staged[Found]:
        return OnDisk(self._mapped(function))

    def gather(
        self, read: Callable[[Item], Found], merge: Callable[[Sequence[Found]], Found]
    ) -> Found:
        return reduce(lambda *two: merge(two), self._mapped(read))

    def _mapped(self, function: Callable[[Item], Found]) -> Iterator[Found]:
        return (function(pickle.loads(path.read_bytes())) for path in self._paths)
