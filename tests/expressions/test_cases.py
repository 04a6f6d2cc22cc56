"""Small inputs on which metric libraries go wrong, each with its right value."""

import json
from pathlib import Path

import polars as pl
import pytest

import polars_binmetrics as binm
from tests.expressions.calls import ENGINES, close

CASES = json.loads((Path(__file__).parents[1] / "data" / "cases.json").read_text())
DEFAULT_DTYPES = {"score": "Float64", "y": "Int64", "weight": "Float64"}


def column(name, values, dtype):
    if dtype == "Decimal":
        return pl.Series(name, [None if v is None else str(v) for v in values]).cast(
            pl.Decimal(6, 3)
        )
    if dtype.startswith("Float"):
        values = [None if value is None else float(value) for value in values]
    return pl.Series(name, values, dtype=getattr(pl, dtype))


def frame_of(given):
    dtypes = DEFAULT_DTYPES | given.get("dtypes", {})
    if "blocks" not in given:
        return pl.DataFrame([column(n, given[n], dtypes[n]) for n in dtypes if n in given])
    return pl.concat(
        pl.select(
            pl.repeat(value, rows, dtype=getattr(pl, dtypes[name])).alias(name)
            for name, value in (("score", score), ("y", y), ("weight", given.get("weight_const")))
            if value is not None
        )
        for score, y, rows in given["blocks"]
    )


def expression(case, weight):
    score = binm.score("score")
    if case["metric"] == "delong_var":
        return score.ci("y", weight=weight, weight_kind="frequency").struct.field("se") ** 2
    return getattr(score, case["metric"])("y", weight=weight, **case["options"])


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_case(case):
    frame = frame_of(case["input"])
    query = frame.lazy().select(expression(case, "weight" if "weight" in frame else None))
    tolerance = 1e-6 if pl.Float32 in frame.dtypes else 1e-9
    # The largest cases are about drift in streamed sums, and take seconds.
    for engine in ENGINES if frame.height < 1_000_000 else ["streaming"]:
        if case["expected"] == "error":
            with pytest.raises((pl.exceptions.InvalidOperationError, TypeError), match=r"^.*binm:"):
                query.collect(engine=engine)
        else:
            assert query.collect(engine=engine).item() == close(case["expected"], tolerance)
