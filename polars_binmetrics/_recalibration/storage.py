"""Write a recalibration as JSON, and read it back. docs/recalibration.md describes the format."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from math import isfinite
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from polars_binmetrics._errors import UnreadableFile
from polars_binmetrics._recalibration.formula import Curve, Formula, Rule
from polars_binmetrics._recalibration.inputs import inner_dtype
from polars_binmetrics._residuals.predicates import (
    Bound,
    Contains,
    Equals,
    InRange,
    IsMissing,
    Predicate,
)
from polars_binmetrics._residuals.scales import LogOdds, NormalScores, ScoreScale
from polars_binmetrics._source import naming_read_failures

FORMAT = 1
LARGEST_FILE = 10_000_000
VALIDATION = pl.Schema(
    {"metric": pl.String}
    | dict.fromkeys(("before", "after", "difference", "ci_low", "ci_high"), pl.Float64)
)
_DTYPES: dict[str, Any] = {
    dtype.__name__: dtype
    for dtype in (
        pl.Int64,
        pl.Float32,
        pl.Float64,
        pl.String,
        pl.Boolean,
        pl.Date,
        pl.Time,
        pl.Datetime,
        pl.Duration,
    )
}


class Contents(NamedTuple):
    score: str
    dtypes: Mapping[str, pl.DataType]
    """These are of the columns that the rules read."""
    formula: Formula
    validation: pl.DataFrame


def as_json(contents: Contents) -> str:
    formula = contents.formula
    scale: dict[str, Any] = vars(formula.scale)
    kind = "log odds" if isinstance(formula.scale, LogOdds) else "normal scores"
    document = {
        "format": FORMAT,
        "score": contents.score,
        "scale": {"kind": kind, **scale},
        "curve": formula.curve._asdict(),
        "columns": {name: _of_dtype(dtype) for name, dtype in contents.dtypes.items()},
        "rules": [
            rule._asdict()
            | {"conditions": [{"column": c, **_of_test(t)} for c, t in rule.conditions]}
            for rule in formula.rules
        ],
        "validation": contents.validation.to_dicts(),
    }
    return json.dumps(document | {"sha256": _checksum(document)}, indent=2, allow_nan=False) + "\n"


def read(path: Path) -> Contents:
    """Read a saved recalibration. Nothing in it is run, and its SQL is written anew."""
    name, remedy = str(path), "use a file as save wrote it, or fit the recalibration again"
    if path.is_dir():
        raise UnreadableFile.of(name, "is a folder, and no saved recalibration")
    with naming_read_failures(), path.open("rb") as file:
        text = file.read(LARGEST_FILE + 1)
    if len(text) > LARGEST_FILE:
        raise UnreadableFile.of(name, f"is over {LARGEST_FILE:,} bytes, so it is no recalibration")
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UnreadableFile.of(name, f"is not whole JSON ({error})", remedy) from None
    version = document.get("format") if isinstance(document, dict) else None
    if type(version) is not int or version < 1:
        raise UnreadableFile.of(name, "is no recalibration: it has no format number", remedy)
    if version > FORMAT:
        complaint = f"has format {version}, which is newer than this version's format {FORMAT}"
        raise UnreadableFile.of(name, complaint, "upgrade polars-binmetrics")
    if document.pop("sha256", None) != _checksum(document):
        raise UnreadableFile.of(name, "was edited or damaged: its checksum does not match", remedy)
    try:
        return _contents(document)
    except (LookupError, TypeError, ValueError, AttributeError, pl.exceptions.PolarsError) as error:
        raise UnreadableFile.of(name, f"is damaged ({error!r})", remedy) from None


def _checksum(document: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()


def _of_dtype(dtype: pl.DataType) -> dict[str, Any]:
    if isinstance(dtype, pl.List):
        return {"list of": _of_dtype(inner_dtype(dtype))}
    options = {
        name: getattr(dtype, name) for name in ("time_unit", "time_zone") if hasattr(dtype, name)
    }
    return {"dtype": dtype.base_type().__name__, **options}


def _of_test(test: Predicate) -> dict[str, Any]:
    def text(value: pl.Series) -> Any:
        return value.to_physical().cast(pl.String)[0]

    if isinstance(test, InRange):
        sides = ((">", test.low), ("<", test.high))
        return {sign + "=" * bound.is_included: text(bound.value) for sign, bound in sides if bound}
    if isinstance(test, IsMissing):
        return {"is missing": True}
    return {
        "=" if isinstance(test, Equals) else "has" if test.is_held else "lacks": text(test.value)
    }


def _contents(document: Mapping[str, Any]) -> Contents:
    dtypes = {name: _dtype(own) for name, own in document["columns"].items()}
    rules = [
        Rule(
            [(own["column"], _test(own, dtypes[own["column"]])) for own in rule["conditions"]],
            *_numbers([rule["intercept"], rule["slope"], rule["n"]]),
        )
        for rule in document["rules"]
    ]
    curve = document["curve"]
    intercept, slope = _numbers([curve["intercept"], curve["slope"]])
    spline = Curve(
        intercept, slope, _numbers(curve["knots"]), _numbers(curve["bends"]), _numbers(curve["n"])
    )
    formula = Formula(_scale(document["scale"]), spline, rules)
    validation = pl.DataFrame(document["validation"], VALIDATION)
    return Contents(str(document["score"]), dtypes, formula, validation)


def _numbers(values: Any) -> tuple[float, ...]:
    if not all(map(isfinite, found := tuple(map(float, values)))):
        raise ValueError("a number is not finite")
    return found


def _scale(scale: Mapping[str, Any]) -> ScoreScale:
    if scale["kind"] == "log odds":
        low, high = _numbers(scale["floors"])
        return LogOdds((low, high))
    return NormalScores(_numbers(scale["knots"]), _numbers(scale["heights"]))


def _dtype(given: Mapping[str, Any]) -> pl.DataType:
    if "list of" in given:
        return pl.List(_dtype(given["list of"]))
    options = dict(given)
    found: pl.DataType = _DTYPES[options.pop("dtype")](**options)
    return found


def _test(given: Mapping[str, Any], dtype: pl.DataType) -> Predicate:
    def value(key: str) -> pl.Series:
        own = pl.Series(dtype=dtype.inner if isinstance(dtype, pl.List) else dtype)
        text = pl.Series([given[key]], dtype=pl.String)
        return (
            text == "true"
            if own.dtype == pl.Boolean
            else text.cast(own.to_physical().dtype).cast(own.dtype)
        )

    def bound(sign: str) -> Bound | None:
        keys = (key for key in (sign, sign + "=") if key in given)
        return next((Bound(value(key), key != sign) for key in keys), None)

    if "is missing" in given:
        return IsMissing(dtype.is_float())
    if "=" in given:
        return Equals(value("="))
    if isinstance(dtype, pl.List):
        return Contains(value("has" if "has" in given else "lacks"), "has" in given)
    return InRange(bound(">"), bound("<"), dtype.is_float())
