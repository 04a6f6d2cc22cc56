"""NDJSON files, with every value as text: a key may hold a number here and "NA" there."""

from __future__ import annotations

import glob

import polars as pl

from polars_binmetrics._errors import InvalidInput, MissingColumns, UnreadableFile
from polars_binmetrics._source.text import duck
from polars_binmetrics._source.text.decoding import as_utf8
from polars_binmetrics._source.text.grid import ParseRequest, TextTable

_OBJECTS = "read_ndjson_objects($path, hive_partitioning = false)"
_KEYS = f"""
    SELECT keys FROM (
        SELECT DISTINCT if(json_type(json) = 'OBJECT', json_keys(json), NULL) AS keys
        FROM {_OBJECTS}
    ) ORDER BY len(keys) DESC, keys
"""


def read_ndjson(request: ParseRequest) -> TextTable:
    text, cells = as_utf8(request), request.scratch.file(".parquet")
    path = {"path": glob.escape(str(text))}
    try:
        layouts = [keys for (keys,) in duck.run(_KEYS, path, request)]
    except duck.Malformed as error:
        raise _not_ndjson(str(error).replace(f' in file "{text}",', "")) from error
    if None in layouts:
        raise _not_ndjson("a line holds something else")
    header = list(dict.fromkeys(key for keys in layouts for key in keys))
    if not header:
        raise InvalidInput("it is empty")
    if cause := request.missing(header):
        raise MissingColumns(cause)
    columns = request.columns(header)
    pointers = ["/" + header[i].replace("~", "~0").replace("/", "~1") for i in columns]
    values = ", ".join(f'cells[{i + 1}] AS "{i}"' for i in range(len(columns)))
    query = f"""
        COPY (SELECT {values} FROM (
            SELECT json_extract_string(json, $pointers) AS cells FROM {_OBJECTS}
        )) TO $cells (FORMAT parquet)
    """
    duck.run(query, {**path, "pointers": pointers, "cells": str(cells)}, request)
    rows = pl.scan_parquet(cells, glob=False, hive_partitioning=False)
    return TextTable(list(columns.values()), rows)


def _not_ndjson(cause: str) -> UnreadableFile:
    return UnreadableFile(f"it is not NDJSON, which has one JSON object on each line ({cause})")
