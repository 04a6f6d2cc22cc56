"""Estimate every model's metrics by slice and period, and give the verdicts."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from polars_binmetrics._audits.drift.counts import squared_cluster_weights
from polars_binmetrics._audits.estimate.expectation import CORRECTED, Expectation, corrected
from polars_binmetrics._audits.estimate.familiarity import Familiarity
from polars_binmetrics._audits.estimate.forecast import Forecast
from polars_binmetrics._audits.estimate.simulation import Deviations
from polars_binmetrics._errors import InputNote, InvalidInput
from polars_binmetrics._inference.critical_values import ONE_SE, ConfidenceLevel
from polars_binmetrics._inference.heterogeneity import FEWEST_PERIODS
from polars_binmetrics._inference.multiplicity import adjusted
from polars_binmetrics._kernel.arrays import Booleans, Floats, Integers
from polars_binmetrics._metrics.calibration import RATIO
from polars_binmetrics._recalibration.learning import Correction
from polars_binmetrics._reductions.arithmetic import fill_nan, mask_unless
from polars_binmetrics._reductions.nested import Nested
from polars_binmetrics._reductions.samples import column_of
from polars_binmetrics._source import naming_read_failures
from polars_binmetrics._study.inputs import Model
from polars_binmetrics._study.late_labels import Pending
from polars_binmetrics._study.parts import Parts, rows_at, values_at
from polars_binmetrics._study.questions import Measure, SliceSizes, Values, with_empty_slices
from polars_binmetrics._study.slicings import Key, keys_in
from polars_binmetrics._study.study import Study
from polars_binmetrics._study.verdicts import DecisionRule
from polars_binmetrics._study.window import Window
from polars_binmetrics._wording import rounded_percent

_MUCH = 0.1
_WORKING = ("difference", "p_value", "p_surprise", "either_small")


@dataclass(frozen=True, eq=False)
class Estimation:
    study: Study
    window: Window
    pending: Pending
    rule: DecisionRule

    def table(self, measures: Sequence[Sequence[Measure]]) -> pl.DataFrame:
        """Return the table of `estimate`, given each model's measures."""
        for measure in (m for own in measures for m in own if isinstance(m.request.plan, Nested)):
            raise InvalidInput(
                f"{measure.request.name} cannot be estimated: in a small group, a row's two "
                "expected classes would tie with each other",
                "estimate roc_auc instead",
            )
        with naming_read_failures(), np.errstate(all="ignore"):
            self.window.check_sparsity(self.parts, sum(map(len, measures)))
            tables = [
                self._with_verdicts(measure, table)
                for model, own in zip(self.study.models, measures, strict=False)
                for measure, table in zip(own, _OfModel(self, model, own).tables(), strict=True)
            ]
        slice_of = np.tile(
            np.arange(len(self.parts.wholes)).repeat(len(self.window.starts)), len(tables)
        )
        table = self.parts.wholes.described[slice_of].hstack(pl.concat(tables))
        return table[np.argsort(slice_of, kind="stable")]

    def notes(self, table: pl.DataFrame) -> list[InputNote]:
        """Return the notes without which the table would mislead. No labels at all need none."""
        notes: list[InputNote] = [*self.pending.partly_labelled().notes(self.window.periods)]
        n, least = pl.col("n"), self.study.settings.min_per_class
        overall = table.filter(n + pl.col("n_missing") >= least, slice_by="overall")
        lacking = overall.select(pl.col("n_missing") / (n + pl.col("n_missing"))).to_numpy()
        if (share := np.nanmax(lacking, initial=0)) >= _MUCH:
            notes.append(
                InputNote(
                    f"up to {rounded_percent(share)} of the rows have no score, and so no estimate",
                    "follow missing_rate with monitor",
                )
            )
        most = overall.filter(n >= least)["unfamiliar"].to_numpy()
        if (share := np.nanmax(most, initial=0)) >= _MUCH:
            notes.append(
                InputNote(
                    f"up to {rounded_percent(share)} of the rows have a score or feature outside "
                    "all that the reference held, so their estimates are extrapolated",
                    "look for the input with drift, and leave dates and counters out of features",
                )
            )
        return notes

    @cached_property
    def by_period(self) -> Study:
        return self.study.within(self.window.period_key)

    @cached_property
    def parts(self) -> Parts:
        return Parts.of(self.by_period.slices)

    @cached_property
    def reference(self) -> Study:
        return self.window.rows_of(self.study)

    @cached_property
    def in_reference(self) -> Integers:
        """Return each whole slice's position among the reference's, or `NOBODY`."""
        return self.reference.slices.positions_of(self.parts.wholes)

    def _with_verdicts(self, measure: Measure, by_part: pl.DataFrame) -> pl.DataFrame:
        """Lay the parts out by slice and period, empty ones too, and judge them."""
        window, rule = self.window, self.rule
        grid = self.parts.grid(window.starts)
        period_of = np.arange(grid.size) % len(window.starts)
        table = with_empty_slices(rows_at(by_part, grid), measure)
        for column in window.period_column(period_of):
            table.insert_column(table.get_column_index("value"), column)
        overlaps = pl.Series(window.overlaps[period_of])
        table = table.with_columns(
            pl.col("reference_value").max().over(pl.row_index() // len(window.starts)),
            pl.when(False).then("n_positive"),
            either_small=pl.col("either_small").fill_null(True) | overlaps,
        ).with_columns(difference=pl.col("value") - pl.col("reference_value"))
        surprise = adjusted(pl.when(~pl.col("either_small")).then("p_surprise"), rule.adjust)
        table = rule.with_verdicts(table, measure.request.entry)
        verdict = (
            pl.when(overlaps)
            .then(pl.lit("reference"))
            .when(not measure.request.entry.is_tested)
            .then(pl.lit("not tested"))
            .when(surprise < 1 - rule.confidence)
            .then(pl.lit("surprise"))
            .otherwise("verdict")
        )
        return table.with_columns(verdict=verdict).drop(*_WORKING, "p_adjusted")


@dataclass(frozen=True, eq=False)
class _OfModel:
    """One model's estimates. Arrays have an entry for each part: one period of one slice."""

    estimation: Estimation
    model: Model
    measures: Sequence[Measure]

    def tables(self) -> Iterator[pl.DataFrame]:
        estimation, measures, at = self.estimation, self.measures, self._in_reference
        window, parts = estimation.window, estimation.parts
        scored = self._expectation(self._corrected.within(window.period_key), labelled=False)
        sizes = [SliceSizes(m.on(scored.rows), "value") for m in measures]
        prevalence, *asked = scored.study.ask([scored.prevalence(), *sizes, *map(Values, measures)])
        sizes_of, realized_of = asked[: len(measures)], asked[len(measures) :]
        rate = prevalence["value"].to_numpy()
        forecasts = on_labelled = self._forecasts(scored, sizes_of, rate)
        has_labels = ~estimation.pending.holds(parts.value)
        n, n_labelled = (found[0]["n"].to_numpy() for found in (sizes_of, realized_of))
        if (has_labels & (n_labelled > 0) & (n_labelled < n)).any():
            # Rows that get a label may differ from the others, so they have their own estimate.
            labelled = self._expectation(scored.study, labelled=True)
            on_labelled = self._forecasts(labelled, realized_of, rate)
        reference = self._expectation(self._reference, labelled=True)
        references = reference.study.ask(list(map(Values, measures)))
        level, is_settled = ConfidenceLevel(estimation.rule.confidence), window.is_settled(parts)
        for index, deviation in enumerate(reference.deviations()):
            forecast, known, before = forecasts[index], on_labelled[index], references[index]
            realized = mask_unless(has_labels, realized_of[index]["value"].to_numpy())
            reference_value = values_at(before["value"].to_numpy(), at)
            population = values_at(
                deviation.population * self._population_factor(self._reference), at
            )
            spread = known.spread_of_errors(mask_unless(is_settled, realized))
            low, high = forecast.bounds(level, spread)
            # Once the reference has shown the ordinary spread, later periods refine its estimate.
            if len(window.settled) >= FEWEST_PERIODS:
                spread = known.spread_of_errors(realized)
            is_inside = (low <= realized) & (realized <= high)
            p_surprise = known.surprise(realized, spread)
            is_reference_small = rows_at(before, at)["too_small"].fill_null(True)
            yield sizes_of[index].with_columns(
                too_small=forecast.is_small,
                value=column_of(forecast.value),
                ci_low=column_of(low),
                ci_high=column_of(high),
                reference_value=column_of(reference_value),
                realized=column_of(realized),
                unfamiliar=column_of(self._familiarity.unfamiliar),
                p_value=column_of(forecast.against(reference_value, population)),
                p_surprise=column_of(
                    mask_unless(~known.is_small, np.where(is_inside, 1.0, p_surprise))
                ),
                either_small=is_reference_small | pl.Series(forecast.is_small),
            )

    @cached_property
    def _correction(self) -> Correction:
        return Correction.of(self.estimation.reference, self.model)

    @cached_property
    def _corrected(self) -> Study:
        return corrected(self.estimation.study, self.model, self._correction)

    @cached_property
    def _reference(self) -> Study:
        return self.estimation.window.rows_of(self._corrected)

    @property
    def _in_reference(self) -> Integers:
        return self.estimation.in_reference[self.estimation.parts.whole]

    @cached_property
    def _familiarity(self) -> Familiarity:
        estimation, model = self.estimation, self.model
        score = Key(model.name, model.rows.source.expr, f"score {model.position}")
        keys = [score, *self._correction.features, *keys_in(estimation.study.slicings)]
        return Familiarity.of(
            estimation.by_period, estimation.reference, self._in_reference, keys, model.rows
        )

    def _expectation(self, study: Study, *, labelled: bool) -> Expectation:
        rows = self.model.rows if labelled else self.model.rows.with_unlabelled()
        return Expectation(study, rows, self.measures, self._correction)

    def _forecasts(
        self, expectation: Expectation, sizes: Sequence[pl.DataFrame], rate: Floats
    ) -> list[Forecast]:
        estimation, found = self.estimation, []
        factors = self._chance_factor, self._population_factor(expectation.study)
        each = zip(
            self.measures, expectation.values(), expectation.deviations(), sizes, strict=True
        )
        for measure, value, deviations, counts in each:
            n = counts["n"].cast(pl.Float64).to_numpy()
            found.append(
                Forecast(
                    estimation.window,
                    estimation.parts,
                    measure.method.scale,
                    value,
                    Deviations(*map(np.multiply, deviations, factors)),
                    n,
                    self._familiarity.size_ratio,
                    self._is_small(measure, n, rate),
                )
            )
        return found

    def _is_small(self, measure: Measure, n: Floats, rate: Floats) -> Booleans:
        """Mark the parts that expect too few rows of a class that the metric needs."""
        sizes, positives = (
            replace(measure.method.sizes, is_clustered=False),
            fill_nan(n * rate, 0.0),
        )
        sums = dict(zip(sizes.plan.terms, (positives, n - positives, 0 * n), strict=True))
        return sizes.too_small(sums, self.estimation.study.settings.min_per_class)

    @cached_property
    def _chance_factor(self) -> Floats | float:
        """Return the root of the design effect of clusters on the reference's residuals."""
        if self.model.rows.cluster is None:
            return 1.0
        (ratio,) = self._reference.measures(self.model.rescored(pl.col(CORRECTED)), [RATIO])
        intervals = self._reference.ask(
            [Values(m, ONE_SE) for m in (ratio, ratio.without_clusters())]
        )
        clustered, plain = ((found["ci_high"] - found["ci_low"]).to_numpy() for found in intervals)
        return values_at(np.fmax(clustered / plain, 1.0), self._in_reference)

    def _population_factor(self, study: Study) -> Floats | float:
        """Return the root of the design effect of clusters whose rows have the same inputs."""
        if self.model.rows.cluster is None:
            return 1.0
        clustered, plain = (squared_cluster_weights(study, whole=own) for own in (True, False))
        return np.sqrt(np.fmax(clustered / plain, 1.0))
