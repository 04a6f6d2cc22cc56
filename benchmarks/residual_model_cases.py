"""The residual model at scale: diagnosing many features, and applying a correction."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import polars as pl
import polars.selectors as cs

import polars_binmetrics as binm
from benchmarks import diagnosis_worlds as worlds
from benchmarks.harness import Case, Work

FEATURES = cs.matches(r"^x\d+$")


def audit_rows(folder: Path) -> int:
    """Return 1M, unless the data were scaled down."""
    return pl.scan_parquet(folder / "audit.parquet").select(pl.len()).collect().item()


def with_features(rows: int, count: int) -> pl.DataFrame:
    plants = [partial(worlds.with_features, count=count), worlds.blind_range]
    return worlds.planted(0, plants, rows=rows).frame().select(FEATURES, "p", "y")


def diagnosis(folder: Path, share: float = 1.0, count: int = 40) -> Work:
    frame = with_features(round(share * audit_rows(folder)), count)
    return lambda: binm.diagnose(frame, "p", "y", features=FEATURES).height


def boosting(folder: Path) -> Work:
    from sklearn.ensemble import HistGradientBoostingClassifier

    frame = with_features(audit_rows(folder), 40)
    inputs, y = frame.select(FEATURES).to_numpy(), frame["y"].to_numpy()
    return lambda: HistGradientBoostingClassifier(early_stopping=False).fit(inputs, y).n_iter_


def on_many_rows(folder: Path, use: str) -> Work:
    frame = with_features(audit_rows(folder) // 10, 8)
    fix = binm.recalibrate(
        frame.head(20_000), "p", "y", features=FEATURES if use == "regions" else ()
    )
    rows = pl.concat([frame] * 100, rechunk=True).lazy()
    query = rows.select(pl.col("p").binm.log_loss("y") if use == "loss" else fix.expr())
    return lambda: query.collect(engine="streaming").height


def cases() -> Iterator[Case]:
    yield Case(
        "`diagnose`, 1M rows, 40 numeric features, one fault",
        diagnosis,
        yardsticks={
            "a fit of 100 boosted trees": boosting,
            "half the rows": partial(diagnosis, share=0.5),
            "half the features": partial(diagnosis, count=20),
        },
        time_limit=120,
    )
    for name, use in (("a curve alone", "curve"), ("regions of 8 features", "regions")):
        yield Case(
            f"`Recalibration.expr`, 10M rows, {name}",
            partial(on_many_rows, use=use),
            yardsticks={"`log_loss`": partial(on_many_rows, use="loss")},
        )
