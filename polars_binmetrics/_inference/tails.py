"""P-values and tail probabilities, for many slices at once. NaN in gives NaN out."""

from __future__ import annotations

import numpy as np

from polars_binmetrics._kernel.arrays import Floats, Integers

# Tables whose probabilities differ by less than this are equally extreme.
_LOG_TIE = 1e-7
_NEGLIGIBLE_SKEW = 1e-4


def two_sided(tail: Floats) -> Floats:
    """Return the two-sided p-value that doubles the smaller one-sided one."""
    return np.asarray(np.minimum(2 * tail, 1.0))


def fisher_exact(hits: Floats, size: Floats, other_hits: Floats, other_size: Floats) -> Floats:
    """Return the two-sided p-value of Fisher's exact test of two proportions.

    It is the probability of the tables with these margins that are no likelier than this one.
    """
    known = (size > 0) & (other_size > 0) & np.isfinite(hits + other_hits)
    hits, size, other_size = hits[known], size[known], other_size[known]
    total, all_hits = size + other_size, hits + other_hits[known]
    # Count whichever outcome the slice has too few of, so that its own tail is the lower one.
    flip = hits * total > all_hits * size
    hits, all_hits = np.where(flip, size - hits, hits), np.where(flip, total - all_hits, all_hits)

    def table(x: Floats) -> Floats:
        return np.stack([x, size - x, all_hits - x, other_size - all_hits + x])

    # Bisect for the start of the upper tail.
    observed = _log_probability(table(hits)) + _LOG_TIE
    mode = np.floor((size + 1) * (all_hits + 1) / (total + 2))
    low, high = np.maximum(mode, hits + 1), np.minimum(size, all_hits) + 1
    while (searching := low < high).any():
        middle = (low + high) // 2
        in_tail = _log_probability(table(middle)) <= observed
        low = np.where(searching & ~in_tail, middle + 1, low)
        high = np.where(searching & in_tail, middle, high)

    result = np.full(len(known), np.nan)
    result[known] = _lower_tail(table(hits)) + _lower_tail(table(high)[[1, 0, 3, 2]])
    return result.clip(max=1.0)


def _log_probability(tables: Floats) -> Floats:
    """Return the hypergeometric log probability of 2 by 2 tables, of shape (4, n_tables).

    It is -inf if a cell is negative.
    """
    from scipy.special import gammaln

    a, b, c, d = tables
    margins = gammaln(np.stack([a + b, c + d, a + c, b + d]) + 1).sum(axis=0)
    return np.asarray(margins - gammaln(a + b + c + d + 1) - gammaln(tables + 1).sum(axis=0))


def _lower_tail(tables: Floats) -> Floats:
    """Return the hypergeometric CDF of the first cell, which must be at or below its mode.

    `tables` has shape (4, n_tables). Each table's probability follows from its neighbour's. SciPy's
    `hypergeom.cdf` can take milliseconds a table.
    """
    term = np.exp(_log_probability(tables))
    tail, taken = term.copy(), 0
    while len(unfinished := np.flatnonzero(term > 1e-17 * tail)):
        steps = taken + np.arange(np.clip(1_000_000 // len(unfinished), 1, 32 + taken))[:, None]
        a, b, c, d = tables[:, unfinished]
        ratios = (a - steps).clip(0) * (d - steps).clip(0) / ((b + steps + 1) * (c + steps + 1))
        terms = term[unfinished] * ratios.cumprod(axis=0)
        tail[unfinished] += terms.sum(axis=0)
        term[unfinished], taken = terms[-1], taken + len(steps)
    return np.asarray(tail)


def sign_test(wins: Floats, losses: Floats) -> Floats:
    """Return the two-sided p-value of the exact sign test.

    On discordant pairs, this is the exact form of McNemar's (1947) test.
    """
    from scipy.stats import binom

    return two_sided(binom.cdf(np.minimum(wins, losses), wins + losses, 0.5))


def normal_p_value(z: Floats) -> Floats:
    """Return the two-sided p-value of a standard normal statistic."""
    from scipy.special import ndtr

    return np.asarray(2 * ndtr(-np.abs(z)))


def normal_z(p_value: Floats) -> Floats:
    """Return the absolute standard normal statistic that has this two-sided p-value."""
    from scipy.special import ndtri

    return np.asarray(np.abs(ndtri(p_value / 2)))


def t_p_value(t: Floats, df: Floats) -> Floats:
    """Return the two-sided p-value of Student's t statistic."""
    from scipy.special import stdtr

    return np.asarray(2 * stdtr(df, -np.abs(t)))


def gamma_p_value(z: Floats, skewness: Floats) -> Floats:
    """Return the two-sided p-value of a skewed statistic, by the Pearson type III approximation.

    The gamma tail is used on the side that `skewness` lengthens, and is never less than the normal
    tail. On its short side the gamma has a hard end, beyond which any slice would get a p-value of
    0.
    """
    from scipy.special import gammaincc, ndtr

    is_long = (z * skewness > 0) & (np.abs(skewness) > _NEGLIGIBLE_SKEW)
    shape = 4 / np.where(is_long, skewness, 1.0) ** 2
    gamma = np.where(is_long, gammaincc(shape, shape + np.abs(z) * np.sqrt(shape)), 0.0)
    return two_sided(np.maximum(gamma, ndtr(-np.abs(z))))


def binomial_tail(hits: Floats, misses: Floats, share: Floats | float) -> Floats:
    """Return the binomial upper tail, P(X >= hits) in hits + misses trials.

    The incomplete beta function lets counts be fractions.
    """
    from scipy.special import betainc

    return np.where(hits <= 0, 1.0, betainc(hits, misses.clip(0) + 1, np.clip(share, 0, 1)))


def poisson_tail(count: Floats, mean: Floats) -> Floats:
    """Return the Poisson upper tail, P(X >= count). The count may be a fraction."""
    from scipy.special import gammainc

    return np.where(count <= 0, 1.0, gammainc(count, mean))


def f_tail(chi_squared: Floats, numerator_df: Integers | int, df: Floats | float) -> Floats:
    """Return the p-value of the F test of a chi-squared whose scale was estimated on `df`."""
    from scipy.special import chdtrc, fdtrc

    estimated = fdtrc(numerator_df, np.minimum(df, 1e9), chi_squared / numerator_df)
    return np.asarray(np.where(np.isinf(df), chdtrc(numerator_df, chi_squared), estimated))


def f_critical(tail: float, numerator_df: int, df: float) -> float:
    """Return the chi-squared at which `f_tail` equals `tail`."""
    from scipy.special import betaincinv, chdtri

    if df > 1e6:
        return float(chdtri(numerator_df, tail))
    # Not `fdtri`, which takes 1 - tail and so loses a small one.
    return float(df * (1 / betaincinv(df / 2, numerator_df / 2, tail) - 1))
