"""Every scalar metric against scikit-learn, or against its definition."""

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import polars_binmetrics as binm
from tests.expressions import oracles
from tests.expressions.calls import BINARY, CATALOG, SCALARS, calls, close, of_kind, row, scalars
from tests.expressions.frames import WHOLE_WEIGHTS, arrays, frames, sample

WEIGHT = st.sampled_from(["w", None])


def right_values(frame, keys, weight=None, **shared):
    rows = arrays(frame, weight)
    return {k: oracles.expected(SCALARS[k][0], *rows, **SCALARS[k][1], **shared) for k in keys}


def test_every_metric_has_an_oracle():
    assert {*oracles.AT_THRESHOLD, *oracles.OF_SCORES} == set(CATALOG)


def test_every_method_is_called():
    methods = {name for name in dir(binm.score("score")) if not name.startswith("_")}
    called = {method for method, _ in BINARY.values()}
    assert methods == called | {"multiclass_accuracy", "multiclass_log_loss", "one_vs_rest"}


@given(frames(), WEIGHT)
def test_methods_equal_their_oracles(frame, weight):
    # Quantiles have a definition to test against only for whole weights.
    keys = [key for key in SCALARS if not (weight and key == "quantile_ece")]
    assert row(frame, calls(keys, weight=weight)) == close(right_values(frame, keys, weight))


@pytest.mark.parametrize("weight", [None, "w"])
def test_metrics_in_one_call_equal_their_oracles(weight):
    frame = sample(200)
    assert scalars(frame, weight=weight) == close(right_values(frame, SCALARS, weight))


@pytest.mark.parametrize(
    "rows",
    [
        {"score": [0.2, 0.7, 0.7], "y": [0, 0, 0]},
        {"score": [0.2, 0.7, 0.7], "y": [1, 1, 1]},
        {"score": [0.0, 0.0, 0.0], "y": [0, 1, 0]},
        {"score": [1.0, 1.0, 0.9], "y": [0, 1, 0]},
        {"score": [0.1], "y": [0]},
        {"score": [0.9], "y": [1]},
        {"score": [None, 0.9], "y": [1, None]},
    ],
    ids=str,
)
def test_degenerate_groups_are_null_exactly_where_undefined(rows):
    frame = pl.DataFrame(rows)
    right = close(right_values(frame, SCALARS))
    assert row(frame, calls(SCALARS)) == right
    assert scalars(frame, weight=1) == right


@settings(max_examples=10)
@given(frames(), WEIGHT, st.integers(-1, 11))
def test_given_threshold(frame, weight, tenths):
    keys, shared = of_kind("threshold"), {"weight": weight, "threshold": tenths / 10}
    if not 0 <= tenths < 10:
        keys.remove("net_benefit")  # It refuses a threshold that is no risk.
    assert scalars(frame, keys, **shared) == close(right_values(frame, keys, **shared))
    y, score, w = arrays(frame, weight)
    cells = row(frame, calls(["confusion_matrix"], **shared))["confusion_matrix"]
    assert list(cells) == ["tp", "fp", "fn", "tn"]
    assert list(cells.values()) == close(oracles.cells(y, score >= tenths / 10, w))


def _options(**strategies):
    return st.fixed_dictionaries(strategies)


_TENTHS = st.integers(1, 10).map(lambda tenths: tenths / 10)
_CUTS = _options(k=st.integers(1, 40) | st.floats(0.1, 5)) | _options(fraction=_TENTHS)
OPTIONS = {
    "f_beta": _options(beta=st.floats(0.01, 100)),
    "partial_auc": st.builds(
        lambda high, share, flag: {"max_fpr": high, "min_fpr": high * share, "standardize": flag},
        _TENTHS,
        st.sampled_from([0, 0.25, 0.5]),
        st.booleans(),
    ),
    "keras_auc": _options(curve=st.sampled_from(["ROC", "PR"]), num_thresholds=st.integers(2, 21)),
    "precision_at_top": _CUTS,
    "recall_at_top": _CUTS,
    "lift_at_top": _CUTS,
    "log_loss": _options(eps=st.floats(1e-12, 0.4)),
    "ece": _options(bins=st.integers(1, 40), strategy=st.sampled_from(["uniform", "quantile"])),
}


@given(frames(WHOLE_WEIGHTS), WEIGHT, st.fixed_dictionaries(OPTIONS))
def test_options(frame, weight, options):
    rows, score = arrays(frame, weight), binm.score("score")
    found = row(frame, (getattr(score, n)("y", weight=weight, **o) for n, o in options.items()))
    right = {f"score_{n}": oracles.expected(n, *rows, **o) for n, o in options.items()}
    assert found == close(right)


def test_log_loss_without_clipping_is_infinite_only_for_rows_that_count():
    frame = pl.DataFrame({"score": [0.0, 1.0], "y": [1, 1], "w": [0, 1]})
    loss = binm.score("score").log_loss
    assert frame.select(loss("y", eps=0)).item() == float("inf")
    assert frame.select(loss("y", eps=0, weight="w")).item() == 0
