"""Tests of a slice against other rows.

They must hold far out in the tail, where a correction for hundreds of slices reads them. A small
slice's own standard error does not: it shrinks just when the slice is extreme by luck. So each
test uses what the two sides say together about the spread.

Each takes a frame of the slice's columns beside the other side's, prefixed with `OTHER`.
"""

from __future__ import annotations

from collections.abc import Callable
from math import isinf

import polars as pl

from polars_binmetrics._inference import tails
from polars_binmetrics._inference.differences import (
    Interval,
    difference_bounds,
    p_values,
    test_result,
)
from polars_binmetrics._inference.estimate import (
    Bounds,
    ClosedForm,
    Estimate,
    unless_zero,
    wald_bounds,
)
from polars_binmetrics._inference.scales import Scale
from polars_binmetrics._inference.student import PowerSums
from polars_binmetrics._inference.wilson import wilson_bounds
from polars_binmetrics._metrics.entry import Proportion
from polars_binmetrics._metrics.request import Request
from polars_binmetrics._reductions.binding import COLUMNS, Lookup
from polars_binmetrics._reductions.counts import Counts, cell_terms, read_counts

# With balanced classes this makes the degrees of freedom the number of rows. A normal tail let
# through twice as many false findings on average precision.
_FREEDOM_PER_SIZE = 4
OTHER = "other "
OTHER_COLUMNS = Lookup(lambda name: pl.col(OTHER + name))
_BOTH = Lookup(lambda name: COLUMNS[name] + OTHER_COLUMNS[name])


def _bounds(
    own: Estimate, other: Estimate, bounds: Callable[[Estimate, float], Bounds], confidence: float
) -> Bounds:
    first, second = (Interval(side.value, *bounds(side, confidence)) for side in (own, other))
    return difference_bounds(first, second)


def proportions(
    sums: pl.DataFrame, request: Request, share: Proportion, confidence: float, *, sampling: bool
) -> pl.DataFrame:
    """Newcombe's interval and Fisher's exact test, on effective counts under sampling weights."""
    assert request.threshold is not None
    cells = cell_terms(request.threshold)
    squares = cell_terms(request.threshold, weight_power=2)
    pooled = share(read_counts(_BOTH, cells))

    def estimate(side: Lookup) -> Estimate:
        counts = read_counts(side, cells)
        size = pl.Expr.add(*share.split(counts))
        if sampling:
            # The weights come from whole classes. A slice that happens to have no false positive
            # would otherwise show no sign that each one weighs, say, thirty true positives.
            hit, miss = (
                _typical_weight(counts, read_counts(side, squares), part)
                for part in (share.hits, share.misses)
            )
            size /= (1 - pooled) * hit.fill_null(miss) + pooled * miss.fill_null(hit)
        return Estimate(request.value(side), pl.lit(None), size)

    own, other = estimate(COLUMNS), estimate(OTHER_COLUMNS)
    table = [n for s in (own, other) for n in ((s.value * s.size.round()).round(), s.size.round())]
    z = (own.value - other.value) / (pooled * (1 - pooled) * (1 / own.size + 1 / other.size)).sqrt()
    bounds = _bounds(own, other, wilson_bounds, confidence)
    return test_result(sums, bounds, p_values(sums, tails.fisher_exact, *table), z)


def _typical_weight(counts: Counts, squares: Counts, cells: tuple[str, ...]) -> pl.Expr:
    """The weighted mean weight of the classes that `cells` draw on."""
    drawn = [cell for pair in (("tp", "fn"), ("fp", "tn")) if {*pair} & {*cells} for cell in pair]
    squared, mass = (
        pl.sum_horizontal(getattr(sums, c) for c in drawn) for sums in (squares, counts)
    )
    return (squared / mass).fill_nan(None)


def means(
    sums: pl.DataFrame, form: ClosedForm, powers: PowerSums, confidence: float
) -> pl.DataFrame:
    """The variance and skewness of both sides' losses together, and a gamma tail."""
    mean, mass = powers.mean(_BOTH), _BOTH["mass"]
    cubed = [_BOTH[powers.key(order, 3)] for order in range(4)]
    third = cubed[3] - 3 * mean * cubed[2] + 3 * mean**2 * cubed[1] - mean**3 * cubed[0]

    def effective_size(side: Lookup) -> pl.Expr:
        return side["mass"] ** 2 / side[powers.key(0, 2)]

    # How many times smaller each side is than the two together.
    first, second = (effective_size(_BOTH) / effective_size(s) for s in (COLUMNS, OTHER_COLUMNS))
    se = unless_zero(powers.estimate(_BOTH).se) * (first + second).sqrt()
    skewness = third / mass**3 * (first**2 - second**2) / se**3
    own, other = form.estimate(COLUMNS), form.estimate(OTHER_COLUMNS)
    z = (own.value - other.value) / se
    bounds = _bounds(own, other, form.bounds, confidence)
    return test_result(sums, bounds, p_values(sums, tails.skewed_test, z, skewness), z)


def widest_se(scale: Scale, size: pl.Expr) -> pl.Expr:
    """The standard error of a mean of `size` values at the two ends of the range, if it has two."""
    if isinf(scale.high - scale.low):
        return pl.lit(None, dtype=pl.Float64)
    return (scale.high - scale.low) / 2 / size.sqrt()


def standard_errors(
    estimates: pl.DataFrame, scale: Scale, confidence: float, largest_z: pl.Series | None = None
) -> pl.DataFrame:
    """A t test on the stretched scale, from each side's `value`, `se`, `size` and `bias`.

    The variance is the larger of the sides' own and their pooled one. The gap that small-sample
    bias alone would make counts as further noise.
    """
    own, other = Estimate.named(pl.col), Estimate.named(OTHER_COLUMNS.find)
    sides = (own, other)
    variances = [(side.se * scale.slope(side.value)) ** 2 for side in sides]
    per_row = (own.size**2 * variances[0] + other.size**2 * variances[1]) / (own.size + other.size)
    separate, pooled = variances[0] + variances[1], per_row * (1 / own.size + 1 / other.size)
    drift = COLUMNS["bias"] * scale.slope(own.value) - OTHER_COLUMNS["bias"] * scale.slope(
        other.value
    )
    variance = pl.max_horizontal(separate, pooled) + drift**2
    z = (scale.stretch(own.value) - scale.stretch(other.value)) / variance.sqrt()
    estimates = estimates.with_columns(z=z, widening=(variance / separate).sqrt())
    first, second = (side._replace(se=side.se * pl.col("widening")) for side in sides)
    bounds = _bounds(first, second, scale.bounds, confidence)

    # A side that does not vary says nothing about its spread: assume the worst.
    def varies(side: Estimate) -> pl.Expr:
        return (side.se > 0) & scale.is_inside(side.value)

    def cautious_variance(side: Estimate, across: Estimate) -> pl.Expr:
        borrowed = across.se * (across.size / side.size).sqrt()
        assumed = pl.max_horizontal(widest_se(scale, side.size), borrowed)
        return pl.when(varies(side)).then(side.se).when(side.se.is_not_null()).then(assumed) ** 2

    gap, width = own.value - other.value, scale.high - scale.low
    cautious = (cautious_variance(own, other) + cautious_variance(other, own)).sqrt()
    cautious_bounds = wald_bounds(gap, cautious, confidence, -width, width)

    def either(usual: pl.Expr, flat: pl.Expr) -> pl.Expr:
        return pl.when(varies(own) & varies(other)).then(usual).otherwise(flat)

    z = either(pl.col("z"), gap / unless_zero(cautious))
    if largest_z is not None:
        z = z.clip(-pl.lit(largest_z), pl.lit(largest_z))
    low, high = map(either, bounds, cautious_bounds)
    freedom = _FREEDOM_PER_SIZE * pl.min_horizontal(own.size, other.size)
    return test_result(
        estimates, (low, high), p_values(estimates, tails.student_test, z, freedom), z
    )
