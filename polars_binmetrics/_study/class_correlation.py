"""Estimate how the classes' errors are correlated, from each row's influence on their metrics.

Only correlations are needed, so a sample of the rows will do. It is the same on every engine.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

from polars_binmetrics._binning.sample import MULTIPLICITY, distinct_sample
from polars_binmetrics._inference.evidence import SlicedRows
from polars_binmetrics._inference.sampling import Sampling
from polars_binmetrics._kernel.arrays import Floats, Integers
from polars_binmetrics._reductions.arithmetic import fill_nan
from polars_binmetrics._reductions.held import HeldRows
from polars_binmetrics._study.engine import Engine
from polars_binmetrics._study.questions import Measure
from polars_binmetrics._study.slices import Slices

_SAMPLE_ROWS = 32_768
# A slice with fewer rows in the sample takes the correlations of all rows.
_FEWEST_ROWS = 100

Sides = Sequence[Sequence[Measure]]
"""Each class's measure and, in a paired test, its baseline's."""


class ClassCorrelation:
    def __init__(self, engine: Engine, weight: pl.Expr | None, sampling: Sampling) -> None:
        self._engine, self._weight, self._sampling = engine, weight, sampling

    def inflation(self, slices: Slices, classes: Sides, errors: Floats) -> Floats:
        """Return the variance of the classes' sum over the sum of their variances, in each slice.

        `errors` are their standard errors, of shape (n_classes, n_slices). A metric that has no
        influence function gets the bound of perfect correlation.
        """
        errors = fill_nan(errors, 0.0)
        squares, count = (errors**2).sum(axis=0), len(classes)
        if not classes[0][0].method.has_influences:
            return fill_nan(errors.sum(axis=0) ** 2 / squares, 1.0)
        everywhere = np.zeros(self._held.frame.height, np.uint8)
        _, unit, norms = self._influences(
            SlicedRows(self._held, lambda: everywhere, 1, {}), classes
        )
        correlation = unit @ unit.T + np.diag(norms[:, 0] == 0)
        variance = (errors * (correlation @ errors)).sum(axis=0)
        for span, sliced in self._slicings(slices):
            group, unit, norms = self._influences(sliced, classes)
            own = errors[:, span]
            shared = np.bincount(group, (unit * own[:, group]).sum(axis=0) ** 2, sliced.count)
            has_rows = np.bincount(sliced.slice_of_rows(), minlength=sliced.count) >= _FEWEST_ROWS
            variance[span][has_rows] = (shared + (own**2 * (norms == 0)).sum(axis=0))[has_rows]
        return fill_nan(variance / squares, 1.0).clip(1 / count, count)

    @cached_property
    def _held(self) -> HeldRows:
        """Hold the sample or, since clusters must stay whole, all clustered rows."""
        dtypes = self._engine.inputs.dtypes
        if self._sampling.is_clustered:
            rows = self._engine.gather(lambda batch: batch, pl.concat, list(dtypes))
            weight = pl.lit(1.0) if self._weight is None else self._weight
            return HeldRows(rows.with_columns(weight.alias(MULTIPLICITY)))
        drawn = [name for name in dtypes if name != "weight" and not name.startswith("given")]
        sample = distinct_sample(self._engine, drawn, self._weight, _SAMPLE_ROWS)
        return HeldRows(sample.with_columns(weight=1.0))

    def _slicings(self, slices: Slices) -> Iterator[tuple[slice, SlicedRows]]:
        """Yield each slicing's span among `slices` and its rows of the sample, but the overall."""
        for rows, each in slices.of_rows(self._held.frame):
            held = self._held if rows is self._held.frame else HeldRows(rows)
            for positions in filter(len, each):
                start, stop = slices.offsets[slices.slicing_of[positions[0]] :][:2].tolist()
                if stop - start > 1:
                    own = (positions - start).astype(np.min_scalar_type(stop - start))
                    yield slice(start, stop), SlicedRows(held, own.view, stop - start, {})

    def _influences(self, sliced: SlicedRows, classes: Sides) -> tuple[Integers, Floats, Floats]:
        """Return each unit's slice, its influences scaled to norm 1 in that slice, and the norms.

        A unit is a row or a slice's part of a cluster. The shapes are (n_units,), (n_classes,
        n_units) and (n_classes, n_slices).
        """
        weight, group = pl.col(MULTIPLICITY), sliced.slice_of_rows()

        def influence(measure: Measure) -> Floats:
            rows = replace(measure.rows, weight=weight, mask=measure.rows.present)
            return measure.method.influences(rows, sliced)

        found = np.array([influence(own) - sum(map(influence, other)) for own, *other in classes])
        found = np.nan_to_num(found, posinf=0.0, neginf=0.0)
        if (ids := classes[0][0].rows.cluster) is not None:
            cells = sliced.cells(ids)
            found, group = np.array(list(map(cells.of_rows, found))), cells.group
        elif not self._sampling.has_unequal_observations:
            # A row that stands for m equal ones has m times their influence, and their variance.
            found = fill_nan(found / np.sqrt(sliced.held.array(weight)), 0.0)
        norms = np.sqrt([np.bincount(group, own**2, sliced.count) for own in found])
        return group, fill_nan(found / norms[:, group], 0.0), norms
