"""The slice table's columns: a row for each slice and model, in that order."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from polars_binmetrics import _wording as wording
from polars_binmetrics._diagnosis.findings import Fault
from polars_binmetrics._kernel.arrays import Integers
from polars_binmetrics._report.evidence import IS_OVERALL, ReportEvidence
from polars_binmetrics._report.faults import check_of, slice_of
from polars_binmetrics._report.gaps import Check, check_name

_ROW = ["position", "model"]


def table_data(evidence: ReportEvidence, checks: Sequence[Check]) -> dict[str, Any]:
    values, slices = evidence.values, evidence.study.slices
    rows = values.filter(metric="roc_auc")

    def columns(found: pl.DataFrame, *names: str) -> dict[str, pl.Series]:
        joined = rows.select(_ROW).join(found, on=_ROW, how="left", maintain_order="left")
        return joined.select(names).to_dict()

    metrics = [
        {"key": metric, "name": wording.metric_name(metric)}
        | columns(values.filter(metric=metric), "value", "ci_low", "ci_high", "too_small")
        for metric in values["metric"].unique(maintain_order=True)
    ]
    tested = ("verdict", "reference_value", "p_adjusted")
    return {
        "names": evidence.names,
        "slicing": slices.slicing_of,
        "n": rows["n"],
        "positives": rows["n_positive"],
        "metrics": metrics,
        "checks": [
            {"key": check.key, "name": check.name}
            | columns(evidence.tests.filter(check=check.key), *tested)
            for check in checks
        ],
    }


def filtered_tests(
    evidence: ReportEvidence, checks: Sequence[Check], faults: Sequence[Fault]
) -> dict[str, str]:
    """Name the tests that the table can be filtered by: those of gaps, and of its faults."""
    listed = [fault for fault in faults if slice_of(evidence, fault) is not None]
    keys = [*(check.key for check in checks), *map(check_of, listed)]
    return {key: check_name(key) for key in keys}


def slices_by_interest(evidence: ReportEvidence, faults: Sequence[Fault]) -> Integers:
    """Order all slices but the overall one: the faulty, then by widest gap, then by size."""
    gap = pl.col("difference").abs()
    worse = evidence.slice_tests.filter(verdict="worse").group_by("position")
    gaps = worse.agg(gap.filter(~pl.col("check").is_in(["recall", "fpr"])).max(), rates=gap.max())
    sizes = evidence.values.filter(~IS_OVERALL).group_by("position").agg(pl.col("n").max())
    ranked = sizes.join(gaps, on="position", how="left").sort(
        pl.col("position").is_in([at for fault in faults if (at := slice_of(evidence, fault))]),
        *("difference", "rates", "n", -pl.col("position").cast(pl.Int64)),
        descending=True,
        nulls_last=True,
    )
    return ranked["position"].to_numpy().astype(np.int64)
