"""The AUC gap test, written out from its description: DeLong's errors in a pooled t test."""

from math import log, sqrt
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest
from scipy import special, stats

import polars_binmetrics as binm
from tests.audits.samples import WEIGHTINGS
from tests.kernel import pairs


class Side(NamedTuple):
    auc: float
    variance: float
    positives: float
    negatives: float

    @property
    def size(self):
        return self.positives * self.negatives / (self.positives + self.negatives)

    @property
    def logit_variance(self):
        return self.variance / (self.auc * (1 - self.auc)) ** 2


def frame():
    rng = np.random.default_rng(0)
    g = np.arange(4).repeat([70, 120, 200, 400])
    y = rng.random(len(g)) < np.take([0.5, 0.3, 0.2, 0.4], g)
    s = (rng.normal(size=len(g)) + y * np.take([0.2, 2.0, 1.0, 1.3], g)).round(1)
    weights = {"copies": rng.integers(1, 4, len(g)), "w": rng.lognormal(0, 0.5, len(g))}
    return pl.DataFrame({"g": g, "y": y, "s": s, **weights})


def delong(rows):
    y, w = rows["y"].to_numpy(), rows["w"].to_numpy()
    wins, ours, theirs = pairs.wins(rows["s"], y), w[y] / w[y].sum(), w[~y] / w[~y].sum()
    auc = ours @ wins @ theirs
    variance = sum(
        len(share) / (len(share) - 1) * ((share * (placement - auc)) ** 2).sum()
        for share, placement in ((ours, wins @ theirs), (theirs, ours @ wins))
    )
    return Side(auc, variance, *class_sizes(rows))


def class_sizes(rows):
    return rows["y"].sum(), (~rows["y"]).sum()


def mean_of(slices):
    weight_sums = np.array([rows["w"].sum() for rows in slices])
    shares, sides = weight_sums / weight_sums.sum(), list(map(delong, slices))
    auc, variance = shares @ [s.auc for s in sides], shares**2 @ [s.variance for s in sides]
    return Side(auc, variance, *class_sizes(pl.concat(slices)))


def pooled_t_test(own, other):
    separate = own.logit_variance + other.logit_variance
    per_row = [side.size * side.logit_variance for side in (own, other)]
    common = np.average(per_row, weights=[own.size, other.size])
    variance = max(separate, common / own.size + common / other.size)
    gap = log(own.auc / (1 - own.auc)) - log(other.auc / (1 - other.auc))
    p_value = 2 * stats.t.sf(abs(gap) / sqrt(variance), 4 * min(own.size, other.size))

    def margins(side):
        half = stats.norm.ppf(0.975) * sqrt(side.logit_variance * variance / separate)
        return abs(special.expit(special.logit(side.auc) + np.array([-half, half])) - side.auc)

    below, above = np.hypot(margins(own), margins(other)[::-1])
    difference = own.auc - other.auc
    return own.auc, other.auc, difference - below, difference + above, p_value


@pytest.mark.parametrize("reference", [None, {"g": 3}])
@pytest.mark.parametrize("weighting", WEIGHTINGS)
def test_values_bounds_and_p_values(weighting, reference):
    rows, kind = frame(), weighting.get("weight_kind")
    options = {"slices": ["g"], "metrics": ["roc_auc"], "reference": reference, **weighting}
    found = binm.gaps(rows, "s", "y", **options).filter(pl.col("p_value").is_not_null())
    if kind == "frequency":
        rows = rows[np.arange(rows.height).repeat(rows["copies"])]
    slices = (rows if kind == "sampling" else rows.with_columns(w=1.0)).partition_by("g")
    expected = [
        pooled_t_test(
            delong(own), mean_of(slices[3:] if reference else slices[:i] + slices[i + 1 :])
        )
        for i, own in enumerate(slices[:3] if reference else slices)
    ]
    columns = found.select("value", "reference_value", "ci_low", "ci_high", "p_value")
    np.testing.assert_allclose(columns.to_numpy(), expected, rtol=1e-9)
