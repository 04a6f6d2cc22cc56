"""Parse the values of `--metric`, `--bin`, `--every`, `--reference` and `--time-format`."""

from __future__ import annotations

import re
import warnings
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from itertools import pairwise
from typing import Any

import polars as pl

from polars_binmetrics._binning.calendar import is_duration
from polars_binmetrics._binning.rules import AtEdges, AtQuantiles, BinRule, ByPeriod
from polars_binmetrics._errors import InvalidInput, blaming
from polars_binmetrics._metrics.multiclass import OF_ALL_CLASSES
from polars_binmetrics._metrics.request import MetricLike, metric, request, requests

_MOST_QUANTILES = 100
# With a leading zero, digits are the end of a number that a comma has split, as in 1,000 or 0,05.
_EDGE = re.compile(r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")
_UNITS = "s, m (minutes), h, d, w, mo, q and y"


def parse_metrics(texts: Sequence[str]) -> list[MetricLike] | None:
    """Parse each `--metric`. One given twice, with different options, is named as it was typed."""
    distinct = list(dict.fromkeys(texts))
    uses = Counter(_metric_name(text) for text in distinct)
    parsed = []
    for text in distinct:
        with blaming(f"--metric {text}"):
            parsed.append(parse_metric(text, named_as_typed=uses[_metric_name(text)] > 1))
    requests(parsed)
    return parsed or None


def parse_metric(text: str, *, named_as_typed: bool) -> MetricLike:
    """Parse `NAME[:option=value,...]`."""
    name, settings = _metric_name(text), text.partition(":")[2]
    if not settings and name in OF_ALL_CLASSES:
        return OF_ALL_CLASSES[name]
    if not settings:
        return request(name).name
    options: dict[str, Any] = {}
    for setting in re.split("[,:]", settings):
        option, equals, value = (part.strip() for part in setting.partition("="))
        if not equals or option in options or option == "name":
            raise InvalidInput("write each option once, as NAME:option=value,option=value")
        options[option] = value if option in ("alias", "by") else _option_value(value)
    if isinstance(options.get("threshold"), str):
        raise InvalidInput(f"threshold must be a number, got {options['threshold']!r}")
    if named_as_typed:
        options.setdefault("alias", text)
    return metric(name, **options)


def metric_titles(texts: Sequence[str]) -> dict[str, str]:
    """Return the terminal's titles, which show the options of a metric that has no alias."""
    parsed = parse_metrics(texts) or []
    names = [request(item).name for item in parsed]
    typed = zip(names, dict.fromkeys(texts), strict=True)
    return {name: text.strip() for name, text in typed if name == _metric_name(text)}


def parse_bins(texts: Sequence[str]) -> dict[str, BinRule]:
    """Parse each `COL=RULE`, and return the rules by column."""
    rules: dict[str, BinRule] = {}
    for text in texts:
        with blaming(f"--bin {text}"):
            # A column's name may hold `=`, and a rule never does.
            name, _, typed = text.rpartition("=")
            if not name:
                raise InvalidInput("write COL=RULE, such as date=1mo, amount=q4 or age=30,45,60")
            rule = _bin_rule(typed.strip())
            if rules.setdefault(name, rule) != rule:
                raise InvalidInput(f"{name!r} already has another rule", "keep one")
    return rules


def parse_class_scores(texts: Sequence[str]) -> dict[str, str]:
    """Parse each `NAME=COL`, and return the columns by class."""
    columns: dict[str, str] = {}
    for text in texts:
        with blaming(f"--class-score {text}"):
            # A class such as >=50K may hold `=` too.
            name, _, column = text.rpartition("=")
            if not (name and column):
                raise InvalidInput("write NAME=COL: a class as the label has it, and its column")
            if name in columns or column in columns.values():
                raise InvalidInput("that class or column is given twice")
            columns[name] = column
    return columns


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
        return _checked_duration(text)


def parse_reference(text: str | None) -> tuple[str | int, str | int] | None:
    if text is None:
        return None
    with blaming(f"--reference {text}"):
        try:
            start, end = (_moment(part.strip()) for part in text.split(".."))
        except ValueError:
            raise InvalidInput(
                "write START..END, as ISO dates or times (2025-01-01..2025-04-01) or whole numbers"
            ) from None
    return start, end


def _moment(text: str) -> str | int:
    if re.fullmatch("-?[0-9]+", text):
        return int(text)
    datetime.fromisoformat(text)
    return text


def parse_time_format(text: str | None) -> str | None:
    if text is None:
        return None
    remedy = "use strftime's codes, as in %d/%m/%Y or '%m/%d/%y %I:%M %p'"
    with blaming(f"--time-format {text}"), warnings.catch_warnings():
        warnings.simplefilter("error", pl.exceptions.ChronoFormatWarning)
        if not re.search("%[-_0]?[YyGgFDxcvs+]", text):
            raise InvalidInput("it has no code for the year", remedy)
        # To Python `.%f` is a fraction of a second, and to Polars a count of nanoseconds.
        time_format = text.replace(".%f", "%.f")
        try:
            pl.Series([""]).str.to_datetime(time_format, strict=False)
        except (pl.exceptions.PolarsError, pl.exceptions.ChronoFormatWarning) as error:
            raise InvalidInput(str(error).partition("\n")[0].rstrip("."), remedy) from error
        return time_format


def _metric_name(text: str) -> str:
    return text.partition(":")[0].strip()


def _option_value(value: str) -> object:
    for number in (int, float):
        with suppress(ValueError):
            return number(value)
    return {"true": True, "false": False}.get(value.lower(), value)


def _bin_rule(text: str) -> BinRule:
    if re.fullmatch("q[0-9]{1,18}", text):
        if not 2 <= int(text[1:]) <= _MOST_QUANTILES:
            raise InvalidInput(f"quantiles run from q2 to q{_MOST_QUANTILES}")
        return AtQuantiles(int(text[1:]))
    if is_duration(text) and not re.search("[mun]s", text):
        return ByPeriod(_checked_duration(text))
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


def _checked_duration(duration: str) -> str:
    try:
        pl.Series([datetime(2000, 1, 1)]).dt.truncate(duration).dt.offset_by(duration).to_list()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, ValueError) as error:
        raise InvalidInput(
            "this duration gives no periods", "use a single unit, as in 6w or 18mo"
        ) from error
    return duration


def parse_separator(text: str | None) -> str | None:
    return "\t" if text == "\\t" else text
