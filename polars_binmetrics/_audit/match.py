"""One model against the baseline, with an interval and an unadjusted p-value per slice."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import inf

import polars as pl

from polars_binmetrics._audit.bootstrap import Bootstrap, Task
from polars_binmetrics._audit.progress import Advance
from polars_binmetrics._audit.sizes import Sizes
from polars_binmetrics._audit.study import Model, Study
from polars_binmetrics._audit.table import stacked
from polars_binmetrics._audit.totals import Job, Totals, struct_per_slice
from polars_binmetrics._inference import paired
from polars_binmetrics._inference.differences import test_result, untested
from polars_binmetrics._inference.estimate import Estimate, normal_p_value, unless_zero, wald_bounds
from polars_binmetrics._inference.paired_auc import compare_auc
from polars_binmetrics._metrics.entry import Concordance, Mean, Proportion, Untested
from polars_binmetrics._metrics.request import Request
from polars_binmetrics._reductions.binding import COLUMNS
from polars_binmetrics._reductions.summary import Plan
from polars_binmetrics._reductions.sums import Summed


@dataclass(frozen=True, eq=False)
class _Pair:
    """One metric for the model and for the baseline, whose thresholds may differ."""

    own: Request
    against: Request
    sizes: Sizes
    closed: paired.PairedTest | None

    @property
    def is_resampled(self) -> bool:
        return not (self.closed or isinstance(self.own.entry.inference, Concordance | Untested))


class Match:
    def __init__(self, study: Study, model: Model, baseline: Model, confidence: float) -> None:
        self._study = study
        self._confidence = confidence
        self._rows = model.rows.shared_with(baseline.rows)
        self._baseline = baseline.rows.shared_with(model.rows)
        # The default metrics depend on the scores; only those of both models can be compared.
        theirs = {request.name: request for request in baseline.requests}
        self._pairs = [self._pair(r, theirs[r.name]) for r in model.requests if r.name in theirs]

    @property
    def jobs(self) -> list[Job]:
        own: list[Plan] = [plan for p in self._pairs for plan in (p.sizes.plan, p.own.plan)]
        own += [Summed(p.closed.terms, lambda sums: sums) for p in self._pairs if p.closed]
        against = [plan for p in self._pairs for plan in (p.sizes.plan, p.against.plan)]
        return [Job(self._rows, own), Job(self._baseline, against)]

    def results(
        self, totals: Sequence[Totals], advance: Advance
    ) -> Iterator[tuple[Request, pl.DataFrame]]:
        errors = self._standard_errors(totals, advance)
        sums, theirs = stacked(totals, 0), stacked(totals, 1)
        for pair in self._pairs:
            described = sums.select(
                **pair.sizes.columns(COLUMNS),
                value=pair.own.value(COLUMNS),
                baseline_value=theirs.select(pair.against.value(COLUMNS)).to_series(),
            ).with_columns(
                difference=(pl.col("value") - pl.col("baseline_value")).fill_nan(None),
                either_small="too_small",
            )
            if pair.closed:
                test = pair.closed.result(sums, self._confidence)
            elif pair in errors:
                size = sums.select(size=pair.sizes.information(COLUMNS))
                test = self._test(pair, described.hstack(size).with_columns(se=errors[pair]))
            else:
                test = untested(sums)
            width = pair.own.entry.high - pair.own.entry.low
            possible = pl.col("ci_low", "ci_high").clip(-width, width)
            yield pair.own, described.hstack(test.with_columns(possible))

    def _pair(self, own: Request, against: Request) -> _Pair:
        closed, sampling = None, self._study.sampling
        match own.entry.inference:
            case Mean():
                closed = paired.paired_means(own, self._baseline, sampling=sampling)
            case Proportion() as share if paired.has_fixed_denominator(share):
                closed = paired.paired_proportions(
                    own, share, self._baseline, against, sampling=sampling
                )
        return _Pair(own, against, Sizes.of(self._study, own), closed)

    def _standard_errors(
        self, totals: Sequence[Totals], advance: Advance
    ) -> dict[_Pair, pl.Series]:
        """Of the difference: DeLong's for the AUC, and the bootstrap's where there is no other."""
        study = self._study
        tasks = {pair: self._task(pair) for pair in self._pairs if pair.is_resampled}
        areas = [p for p in self._pairs if isinstance(p.own.entry.inference, Concordance)]
        delong = compare_auc(self._rows, self._baseline, self._confidence, sampling=study.sampling)
        bootstrap = Bootstrap(study)
        errors: dict[_Pair, list[pl.Series]] = {pair: [] for pair in (*areas, *tasks)}
        for part in totals:
            if areas:
                se = struct_per_slice(study, part.slicing, delong)["se"]
                for pair in areas:
                    errors[pair].append(se * (pair.own.entry.high - pair.own.entry.low))
            spreads = bootstrap.run(part, list(tasks.values()), advance)
            for pair, task in tasks.items():
                errors[pair].append(spreads[task][0]["se"])
        return {pair: pl.concat(parts) for pair, parts in errors.items()}

    def _task(self, pair: _Pair) -> Task:
        own, against = pair.own.plan, pair.against.plan
        return Task(
            [(self._rows, own), (self._baseline, against)],
            lambda ours, theirs: [own.formula(ours) - against.formula(theirs)],
        )

    def _test(self, pair: _Pair, estimates: pl.DataFrame) -> pl.DataFrame:
        found = Estimate(pl.col("difference"), pl.col("se"), pl.col("size"))
        if pair.is_resampled:
            # In a small slice the models part on a few rows, so the standard error is itself noisy.
            return paired.student_result(
                estimates, found._replace(size=found.size + 1), self._confidence
            )
        z = found.value / unless_zero(found.se)
        bounds = wald_bounds(found.value, found.se, self._confidence, -inf, inf)
        return test_result(estimates, bounds, normal_p_value(z), z)
