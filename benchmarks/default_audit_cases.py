"""Benchmarks of the audits with no `metrics`, to show what average precision adds to them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

import polars_binmetrics as binm
from benchmarks.harness import Case, Setup, Work

SIZES = [(500_000, None), (500_000, 250), (5_000_000, None)]
"""Rows, and how many positives to keep. With 250, nearly every slice is bootstrapped."""
SLICES = ["region", "channel", "age_band"]
OTHER_DEFAULTS = ["roc_auc", "precision", "recall", "fpr", "mcc", "log_loss", "brier"]


def demo(rows: int, positives: int | None) -> pl.DataFrame:
    frame = binm.demo_data(rows)
    if positives is None:
        return frame
    kept = np.random.default_rng(1).choice(np.flatnonzero(frame["y"]), positives, replace=False)
    return frame.with_columns(y=np.isin(np.arange(rows), kept))


def on_demo(
    audit: Callable[..., pl.DataFrame], rows: int, positives: int | None, **options: object
) -> Setup:
    def setup(_folder: Path) -> Work:
        frame = demo(rows, positives)
        return lambda: audit(frame, "boosted", "y", slices=SLICES, **options).height

    return setup


def cases() -> Iterator[Case]:
    for name, audit, options in (
        ("`gaps`", binm.gaps, {}),
        ("`compare`", binm.compare, {"baseline": "forest"}),
        ("`evaluate` with `confidence`", binm.evaluate, {"confidence": 0.95}),
    ):
        for rows, positives in SIZES:
            rare = "" if positives is None else f" with {positives} positives"
            without = on_demo(audit, rows, positives, metrics=OTHER_DEFAULTS, **options)
            yield Case(
                f"{name}, default metrics, {rows:,} demo rows{rare}, 3 slice columns",
                on_demo(audit, rows, positives, **options),
                yardsticks={"without average precision": without},
            )
