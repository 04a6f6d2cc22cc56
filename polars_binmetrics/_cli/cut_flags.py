"""Bins and periods as they are typed: `--bin COL=RULE` and `--every DURATION`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from itertools import pairwise

import polars as pl

from polars_binmetrics._binning.calendar import is_duration
from polars_binmetrics._binning.rules import AtEdges, AtQuantiles, BinRule, ByPeriod
from polars_binmetrics._errors import InvalidInput, blaming

_MOST_QUANTILES = 100
# With a leading zero, digits are the end of a number that a comma has split, as in 1,000 or 0,05.
_EDGE = re.compile(r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")
_UNITS = "s, m (minutes), h, d, w, mo, q and y"


def parse_bins(texts: Sequence[str]) -> dict[str, BinRule]:
    rules: dict[str, BinRule] = {}
    for text in texts:
        with blaming(f"--bin {text}"):
            # A column's name may hold `=`, and a rule never does.
            name, _, typed = text.rpartition("=")
            if not name:
                raise InvalidInput("write COL=RULE, such as date=1mo, amount=q4 or age=30,45,60")
            rule = _rule(typed.strip())
            if rules.setdefault(name, rule) != rule:
                raise InvalidInput(f"{name!r} already has another rule", "keep one")
    return rules


def parse_every(text: str | None) -> str | int | None:
    if text is None:
        return None
    with blaming(f"--every {text}"):
        if re.fullmatch("[1-9][0-9]{0,17}", text):
            return int(text)
        if not is_duration(text):
            raise InvalidInput(
                "write a duration such as 1w, or a positive whole number if the times are whole "
                f"numbers. The units are {_UNITS}"
            )
        return _usable(text)


def _rule(text: str) -> BinRule:
    if re.fullmatch("q[0-9]{1,18}", text):
        if not 2 <= int(text[1:]) <= _MOST_QUANTILES:
            raise InvalidInput(f"quantiles run from q2 to q{_MOST_QUANTILES}")
        return AtQuantiles(int(text[1:]))
    if is_duration(text) and not re.search("[mun]s", text):
        return ByPeriod(_usable(text))
    parts = [part.strip() for part in text.split(",")]
    if all(map(_EDGE.fullmatch, parts)):
        edges = tuple(map(Decimal, parts))
        if all(low < high for low, high in pairwise(edges)):
            return AtEdges(edges)
    if len(parts) > 1:
        raise InvalidInput(
            "edges must be ascending numbers, such as 0.5,30,1000",
            "a comma always parts two edges, also with --decimal-comma",
        )
    raise InvalidInput(
        f"a rule is quantiles (q4), edges (30,45,60) or a duration (1mo), whose units are {_UNITS}"
    )


def _usable(duration: str) -> str:
    try:
        pl.Series([datetime(2000, 1, 1)]).dt.truncate(duration).dt.offset_by(duration).to_list()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, ValueError) as error:
        raise InvalidInput(
            "this duration gives no periods", "use a single unit, as in 6w or 18mo"
        ) from error
    return duration
