"""Closed-form tests of two models on the same rows, from sums."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import polars as pl

from polars_binmetrics._inference import tails
from polars_binmetrics._inference.differences import (
    Interval,
    difference_bounds,
    p_values,
    test_result,
)
from polars_binmetrics._inference.estimate import Estimate, unless_zero
from polars_binmetrics._inference.student import PowerSums, student_bounds
from polars_binmetrics._inference.wilson import wilson_bounds
from polars_binmetrics._metrics.entry import Proportion
from polars_binmetrics._metrics.request import Request
from polars_binmetrics._reductions.binding import COLUMNS
from polars_binmetrics._reductions.counts import Counts, cell_terms
from polars_binmetrics._reductions.sums import Term
from polars_binmetrics._rows.binary import Rows


@dataclass(frozen=True, eq=False)
class PairedTest:
    terms: dict[str, Term]
    """To be summed over the model's rows."""
    result: Callable[[pl.DataFrame, float], pl.DataFrame]


def student_result(frame: pl.DataFrame, difference: Estimate, confidence: float) -> pl.DataFrame:
    """A t interval and test with `size - 1` degrees of freedom; null if the standard error is 0."""
    found = difference._replace(se=unless_zero(difference.se))
    t = found.value / found.se
    p_value = p_values(frame, tails.student_test, t, found.size - 1)
    return test_result(frame, student_bounds(found, confidence), p_value, t)


def paired_means(request: Request, baseline: Rows, *, sampling: bool) -> PairedTest:
    """Student's t on each row's change in loss."""
    own = PowerSums.of(request, sampling=sampling)
    change = Term(lambda rows: own.loss.value(rows) - own.loss.value(baseline))
    powers = PowerSums(f"change in {own.name}", change, sampling)

    def result(sums: pl.DataFrame, confidence: float) -> pl.DataFrame:
        estimates = sums.select(**powers.estimate(COLUMNS)._asdict())
        return student_result(estimates, Estimate.named(pl.col), confidence)

    return PairedTest(powers.terms(2), result)


def has_fixed_denominator(share: Proportion) -> bool:
    """Whether the labels alone say which rows count, as for recall but not precision."""
    cells = {*share.hits, *share.misses}
    return ("tp" in cells) == ("fn" in cells) and ("fp" in cells) == ("tn" in cells)


def paired_proportions(
    request: Request, share: Proportion, baseline: Rows, against: Request, *, sampling: bool
) -> PairedTest:
    """Newcombe's paired interval and McNemar's exact test."""

    def outcome(wanted: Request, rows: Rows, is_hit: bool) -> pl.Expr:
        assert wanted.threshold is not None
        cells = Counts(*(term.value(rows) for term in cell_terms(wanted.threshold).values()))
        return pl.any_horizontal(
            getattr(cells, c) for c in (share.hits if is_hit else share.misses)
        )

    def pair(rows: Rows, outcomes: tuple[bool, bool]) -> pl.Expr:
        return outcome(request, rows, outcomes[0]) & outcome(against, baseline, outcomes[1])

    table = [(True, True), (True, False), (False, True), (False, False)]
    square = 2 if sampling else 1

    def name(outcomes: tuple[bool, bool], power: int) -> str:
        return f"paired {outcomes} w^{power} {request.name}"

    def result(sums: pl.DataFrame, confidence: float) -> pl.DataFrame:
        both, wins, losses, neither = (COLUMNS[name(outcomes, 1)] for outcomes in table)
        squares = [COLUMNS[name(outcomes, square)] for outcomes in table]
        mass = both + wins + losses + neither
        size = mass * mass / pl.sum_horizontal(squares)
        first, second = (both + wins) / mass, (both + losses) / mass
        # Newcombe's continuity correction keeps agreeing models from a zero-width interval.
        covariance = both / mass - first * second
        covariance -= covariance.clip(0.0, 1 / (2 * size))
        spread = (first * (1 - first) * second * (1 - second)).sqrt()
        correlation = pl.when(spread > 0).then(covariance / spread).otherwise(0.0)
        own, other = (
            Interval(value, *wilson_bounds(Estimate(value, pl.lit(None), size), confidence))
            for value in (first, second)
        )
        per_observation = ((squares[1] + squares[2]) / (wins + losses)).fill_nan(1.0)
        effective = ((count / per_observation).round() for count in (wins, losses))
        p_value = pl.when(mass > 0).then(p_values(sums, tails.sign_test, *effective))
        z = (wins - losses) / (squares[1] + squares[2]).sqrt()
        return test_result(sums, difference_bounds(own, other, correlation), p_value, z)

    terms = {
        name(outcomes, power): Term(partial(pair, outcomes=outcomes), True, power)
        for outcomes in table
        for power in (1, square)
    }
    return PairedTest(terms, result)
