"""Metrics as they are typed: `NAME[:option=value,...]`."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from polars_binmetrics._errors import InvalidInput, blaming
from polars_binmetrics._metrics.request import MetricLike, metric, request, requests


def parse_metrics(texts: Sequence[str]) -> list[MetricLike] | None:
    """A metric given more than once, with different options, is named as it was typed."""
    distinct = list(dict.fromkeys(texts))
    uses = Counter(_name(text) for text in distinct)
    parsed = []
    for text in distinct:
        with blaming(f"--metric {text}"):
            parsed.append(parse_metric(text, named_as_typed=uses[_name(text)] > 1))
    requests(parsed)
    return parsed or None


def parse_metric(text: str, *, named_as_typed: bool) -> MetricLike:
    name, settings = _name(text), text.partition(":")[2]
    if not settings:
        return request(name).name
    options: dict[str, Any] = {}
    for setting in re.split("[,:]", settings):
        option, equals, value = (part.strip() for part in setting.partition("="))
        if not equals or option in options or option == "name":
            raise InvalidInput("write each option once, as NAME:option=value,option=value")
        options[option] = value if option in ("alias", "by") else _typed(value)
    if isinstance(options.get("threshold"), str):
        raise InvalidInput(f"threshold must be a number, got {options['threshold']!r}")
    if named_as_typed:
        options.setdefault("alias", text)
    return metric(name, **options)


def metric_titles(texts: Sequence[str]) -> dict[str, str]:
    """For the terminal: a metric that bears its plain name is shown with its options."""
    parsed = parse_metrics(texts) or []
    names = [request(item).name for item in parsed]
    typed = zip(names, dict.fromkeys(texts), strict=True)
    return {name: text.strip() for name, text in typed if name == _name(text)}


def _name(text: str) -> str:
    return text.partition(":")[0].strip()


def _typed(value: str) -> object:
    for number in (int, float):
        with suppress(ValueError):
            return number(value)
    return {"true": True, "false": False}.get(value.lower(), value)
