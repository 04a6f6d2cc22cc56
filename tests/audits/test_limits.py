"""Calls that ask for too much are told so at once, and briefly."""

import re

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_binmetrics as binm
from polars_binmetrics._inference import average_precision
from polars_binmetrics._kernel.totals import RankedCounts
from tests.audits.samples import predictions

MANY = [f"v{index:02}" for index in range(40)]


def test_an_id_as_a_slice_is_called_out_first_and_its_slices_are_not_resampled(monkeypatch):
    frame, resampled_groups, original = (
        predictions(3000).with_row_index("id"),
        [],
        RankedCounts.__init__,
    )

    def recorded(self, rows, factors=None):
        if factors is not None:
            assert len(notes) == 1
            resampled_groups.append(len(rows.offsets) - 1)
        original(self, rows, factors)

    monkeypatch.setattr(RankedCounts, "__init__", recorded)
    monkeypatch.setattr(average_precision, "MANY_POSITIVES", float("inf"))
    options = {"metrics": ["average_precision"], "confidence": 0.95, "resamples": 100}
    with pytest.warns(
        UserWarning, match="3,000 of the 3,000 slices of 'id' are too small"
    ) as notes:
        found = binm.evaluate(frame, "new", "y", slices=["id"], **options)
    assert set(resampled_groups) == {1}
    assert found["ci_low"].is_not_null().arg_true().to_list() == [0]


def test_too_many_crosses_are_refused_with_their_count_before_a_read():
    def unreadable(batch):
        raise AssertionError("the rows were read")

    wide = predictions().with_columns(pl.col("h").alias(name) for name in MANY)
    frame = wide.lazy().map_batches(unreadable, projection_pushdown=False, slice_pushdown=False)
    with pytest.raises(ValueError, match="40 columns at depth 3 give 10,660 crosses"):
        binm.worst_slices(frame, "new", "y", features=MANY, depth=3)


@pytest.mark.parametrize(
    "options",
    [
        {"label": "text"},
        {"label": "text", "pos_label": "absent"},
        {"label": pl.col("text").cast(pl.Enum(MANY)).sort().first(), "pos_label": "absent"},
        {"slices": ["text"], "reference": {"text": "absent"}},
        {"slices": MANY, "reference": {"absent": 1}},
        {"slices": ["absent"]},
        {"slices": [f"{name} absent" for name in MANY]},
        {"score": MANY, "threshold": {"new": 0.5}},
        {"threshold": dict.fromkeys(MANY, 0.5)},
    ],
    ids=lambda options: " ".join(options),
)
def test_no_message_lists_more_than_ten_values(options):
    frame = predictions(80).with_columns(
        *(pl.col("new").alias(name) for name in MANY), text=pl.Series(MANY * 2)
    )
    with pytest.raises(ValueError, match="binm:") as caught:
        binm.gaps(frame, **{"score": "new", "label": "y", "slices": ["g"]} | options)
    for listing in re.split(r"[.;] ", str(caught.value)):
        assert len(set(re.findall(r"v\d\d", listing))) <= 10


@pytest.mark.parametrize(
    ("audit", "weight", "kind", "message"),
    [
        (binm.gaps, 1e200, "frequency", r"frequency weight 'w' adds up to 1e\+202"),
        (binm.evaluate, 2**62, "frequency", r"frequency weights add up to 4.52e\+20"),
    ],
)
def test_weights_that_would_overflow_are_named(audit, weight, kind, message):
    frame = predictions(100).with_columns(w=weight)
    with pytest.raises(ValueError, match=message):
        audit(frame, "new", "y", slices=["g"], weight="w", weight_kind=kind)


@pytest.mark.parametrize("weight", [1e-200, 1e200])
@pytest.mark.parametrize("audit", [binm.evaluate, binm.gaps, binm.diagnose])
def test_extreme_sampling_weights_are_rescaled_with_a_warning(audit, weight):
    frame = binm.demo_data(3000).with_columns(pl.col("boosted") ** 2)
    options = {"slices": ["channel"], "weight": "w", "weight_kind": "sampling"}
    plain = audit(frame.with_columns(w=1.0), "boosted", "y", **options)
    with pytest.warns(UserWarning, match=re.escape(f"largest sampling weight 'w' is {weight:g}")):
        found = audit(frame.with_columns(w=weight), "boosted", "y", **options)
    assert plain.height > 0
    assert_frame_equal(found, plain)


def test_extreme_sampling_weights_are_refused_for_a_metric_in_their_units():
    frame, metric = predictions(100).with_columns(w=1e200), binm.metric("precision_at_top", k=10)
    with pytest.raises(ValueError, match=r"weight 'w' is 1e\+200, .* for a metric with k"):
        binm.evaluate(frame, "new", "y", metrics=[metric], weight="w", weight_kind="sampling")
