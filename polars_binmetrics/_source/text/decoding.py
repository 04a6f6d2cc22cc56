"""From bytes to text."""

from __future__ import annotations

import gzip
import zlib
from collections.abc import Iterator
from pathlib import Path

from polars_binmetrics._errors import UnreadableFile, WrongEncoding
from polars_binmetrics._source.reading import READ_IT_YOURSELF
from polars_binmetrics._source.temporary import writing_temporary
from polars_binmetrics._source.text.grid import ParseRequest

_CHUNK = 2**20


def as_utf8(request: ParseRequest) -> Path:
    """Return a copy of the file in UTF-8 with plain line ends."""
    copy = request.scratch.file(".txt")
    with writing_temporary(), copy.open("w", encoding="utf-8", newline="\n") as target:
        target.writelines(_chunks(request.file.location, request.reading.encoding))
    return copy


def _chunks(path: str, encoding: str | None) -> Iterator[str]:
    opener = gzip.open if path.lower().endswith(".gz") else open
    try:
        with opener(path, "rt", encoding=encoding or "utf-8-sig") as source:
            while chunk := source.read(_CHUNK):
                yield chunk
    except UnicodeError as error:
        raise WrongEncoding(f"it is not {encoding or 'UTF-8'} text", READ_IT_YOURSELF) from error
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise UnreadableFile(f"it cannot be read: {cause}") from error
