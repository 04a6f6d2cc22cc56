"""`estimate` on shifted populations of real tables, beside two simpler estimates.

    python -m benchmarks.estimation FOLDER

FOLDER is that of `diagnosis_real_models`. Half 0 of a table is the reference. Each population is
the rows of half 1 in the lowest or highest third of one feature, or with one of its values. The
"isotonic" estimate is CBPE's method: isotonic regression on the score alone, then expected counts.
"""

from __future__ import annotations

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path

import polars as pl
import polars.selectors as cs
from sklearn.isotonic import IsotonicRegression

import polars_binmetrics as binm
from benchmarks.diagnosis_real_models import NO_FEATURES, SCORES, TABLES

FEWEST_ROWS = 1000
METRICS = ["roc_auc", "average_precision", "precision", "recall", "fpr", "mcc", "log_loss", "brier"]


def populations(rows: pl.DataFrame) -> Iterator[pl.DataFrame]:
    for column in rows.drop("y", "p"):
        if column.dtype.is_numeric() and column.n_unique() > 10:
            rank = column.rank("min") / len(column)
            masks = [rank < 1 / 3, rank > 2 / 3]
        else:
            masks = [column == value for value in column.drop_nulls().unique().sort().head(12)]
        yield from (rows.filter(m) for m in masks if FEWEST_ROWS <= m.sum() <= len(column) / 2)


def compared(reference: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """Return a row for each population and metric, with each estimate's absolute error."""
    shifted = pl.concat(own.with_columns(period=at) for at, own in enumerate(populations(rows)))
    # Each population is estimated alone, so no variance between periods widens its interval.
    found = binm.estimate(
        *(shifted.drop("y"), "p", "y"),
        reference=reference,
        features=cs.all(),
        time="period",
        every=1,
        metrics=METRICS,
    )
    isotonic = IsotonicRegression(out_of_bounds="clip").fit(reference["p"], reference["y"])
    q = pl.Series(isotonic.predict(shifted["p"]))
    stacked = pl.concat([shifted.with_columns(y=1, w=q), shifted.with_columns(y=0, w=1 - q)])

    def by_period(frame: pl.DataFrame, name: str, weight: str | None = None) -> pl.DataFrame:
        values = binm.evaluate(frame, "p", "y", slices=["period"], metrics=METRICS, weight=weight)
        return values.select("metric", pl.col("keys").struct["period"], pl.col("value").alias(name))

    for other in (by_period(shifted, "truth"), by_period(stacked, "isotonic", "w")):
        found = found.join(other, ["metric", "period"])
    truth = pl.col("truth")
    return found.filter(~pl.col("too_small")).select(
        "metric",
        (pl.col("reference_value", "isotonic") - truth).abs(),
        binm=(pl.col("value") - truth).abs(),
        covered=truth.is_between("ci_low", "ci_high"),
    )


def forward(table: pl.DataFrame) -> pl.DataFrame:
    """Estimate month by month, on flights whose link from inputs to label changes with the year."""
    rows = table.select(cs.exclude(NO_FEATURES), "y", p="hgb")
    first = rows["date"].min()
    found = binm.estimate(
        *(rows, "p", "y"),
        reference=(first, rows.select(pl.lit(first).dt.offset_by("2mo")).item()),
        features=cs.all(),
        time="date",
        every="1mo",
        metrics=["roc_auc", "observed_expected_ratio"],
    )
    return found.select("metric", "period", "value", "ci_low", "ci_high", "realized", "verdict")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    warnings.simplefilter("ignore", UserWarning)
    results = []
    for name, score in ((name, score) for name in TABLES for score in SCORES):
        table = pl.read_parquet(folder / f"{name}.parquet")
        halves = (
            table.filter(half=h).select(cs.exclude(NO_FEATURES), "y", p=score) for h in (0, 1)
        )
        results.append(compared(*halves).with_columns(table=pl.lit(name)))
    found, means = pl.concat(results), (pl.len(), cs.numeric().mean(), pl.col("covered").mean())
    with pl.Config(tbl_formatting="MARKDOWN", tbl_rows=-1, tbl_cols=-1, float_precision=4):
        print(found.group_by("metric", maintain_order=True).agg(means))
        print(found.filter(metric="roc_auc").group_by("table", maintain_order=True).agg(means))
        print(forward(pl.read_parquet(folder / "flights_forward.parquet")))


if __name__ == "__main__":
    main()
