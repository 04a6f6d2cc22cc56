"""Hold the flags of a command that reads files, and check them against each other."""

from __future__ import annotations

import codecs
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl
import polars.selectors as cs

from polars_binmetrics import _options
from polars_binmetrics._audits.impact_ratios.ratios import Favorable
from polars_binmetrics._binning.rules import BinRule
from polars_binmetrics._cli.requirements import Requirement
from polars_binmetrics._engines.budget import limit_in_bytes
from polars_binmetrics._errors import InvalidInput
from polars_binmetrics._inference.sampling import Sampling
from polars_binmetrics._metrics.request import MetricLike
from polars_binmetrics._report.api import require_extra
from polars_binmetrics._rows.columns import single_column
from polars_binmetrics._rows.thresholds import Threshold
from polars_binmetrics._rows.weights import WeightKind
from polars_binmetrics._source import Files, Reading
from polars_binmetrics._source.tags import tags
from polars_binmetrics._study.arguments import Columns, IntoScores, IntoSlice
from polars_binmetrics._study.periods import TIME

_DEFAULT_CONFIDENCE = 0.95
_MULTICLASS_MODEL = "model"


@dataclass(frozen=True, kw_only=True)
class Flags:
    files: Sequence[str]
    scores: Sequence[str]
    class_scores: Mapping[str, str] = field(default_factory=dict)
    label: str
    slices: Sequence[str] = ()
    tags: Sequence[str] = ()
    features: Sequence[str] = ()
    all_features: bool = False
    depth: int = 1
    min_harm: float | None = None
    min_labelled: float | None = None
    low_is_positive: bool = False
    reversed_from: int | None = None
    """This is what `--low-is-positive` subtracts the scores from, once their range is known."""
    reference: tuple[str | int, str | int] | None = None
    metrics: Sequence[MetricLike] | None = None
    metric_titles: Mapping[str, str] = field(default_factory=dict)
    threshold: float | None = None
    pos_label: str | None = None
    weight: str | None = None
    weight_kind: WeightKind | None = None
    cluster_by: str | None = None
    baseline: str | None = None
    time: str | None = None
    every: str | int | None = None
    time_format: str | None = None
    protected: Sequence[str] = ()
    favorable: Favorable | None = None
    bins: Mapping[str, BinRule] = field(default_factory=dict)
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
    title: str | None = None
    requirements: Sequence[Requirement] = ()
    max_untested: float | None = None
    fail_on_findings: bool = False
    findings: Path | None = None
    accept: Path | None = None
    filtered: Sequence[str] = ()
    """Only the accepted faults' filters read these columns."""

    def check(self) -> None:
        """Refuse what can be refused before a file is read."""
        self._check_scores()
        if self.confidence is not None:
            _options.number("--confidence", self.confidence, 0, 1, "()")
        _options.whole_number("--depth", self.depth, 1)
        _options.whole_number("--seed", self.seed, 0)
        Threshold.of(self.threshold)
        for flag, share in (
            ("--max-untested", self.max_untested),
            ("--min-harm", self.min_harm),
            ("--min-labelled", self.min_labelled),
        ):
            if share is not None:
                _options.number(flag, share, 0, 1)
        self._check_companions()
        tests = (self.html, self.baseline, self.confidence, self.time, self.findings, self.accept)
        if self.protected or self.fail_on_findings or any(flag is not None for flag in tests):
            Sampling.of(self.weight, self.weight_kind).for_inference()
        if self.label == self.time or self.label in self.bins:
            raise InvalidInput(f"--label {self.label!r} cannot also be in --time or --bin")
        if self.label in self.features:
            raise InvalidInput(f"--label {self.label!r} cannot also be a --feature")
        if self.label in self.numeric_columns:
            raise InvalidInput(f"--label {self.label!r} is also a score or the weight")
        if {self.baseline} == set(self.scores):
            raise InvalidInput("--baseline is the only model; name another with --score")
        if self.html is not None:
            require_extra()
        self.check_reading()

    def _check_scores(self) -> None:
        if not (self.scores or self.class_scores):
            raise InvalidInput(
                "name a model's column with --score, or its classes' with --class-score"
            )
        if len(self.class_scores) == 1:
            raise InvalidInput("--class-score is needed once for each class, of two or more")
        binary = {
            "--score": self.scores,
            "--baseline": self.baseline,
            "--pos-label": self.pos_label,
            "--low-is-positive": self.low_is_positive,
        }
        if self.class_scores and (given := [flag for flag, value in binary.items() if value]):
            raise InvalidInput(f"{given[0]} is for binary models, so cannot go with --class-score")

    def _check_companions(self) -> None:
        """Refuse a flag that would do nothing alone, since it may be meant as a gate."""
        for given, companion, complaint in (
            (self.weight_kind, self.weight, "--weight-kind needs --weight, the column of weights"),
            (self.time, self.every, "--time needs --every, the length of a period, such as 1w"),
            (self.every, self.time, "--every needs --time, the column of times"),
            (
                self.time_format,
                self.time or self.bins or None,
                "--time-format needs --time or --bin",
            ),
            (self.reference, self.time, "--reference needs --time and --every"),
            (self.min_labelled, self.time, "--min-labelled needs --time and --every"),
            (self.favorable, self.protected or None, "--favorable needs a --protected column"),
            (self.title, self.html, "--title needs --html, the report that it heads"),
            (self.max_untested, self.requirements or None, "--max-untested needs a --require"),
        ):
            if given is not None and companion is None:
                raise InvalidInput(complaint)

    def check_reading(self) -> None:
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

    @property
    def numeric_columns(self) -> list[str]:
        given = (*self.scores, *self.class_scores.values(), self.baseline, self.weight)
        return [name for name in given if name is not None]

    @property
    def audited(self) -> list[str]:
        """Return the names of the models that are audited."""
        return [_MULTICLASS_MODEL] if self.class_scores else list(dict.fromkeys(self.scores))

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(n for n in (*self.scores, self.baseline) if n is not None))

    @property
    def outputs(self) -> dict[str, Path]:
        paths = {"--output": self.output, "--findings": self.findings, "--html": self.html}
        return {flag: path for flag, path in paths.items() if path is not None}

    @property
    def level(self) -> float:
        """Return the confidence level of the tests, which run even without `--confidence`."""
        return self.confidence or _DEFAULT_CONFIDENCE

    @property
    def row_noun(self) -> str:
        return "observation" if self.weight_kind == "frequency" else "row"

    @property
    def limit(self) -> int | None:
        size = self.memory_limit
        return None if size is None else limit_in_bytes(size)

    @property
    def columns(self) -> Columns:
        # A column that is cut is meant to be used, so it is a slice unless it is protected.
        binned = [name for name in self.bins if name not in self.protected]
        slices: list[IntoSlice] = [*self.slices, *binned, *map(tags, self.tags)]
        classes = {n: single_column("--class-score", own) for n, own in self.class_scores.items()}
        fields = [column.alias(name) for name, column in classes.items()]
        scores: IntoScores = pl.struct(fields).alias(_MULTICLASS_MODEL) if fields else self.audited
        given = (self.label, slices, self.depth, self.threshold, self.weight, self.pos_label)
        metrics = [*(self.metrics or ()), *(rule.metric for rule in self.requirements)]
        carried = {} if self.time is None else {TIME: single_column("--time", self.time)}
        carried |= {
            f"filtered {at}": single_column("where", n) for at, n in enumerate(self.filtered)
        }
        return Columns(
            scores,
            *given,
            self.cluster_by,
            baseline=self.baseline,
            searched=[*self.features, *[cs.all()] * self.all_features] or None,
            protected=list(self.protected),
            bins=self.bins,
            metrics=metrics,
            carried=carried,
            every=self.every,
            reversed_from=self.reversed_from,
            takes_classes=bool(fields),
        )

    def source(self, names: Sequence[str] | None = None) -> Files:
        """Return the files. Given the `names` that must be there, it has every column."""
        reading = Reading(
            from_command=True,
            every_column=self.all_features or names is not None,
            separator=self.separator,
            encoding=self.encoding,
            decimal_comma=self.decimal_comma,
            sheet=self.sheet,
            time_format=self.time_format,
            memory_limit=self.limit,
        )
        return Files(self.files, names or self.columns.names, reading)
