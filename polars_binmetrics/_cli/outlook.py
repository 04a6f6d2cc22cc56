"""Show what `--reference` adds: each model's estimated metrics, and the inputs that drifted."""

from __future__ import annotations

from collections.abc import Mapping

import polars as pl

from polars_binmetrics._cli.display import with_interval
from polars_binmetrics._cli.terminal import print_table, say
from polars_binmetrics._wording import counted, number, percent

_MOST_PERIODS, _MOST_ROWS = 4, 20
_IS_LATER = pl.col("verdict") != "reference"
_IS_OVERALL = pl.col("slice") == "overall"


def show_estimates(table: pl.DataFrame | str, confidence: float, titles: Mapping[str, str]) -> None:
    say()
    if isinstance(table, str):
        say(f"No estimates: {table}.", "bold yellow")
        return
    table = table.filter(_IS_LATER, pl.col("n") > 0)
    if table.is_empty():
        say("No estimates: every period overlaps the reference.", "bold yellow")
        return
    table = table.with_columns(pl.col("metric").cast(pl.String).replace(dict(titles)))
    is_shown = _IS_OVERALL & (pl.col("period").rank("dense", descending=True) <= _MOST_PERIODS)
    for (model,), rows in table.group_by("model", maintain_order=True):
        say(f"Estimates for {model}, from the reference's labels alone", "bold")
        shown = rows.filter(is_shown)
        records = shown.to_dicts()
        numbers = {
            f"estimate [{percent(confidence)}]": list(map(with_interval, records)),
            "reference": list(map(number, shown["reference_value"])),
            "realized": ["" if value is None else number(value) for value in shown["realized"]],
            "verdict": shown["verdict"].to_list(),
        }
        print_table(
            {"period": list(map(str, shown["period"])), "metric": list(shown["metric"])}, numbers
        )
        if (others := rows.filter(~is_shown)["verdict"]).len():
            worse, surprises = (int((others == word).sum()) for word in ("worse", "surprise"))
            hidden = f"{counted(len(others), 'estimate')} of earlier periods or slices"
            say(f"Not shown: {hidden}, with {worse:,} worse and {counted(surprises, 'surprise')}.")
    say("realized is empty until the labels are complete. surprise: it lies outside the interval.")


def show_drift(table: pl.DataFrame | str) -> None:
    say()
    if isinstance(table, str):
        say(f"No test of drift: {table}.", "bold yellow")
        return
    tested = table.filter(pl.col("p_adjusted").is_not_null(), _IS_LATER)
    if tested.is_empty():
        say("No test of drift: no period outside the reference has enough rows.", "bold yellow")
        return
    is_different = pl.col("verdict") == "different"
    drifted = (
        tested.group_by("feature", maintain_order=True)
        .agg(
            tested=pl.len(),
            drifted=is_different.sum(),
            first=pl.col("period").filter(is_different).min(),
            largest=pl.col("value").filter(is_different).max(),
        )
        .filter(pl.col("drifted") > 0)
        .sort("largest", descending=True, maintain_order=True)
    )
    inputs = counted(tested["feature"].n_unique(), "input")
    say(f"Drift: {drifted.height:,} of {inputs} differed from the reference", "bold")
    if (shown := drifted.head(_MOST_ROWS)).height:
        numbers = {
            "periods": [
                f"{own:,} of {whole:,}" for own, whole in shown["drifted", "tested"].rows()
            ],
            "first in": list(map(str, shown["first"])),
            "largest PSI": list(map(number, shown["largest"])),
        }
        print_table({"input": shown["feature"].to_list()}, numbers)
    if drifted.height > shown.height:
        say(f"Showing the {shown.height} that drifted most.")
