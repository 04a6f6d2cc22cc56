"""Warn of what a table of `monitor` would not show by itself."""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl

from polars_binmetrics._audits.monitor.comparison import Monitoring
from polars_binmetrics._audits.monitor.measures import MISSING_RATE, missing_rates, unlabelled_rate
from polars_binmetrics._errors import InputNote, holding_notes
from polars_binmetrics._study.late_labels import LateLabels
from polars_binmetrics._study.questions import LABEL_FREE
from polars_binmetrics._study.verdicts import NothingTested
from polars_binmetrics._wording import rounded_percent

_MANY_LACKING = 0.1


class ScoresWentMissing(InputNote):
    pass


def warn_of_missing_scores(monitoring: Monitoring) -> None:
    """Name each model's clearest rise in the share of rows without a score."""
    if not (measures := missing_rates(monitoring.study)):
        return
    with holding_notes():
        rises = monitoring.table(measures, with_mix=False).filter(verdict="worse")
    clearest = rises.sort("p_adjusted", -pl.col("difference")).unique("model", maintain_order=True)
    for row in clearest.iter_rows(named=True):
        own = rises.filter(model=row["model"], slice=row["slice"])
        where = "" if row["slice_by"] == "overall" else f" in {row['slice']}"
        when = f", first in the period of {own['period'][0]}" if "period" in own.columns else ""
        ScoresWentMissing(
            f"the share of rows without a score {row['model']!r}{where} rose from "
            f"{rounded_percent(row['reference_value'])} to as much as "
            f"{rounded_percent(own['value'].to_numpy().max())}{when}",
            f"the other metrics leave those rows out, so add {MISSING_RATE!r} to metrics",
        ).warn()


def warn_of_late_labels_in_slices(monitoring: Monitoring, table: pl.DataFrame) -> None:
    """Name a slice that lacks labels in a period that is not pending, and so was tested."""
    study = monitoring.study
    if not study.has_null_labels or len(study.slicings) == 1:
        return
    with holding_notes():
        rises = monitoring.table([unlabelled_rate(study)], with_mix=False).filter(verdict="worse")
    tested = table.filter(pl.col("p_value").is_not_null(), ~pl.col("metric").is_in(LABEL_FREE))
    rises = rises.join(tested, [n for n in ("slice", "period") if n in table.columns], "semi")
    if (rises := rises.filter(pl.col("difference") >= _MANY_LACKING)).height:
        row = rises.sort("difference").row(-1, named=True)
        LateLabels(
            f"the share of rows without a label in {row['slice']} rose from "
            f"{rounded_percent(row['reference_value'])} to {rounded_percent(row['value'])}, so "
            "its tests on labels may be biased",
            "audit that slice alone, to have those periods marked as pending",
        ).warn()


def warn_of_untested_metrics(table: pl.DataFrame, min_per_class: int) -> None:
    """Name the metrics that had periods to test, but got no test in any."""
    due = table.filter(~pl.col("verdict").is_in(["reference", "pending", "not tested"]))
    untested = due.filter(pl.col("p_value").is_null().all().over("model", "metric"))
    # The verdict `too small` speaks for itself unless clusters are to blame.
    if "n_clusters" not in table.columns:
        untested = untested.filter(
            pl.col("verdict").eq("inconclusive").any().over("model", "metric")
        )
    if untested.height:
        metrics: Sequence[str] = untested["metric"].unique(maintain_order=True).to_list()
        subject = f"no period's {' or '.join(metrics)}"
        NothingTested.of(subject, untested, min_per_class).warn()
