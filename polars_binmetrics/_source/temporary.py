"""Temporary files that are removed however the work ends.

Their paths may look like patterns or partitions (`tmp[1]`, `job=7`), so read them with
`glob=False` and `hive_partitioning=False`.
"""

from __future__ import annotations

import errno
import shutil
import tempfile
import uuid
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

import polars as pl

from polars_binmetrics._errors import FailedWrite
from polars_binmetrics._source.failures import writing

TEMPORARY_REMEDY = "free some space, or set TMPDIR to a folder on a larger disk"
_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_in_use: set[Path] = set()


@contextmanager
def temporary(path: Path) -> Iterator[Path]:
    """Remove whatever is at `path` at the end of the block, or in `remove_temporaries`."""
    _in_use.add(path)
    try:
        yield path
    finally:
        _remove(path)
        _in_use.discard(path)


@contextmanager
def temporary_folder() -> Iterator[Path]:
    """Yield a new folder under TMPDIR. If its disk fills up, the error says so."""
    with writing_temporary():
        folder = Path(tempfile.mkdtemp(prefix="binm-")).absolute()
    with temporary(folder):
        try:
            yield folder
        except OSError as error:
            if isinstance(error, FailedWrite) or error.errno not in _FULL:
                raise
            raise FailedWrite(
                error.errno,
                f"the disk of the temporary folder {str(folder.parent)!r} is full "
                f"({error.strerror}); {TEMPORARY_REMEDY}",
            ) from error


def remove_temporaries() -> None:
    """Remove them all for a signal handler, which ends the process without leaving any block."""
    for path in list(_in_use):
        # Once it is renamed, other threads can add no file to a folder.
        with suppress(OSError):
            _remove(path.rename(path.with_name(f"{path.name}.gone")))


def writing_temporary() -> AbstractContextManager[None]:
    return writing(f"in the temporary folder {tempfile.gettempdir()}", TEMPORARY_REMEDY)


class Scratch:
    """This temporary folder lasts as long as the object does."""

    def __init__(self) -> None:
        stack = ExitStack()
        self.folder = stack.enter_context(temporary_folder())
        weakref.finalize(self, stack.close)

    def file(self, suffix: str) -> Path:
        return self.folder / f"{uuid.uuid4().hex}{suffix}"


def computed_once(rows: pl.LazyFrame) -> pl.LazyFrame:
    """Return a scan of the rows from a temporary file that lasts while some query holds it.

    The file is scanned by its name, because on Windows Polars reads an open file into memory.
    """
    scratch = Scratch()
    path = scratch.file(".parquet")
    with writing_temporary():
        rows.sink_parquet(path, compression="lz4")

    def keep(column: pl.Series, _: Scratch = scratch) -> pl.Series:
        return column

    # The plan holds this callback and so the folder, but the optimiser drops the unused column.
    owner = pl.nth(0).map_batches(keep, pl.self_dtype(), is_elementwise=True)
    scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
    return scan.with_columns(owner.alias(path.name)).drop(path.name)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        with suppress(OSError):
            path.unlink()
