"""Turn a memory limit into the number of rows that are worked on at once."""

from __future__ import annotations

import re
from dataclasses import dataclass
from numbers import Integral

from polars_binmetrics._errors import InvalidOption, WrongType

_UNITS = {
    "b": 1,
    **{f"{prefix}b": 1000**power for power, prefix in enumerate("kmgt", 1)},
    **{f"{prefix}ib": 1024**power for power, prefix in enumerate("kmgt", 1)},
}
_SIZE = re.compile(r"\s*(\d+\.?\d*|\.\d+)\s*([a-z]*)\s*")
_SMALLEST_LIMIT = 1000

# A row at the peak of a sweep, with room for a range half as large again as was planned.
_PARTITION_ROW_BYTES = 240
_WEIGHT_SUM_BYTES = 80
_SLICING_BYTES = 12
# A batch shares the limit with the batches that Polars reads ahead.
_BATCH_COLUMN_BYTES = 128
_TERM_BYTES = 16
# Below these sizes the memory saved is far less than Polars' own.
_MIN_PARTITION_ROWS = 1000
_MIN_BATCH_ROWS = 50_000
# Smaller shares would cut the rows into too many small shuffle blocks.
_MIN_THREAD_BYTES = 100_000_000
# Polars indexes a frame's rows with 32 bits.
_MAX_ROWS = 2**30


def limit_in_bytes(limit: object) -> int:
    wanted = "a size such as '1GB' or '512MiB', or a whole number of bytes"
    if isinstance(limit, str):
        size = _SIZE.fullmatch(limit.lower())
        if size is None or (unit := size[2] or "b") not in _UNITS:
            raise InvalidOption.of("memory_limit", f"must be {wanted}; got {limit!r}")
        count = int(float(size[1]) * _UNITS[unit])
    elif isinstance(limit, Integral) and not isinstance(limit, bool):
        count = int(limit)
    else:
        raise WrongType(f"memory_limit must be {wanted}; got {limit!r}")
    if count < _SMALLEST_LIMIT:
        raise InvalidOption.of(
            "memory_limit",
            f"{limit!r} is {count} bytes, too little to work in",
            "give a size with its unit, such as '1GB'",
        )
    return count


@dataclass(frozen=True)
class Budget:
    threads: int
    """This many batches, or partitions, are worked on at once."""
    batch_rows: int
    partition_rows: int
    """A partition has this many rows on average."""

    @classmethod
    def of(
        cls,
        limit: int,
        threads: int,
        *,
        columns: int,
        terms: int = 0,
        weight_sums: int = 0,
        slicings: int = 0,
    ) -> Budget:
        threads = max(min(threads, limit // _MIN_THREAD_BYTES), 1)
        batch_row = _BATCH_COLUMN_BYTES * columns + _TERM_BYTES * terms + _SLICING_BYTES * slicings
        partition_row = (
            _PARTITION_ROW_BYTES + _WEIGHT_SUM_BYTES * weight_sums + _SLICING_BYTES * slicings
        )
        return cls(
            threads,
            min(max(limit // threads // batch_row, _MIN_BATCH_ROWS), _MAX_ROWS),
            min(max(limit // threads // partition_row, _MIN_PARTITION_ROWS), _MAX_ROWS),
        )
