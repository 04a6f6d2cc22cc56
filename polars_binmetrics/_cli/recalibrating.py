"""Run `binm recalibrate` and `binm apply`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

import polars as pl

from polars_binmetrics._atomic import replacing
from polars_binmetrics._cli import cluster
from polars_binmetrics._cli.flags import Flags
from polars_binmetrics._cli.outputs import check_output, spreadsheet_safe
from polars_binmetrics._cli.terminal import note, print_table, say
from polars_binmetrics._errors import InputNote, InvalidInput, blaming, listed
from polars_binmetrics._recalibration import storage
from polars_binmetrics._recalibration.api import fitted
from polars_binmetrics._recalibration.inputs import conformed
from polars_binmetrics._recalibration.recalibration import SUFFIX, Recalibration
from polars_binmetrics._rows.columns import Column, single_column
from polars_binmetrics._source import Files, Uses, naming_read_failures
from polars_binmetrics._study.arguments import Settings
from polars_binmetrics._wording import count, counted, number, percent

_MOST_TERMS_SHOWN = 15


def run_recalibrate(flags: Flags, output: Path) -> None:
    flags.check()
    source = flags.source()
    check_output("--output", output, [file.location for file in source.files], [".json"])
    note(f"Reading {source.described()}")
    settings = Settings(None, flags.weight_kind, 10, 1000, flags.seed, None)
    with ExitStack() as stack:
        address = flags.scheduler
        client = None if address is None else stack.enter_context(cluster.connected(address))
        with blaming(source.described()):
            fix = fitted(source, flags.columns, settings, flags.level, flags.memory_limit, client)
    fix.save(output)
    _show(fix, flags.level)
    note(f"Wrote {output}", "")


def run_apply(saved: Path, flags: Flags, output: Path) -> None:
    """Stream the files' rows to `output` with one more column. `flags` may name another score."""
    contents = storage.read(saved)
    (score,) = flags.scores or [contents.score]
    flags.check_reading()
    source = flags.source([score, *contents.dtypes])
    inputs = [str(saved), *(file.location for file in source.files)]
    check_output("--output", output, inputs, [".parquet", ".csv"])
    note(f"Reading {source.described()}")
    with blaming(source.described()), naming_read_failures():
        rows = source.read(Uses(cells=source.schema.names()))
        if score + SUFFIX in source.schema:
            raise InvalidInput(f"it has a column {score + SUFFIX!r} already", "drop or rename it")
        typed = _typed_rows(source, score, contents.dtypes)
        corrected = Recalibration(contents).expr(score)
        is_lost = single_column("score", score).is_not_null() & corrected.is_null()
        lost = typed.select(is_lost.sum()).collect(engine="streaming").item()
        _write(pl.concat([rows, typed.select(corrected)], how="horizontal"), output)
    if lost:
        scores = f"{counted(lost, 'score')} of {score!r}"
        InputNote(f"{scores} are NaN or on another scale, and became null").warn()
    note(f"Wrote {output}", "")


def _typed_rows(source: Files, score: str, fitted: Mapping[str, pl.DataType]) -> pl.LazyFrame:
    """Read the columns of a correction. Text has no types, so they get those that were fitted."""

    def of(*kinds: type[pl.DataType]) -> list[str]:
        return [name for name, dtype in fitted.items() if dtype in kinds and source.has_text]

    uses = Uses(
        numbers=[score, *of(pl.Int64, pl.Float32, pl.Float64)],
        slices=of(pl.String),
        features=[name for name in fitted if name not in of(pl.String)],
        dates=of(pl.Date, pl.Datetime),
    )
    rows = source.read(uses)
    for name, dtype in rows.collect_schema().items():
        column = Column(single_column("a column", name), dtype)
        # Codes may all look like numbers, and a worksheet has every date as a time.
        if name in of(pl.String) or (name in of(pl.Date) and dtype == pl.Datetime("us")):
            rows = rows.with_columns(column.expr.cast(fitted[name]))
        else:
            # Raised from inside a query, the error would come with the query's plan.
            conformed(column, fitted[name]) if name in fitted else column.numeric("score")
    return rows


def _write(rows: pl.LazyFrame, output: Path) -> None:
    is_csv = output.suffix.lower() == ".csv"
    unfit = [
        n
        for n, d in rows.collect_schema().items()
        if d.is_nested() or d in (pl.Binary, pl.Duration)
    ]
    if is_csv and unfit:
        raise InvalidInput(f"CSV cannot hold the dtype of {listed(unfit)}", "write .parquet")
    with replacing(output) as draft, naming_read_failures():
        if is_csv:
            rows.with_columns(spreadsheet_safe(keeps_numbers=True)).sink_csv(draft)
        else:
            rows.sink_parquet(draft)


def _show(fix: Recalibration, confidence: float) -> None:
    terms, validation = fix.terms, fix.validation

    def numbers(table: pl.DataFrame, names: Sequence[str]) -> dict[str, list[str]]:
        return {name: list(map(number, table[name])) for name in names}

    shown = terms.head(_MOST_TERMS_SHOWN)
    say(f"The correction has {counted(terms.height, 'term')}, added to the log odds:", "bold")
    sizes = {"rows": list(map(count, shown["n"]))}
    print_table({"slice": shown["slice"].to_list()}, sizes | numbers(shown, ["intercept", "slope"]))
    if hidden := terms.height - shown.height:
        say(f"The file has {counted(hidden, 'smaller term')} too.")
    say(f"On held-out rows, with a {percent(confidence)} interval of the difference:", "bold")
    print_table(
        {"metric": validation["metric"].to_list()}, numbers(validation, validation.columns[1:])
    )
