"""Declare the commands and their flags."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from polars_binmetrics._atomic import replacing
from polars_binmetrics._cli import display
from polars_binmetrics._cli.audit import run_audit
from polars_binmetrics._cli.flags import Flags
from polars_binmetrics._cli.parsing import (
    metric_titles,
    parse_bins,
    parse_class_scores,
    parse_every,
    parse_metrics,
    parse_reference,
    parse_separator,
    parse_time_format,
)
from polars_binmetrics._cli.recalibrating import run_apply, run_recalibrate
from polars_binmetrics._cli.requirements import Requirement
from polars_binmetrics._cli.session import reporting
from polars_binmetrics._demo import demo_data
from polars_binmetrics._metrics.catalog import catalog
from polars_binmetrics._source import writing

app = typer.Typer(
    help="Audit binary classifiers: how good they are, where they fail, and how to correct them.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _flag(metavar: str, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, show_default=False)


FilesArgument = Annotated[
    list[str],
    typer.Argument(
        metavar="FILE...",
        help="Files (parquet, CSV, TSV, IPC, NDJSON, xlsx), globs, folders or Delta tables.",
    ),
]
Label = Annotated[str, _flag("COL", "The true class.")]
SliceColumns = Annotated[
    list[str] | None, _flag("COL", "A column to slice by. Repeatable.", "--slice")
]
AllFeatures = Annotated[
    bool, typer.Option("--all-features", help="Take every other column as a feature.")
]
PosLabel = Annotated[
    str | None, _flag("V", "The positive class, unless labels are 0/1 or true/false.")
]
Weight = Annotated[str | None, _flag("COL", "Row weights.")]
KindOfWeight = Annotated[
    Literal["frequency", "sampling"] | None,
    _flag("KIND", "frequency (weight k is k rows) or sampling. Intervals and tests need it."),
]
ClusterBy = Annotated[
    str | None, _flag("COL", "The id of the sampled unit, such as a user with many rows.")
]
Separator = Annotated[
    str | None, _flag("C", "The CSV separator (\\t for a tab). Detected by default.")
]
Encoding = Annotated[str | None, _flag("NAME", "The text files' encoding. Default UTF-8.")]
DecimalComma = Annotated[
    bool, typer.Option("--decimal-comma", help="Numbers are written like 0,75.")
]
Sheet = Annotated[str | None, _flag("NAME", "The worksheet. Default: the first shown.")]
MemoryLimit = Annotated[
    str | None, _flag("SIZE", "Work in pieces that fit in this much memory, such as 1GB.")
]
Scheduler = Annotated[
    str | None, _flag("ADDRESS", "Run on this Dask cluster. Parquet, IPC or Delta only.")
]


@app.command()
def audit(
    files: FilesArgument,
    label: Label,
    score: Annotated[
        list[str] | None, _flag("COL", "A model's scores. Repeat for more models.")
    ] = None,
    class_score: Annotated[
        list[str] | None,
        _flag("NAME=COL", "One class's probabilities, in place of --score. Repeat for each class."),
    ] = None,
    slices: SliceColumns = None,
    tags: Annotated[
        list[str] | None,
        _flag(
            "COL", "A column of lists, or of text such as a|b, to slice by each tag. Repeatable."
        ),
    ] = None,
    feature: Annotated[
        list[str] | None,
        _flag("COL", "A column whose regions are searched for faults. Repeatable."),
    ] = None,
    all_features: AllFeatures = False,
    depth: Annotated[
        int | None, _flag("N", "Cross up to N columns. Default 1, or 2 with features.")
    ] = None,
    min_harm: Annotated[
        float | None, _flag("SHARE", "List no fault that causes less of the log loss than this.")
    ] = None,
    low_is_positive: Annotated[
        bool,
        typer.Option("--low-is-positive", help="Low scores mean positive, as credit points do."),
    ] = False,
    bins: Annotated[
        list[str] | None,
        _flag(
            "COL=RULE",
            "Slice by periods (date=1mo), quantiles (amount=q4) or edges (age=30,45,60). "
            "Repeatable.",
            "--bin",
        ),
    ] = None,
    metric: Annotated[
        list[str] | None,
        _flag("NAME[:option=value]", "A metric from `binm metrics`. Repeatable."),
    ] = None,
    threshold: Annotated[
        float | None, _flag("X", "Predict positive when score >= X. Default 0.5.")
    ] = None,
    pos_label: PosLabel = None,
    weight: Weight = None,
    weight_kind: KindOfWeight = None,
    cluster_by: ClusterBy = None,
    baseline: Annotated[str | None, _flag("COL", "Scores to compare the models with.")] = None,
    time: Annotated[
        str | None, _flag("COL", "Dates, timestamps or whole numbers, to look for lasting drops.")
    ] = None,
    every: Annotated[
        str | None, _flag("DURATION", "The length of a period of --time, such as 1w, 1mo or 7.")
    ] = None,
    time_format: Annotated[
        str | None,
        _flag("FORMAT", "How the times of --time and --bin are written, such as %d/%m/%Y."),
    ] = None,
    min_labelled: Annotated[
        float | None, _flag("SHARE", "A period with a smaller share of labels is pending.")
    ] = None,
    reference: Annotated[
        str | None, _flag("START..END", "Estimate metrics and test drift against these times.")
    ] = None,
    protected: Annotated[
        list[str] | None, _flag("COL", "A column of groups for impact ratios. Repeatable.")
    ] = None,
    favorable: Annotated[
        Literal["high", "low"] | None,
        _flag("high|low", "Which scores get the favourable outcome. Default high."),
    ] = None,
    confidence: Annotated[
        float | None, _flag("X", "Add intervals at this level, such as 0.95.")
    ] = None,
    seed: Annotated[int, _flag("N", "The bootstrap's seed. Default 0.")] = 0,
    separator: Separator = None,
    encoding: Encoding = None,
    decimal_comma: DecimalComma = False,
    sheet: Sheet = None,
    memory_limit: MemoryLimit = None,
    scheduler: Scheduler = None,
    output: Annotated[
        Path | None, _flag("FILE", "Write the full table as .csv, .json or .parquet.")
    ] = None,
    html: Annotated[Path | None, _flag("FILE", "Write a report.")] = None,
    title: Annotated[str | None, _flag("TEXT", "The report's heading.")] = None,
    require: Annotated[
        list[str] | None,
        _flag("RULE", "Such as 'roc_auc>=0.7', for every model and slice. Repeatable."),
    ] = None,
    max_untested: Annotated[
        float | None,
        _flag("SHARE", "Fail if --require passes over more than this share of a slicing's rows."),
    ] = None,
    fail_on_findings: Annotated[
        bool, typer.Option("--fail-on-findings", help="Fail if the diagnosis names a fault.")
    ] = False,
    findings: Annotated[
        Path | None, _flag("FILE", "Write the diagnosis as .csv, .json or .parquet.")
    ] = None,
    accept: Annotated[
        Path | None, _flag("FILE", "Earlier --findings, which pass unless they have grown by half.")
    ] = None,
) -> None:
    """Name each model's faults, and compute its metrics overall and on each slice.

    Exit status: 0; 1 when --require, --max-untested or --fail-on-findings fails; 2 on bad input;
    3 on an internal error.
    """
    with reporting():
        wanted = parse_metrics(metric or [])
        flags = Flags(
            files=files,
            scores=score or [],
            class_scores=parse_class_scores(class_score or []),
            label=label,
            slices=slices or [],
            tags=tags or [],
            features=feature or [],
            all_features=all_features,
            depth=(2 if feature or all_features else 1) if depth is None else depth,
            min_harm=min_harm,
            min_labelled=min_labelled,
            low_is_positive=low_is_positive,
            reference=parse_reference(reference),
            metrics=wanted,
            metric_titles=metric_titles(metric or []),
            threshold=threshold,
            pos_label=pos_label,
            weight=weight,
            weight_kind=weight_kind,
            cluster_by=cluster_by,
            baseline=baseline,
            time=time,
            every=parse_every(every),
            time_format=parse_time_format(time_format),
            protected=protected or [],
            favorable=favorable,
            bins=parse_bins(bins or []),
            confidence=confidence,
            seed=seed,
            separator=parse_separator(separator),
            encoding=encoding,
            decimal_comma=decimal_comma,
            sheet=sheet,
            memory_limit=memory_limit,
            scheduler=scheduler,
            output=output,
            html=html,
            title=title,
            requirements=[Requirement.parse(text, wanted or []) for text in require or []],
            max_untested=max_untested,
            fail_on_findings=fail_on_findings,
            findings=findings,
            accept=accept,
        )
        status = run_audit(flags)
    raise typer.Exit(status)


@app.command()
def recalibrate(
    files: FilesArgument,
    score: Annotated[str, _flag("COL", "The model's scores: probabilities, logits or points.")],
    label: Label,
    output: Annotated[Path, _flag("FILE", "Write the correction to this .json file.")],
    feature: Annotated[
        list[str] | None, _flag("COL", "A column whose regions may be corrected. Repeatable.")
    ] = None,
    all_features: AllFeatures = False,
    slices: SliceColumns = None,
    depth: Annotated[int, _flag("N", "Cross up to N columns. Default 2.")] = 2,
    pos_label: PosLabel = None,
    weight: Weight = None,
    weight_kind: KindOfWeight = None,
    cluster_by: ClusterBy = None,
    confidence: Annotated[float | None, _flag("X", "The intervals' level. Default 0.95.")] = None,
    seed: Annotated[int, _flag("N", "It decides the folds. Default 0.")] = 0,
    separator: Separator = None,
    encoding: Encoding = None,
    decimal_comma: DecimalComma = False,
    sheet: Sheet = None,
    memory_limit: MemoryLimit = None,
    scheduler: Scheduler = None,
) -> None:
    """Fit a correction to a model's scores, validate it on held-out rows, and save it."""
    with reporting():
        flags = Flags(
            files=files,
            scores=[score],
            label=label,
            features=feature or [],
            all_features=all_features,
            slices=slices or [],
            depth=depth,
            pos_label=pos_label,
            weight=weight,
            weight_kind=weight_kind,
            cluster_by=cluster_by,
            confidence=confidence,
            seed=seed,
            separator=parse_separator(separator),
            encoding=encoding,
            decimal_comma=decimal_comma,
            sheet=sheet,
            memory_limit=memory_limit,
            scheduler=scheduler,
        )
        run_recalibrate(flags, output)


@app.command()
def apply(
    saved: Annotated[Path, typer.Argument(metavar="FIX.json", help="A saved recalibration.")],
    files: FilesArgument,
    output: Annotated[Path, _flag("FILE", "Write the rows to this .parquet or .csv file.")],
    score: Annotated[
        str | None, _flag("COL", "The scores to correct. Default: the column that was fitted.")
    ] = None,
    time_format: Annotated[
        str | None, _flag("FORMAT", "How dates are written, such as %d/%m/%Y.")
    ] = None,
    separator: Separator = None,
    encoding: Encoding = None,
    decimal_comma: DecimalComma = False,
    sheet: Sheet = None,
) -> None:
    """Copy the files' rows with one more column, the corrected score."""
    with reporting():
        flags = Flags(
            files=files,
            scores=[] if score is None else [score],
            label="",
            time_format=parse_time_format(time_format),
            separator=parse_separator(separator),
            encoding=encoding,
            decimal_comma=decimal_comma,
            sheet=sheet,
        )
        run_apply(saved, flags, output)


@app.command()
def demo() -> None:
    """Audit three models on synthetic loans, and write the data and a report to demo-output/."""
    with reporting():
        folder = Path("demo-output")
        with writing(folder):
            folder.mkdir(exist_ok=True)
        data = folder / "loans.parquet"
        with replacing(data) as draft:
            demo_data().write_parquet(draft)
        flags = Flags(
            files=[str(data)],
            scores=["linear", "forest", "boosted"],
            label="y",
            slices=["region", "channel"],
            depth=2,
            metrics=["roc_auc", "recall", "fpr", "log_loss"],
            html=folder / "report.html",
            title="Loan default models (synthetic data)",
        )
        run_audit(flags, brief=True)


@app.command()
def metrics() -> None:
    """List the metrics that --metric and --require take."""
    with reporting():
        display.show_catalog(catalog())
