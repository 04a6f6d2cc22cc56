"""Net benefit, whose threshold also sets the cost of a false positive."""

from __future__ import annotations

from dataclasses import replace
from math import inf
from typing import Any

import polars as pl

from polars_binmetrics import _options
from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._metrics.entry import CountsFormula, Entry, ThresholdCosted
from polars_binmetrics._metrics.probability import NEEDS_PROBABILITIES
from polars_binmetrics._reductions.arithmetic import Sums, mask_unless
from polars_binmetrics._reductions.counts import Counts, counted
from polars_binmetrics._reductions.sums import Summed, Term
from polars_binmetrics._rows.binary import Rows
from polars_binmetrics._rows.guards import Problem
from polars_binmetrics._rows.thresholds import Threshold


def benefit(tp: Any, fp: Any, threshold: Any) -> Any:
    """Return tp - fp * t / (1 - t) at the threshold t, for arrays or expressions."""
    return tp - fp * threshold / (1 - threshold)


def checked_risk(name: str, threshold: Any) -> float:
    return _options.number(name, float(threshold), 0, 1, "[)")


def net_benefit_at(counts: Counts, threshold: Floats | float) -> Floats:
    """Return the net benefit (Vickers and Elkin, 2006); NaN at a threshold outside [0, 1)."""
    is_risk: Any = (threshold >= 0) & (threshold < 1)
    return mask_unless(is_risk, benefit(counts.tp, counts.fp, threshold) / counts.total)


def _plan(cut: Threshold) -> tuple[Summed, CountsFormula | None]:
    """Plan the net benefit (Vickers and Elkin 2006), with its formula if `cut` is one number."""
    if isinstance(cut.value, pl.Expr):
        return _with_own_thresholds(cut, cut.value.cast(pl.Float64)), None
    risk = checked_risk("threshold of net_benefit", cut.value)

    def formula(counts: Counts) -> Floats:
        return net_benefit_at(counts, risk)

    return replace(counted(formula, cut), checks=NEEDS_PROBABILITIES), formula


def _with_own_thresholds(cut: Threshold, risk: pl.Expr) -> Summed:
    """Plan the net benefit where each row has a threshold probability of its own."""

    def gain(rows: Rows) -> pl.Expr:
        positive, selected = rows.positive.cast(pl.Float64), cut.selects(rows)
        return pl.when(selected).then(benefit(positive, 1 - positive, risk))

    def is_no_risk(_rows: Rows) -> Problem:
        cause = f"threshold {risk.meta.output_name()!r} has values outside [0, 1)"
        return Problem((risk < 0) | (risk >= 1), cause, "net_benefit reads it as a probability")

    gained, weight_sum = f"benefit@{cut.key}", f"weight_sum@{cut.key}"
    terms = {
        gained: Term(gain),
        weight_sum: Term(lambda _rows: risk.is_not_null(), is_boolean=True),
    }

    def formula(sums: Sums) -> Floats:
        return sums[gained] / sums[weight_sum]

    return Summed(terms, formula, (*cut.checks, is_no_risk, *NEEDS_PROBABILITIES))


ENTRIES = (
    Entry(
        "net_benefit",
        "threshold",
        "True positives per row, less false positives at the threshold's odds.",
        lambda: ThresholdCosted(net_benefit_at, _plan),
        low=-inf,
        needs="positives",
    ),
)
