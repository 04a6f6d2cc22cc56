from pathlib import Path

import polars as pl
import pytest

LOCAL_DOORS = ["library", "memory_limit", "command"]
DOORS = [*LOCAL_DOORS, "client", "scheduler"]
# The command on a cluster only joins two other doors, so long lists of cases leave it out.
but_the_scheduler = pytest.mark.parametrize("door", DOORS[:-1], indirect=True)
locally = pytest.mark.parametrize("door", LOCAL_DOORS, indirect=True)

ROWS = pl.DataFrame({"s": [0.75, 0.5, 0.5, 0.0, 0.25], "y": [1, 0, 1, 0, 0], "g": list("aabbb")})
STALE = ROWS.with_columns(s=1 - pl.col("s"))


class Refused(Exception):
    """A door's message for bad input."""


def with_segments(first, second) -> pl.DataFrame:
    return ROWS.with_columns(g=pl.Series([first] * 2 + [second] * 3))


def write(rows: pl.DataFrame, path: str) -> None:
    rows.write_parquet(Path(path), mkdir=True)


def assert_table(table: pl.DataFrame, first: str = "a", second: str = "b") -> None:
    """The Brier scores of ROWS, worked by hand."""
    assert table.select("slice", "n", "value").rows() == [
        ("overall", 5, pytest.approx(0.625 / 5)),
        (f"g={first}", 2, pytest.approx(0.3125 / 2)),
        (f"g={second}", 3, pytest.approx(0.3125 / 3)),
    ]
