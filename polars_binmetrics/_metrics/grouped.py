"""Ranking metrics within each user, query or other group."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

import numpy as np
import polars as pl

from polars_binmetrics import _options
from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._metrics.entry import Entry
from polars_binmetrics._metrics.ranking import roc_auc
from polars_binmetrics._reductions.arithmetic import Sums
from polars_binmetrics._reductions.nested import Nested
from polars_binmetrics._rows.columns import repeatable, single_column

Average = Literal["rows", "positives", "equal"]

_WEIGHTS: dict[Average, Callable[[Sums], Floats]] = {
    "rows": lambda sums: sums["positives"] + sums["negatives"],
    "positives": lambda sums: sums["positives"],
    "equal": lambda sums: np.ones_like(sums["positives"]),
}


def group_auc(*, by: str | pl.Expr, average: Average = "rows") -> Nested:
    """Plan the group AUC (GAUC): a weighted mean of the AUC within each value of `by`."""
    weight = _WEIGHTS[_options.choice("average", average, _WEIGHTS)]
    return Nested(f"auc over {average}", repeatable(single_column("by", by)), roc_auc(), weight)


ENTRIES = (
    Entry(
        "group_auc",
        "ranking",
        "Mean ROC AUC within each user or other group.",
        group_auc,
        inference="group mean",
    ),
)
