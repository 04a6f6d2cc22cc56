"""DuckDB, which splits text, held to the memory limit."""

from __future__ import annotations

import errno
import os
from collections.abc import Mapping
from typing import Any

from polars_binmetrics._errors import InvalidOption
from polars_binmetrics._extras import require
from polars_binmetrics._source.failures import first_line
from polars_binmetrics._source.temporary import writing_temporary
from polars_binmetrics._source.text.grid import ParseRequest

# Its buffers for one file need about this much.
_LEAST_MEMORY = 150_000_000


class Malformed(Exception):
    """DuckDB has found text that breaks its format."""


def run(query: str, parameters: Mapping[str, object], request: ParseRequest) -> list[Any]:
    duckdb = require("duckdb", "cli")
    config = {"temp_directory": str(request.scratch.folder)}
    if (limit := request.reading.memory_limit) is not None:
        config["memory_limit"] = f"{max(limit, _LEAST_MEMORY)}B"
    with writing_temporary():
        try:
            with duckdb.connect(config=config) as connection:
                connection.execute("SET enable_progress_bar = false")
                return list(connection.execute(query, parameters).fetchall())
        except duckdb.InvalidInputException as error:
            raise Malformed(first_line(error).removeprefix("Invalid Input Error: ")) from error
        except duckdb.OutOfMemoryException as error:
            if limit is None:
                raise MemoryError(first_line(error)) from error
            raise InvalidOption.of("memory_limit", "is too small for rows this long") from error
        except duckdb.IOException as error:
            codes = (code for code in errno.errorcode if os.strerror(code) in str(error))
            raise OSError(next(codes, None), first_line(error)) from error
