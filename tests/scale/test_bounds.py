"""Small partitions and few reads keep a run inside its limit."""

import numpy as np
import polars as pl
import pytest
from polars.io.plugins import register_io_source

import polars_binmetrics as binm
from polars_binmetrics._engines.budget import limit_in_bytes
from polars_binmetrics._engines.spill import Spill
from tests.scale.samples import TINY, predictions

ROWS = 30_000
UNIFORM = np.random.default_rng(0).random(ROWS)


@pytest.mark.parametrize(
    "scores",
    [UNIFORM, np.sort(UNIFORM), UNIFORM**80, UNIFORM * 0, UNIFORM.round(1), UNIFORM.clip(0.9)],
    ids=["uniform", "sorted", "skewed", "constant", "deciles", "one giant tie"],
)
def test_no_partition_is_much_larger_than_planned(scores, monkeypatch):
    heights, read = [], Spill.read

    def measured(spill, partition):
        heights.append((rows := read(spill, partition)).height)
        return rows

    monkeypatch.setattr(Spill, "read", measured)
    frame = pl.LazyFrame({"p": scores, "y": np.arange(ROWS) % 2})
    binm.evaluate(frame, "p", "y", metrics=["roc_auc"], memory_limit=TINY)
    assert sum(heights) == 2 * ROWS
    assert max(heights) < 1700


def reads_of(frame: pl.DataFrame, score, **options) -> int:
    reads = []

    def source(columns, predicate, n_rows, batch_size):
        reads.append(columns)
        yield (frame if predicate is None else frame.filter(predicate)).select(columns or pl.all())

    binm.evaluate(register_io_source(source, schema=frame.schema), score, "y", **options)
    return len(reads)


def test_reads_do_not_grow_with_rows_partitions_models_or_slicings():
    few = reads_of(predictions(500), "p", memory_limit="1GB")
    many = reads_of(predictions(8000), ["p", "other"], slices=["day", "segment"], memory_limit=TINY)
    assert few == many == 3


def test_sums_alone_take_one_read_less():
    assert reads_of(predictions(), "p", metrics=["mcc", "log_loss"], memory_limit=TINY) == 2


@pytest.mark.parametrize(
    ("limit", "expected"),
    [("1GB", 10**9), (" 1.5 gb", 15 * 10**8), ("512MiB", 2**29), ("2000", 2000), (10**6, 10**6)],
)
def test_sizes(limit, expected):
    assert limit_in_bytes(limit) == expected


@pytest.mark.parametrize("limit", ["", "lots", "1 parsec", "-1GB", "0MB", 0, -5, 4, 1.5, True])
def test_bad_sizes_are_refused(limit):
    with pytest.raises((TypeError, ValueError), match="binm: memory_limit"):
        binm.evaluate(predictions(10), "p", "y", memory_limit=limit)
