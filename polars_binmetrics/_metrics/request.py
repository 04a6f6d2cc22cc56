"""A metric as the user asks for it: a catalogue entry with options and an output name."""

from __future__ import annotations

import inspect
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf
from typing import Any

import polars as pl

from polars_binmetrics._errors import DuplicateMetric, MissingMetricOptions, WrongType
from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._metrics.catalog import find_entry
from polars_binmetrics._metrics.entry import CountsFormula, Entry, ThresholdCosted
from polars_binmetrics._reductions.aggregation import Plan, checked_for, streamed, summary
from polars_binmetrics._reductions.arithmetic import Sums
from polars_binmetrics._reductions.counts import Counts, counted
from polars_binmetrics._reductions.samples import column_of, struct_of
from polars_binmetrics._reductions.sums import Summed
from polars_binmetrics._reductions.swept import Swept
from polars_binmetrics._rows.binary import Rows
from polars_binmetrics._rows.thresholds import Threshold


@dataclass(frozen=True, eq=False, repr=False)
class Metric:
    """A metric with its options, made by `binm.metric`. Its attributes are private."""

    _entry: Entry
    _output: str
    _options: Mapping[str, Any]

    def __repr__(self) -> str:
        alias = {} if self._output == self._entry.name else {"alias": self._output}
        options = "".join(f", {key}={value!r}" for key, value in {**alias, **self._options}.items())
        return f"metric({self._entry.name!r}{options})"


MetricLike = str | Metric


@dataclass(frozen=True, eq=False)
class Request:
    """A metric that is ready to compute."""

    entry: Entry
    name: str
    plan: Plan
    threshold: Threshold | None = None
    counts_formula: CountsFormula | None = None
    """With `threshold`, set for the metrics of the confusion matrix."""
    threshold_costed: ThresholdCosted | None = None

    def at(self, cut: Threshold) -> Request:
        """Return the same metric of the confusion matrix, at another threshold."""
        if self.threshold_costed is not None:
            plan, formula = self.threshold_costed.plan(cut)
            return replace(self, plan=plan, threshold=cut, counts_formula=formula)
        assert self.counts_formula is not None
        return replace(self, plan=counted(self.counts_formula, cut), threshold=cut)

    def value(self, sums: Sums) -> Floats:
        return self.entry.finished(self.plan.formula(sums))

    def value_of_counts(self, counts: Counts, thresholds: Floats | None = None) -> Floats:
        """Return the metric of `counts`. Give their `thresholds` if not the request's own."""
        if self.threshold_costed is not None and thresholds is not None:
            return self.entry.finished(self.threshold_costed.at(counts, thresholds))
        assert self.counts_formula is not None
        return self.entry.finished(self.counts_formula(counts))


def metric(name: str, *, alias: str | None = None, **options: Any) -> Metric:
    """
    Name a metric together with its options, wherever a metric's name is accepted.

    Parameters
    ----------
    name
        A name from `binm.catalog()`.
    alias
        The output field's name; by default `name`.
    **options
        The options of the `.binm` method of that name. A `threshold` here overrides the shared
        one.

    Examples
    --------
    >>> df = pl.DataFrame({"score": [0.9, 0.6, 0.4, 0.2], "y": [1, 0, 1, 0]})
    >>> wanted = ["recall", binm.metric("recall", alias="lenient", threshold=0.3)]
    >>> df.select(pl.col("score").binm.metrics("y", wanted)).item()
    {'recall': 0.5, 'lenient': 1.0}
    """
    entry = find_entry(name)
    if alias is not None and not (isinstance(alias, str) and alias):
        raise WrongType(f"alias must be a non-empty string, got {alias!r}")
    _check_option_names(entry, options)
    # Options are read at each use, which would exhaust an iterator.
    options = {key: list(v) if isinstance(v, Iterator) else v for key, v in options.items()}
    result = Metric(entry, alias or name, options)
    request(result)  # Bad values fail here, where the user wrote them.
    return result


def request(wanted: MetricLike, threshold: object = None) -> Request:
    """Resolve a metric; `threshold` serves if it needs one and has none of its own."""
    if not isinstance(wanted, Metric):
        wanted = Metric(find_entry(wanted), wanted, {})
        _check_option_names(wanted._entry, {})
    entry, options = wanted._entry, dict(wanted._options)
    own = options.pop("threshold", None)
    cut = Threshold.of(threshold if own is None else own)
    defined = entry.define(**options)
    if isinstance(defined, Swept) and defined.limits:
        entry = replace(entry, low=defined.limits[0], high=defined.limits[1])
    if isinstance(defined, Plan):
        return Request(entry, wanted._output, defined)
    if isinstance(defined, ThresholdCosted):
        plan, formula = defined.plan(cut)
        return Request(entry, wanted._output, plan, cut, formula, defined)
    if entry.kind == "label":
        cut = Threshold(-inf)
    plan = counted(defined, cut)
    if entry.from_shares:
        plan = replace(plan, of_means=plan)
    return Request(entry, wanted._output, plan, cut, defined)


def is_in_units_of_weight(wanted: MetricLike) -> bool:
    """Tell whether the metric has a `k`, and so depends on the scale of the weights."""
    return isinstance(wanted, Metric) and wanted._options.get("k") is not None


def method_request(name: str, options: Mapping[str, Any]) -> Request:
    """Resolve the metric of a `.binm` method, whose signature has checked the options' names."""
    return request(Metric(find_entry(name), name, options))


def requests(
    wanted: MetricLike | Iterable[MetricLike],
    threshold: object = None,
    *,
    reserved: Sequence[str] = (),
) -> list[Request]:
    """Resolve several metrics, whose output names must differ from each other and `reserved`."""
    listed = [wanted] if isinstance(wanted, str | Metric) else wanted
    if not isinstance(listed, Iterable):
        raise WrongType(f"metrics must be a list of metrics, got {wanted!r}")
    resolved = [request(item, threshold) for item in listed]
    uses = Counter([*reserved, *(item.name for item in resolved)])
    if duplicates := [name for name, count in uses.items() if count > 1]:
        raise DuplicateMetric(
            f"duplicate metric name {duplicates[0]!r}",
            "give each use its own name with binm.metric(name, alias=...)",
        )
    return resolved


def value(rows: Rows, wanted: Request) -> pl.Expr:
    """Return an aggregation that gives the metric."""
    plan = wanted.plan
    means = plan.of_means if isinstance(plan, Summed) and rows.weight is None else None
    if means is None:
        return summary(rows, [plan], lambda sums: column_of(wanted.value(sums)), pl.Float64())
    return streamed(
        checked_for(rows, [plan]),
        {name: term.mean(rows) for name, term in means.terms.items()},
        lambda sums: column_of(wanted.entry.finished(means.formula(sums))),
        pl.Float64(),
    )


def values(rows: Rows, wanted: Sequence[Request]) -> pl.Expr:
    """Return an aggregation that gives a struct with one field per metric."""
    dtype = pl.Struct({item.name: pl.Float64 for item in wanted})

    def finish(sums: Sums) -> pl.Series:
        return struct_of({item.name: item.value(sums) for item in wanted}, dtype)

    return summary(rows, [item.plan for item in wanted], finish, dtype)


def _check_option_names(entry: Entry, options: Mapping[str, Any]) -> None:
    parameters = entry.parameters
    allowed = [*parameters, *(["threshold"] if entry.kind == "threshold" else [])]
    if unknown := [name for name in options if name not in allowed]:
        takes = f"its options are {', '.join(allowed)}" if allowed else "it takes none"
        raise WrongType(f"{entry.name} has no option {unknown[0]!r}; {takes}")
    required = [name for name, p in parameters.items() if p.default is inspect.Parameter.empty]
    if missing := [name for name in required if name not in options]:
        example = ", ".join(f"{name}=..." for name in required)
        raise MissingMetricOptions(
            f"{entry.name} needs {' and '.join(missing)}",
            f"write binm.metric({entry.name!r}, {example})",
            metric=entry.name,
            options=required,
        )
