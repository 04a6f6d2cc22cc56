"""From the census and the merged sweeps to the totals that `evaluate` tabulates."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from polars_binmetrics._audit.pieces.census import Census, kept_column, term_column
from polars_binmetrics._audit.pieces.partial import Partial, finished
from polars_binmetrics._audit.pieces.tally import Tallies
from polars_binmetrics._audit.pieces.work import Work
from polars_binmetrics._audit.totals import Totals
from polars_binmetrics._source import source_changed

Sweeps = Sequence[tuple[Sequence[Partial], Tallies]]
"""Per ranking: the partials and the tallies of all its ranges."""


def totals_from(work: Work, census: Census, sweeps: Sweeps) -> list[Totals]:
    totals = []
    for index, (slicing, counted) in enumerate(zip(work.slicings, census.sums, strict=True)):
        sums = [
            pl.DataFrame({name: counted[term_column(number, name)] for name in job.terms})
            for number, job in enumerate(work.jobs)
        ]
        for ranking, (partials, whole) in zip(work.rankings, sweeps, strict=True):
            if not np.array_equal(whole[index].rows, counted[kept_column(ranking.job)]):
                raise source_changed()
            swept = finished(ranking, partials[index], whole[index])
            sums[ranking.job] = sums[ranking.job].hstack(swept)
        totals.append(Totals(slicing, counted.select(slicing.columns), sums))
    return totals
