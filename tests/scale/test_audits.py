"""Each audit gives the same table in memory, within a limit and on a cluster."""

import numpy as np
import polars as pl
import pytest
from dask.distributed import get_worker
from polars.testing import assert_frame_equal

import polars_binmetrics as binm
from polars_binmetrics._engines import budget, tasks
from tests.clusters import local_client
from tests.scale.samples import TINY, predictions

TESTED = ["roc_auc", "recall", "log_loss"]
FREQUENCY = {"weight": "copies", "weight_kind": "frequency"}
SAMPLING = {"weight": "w", "weight_kind": "sampling"}
BINNED = [binm.metric("ece", strategy="quantile", bins=3), binm.metric("ece", alias="even"), "ks"]
CROSSED = {"slices": ["segment", "day"], "depth": 2}
CALLS = {
    "evaluate": (binm.evaluate, "p", {"confidence": 0.9, "metrics": TESTED + BINNED, **SAMPLING}),
    "evaluate ties": (binm.evaluate, "tied", {"confidence": 0.9, "metrics": TESTED + BINNED}),
    "gaps": (binm.gaps, "p", {**CROSSED, **SAMPLING, "metrics": [*TESTED, "ks"]}),
    "gaps of ties": (binm.gaps, "tied", {**CROSSED, **FREQUENCY, "reference": {"day": 1}}),
    "compare": (binm.compare, ["p", "faulty"], {"baseline": "other", **SAMPLING}),
    "compare with ties": (binm.compare, "other", {"baseline": "tied", **CROSSED, **FREQUENCY}),
    "compare unweighted": (binm.compare, "tied", {"baseline": "p"}),
    "search": (
        binm.worst_slices,
        "faulty",
        {"features": ["amount", "day"], "slices": None, "metrics": ["roc_auc"], **SAMPLING},
    ),
}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """Start a cluster whose workers are threads, so that they see what a test patches."""
    with local_client(tmp_path_factory.mktemp("dask"), processes=False, protocol="tcp://") as found:
        yield found


@pytest.fixture(params=["memory_limit", "client"])
def engine(request, monkeypatch):
    monkeypatch.setattr(budget, "_MIN_BATCH_ROWS", 1000)
    on_cluster = {"client": request.getfixturevalue("client")} if request.param == "client" else {}
    return {"memory_limit": TINY, **on_cluster}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("scores"), np.random.default_rng(1)
    amount = pl.Series(rng.lognormal(size=4000) * (rng.random(4000) < 0.3))
    frame = predictions(4000).with_columns(
        amount=amount,
        tied=pl.col("p").clip(0.3, 0.45),
        faulty=pl.when(amount > 2).then(1 - pl.col("p")).otherwise("p"),
    )
    # Sorted, so that the parts hold different slices and different ranges of the feature.
    for index, part in enumerate(frame.sort("day", "amount").iter_slices(1500)):
        part.write_parquet(folder / f"{index}.parquet")
    return folder


# Both engines sweep partitions with the same code, so the cluster needs only one call of a kind.
ON_CLUSTER = ["evaluate", "gaps of ties", "compare", "compare with ties", "search"]


@pytest.mark.parametrize(
    ("engine", "call"),
    [*(("memory_limit", call) for call in CALLS), *(("client", call) for call in ON_CLUSTER)],
    indirect=["engine"],
)
def test_the_same_results_p_values_included(folder, engine, call):
    audit, score, options = CALLS[call]
    options = {"metrics": TESTED, "slices": ["segment"]} | options
    expected = audit(pl.read_parquet(folder), score, "y", **options)
    assert expected["ci_low" if audit is binm.evaluate else "p_value"].count() > 0
    found = audit(folder, score, "y", **options, **engine)
    assert_frame_equal(found, expected, rel_tol=1e-8, abs_tol=1e-12)


@pytest.mark.parametrize(
    ("audit", "options"),
    [
        (binm.evaluate, {"confidence": 0.9}),
        (binm.gaps, {"slices": ["day"]}),
        (binm.compare, {"baseline": "other"}),
        (binm.worst_slices, {"features": ["day"]}),
    ],
)
def test_what_needs_all_rows_is_refused_by_name_before_any_read(tmp_path, engine, audit, options):
    absent, metrics = tmp_path / "absent.parquet", ["roc_auc", "average_precision"]
    with pytest.raises(ValueError, match=r"tests for average_precision need .* in pieces"):
        audit(absent, "p", "y", metrics=metrics, **options, **engine)


@pytest.mark.parametrize("step", ["gather", "count", "scatter", "sweep"])
def test_a_task_that_fails_once_is_run_again(folder, client, monkeypatch, step):
    calls = watched(monkeypatch, step, failures=1)
    found = binm.evaluate(folder, "p", "y", metrics=["roc_auc"], client=client)
    assert calls[0] is None
    assert_frame_equal(found, binm.evaluate(folder, "p", "y", metrics=["roc_auc"]))


def test_validation_runs_part_by_part_on_the_workers(folder, client, monkeypatch):
    validations = watched(monkeypatch, "gather")
    with pytest.raises(ValueError, match="more than two values: 0, 1, 2"):
        binm.evaluate(folder, "p", "day", client=client)
    assert sorted(validation.height for validation in validations) == [1000, 1500, 1500]


def watched(monkeypatch, step, failures=0):
    """Record the results of a step's tasks, with None for each failure."""
    monkeypatch.setattr(Watch, "state", (getattr(tasks, step), failures, results := []))
    monkeypatch.setattr(tasks, step, Watch.run)
    return results


class Watch:
    """Workers import this by name and share its state, where a closure would be copied."""

    state = None

    @staticmethod
    def run(*arguments):
        get_worker()  # Fails anywhere else.
        step, failures, results = Watch.state
        if len(results) < failures:
            results.append(None)
            raise OSError("a passing fault")
        results.append(found := step(*arguments))
        return found
