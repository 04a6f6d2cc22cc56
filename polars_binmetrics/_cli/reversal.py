"""`--low-is-positive` audits the reversed scores, so thresholds are reversed with them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from polars_binmetrics._cli.flags import Flags
from polars_binmetrics._errors import InputNote
from polars_binmetrics._metrics.request import MetricLike
from polars_binmetrics._residuals.scales import LogOdds
from polars_binmetrics._rows.columns import Column
from polars_binmetrics._source import Files, Uses
from polars_binmetrics._source.uses import column_of

# Below this, 1 - score keeps under four of a score's digits, so different scores would tie.
_SMALLEST = 1e-12


def with_scores_reversed(flags: Flags, source: Files) -> Flags:
    """Return flags that read probabilities as 1 - score, and any other scores as -score."""
    rows = source.read(Uses(numbers=flags.models))
    dtypes = rows.collect_schema()
    scores = [Column(column_of(rows, name), dtypes[name]).numeric("score") for name in flags.models]
    origin = int(_are_probabilities(rows, scores))

    def cut(threshold: float) -> float:
        if not origin:
            return -threshold
        # The scores are widened first, and a Float32 of 0.1 must still meet a threshold of 0.1.
        floats = [score.dtype if score.dtype.is_float() else pl.Float64 for score in scores]
        return 1 - max(float(pl.Series([float(threshold)]).cast(dtype)[0]) for dtype in floats)

    def turned(metric: MetricLike) -> MetricLike:
        if isinstance(metric, str) or (own := metric._options.get("threshold")) is None:
            return metric
        return replace(metric, _options={**metric._options, "threshold": cut(own)})

    return replace(
        flags,
        reversed_from=origin,
        threshold=None if flags.threshold is None else cut(flags.threshold),
        metrics=flags.metrics and list(map(turned, flags.metrics)),
        requirements=[replace(rule, metric=turned(rule.metric)) for rule in flags.requirements],
        favorable="high" if flags.favorable == "low" else "low",
    )


def reversal_text(origin: int) -> str:
    return f"low means positive, so scores are read as {'1 - score' if origin else '-score'}"


def _are_probabilities(rows: pl.LazyFrame, scores: Sequence[Column]) -> bool:
    values = [score.as_float64 for score in scores]
    facts = rows.select(
        inside=pl.all_horizontal(v.is_between(*LogOdds.domain).all() for v in values),
        tiny=pl.any_horizontal(v.is_between(0, _SMALLEST, "none").any() for v in values),
    )
    are_inside, has_tiny = facts.collect(engine="streaming").row(0)
    if are_inside and has_tiny:
        InputNote(
            f"scores under {_SMALLEST:g} would tie in 1 - score, so the scores are only ranked",
            "to have them tested as probabilities, store those of the positive class",
        ).warn()
    return are_inside and not has_tiny
