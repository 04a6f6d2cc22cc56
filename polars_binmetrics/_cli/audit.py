"""What `binm audit` does, from checked flags to exit status."""

from __future__ import annotations

import codecs
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from polars_binmetrics import _options
from polars_binmetrics._cli import cluster, display
from polars_binmetrics._cli.errors import REQUIREMENT_FAILED
from polars_binmetrics._cli.outputs import check_outputs, write_result
from polars_binmetrics._cli.requirements import Outcome, Requirement
from polars_binmetrics._cli.terminal import note
from polars_binmetrics._engines.budget import limit_in_bytes
from polars_binmetrics._engines.opening import open_study
from polars_binmetrics._errors import InvalidInput, blaming
from polars_binmetrics._inference.method import Purpose
from polars_binmetrics._inference.sampling import Sampling
from polars_binmetrics._metrics.request import MetricLike
from polars_binmetrics._report.api import Report, build, require_extra
from polars_binmetrics._report.evidence import Inquiry
from polars_binmetrics._rows.thresholds import Threshold
from polars_binmetrics._rows.weights import WeightKind
from polars_binmetrics._source import Files, Reading, naming_read_failures
from polars_binmetrics._study.arguments import Columns, Settings
from polars_binmetrics._study.questions import Question, Values
from polars_binmetrics._study.verdicts import Judge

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
    cluster_by: str | None = None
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
        if any(flag is not None for flag in (self.html, self.baseline, self.confidence)):
            Sampling.of(self.weight, self.weight_kind).for_inference()
        if self.weight is None and self.weight_kind is not None:
            raise InvalidInput("--weight-kind needs --weight, the column of weights")
        if self.html is not None and (self.memory_limit is not None or self.scheduler is not None):
            raise InvalidInput(
                "--html holds its columns in this machine's memory, so it cannot keep to "
                "--memory-limit or run on --scheduler; use a separate command"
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
    def columns(self) -> Columns:
        scores, slices = list(dict.fromkeys(self.scores)), list(self.slices)
        given = (self.label, slices, self.depth, self.threshold, self.weight, self.pos_label)
        metrics = [*(self.metrics or ()), *(rule.metric for rule in self.requirements)]
        return Columns(scores, *given, self.cluster_by, baseline=self.baseline, metrics=metrics)

    def source(self) -> Files:
        reading = Reading(
            from_command=True,
            separator=self.separator,
            encoding=self.encoding,
            decimal_comma=self.decimal_comma,
            sheet=self.sheet,
            memory_limit=self.limit,
        )
        return Files(self.files, self.columns.names, reading)


def run_audit(flags: Flags, title: str | None = None, *, brief: bool = False) -> int:
    flags.check()
    source = flags.source()
    check_outputs(flags.output, flags.html, [file.location for file in source.files])
    note(f"Reading {source.described()}")
    with ExitStack() as stack:
        address = flags.scheduler
        client = None if address is None else stack.enter_context(cluster.connected(address))
        with blaming(source.described()), naming_read_failures():
            audit = _Audit(flags, source, client)
            note("Evaluating")
            audit.compute()
            result, outcomes, comparison = audit.evaluation(), audit.outcomes(), audit.comparison()
            page = audit.report(title or f"Model audit: {source.described(folders=False)}")

    # Nothing is written until everything is computed, so bad input leaves old files as they were.
    if flags.output is not None:
        write_result(result, flags.output)
    if flags.html is not None and page is not None:
        page.save(flags.html)
    shown = display.overall_and_weakest(result) if brief else result
    display.show_evaluation(shown, flags.confidence, flags.metric_titles)
    if flags.baseline is not None and comparison is not None:
        display.show_comparison(comparison, flags.baseline, audit.confidence, flags.metric_titles)
    for outcome in outcomes:
        display.show_outcome(outcome)
    for path in filter(None, (flags.output, flags.html)):
        note(f"Wrote {path}", "")
    return REQUIREMENT_FAILED if any(outcome.failures.height for outcome in outcomes) else 0


class _Audit:
    """One study, and the questions behind the flags."""

    def __init__(self, flags: Flags, source: Files, client: Any) -> None:
        self.flags, self.confidence = flags, flags.confidence or _DEFAULT_CONFIDENCE
        purposes: list[Purpose] = ["value" if flags.confidence is None else "interval"]
        purposes += ["paired"] if flags.baseline is not None and flags.metrics else []
        settings = Settings(flags.metrics, flags.weight_kind, 10, 1000, flags.seed, None)
        has_page = flags.html is not None
        self._study = study = open_study(
            "audit",
            source,
            flags.columns,
            settings,
            purposes,
            flags.limit,
            client,
            hold_rows=has_page,
        )
        by_name = {model.name: model for model in study.models}
        models = [by_name[name] for name in dict.fromkeys(flags.scores)]
        self._values = [
            Values(m, flags.confidence) for model in models for m in study.measures(model)
        ]
        self._required = [
            [Values(m) for model in models for m in study.measures(model, [requirement.metric])]
            for requirement in flags.requirements
        ]
        *others, last = study.models
        self._comparisons = [
            question
            for model in (others if flags.baseline is not None else ())
            for question in study.comparisons(
                model, last, self.confidence, flags.metrics or ["roc_auc"]
            )
        ]
        bootstrap = flags.confidence is not None
        self._inquiry = Inquiry(study, self.confidence, bootstrap=bootstrap) if has_page else None

    def compute(self) -> None:
        """Asked together, the questions share their reads and sorts."""
        questions: list[Question] = [*self._values, *chain(*self._required), *self._comparisons]
        self._study.ask(questions + (self._inquiry.questions if self._inquiry else []))

    def evaluation(self) -> pl.DataFrame:
        return self._study.table(self._study.ask(self._values))

    def outcomes(self) -> list[Outcome]:
        return [
            requirement.check(self._study.table(self._study.ask(questions)))
            for requirement, questions in zip(self.flags.requirements, self._required, strict=True)
        ]

    def comparison(self) -> pl.DataFrame | None:
        if not self._comparisons:
            return None
        judge = Judge(self.confidence, "holm", min_difference=0.0)
        return self._study.table(self._study.judged(self._comparisons, judge))

    def report(self, title: str) -> Report | None:
        if self._inquiry is None:
            return None
        note("Building the report")
        return build(self._inquiry, title, "")
