"""Ranking models in each slice, with a verdict on each. Arrays have shape (n_models, n_slices)."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from math import comb

import numpy as np
import polars as pl

from polars_binmetrics._audits.leaderboard.cross_validation import FOLD, ratio_of_test_to_training
from polars_binmetrics._audits.leaderboard.paired_tests import against_leaders
from polars_binmetrics._errors import InvalidInput, NullIds
from polars_binmetrics._inference.critical_values import ConfidenceLevel
from polars_binmetrics._inference.folds import Folds
from polars_binmetrics._inference.multiplicity import bonferroni
from polars_binmetrics._kernel.arrays import Booleans, Floats, group_of
from polars_binmetrics._metrics.request import MetricLike
from polars_binmetrics._reductions.arithmetic import mask_unless
from polars_binmetrics._source import naming_read_failures
from polars_binmetrics._study.parts import Parts
from polars_binmetrics._study.questions import Measure, Values, bare_value
from polars_binmetrics._study.slicings import Key
from polars_binmetrics._study.study import Study

# Values that are equal on paper tie, whatever order their sums were taken in.
_DECIMALS = 12


def standings(study: Study, metrics: Sequence[MetricLike], level: ConfidenceLevel) -> pl.DataFrame:
    """Return the leaderboard, ordered by slice, then by metric, then best first."""
    if len(study.models) < 2:
        raise InvalidInput(
            f"a leaderboard needs two models or more, but there is only {study.models[0].name!r}",
            "pass several score columns, or model and row_id for a long table",
        )
    scored = _scored_by_all(study)
    rows = [model.rows.where(scored) for model in study.models]
    folded = _Folded(study) if FOLD in study.inputs.sources else None
    tables = []
    for metric in metrics:
        each = (study.measures(model, [metric])[0] for model in study.models)
        tables.append(_ranked(study, list(map(Measure.on, each, rows)), level, folded))
    table = pl.concat(tables).sort("whole", maintain_order=True)
    return study.slices.described[table["whole"]].hstack(table.drop("whole"))


def _scored_by_all(study: Study) -> pl.Expr:
    """Return the mask of the rows that every model scored.

    It names only the scores that are some row's first null, since every model's sums repeat it.
    """
    columns = [f"score {model.position}" for model in study.models]

    def read(batch: pl.DataFrame) -> set[str]:
        found, is_scored = set(), pl.repeat(True, batch.height, eager=True)
        for column in batch.select(columns):
            if column.has_nulls() and (is_scored & column.is_null()).any():
                found.add(column.name)
                is_scored &= column.is_not_null()
        return found

    with naming_read_failures():
        with_nulls = study.engine.gather(read, lambda parts: set().union(*parts), columns)
    return pl.all_horizontal(True, *(pl.col(c).is_not_null() for c in columns if c in with_nulls))


def _ranked(
    study: Study, measures: Sequence[Measure], level: ConfidenceLevel, folded: _Folded | None
) -> pl.DataFrame:
    """Rank the models by one metric, and test each against the leader, as Bonferroni adjusts.

    With folds it is Nadeau and Bengio's (2003) corrected t test, and else the metric's paired test
    on rows.
    """
    described, *answers = study.ask([Values(measures[0]), *map(bare_value, measures)])
    entry = measures[0].request.entry
    is_small: Booleans = described["too_small"].to_numpy(writable=True)
    value = np.array([answer["value"].to_numpy() for answer in answers])
    with np.errstate(all="ignore"):
        if folded is not None:
            by_fold, folds = folded.values(measures)
            value = folds.mean(by_fold)
            is_small |= folds.n_used < 2
        loss = (-value if entry.direction == "higher" else value).round(_DECIMALS)
        order = np.argsort(loss, axis=0, kind="stable")
        leader, slices = order[0], np.arange(value.shape[1])
        difference = value - value[leader, slices]
        if folded is not None:
            leading = by_fold[leader[group_of(folds.offsets)], np.arange(by_fold.shape[1])]
            test = folds.corrected_test(by_fold - leading, level)
        else:
            test = against_leaders(study, measures, leader, difference, level)

    is_leader = np.arange(len(measures))[:, None] == leader
    # Any model could have come out on top, so Bonferroni's correction counts every pair.
    n_tests = comb(len(measures), 2) * int(np.count_nonzero(~is_small))
    p_adjusted = mask_unless(~is_leader & ~is_small, bonferroni(test.p_value, n_tests))
    is_worse = (p_adjusted < 1 - level.confidence) & (loss > loss[leader, slices])
    is_best = is_leader & (is_worse | is_leader).all(axis=0)
    is_unranked = is_small | np.isnan(value)
    verdict = np.select(
        [is_unranked, is_best, is_worse], ["too small", "best", "worse"], "contender"
    )
    width = entry.high - entry.low
    low, high = (
        mask_unless(~is_leader, b.clip(-width, width)) for b in (test.ci_low, test.ci_high)
    )
    columns = {
        "rank": loss,
        "value": value,
        "difference": difference,
        "ci_low": low,
        "ci_high": high,
        "p_adjusted": p_adjusted,
        "verdict": verdict,
        "whole": np.broadcast_to(slices, value.shape),
    }
    found = [pl.Series(name, c.ravel(), nan_to_null=True) for name, c in columns.items()]
    table = pl.concat(
        described.drop("value").with_columns(model=pl.lit(m.model)) for m in measures
    ).hstack(found)
    table = table.with_columns(pl.col("rank").rank("min").over("whole").cast(pl.Int64))
    return table[(order * len(slices) + slices).T.ravel()]


class _Folded:
    """The study's slices, cut into folds."""

    def __init__(self, study: Study) -> None:
        self._name = study.inputs.column(FOLD).name
        self._study = study.within(Key(self._name, pl.col(FOLD), FOLD))

    def values(self, measures: Sequence[Measure]) -> tuple[Floats, Folds]:
        """Return each model's value in each slice's folds."""
        answers = self._study.ask([Values(measures[0]), *map(bare_value, measures[1:])])
        values = np.array([answer["value"].to_numpy() for answer in answers])
        offsets = Parts.of(self._study.slices).offsets
        return values, Folds(offsets, ~np.isnan(values).any(axis=0), self._test_to_training)

    @cached_property
    def _test_to_training(self) -> float:
        folds = self._study.slices.values[FOLD]
        if folds.has_nulls():
            raise NullIds(f"fold {self._name!r} has nulls", "filter those rows out")
        if len(folds) < 2:
            raise InvalidInput(f"fold {self._name!r} has only one value", "leave fold out")
        return ratio_of_test_to_training(self._study.engine, len(folds))
