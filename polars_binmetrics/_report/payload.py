"""The page's data as gzipped JSON in Base64: small, and with no character that HTML could read."""

from __future__ import annotations

import base64
import gzip
import json
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

# A float keeps whichever of these is more: the page adds weights up, and shows two decimals.
_DIGITS, _DECIMALS = 9, 5


def packed(data: Mapping[str, Any]) -> str:
    """Encode the data. Series and arrays become lists."""
    text = json.dumps(data, default=_listed, allow_nan=False, separators=(",", ":"))
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=4, mtime=0)).decode()


def _listed(values: Any) -> list[Any]:
    """Round all but whole numbers. JSON has no infinity, so the largest float stands for it."""
    column = pl.Series(values) if isinstance(values, np.ndarray) else values
    if column.dtype.is_float():
        column = column.fill_nan(None).clip(-sys.float_info.max, sys.float_info.max)
        is_whole = column == column.floor()
        if is_whole.all() and (column.abs() < 2**53).all():
            column = column.cast(pl.Int64)
        else:
            is_large = column.abs() >= 10 ** (_DIGITS - _DECIMALS)
            rounded = column.round(_DECIMALS).zip_with(is_large, column.round_sig_figs(_DIGITS))
            column = column.zip_with(is_whole, rounded)
    listed: list[Any] = column.to_list()
    return listed
