"""Hold each input's histogram, in each slice and period, against the reference's."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from polars_binmetrics._audits.drift.bins import Bins, bins_of
from polars_binmetrics._audits.drift.counts import InputCounts, squared_cluster_weights
from polars_binmetrics._errors import InvalidInput
from polars_binmetrics._inference.psi import PSI, homogeneity_p_value, stability_index
from polars_binmetrics._kernel.arrays import Floats, Integers
from polars_binmetrics._reductions.arithmetic import fill_nan
from polars_binmetrics._reductions.samples import column_of
from polars_binmetrics._residuals.features import SkippedFeature
from polars_binmetrics._source import naming_read_failures
from polars_binmetrics._study.parts import Parts, values_at
from polars_binmetrics._study.slicings import Key
from polars_binmetrics._study.study import Study
from polars_binmetrics._study.verdicts import DecisionRule
from polars_binmetrics._study.window import Window

_SHOWN = ("n", "value", "missing", "reference_missing", "unseen", "p_adjusted", "verdict")


def drift_table(
    study: Study, window: Window, features: Sequence[Key], rule: DecisionRule
) -> pl.DataFrame:
    """Return the table of `drift`. All its rows are one family of tests."""
    with naming_read_failures(), np.errstate(all="ignore"):
        by_period, reference = study.within(window.period_key), window.rows_of(study)
        parts = Parts.of(by_period.slices)
        inputs = _usable(bins_of(reference, features))
        window.check_sparsity(parts, len(inputs))
        own = parts.grid(window.starts)
        other = reference.slices.positions_of(parts.wholes).repeat(len(window.starts))
        sides = (_counts(by_period, inputs), own), (_counts(reference, inputs), other)
        tables = [_of_input(study, bins, index, *sides) for index, bins in enumerate(inputs)]
    slice_of, period_of = np.divmod(np.tile(np.arange(own.size), len(inputs)), len(window.starts))
    overlaps = pl.Series(window.overlaps[period_of])
    table = pl.concat(tables).with_columns(
        *window.period_column(period_of), either_small=pl.col("either_small") | overlaps
    )
    table = rule.with_verdicts(table, PSI)
    table = table.with_columns(
        verdict=pl.when(overlaps).then(pl.lit("reference")).otherwise("verdict")
    )
    shown = table.select("feature", *["period"] * (window.periods is not None), *_SHOWN)
    return parts.wholes.described[slice_of].hstack(shown)[np.argsort(slice_of, kind="stable")]


def _usable(found: Sequence[Bins | SkippedFeature]) -> list[Bins]:
    notes = [note for note in found if isinstance(note, SkippedFeature)]
    if len(notes) == len(found):
        cause = f": {notes[0].cause}" if notes else ""
        raise InvalidInput(f"features names no column that can be compared{cause}")
    for note in notes:
        note.warn()
    return [bins for bins in found if not isinstance(bins, SkippedFeature)]


def _counts(study: Study, inputs: Sequence[Bins]) -> InputCounts:
    counts = InputCounts.of(study, inputs)
    is_clustered = study.sampling.is_clustered
    return replace(counts, squares=squared_cluster_weights(study)) if is_clustered else counts


def _of_input(
    study: Study, bins: Bins, index: int, *sides: tuple[InputCounts, Integers]
) -> pl.DataFrame:
    """Test one input. A side is some counts, and the position in them of each row of the result."""

    def shares(counts: InputCounts, at: Integers) -> Floats:
        return values_at(counts.by_bin[index] / counts.weight[:, None], at)

    (counts, own), reference = sides
    ours, theirs = shares(counts, own), shares(*reference)
    both = fill_nan(np.array([ours, bins.held_out(theirs)]), 0.0)
    n = np.array([fill_nan(values_at(c.observations, at), 0.0) for c, at in sides])
    effective = np.array([fill_nan(values_at(c.effective, at), 0.0) for c, at in sides])
    # Every bin gets half an observation, so one for null or the unseen counts only where in use.
    is_used = both.any(axis=0) | (np.arange(bins.n_bins) < bins.n_ordinary)
    value = column_of(stability_index(both[0] * n[0, :, None], both[1] * n[1, :, None], is_used))
    sizes = np.minimum(n, effective) if study.sampling.is_clustered else n
    is_whole = not study.sampling.repeats_rows or not (n[0] % 1).any()
    return pl.DataFrame(
        {
            "n": column_of(n[0], pl.Int64() if is_whole else pl.Float64()),
            "value": value,
            "difference": value,
            "missing": column_of(ours[:, -1]),
            "reference_missing": column_of(theirs[:, -1]),
            "unseen": column_of(values_at(counts.unseen[:, index] / counts.weight, own)),
            "p_value": column_of(homogeneity_p_value((both * effective[..., None]).swapaxes(1, 2))),
            "either_small": sizes.min(axis=0) < max(study.settings.min_per_class, 1),
        }
    ).with_columns(feature=pl.lit(bins.key.name))
