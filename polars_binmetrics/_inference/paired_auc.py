"""DeLong's paired test: the spread of each row's change in misplacement between two scores."""

from __future__ import annotations

import polars as pl

from polars_binmetrics._inference.delong import (
    CLASS_TOTALS,
    class_variances,
    misplacement,
    moment_terms,
)
from polars_binmetrics._inference.estimate import normal_p_value, unless_zero, wald_bounds
from polars_binmetrics._reductions.binding import FIELDS, field, let, record
from polars_binmetrics._reductions.ranked import ranked_rows_carrying
from polars_binmetrics._reductions.steps import Steps, row_mass
from polars_binmetrics._reductions.sweep import ends_run
from polars_binmetrics._rows.binary import Rows

# Two scores that rank alike still differ by the rounding of fractional weights' running totals.
_ROUNDING = 1e-12


class _RowSteps(Steps):
    """Ranked rows, each seeing the totals of the step it belongs to and only its own mass."""

    def __init__(self, *, weighted: bool) -> None:
        self._weight = field("weight") if weighted else None
        self.carried = [field("positive"), *([field("weight")] if weighted else [])]

    def at(self, mass: str) -> pl.Expr:
        return row_mass(mass, field("key"), field("positive"), self._weight)

    def through(self, mass: str) -> pl.Expr:
        return pl.when(field("last")).then(field(mass)).backward_fill()

    def above(self, mass: str) -> pl.Expr:
        return pl.when(field("first")).then(field(mass) - self.at(mass)).forward_fill()

    def total(self, mass: str) -> pl.Expr:
        return field(mass).last()

    def placed(self, ranked: pl.Expr, other: str) -> pl.Expr:
        """The list `ranked` with each row's `misplacement`, keeping the field `other`."""
        key = field("key")
        running = pl.struct(
            *self.carried,
            field(other),
            first=key.ne_missing(key.shift()),
            last=ends_run(key),
            tp=self.at("tp").cum_sum(),
            fp=self.at("fp").cum_sum(),
        )
        by_class = pl.struct(
            *self.carried, field(other), tp=misplacement(self, "tp"), fp=misplacement(self, "fp")
        )
        own = pl.when(field("positive")).then(field("tp")).otherwise(field("fp"))
        chosen = pl.struct(*self.carried, field(other), misplacement=own)
        return ranked.list.eval(running).list.eval(by_class).list.eval(chosen)


def compare_auc(rows: Rows, baseline: Rows, confidence: float, *, sampling: bool) -> pl.Expr:
    """An aggregation that gives `{difference, se, ci_low, ci_high, p_value}`."""
    steps = _RowSteps(weighted=rows.weight is not None)
    rows = rows.shared_with(baseline)
    placed = steps.placed(ranked_rows_carrying(rows, baseline=baseline.score.expr), "baseline")
    reranked = placed.list.eval(
        pl.struct(*steps.carried, key=field("baseline"), own=field("misplacement"))
    ).list.eval(pl.element().gather(field("key").arg_sort(descending=True)))
    gain = field("misplacement") - field("own")
    gains = steps.placed(reranked, "own").list.eval(
        pl.struct(*steps.carried, gain=pl.when(gain.abs() < _ROUNDING).then(0.0).otherwise(gain))
    )
    terms = moment_terms(lambda _steps, _mass: field("gain"), sampling=sampling)
    sums = gains.list.agg(
        record(
            {
                "gain": (steps.at("tp") * field("gain")).sum(),
                **{total: steps.at(mass).sum() for mass, total in CLASS_TOTALS.items()},
                **{name: term(steps).sum() for name, term in terms.items()},
            }
        )
    )
    mean = FIELDS["gain"] / FIELDS["positives"]
    difference, se = FIELDS["difference"], FIELDS["se"]
    low, high = wald_bounds(difference, se, confidence, -1.0, 1.0)
    estimate = pl.struct(
        difference=mean.fill_nan(None).clip(-1.0, 1.0),
        se=class_variances(FIELDS, mean, sampling=sampling).sqrt(),
    )
    p_value = normal_p_value(difference / unless_zero(se))
    result = pl.struct(difference, se, ci_low=low, ci_high=high, p_value=p_value)
    return rows.checked(let(sums, estimate, result))
