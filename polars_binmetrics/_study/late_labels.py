"""Find the periods whose labels have not all arrived.

Late labels are not missing at random, since one class tends to be known sooner, so no test on
them is safe. The share of rows that have a label gives them away.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl

from polars_binmetrics import _options
from polars_binmetrics._errors import InputNote
from polars_binmetrics._kernel.arrays import Booleans, Floats
from polars_binmetrics._reductions.arithmetic import effective_size
from polars_binmetrics._source import names_in, naming_read_failures
from polars_binmetrics._study.periods import Periods
from polars_binmetrics._study.study import Study
from polars_binmetrics._wording import counted, rounded_percent

# A shortfall is clear from this many standard deviations on.
_CLEAR = 4.0
# It is harmless below both this share of the labels, and this share of the rarer class.
_HARMLESS, _HARMLESS_OF_A_CLASS = 0.01, 0.1
# The median size of the difference of two standard normals.
_MEDIAN_DIFFERENCE = 0.954
_FEWEST_RISES = 3
_ROUNDING = 1e-12


class LateLabels(InputNote):
    pass


def checked_min_labelled(min_labelled: object) -> float | None:
    return None if min_labelled is None else _options.number("min_labelled", min_labelled, 0, 1)


@dataclass(frozen=True, eq=False)
class Pending:
    """The periods that are not tested on labels."""

    starts: pl.Series
    shares: Floats
    """The labelled share of each."""
    due: float
    """The share that they fall short of."""

    @classmethod
    def of(
        cls,
        study: Study,
        start: pl.Expr,
        min_labelled: float | None,
        reference: pl.Series | None = None,
    ) -> Pending:
        """Compare the labelled share of each period, which `start` gives, with the settled ones'.

        Those are the periods of `reference` or, without one, the older half.
        """
        if min_labelled == 0 or not study.has_null_labels:
            return cls(pl.Series(dtype=pl.Int64), np.zeros(0), 0.0)
        sums = _sums_by_period(study, start)
        weight, squares, labelled, positives = sums.drop("start").to_numpy().T
        share, due = labelled / weight, min_labelled
        if reference is None:
            order = np.cumsum(share > 0)
            is_settled = (share > 0) & (2 * order <= order[-1:] + 1)
        else:
            is_settled = sums["start"].is_in(reference.implode()).to_numpy()
        if due is not None:
            is_pending = share < due - _ROUNDING
        elif not labelled[is_settled].any():
            due, is_pending = 0.0, np.zeros(len(share), np.bool_)
        else:
            # Even some of those may still be filling up, so the level is that of the fuller ones.
            due = float(np.quantile(share[is_settled], 0.75, method="higher"))
            rate = positives[is_settled].sum() / labelled[is_settled].sum()
            harmless = due * min(_HARMLESS, _HARMLESS_OF_A_CLASS * min(rate, 1 - rate))
            deviation = _deviation(share, due, effective_size(weight, squares), is_settled)
            is_pending = (due - share > np.maximum(_CLEAR * deviation, harmless)) | (share == 0)
        if reference is not None:
            is_pending &= ~is_settled
        return cls(sums["start"].filter(is_pending), share[is_pending], due)

    def holds(self, starts: pl.Series) -> Booleans:
        return starts.is_in(self.starts.implode()).fill_null(False).to_numpy()

    def partly_labelled(self) -> Pending:
        return Pending(self.starts.filter(self.shares > 0), self.shares[self.shares > 0], self.due)

    def set_aside(self, study: Study, periods: Periods) -> Study:
        """Return the study without the rows of these periods."""
        if self.starts.is_empty():
            return study
        return study.where(~periods.start.is_in(self.starts.implode()).fill_null(False))

    def notes(self, periods: Periods | None) -> list[LateLabels]:
        if self.starts.is_empty():
            return []
        subject = "the frame is"
        if periods is not None:
            first, last = periods.as_text(self.starts.gather([0, -1]))
            span = first if first == last else f"from {first} to {last}"
            verb = "is" if first == last else "are"
            subject = f"{counted(len(self.starts), 'period')} of {periods.name!r} ({span}) {verb}"
        most = float(self.shares.max())
        note = LateLabels(
            f"{subject} pending, and not tested on labels: "
            f"{f'at most {rounded_percent(most)}' if most else 'none'} of the rows have one, where "
            f"{rounded_percent(self.due)} are due",
            "wait for the labels, or set min_labelled to the share that is enough",
        )
        return [note]


def _sums_by_period(study: Study, start: pl.Expr) -> pl.DataFrame:
    """Add up each period's weights, their squares, and those of its labels and its positives."""
    rows = study.models[0].rows
    weight = pl.lit(1.0) if rows.weight is None else rows.weight
    terms = {
        "weight": weight,
        "squares": weight ** study.sampling.power(2),
        "labelled": weight * rows.positive.is_not_null().cast(pl.Float64),
        "positives": weight * rows.positive.cast(pl.Float64),
    }

    def added(rows: pl.LazyFrame) -> pl.DataFrame:
        return rows.drop_nulls("start").group_by("start").sum().sort("start").collect()

    with naming_read_failures():
        return study.engine.gather(
            lambda batch: added(batch.lazy().select(start=start, **terms)),
            lambda parts: added(pl.concat(parts).lazy()),
            names_in(start, *terms.values()),
        ).filter(pl.col("weight") > 0)


def _deviation(share: Floats, due: float, size: Floats, is_settled: Booleans) -> Floats:
    """Return the standard deviation by which each period's share ordinarily differs from `due`.

    Late labels only make the share fall with time, so its rises show any variance between periods.
    """
    changes = np.diff(share[share > 0])
    rises = changes[changes >= 0]
    between = np.median(rises) / _MEDIAN_DIFFERENCE if len(rises) >= _FEWEST_RISES else 0.0
    binomial = due * (1 - due) * (1 / size + 1 / size[is_settled].sum())
    return np.asarray(np.maximum(np.sqrt(binomial), between))
