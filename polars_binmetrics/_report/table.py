"""The slice table: a row for each slice and model, a column for each metric."""

from __future__ import annotations

from typing import Any, NamedTuple

import polars as pl

from polars_binmetrics._plot.selection import slices_that_matter
from polars_binmetrics._report.evidence import Evidence
from polars_binmetrics._study import wording

_MOST_SLICES = 200
_MOST_ROWS = 600


class Cell(NamedTuple):
    text: str
    sort_key: float | None = None
    interval: str = ""
    flag: str = ""


class Row(NamedTuple):
    slice: str
    model: str
    cells: list[Cell]


class SliceTable(NamedTuple):
    headings: list[str]
    rows: list[Row]
    slices_shown: int
    slices_left_out: int


def slice_table(evidence: Evidence) -> SliceTable:
    values = evidence.values
    limit = max(1, min(_MOST_SLICES, _MOST_ROWS // len(evidence.models)))
    shown = slices_that_matter(values, limit + 1)
    metrics = values["metric"].unique(maintain_order=True).to_list()
    found = {(row["slice"], row["model"], row["metric"]): row for row in shown.to_dicts()}
    rows = []
    for name in shown["slice"].unique(maintain_order=True):
        for model in evidence.models:
            sizes = found[name, model, "roc_auc"]
            # Metrics first, so that a phone shows one without scrolling.
            cells = [_cell(found.get((name, model, metric))) for metric in metrics]
            cells += [Cell(wording.count(sizes[size]), sizes[size]) for size in ("n", "n_positive")]
            rows.append(Row(name, model, cells))
    headings = [*map(wording.metric_name, metrics), "Rows", "Positives"]
    return SliceTable(headings, rows, _slices(shown), _slices(values) - _slices(shown))


def _slices(values: pl.DataFrame) -> int:
    """Not counting the overall rows."""
    return values["slice"].n_unique() - 1


def _cell(row: dict[str, Any] | None) -> Cell:
    if row is None:
        return Cell("n/a")
    bounds = (row["ci_low"], row["ci_high"])
    interval = "" if None in bounds else " to ".join(map(wording.number, bounds))
    flag = "too small" if row["too_small"] else "worse" if row.get("verdict") == "worse" else ""
    return Cell(wording.number(row["value"]), row["value"], interval, flag)
