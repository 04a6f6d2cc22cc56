"""AUC, MCC and log loss of three models in each segment, from one lazy query over parquet."""

from pathlib import Path

import polars as pl

import polars_binmetrics as binm

SEGMENTS = ["region", "channel"]
MODELS = ["linear", "forest", "boosted"]
METRICS = ["roc_auc", "mcc", "log_loss"]


def metrics_by_segment(path: Path) -> pl.LazyFrame:
    # The same namespace as pl.col(MODELS).binm, in the form that type checkers can see.
    models = binm.score(pl.col(MODELS))
    return (
        pl.scan_parquet(path)
        .group_by(SEGMENTS)
        .agg(pl.len().alias("rows"), models.metrics("y", METRICS))
        .rename({f"{model}_metrics": model for model in MODELS})
        .unnest(MODELS, separator="_")
        .sort(SEGMENTS)
    )


def show(result: pl.DataFrame) -> None:
    """Print one line per segment, with the models side by side under each metric."""

    def line(segment: str, rows: str, cells: list[str]) -> None:
        print(f"{segment:<15}{rows:>7}", *(f"{cell:>23}" for cell in cells))

    line("", "", [f" {metric} ".center(21, "-") for metric in METRICS])
    line("segment", "rows", [" ".join(MODELS)] * len(METRICS))
    for row in result.iter_rows(named=True):
        cells = [
            " ".join(f"{row[f'{model}_{metric}']:{len(model)}.3f}" for model in MODELS)
            for metric in METRICS
        ]
        line(segment_name(row), f"{row['rows']:,}", cells)


def segment_name(row: dict[str, object]) -> str:
    return " / ".join(str(row[column]) for column in SEGMENTS)


def main() -> None:
    path = Path("demo-output", "scores.parquet")
    path.parent.mkdir(exist_ok=True)
    binm.demo_data().write_parquet(path)

    result = metrics_by_segment(path).collect()

    print(f"Three loan-default models on synthetic data, read from {path}")
    show(result)
    worst = result.sort("boosted_roc_auc").row(0, named=True)
    print("Higher is better for roc_auc and mcc, and lower for log_loss.")
    print(f"boosted is weakest in {segment_name(worst)}: AUC {worst['boosted_roc_auc']:.3f}.\n")


if __name__ == "__main__":
    main()
