"""What `binm audit` does, from checked flags to exit status."""

from __future__ import annotations

import codecs
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from polars_binmetrics import _options
from polars_binmetrics._audit.compare import compare
from polars_binmetrics._audit.evaluate import evaluate
from polars_binmetrics._audit.pieces.budget import limit_in_bytes
from polars_binmetrics._audit.study import Arguments
from polars_binmetrics._cli import cluster, display
from polars_binmetrics._cli.errors import REQUIREMENT_FAILED
from polars_binmetrics._cli.outputs import check_outputs, write_result
from polars_binmetrics._cli.requirements import Outcome, Requirement
from polars_binmetrics._cli.terminal import note
from polars_binmetrics._errors import InvalidInput, blaming
from polars_binmetrics._metrics.request import MetricLike
from polars_binmetrics._report.api import Report, build, require_extra
from polars_binmetrics._rows.thresholds import Threshold
from polars_binmetrics._rows.weights import WeightKind, is_sampling
from polars_binmetrics._source import Files, Reading, Uses, names_in, naming_read_failures

_DEFAULT_CONFIDENCE = 0.95


@dataclass(frozen=True, kw_only=True)
class Flags:
    files: Sequence[str]
    scores: Sequence[str]
    label: str
    slices: Sequence[str] = ()
    depth: int = 1
    metrics: Sequence[MetricLike] | None = None
    metric_titles: Mapping[str, str] = field(default_factory=dict)
    threshold: float | None = None
    pos_label: str | None = None
    weight: str | None = None
    weight_kind: WeightKind | None = None
    baseline: str | None = None
    confidence: float | None = None
    seed: int = 0
    separator: str | None = None
    encoding: str | None = None
    decimal_comma: bool = False
    sheet: str | None = None
    memory_limit: str | None = None
    scheduler: str | None = None
    output: Path | None = None
    html: Path | None = None
    requirements: Sequence[Requirement] = ()

    def check(self) -> None:
        """Refuse what can be refused before a file is read."""
        if self.confidence is not None:
            _options.number("--confidence", self.confidence, 0, 1, "()")
        _options.whole_number("--depth", self.depth, 1)
        _options.whole_number("--seed", self.seed, 0)
        Threshold.of(self.threshold)
        in_memory = self.html is not None or self.baseline is not None
        if in_memory or self.confidence is not None:
            is_sampling(self.weight, self.weight_kind)
        if self.weight is None and self.weight_kind is not None:
            raise InvalidInput("--weight-kind needs --weight, the column of weights")
        if in_memory and (self.memory_limit is not None or self.scheduler is not None):
            raise InvalidInput(
                "--html and --baseline hold their columns in this machine's memory, so they "
                "cannot keep to --memory-limit or run on --scheduler; use a separate command"
            )
        if self.label in self.numeric_columns:
            raise InvalidInput(f"--label {self.label!r} is also a score or the weight")
        if {self.baseline} == set(self.scores):
            raise InvalidInput("--baseline is the only model; name another with --score")
        if self.separator is not None and len(self.separator) != 1:
            raise InvalidInput(f"--separator must be one character or \\t, got {self.separator!r}")
        if self.separator in ('"', "\n", "\r", "\\"):
            raise InvalidInput(f"--separator cannot be {self.separator!r}")
        if urls := [name for name in self.files if "://" in name]:
            raise InvalidInput(f"{urls[0]}: the command reads local files only")
        if self.encoding is not None:
            try:
                "".encode(codecs.lookup(self.encoding).name)
            except LookupError as error:
                message = f"--encoding {self.encoding!r} is unknown; try cp1252 or utf-16"
                raise InvalidInput(message) from error
        if self.html is not None:
            require_extra()

    @property
    def numeric_columns(self) -> list[str]:
        return [name for name in (*self.scores, self.baseline, self.weight) if name is not None]

    @property
    def limit(self) -> int | None:
        size = self.memory_limit
        return None if size is None else limit_in_bytes(size)

    @property
    def uses(self) -> Uses:
        return Uses(
            numbers=self.numeric_columns,
            label=self.label,
            pos_label=self.pos_label,
            slices=self.slices,
        )

    def source(self) -> Files:
        reading = Reading(
            from_command=True,
            separator=self.separator,
            encoding=self.encoding,
            decimal_comma=self.decimal_comma,
            sheet=self.sheet,
            memory_limit=self.limit,
        )
        return Files(self.files, names_in([item for item, _ in self.uses.items()]), reading)


def run_audit(flags: Flags, title: str | None = None) -> int:
    flags.check()
    source = flags.source()
    check_outputs(flags.output, flags.html, [file.location for file in source.files])
    note(f"Reading {source.described()}")
    with ExitStack() as stack:
        if flags.scheduler is None:
            audit = _Audit(flags, source.read(flags.uses), client=None)
        else:
            audit = _Audit(flags, source, stack.enter_context(cluster.connected(flags.scheduler)))
        with blaming(source.described()), naming_read_failures():
            note("Evaluating")
            result = audit.evaluation(flags.metrics, flags.confidence)
            outcomes = [audit.outcome(requirement, result) for requirement in flags.requirements]
            comparison = audit.comparison()
            page = audit.report(title or f"Model audit: {source.described(folders=False)}")

    # Nothing is written until everything is computed, so bad input leaves old files as they were.
    if flags.output is not None:
        write_result(result, flags.output)
    if flags.html is not None and page is not None:
        page.save(flags.html)
    display.show_evaluation(result, flags.confidence, flags.metric_titles)
    if flags.baseline is not None and comparison is not None:
        display.show_comparison(comparison, flags.baseline, audit.confidence, flags.metric_titles)
    for outcome in outcomes:
        display.show_outcome(outcome)
    for path in filter(None, (flags.output, flags.html)):
        note(f"Wrote {path}", "")
    return REQUIREMENT_FAILED if any(outcome.failures.height for outcome in outcomes) else 0


class _Audit:
    """The library calls behind the flags."""

    def __init__(self, flags: Flags, frame: pl.LazyFrame | Files, client: Any) -> None:
        self.flags, self.frame, self.client = flags, frame, client
        self.confidence = flags.confidence or _DEFAULT_CONFIDENCE
        self.shared: dict[str, Any] = {
            "score": list(dict.fromkeys(flags.scores)),
            "label": flags.label,
            "slices": list(flags.slices),
            "depth": flags.depth,
            "threshold": flags.threshold,
            "weight": flags.weight,
            "weight_kind": flags.weight_kind,
            "pos_label": flags.pos_label,
            "min_per_class": 10,
            "resamples": 1000,
            "seed": flags.seed,
            "progress": None,
        }

    def evaluation(
        self, metrics: Sequence[MetricLike] | None, confidence: float | None
    ) -> pl.DataFrame:
        return evaluate(
            self.frame,
            metrics=metrics,
            confidence=confidence,
            memory_limit=self.flags.limit,
            client=self.client,
            **self.shared,
        )

    def outcome(self, requirement: Requirement, result: pl.DataFrame) -> Outcome:
        """A metric that the table lacks, even for one model, is computed for the check."""
        covered = result.filter(metric=requirement.name)["model"].n_unique()
        if covered < result["model"].n_unique():
            result = self.evaluation([requirement.metric], None)
        return requirement.check(result)

    def comparison(self) -> pl.DataFrame | None:
        if self.flags.baseline is None:
            return None
        note("Comparing with the baseline")
        return compare(
            self.frame,
            baseline=self.flags.baseline,
            metrics=self.flags.metrics or ["roc_auc"],
            confidence=self.confidence,
            **self.shared,
        )

    def report(self, title: str) -> Report | None:
        if self.flags.html is None:
            return None
        note("Building the report")
        arguments = Arguments(
            metrics=self.flags.metrics, baseline=self.flags.baseline, **self.shared
        )
        bootstrap = self.flags.confidence is not None
        return build(self.frame, arguments, title, self.confidence, bootstrap=bootstrap)
