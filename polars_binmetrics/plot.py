"""
Altair charts of classification results. They need the `plot` extra.

Rows are reduced in Polars first, so a chart stays small however many there are.
"""

from polars_binmetrics._plot.api import (
    calibration,
    confusion,
    decision,
    distribution,
    forest,
    over_time,
    pr,
    roc,
    thresholds,
)

__all__ = [
    "calibration",
    "confusion",
    "decision",
    "distribution",
    "forest",
    "over_time",
    "pr",
    "roc",
    "thresholds",
]
