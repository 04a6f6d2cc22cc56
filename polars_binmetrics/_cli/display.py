"""Show the audits' results in the terminal."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import polars as pl

from polars_binmetrics._audits.impact_ratios.ratios import FOUR_FIFTHS
from polars_binmetrics._cli.flags import Flags
from polars_binmetrics._cli.terminal import print_table, say
from polars_binmetrics._plot.selection import slices_that_matter, with_classes_as_models
from polars_binmetrics._rows.thresholds import DEFAULT_THRESHOLD
from polars_binmetrics._wording import count, counted, number, percent

_MOST_SLICES = 60


def show_evaluation(
    result: pl.DataFrame, confidence: float | None, titles: Mapping[str, str]
) -> None:
    """Print a table for each model, with a row for each slice and a column for each metric."""
    result, of_scores = with_classes_as_models(result), result
    shown, is_clustered = _that_fit(result, titles), "n_clusters" in result.columns
    for (model,), rows in shown.group_by("model", maintain_order=True):
        by_metric = rows.partition_by("metric")
        sizes = by_metric[0]
        say(str(model), "bold")
        numbers = {
            "rows used": [count(n) for n in sizes["n"]],
            **(
                {}
                if sizes["n_positive"].has_nulls()
                else {"positives": list(map(count, sizes["n_positive"]))}
            ),
            **({"clusters": list(map(count, sizes["n_clusters"]))} if is_clustered else {}),
            **{part["metric"][0]: list(map(with_interval, part.to_dicts())) for part in by_metric},
        }
        print_table({"slice": sizes["slice"].to_list()}, numbers)
    if "class" in result.columns:
        say("Over all classes, a binary metric is the macro average: the plain mean of theirs.")
    if confidence is not None:
        say(f"In brackets: {percent(confidence)} intervals.")
    if shown["too_small"].any():
        units = "clusters with rows" if is_clustered else "rows"
        say(f"* too small: too few {units} of a class that the metric needs.")
    _say_left_out(shown, result, "the largest; --output holds them all")
    overall = of_scores.filter(pl.col("n_missing") > 0, slice="overall")
    for row in overall.unique("model", maintain_order=True).to_dicts():
        left_out = counted(row["n_missing"], "row")
        say(f"{row['model']}: left out {left_out} with a missing score, label or weight.")


def overall_and_weakest(result: pl.DataFrame) -> pl.DataFrame:
    """Return each model's overall rows, and those of its slice with the lowest AUC."""
    auc = pl.when(pl.col("metric") == "roc_auc").then("value")
    weakest = pl.col("slice").get(auc.arg_min()).over("model")
    return result.filter((pl.col("slice") == "overall") | (pl.col("slice") == weakest))


def show_comparison(
    result: pl.DataFrame, baseline: str, confidence: float, titles: Mapping[str, str]
) -> None:
    shown = _that_fit(result, titles)
    for (model, metric), rows in shown.group_by("model", "metric", maintain_order=True):
        say()
        say(f"{metric} of {model} against the baseline, {baseline}", "bold")
        records = rows.to_dicts()
        numbers = {
            "value": [number(row["value"]) for row in records],
            "baseline": [number(row["baseline_value"]) for row in records],
            f"difference [{percent(confidence)}]": [
                with_interval(r, "difference") for r in records
            ],
            "adjusted p": [number(row["p_adjusted"]) for row in records],
            "verdict": [row["verdict"] for row in records],
        }
        print_table({"slice": rows["slice"].to_list()}, numbers)
    say("Each table's p-values are adjusted together, the overall row's among them.")
    _say_left_out(shown, result, "the significant and the largest")


def show_impact(result: pl.DataFrame, flags: Flags) -> None:
    result = with_classes_as_models(result)
    # A reference explains the other rows, so it is kept with the adverse ones.
    is_reference = pl.col("verdict") == "reference"
    kept = pl.concat([slices_that_matter(result, _MOST_SLICES), result.filter(is_reference)])
    shown = result.join(kept, on="slice", how="semi", maintain_order="left")
    cut = DEFAULT_THRESHOLD if flags.threshold is None else flags.threshold
    # A score at the threshold is predicted positive.
    high, low = ("over", "of at most") if flags.low_is_positive else ("of at least", "under")
    outcome = f"{low if flags.favorable == 'low' else high} {cut:.15g}"
    for (model,), rows in shown.group_by("model", maintain_order=True):
        say()
        say(f"Impact ratios of {model}: a score {outcome} is favourable", "bold")
        records = rows.to_dicts()
        numbers = {
            "rows scored": [count(row["n"]) for row in records],
            "favourable rate": [number(row["value"]) for row in records],
            f"ratio [{percent(flags.level)}]": [with_interval(row, "ratio") for row in records],
            "adjusted p": [_p_value(row["p_adjusted"]) for row in records],
            "verdict": [row["verdict"] for row in records],
        }
        print_table({"slice": rows["slice"].to_list()}, numbers)
    say(f"adverse: significantly less favoured than the reference, at a ratio under {FOUR_FIFTHS}.")
    if shown.height < result.height:
        sizes = (f"{rows['slice'].n_unique():,}" for rows in (shown, result))
        say(f"Showing {' of '.join(sizes)} groups: the references, the adverse and the largest.")


def show_catalog(catalog: pl.DataFrame) -> None:
    columns = {
        "name": catalog["name"].to_list(),
        "kind": catalog["kind"].to_list(),
        "better": catalog["direction"].replace("none", "neither").to_list(),
        "range": [f"{low:g} to {high:g}" for low, high in catalog.select("min", "max").rows()],
        "summary": catalog["summary"].to_list(),
    }
    print_table(columns, {})


def _that_fit(result: pl.DataFrame, titles: Mapping[str, str]) -> pl.DataFrame:
    titled = result.with_columns(pl.col("metric").cast(pl.String).replace(dict(titles)))
    return slices_that_matter(titled, _MOST_SLICES + 1)


def _say_left_out(shown: pl.DataFrame, result: pl.DataFrame, which: str) -> None:
    if shown.height < result.height:
        total = result.height // result.select("model", "metric").n_unique() - 1
        say(f"Showing {_MOST_SLICES} of {total:,} slices: {which}.")


def _p_value(p: float | None) -> str:
    return "" if p is None else number(p)


def with_interval(row: dict[str, Any], column: str = "value") -> str:
    bounds = (row.get("ci_low"), row.get("ci_high"))
    interval = "" if None in bounds else f" [{', '.join(map(number, bounds))}]"
    return f"{'*' if row['too_small'] else ''}{number(row[column])}{interval}"
