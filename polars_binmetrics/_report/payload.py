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
    if isinstance(values, pl.Series) and not values.dtype.is_float():
        return values.to_list()
    # A page has hundreds of short columns, and each Polars call on one would cost more than this.
    numbers = np.asarray(values)
    if numbers.dtype.kind != "f":
        return list(numbers.tolist())
    numbers = numbers.astype(np.float64).clip(-sys.float_info.max, sys.float_info.max)
    is_whole = numbers == np.floor(numbers)
    if is_whole.all() and (np.abs(numbers) < 2**53).all():
        return list(numbers.astype(np.int64).tolist())
    with np.errstate(all="ignore"):
        decimals = np.clip(_DIGITS - 1 - np.floor(np.log10(np.abs(numbers))), _DECIMALS, None)
        rounded = np.rint(numbers * 10**decimals) / 10**decimals
    kept = np.where(is_whole | ~np.isfinite(rounded), numbers, rounded)
    return pl.Series(kept, nan_to_null=True).to_list()
