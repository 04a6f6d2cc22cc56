"""The best threshold against a search of every observed score."""

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import polars_binmetrics as binm
from tests.expressions import oracles
from tests.expressions.calls import CATALOG, SCALARS, call, close, of_kind
from tests.expressions.frames import arrays, frames, sample

SCORE = binm.score("score")
OBJECTIVES = [key for key in of_kind("threshold") if CATALOG[key]["direction"] != "none"]
OBJECTIVES.remove("net_benefit")  # Its threshold is a price too, so it is refused.
LIMITS = st.dictionaries(
    st.sampled_from(["precision", "fpr", "selection_rate", "fnr"]),
    st.sampled_from([0.5, 0.25, 0.75, 0, 1]),
    max_size=1,
)


def brute_force(rows, key, at_least, at_most):
    y, score, w = rows

    def within(cut, limits, sign):
        values = ((oracles.expected(n, *rows, threshold=cut), limit) for n, limit in limits.items())
        return all(v is not None and sign * (v - limit) >= -1e-12 for v, limit in values)

    cuts = [cut for cut in set(score) if within(cut, at_least, 1) and within(cut, at_most, -1)]
    values = {cut: oracles.expected(key, *rows, threshold=cut, **SCALARS[key][1]) for cut in cuts}
    sign = 1 if CATALOG[key]["direction"] == "higher" else -1
    merits = {cut: sign * value for cut, value in values.items() if value is not None}
    if not merits:
        return None
    best = max(cut for cut, merit in merits.items() if merit >= max(merits.values()) - 1e-12)
    cells = dict(zip(("tp", "fp", "fn", "tn"), oracles.cells(y, score >= best, w), strict=True))
    return {"threshold": best, "value": values[best], **cells}


def search(frame, key, weight, at_least, at_most):
    objective = binm.metric(key, **SCALARS[key][1])
    best = SCORE.best_threshold("y", objective, at_least=at_least, at_most=at_most, weight=weight)
    return frame.select(best).item()


@settings(max_examples=50)
@given(frames(), st.sampled_from(OBJECTIVES), st.sampled_from(["w", None]), LIMITS, LIMITS)
def test_equals_brute_force(frame, key, weight, at_least, at_most):
    right = brute_force(arrays(frame, weight), key, at_least, at_most)
    assert search(frame, key, weight, at_least, at_most) == close(right)


@pytest.mark.parametrize("key", OBJECTIVES)
def test_every_objective(key):
    frame = sample(14)
    assert search(frame, key, "w", {}, {}) == close(brute_force(arrays(frame, "w"), key, {}, {}))


def test_values_that_differ_by_rounding_tie_and_the_highest_threshold_wins():
    # Youden's J is 1/3 three times over, as 1/3 - 0, 2/3 - 1/3 and 1 - 2/3.
    frame = pl.DataFrame({"score": [6, 5, 4, 3, 2, 1], "y": [1, 0, 1, 0, 1, 0]})
    assert frame.select(SCORE.best_threshold("y")).item()["threshold"] == 6


def test_a_limit_met_but_for_rounding_qualifies():
    frame = pl.DataFrame({"score": [2] * 10, "y": [1] * 9 + [0]})
    found = search(frame, "recall", 0.1, {"precision": 0.9}, {"precision": 0.9})
    assert found["threshold"] == 2


def test_null_when_nothing_qualifies():
    assert search(sample(), "f1", None, {"recall": 1}, {"fpr": 0}) is None


@pytest.mark.parametrize("dtype", [pl.Float16, pl.Float32, pl.Decimal(6, 3), pl.Float64], ids=str)
def test_passing_the_threshold_back_reproduces_the_value(dtype):
    frame = sample().with_columns(pl.col("other").cast(dtype).alias("score"))
    best = SCORE.best_threshold("y", "mcc")
    found = frame.select(best).item()
    assert frame.select(best).dtypes[0].to_schema()["threshold"] == dtype
    for cut in (found["threshold"], best.struct.field("threshold")):
        assert frame.select(call("mcc", threshold=cut)).item() == found["value"]
