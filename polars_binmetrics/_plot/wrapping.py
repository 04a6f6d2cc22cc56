"""Long names on several lines, where Vega would cut them short."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import polars as pl

_LINE = ".{1,36}(?: |$)|.{36}"
LINES = rf"split(trim(replace(datum.label, regexp('{_LINE}', 'gu'), '$&\n')), '\n')"
LABEL: dict[str, Any] = {"labelLimit": 0, "labelExpr": LINES}
"""For an axis, a legend or a header."""


def most_lines(names: Iterable[str]) -> int:
    return max(pl.Series(list(names), dtype=pl.String).str.count_matches(_LINE), default=1)
