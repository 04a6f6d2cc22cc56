"""`--require` sets bounds that every model must meet on every slice that is large enough."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from polars_binmetrics._cli.parsing import parse_metric
from polars_binmetrics._cli.untested import Untested, untested_in
from polars_binmetrics._errors import InvalidInput, blaming
from polars_binmetrics._metrics.request import MetricLike, request
from polars_binmetrics._plot.selection import with_classes_as_models
from polars_binmetrics._study.questions import Values
from polars_binmetrics._study.study import Study

_FORM = re.compile(r"\s*([^<>]+?)\s*([<>]=?)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*")
# A value that equals the bound but for rounding is treated as equal to it.
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Requirement:
    text: str
    metric: MetricLike
    operator: str
    bound: float

    @classmethod
    def parse(cls, text: str, metrics: Sequence[MetricLike]) -> Requirement:
        """Parse a rule. A name from `metrics` means that metric, with the options it has there."""
        with blaming(f"--require {text}"):
            match = _FORM.fullmatch(text)
            if match is None:
                raise InvalidInput(
                    "write a metric, one of >= <= > <, and a number, in quotes so that the "
                    "shell leaves them alone: 'roc_auc>=0.7'"
                )
            name, operator, bound = match.groups()
            known = {request(metric).name: metric for metric in metrics}
            metric = known.get(name) or parse_metric(name, named_as_typed=True)
        return cls(text.strip(), metric, operator, float(bound))

    def check(self, study: Study, questions: Sequence[Values]) -> Outcome:
        """Check the bound, given a question for this rule's metric for each model."""
        answers = study.ask(questions)
        rows = with_classes_as_models(study.table(answers))
        untested = untested_in(study.slices, answers)
        tested = rows.filter(~pl.col("too_small"))
        margin = (pl.col("value") - self.bound) * (1 if self.operator.startswith(">") else -1)
        met = margin >= -_ROUNDING if self.operator.endswith("=") else margin > _ROUNDING
        failures = tested.filter(~met.fill_null(False)).sort(margin, maintain_order=True)
        return Outcome(self, failures, tested.height, rows.height - tested.height, untested)


@dataclass(frozen=True, eq=False)
class Outcome:
    requirement: Requirement
    failures: pl.DataFrame
    """The failure furthest from the bound comes first."""
    tested: int
    too_small: int
    untested: Sequence[Untested]

    def untested_over(self, share: float) -> list[Untested]:
        return [part for part in self.untested if part.exceeds(share)]
