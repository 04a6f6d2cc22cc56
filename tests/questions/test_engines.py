"""The answers are the same in memory, out of core and on a cluster."""

from functools import partial

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_binmetrics as binm
from tests.questions.samples import WEEKLY, weeks, with_noise

SHARED = {"slices": ["segment"], "weight": "w", "weight_kind": "sampling"}
AUDITS = {
    "monitor": partial(
        binm.monitor, score="p", label="y", reference=(0, 5), metrics=["roc_auc", "psi"], **WEEKLY
    ),
    "change_points": partial(binm.change_points, score="p", label="y", **WEEKLY),
    "drift": partial(binm.drift, features=["p", "segment"], reference=(0, 5), **WEEKLY),
    "impact_ratios": partial(binm.impact_ratios, score="p", favorable="low"),
    "leaderboard": partial(binm.leaderboard, score=["p", "q", "r"], label="y"),
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("weeks")
    frame = weeks(rows=6000, count=10).with_columns(q="p", r=pl.col("p").round(1))
    frame = with_noise(frame, pl.col("week") >= 7).cast({"segment": pl.Categorical})
    for index, part in enumerate(frame.iter_slices(3500)):
        part.write_parquet(folder / f"{index}.parquet")
    return folder


@pytest.mark.parametrize("audit", AUDITS.values(), ids=AUDITS)
def test_in_partitions_and_on_a_cluster(audit, files, client):
    expected = audit(files, **SHARED)
    assert expected.height
    assert_frame_equal(audit(files, memory_limit="8MB", **SHARED), expected)
    assert_frame_equal(audit(files, client=client, **SHARED), expected)


def test_a_reference_of_its_own_on_every_engine(files, client):
    frame, reference = sorted(files.iterdir())
    options = {"reference": reference, "features": ["segment"], "metrics": ["roc_auc", "recall"]}
    expected = binm.estimate(frame, "p", "y", **options)
    assert_frame_equal(binm.estimate(frame, "p", "y", memory_limit="8MB", **options), expected)
    assert_frame_equal(binm.estimate(frame, "p", "y", client=client, **options), expected)


def test_a_test_that_needs_the_rows_is_refused_by_name(files):
    with pytest.raises(ValueError, match=r"average_precision.*cannot run in pieces"):
        AUDITS["monitor"](files, metrics="average_precision", memory_limit="1GB")
