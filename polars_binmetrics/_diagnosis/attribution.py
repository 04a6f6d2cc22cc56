"""Share a model's excess log loss among the terms of its residual model."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from polars_binmetrics._diagnosis.examination import CLEARANCE
from polars_binmetrics._kernel.arrays import Booleans, Floats
from polars_binmetrics._kernel.threads import row_spans
from polars_binmetrics._reductions.arithmetic import fill_nan
from polars_binmetrics._residuals.blocks import RowBlock, added
from polars_binmetrics._residuals.model import ResidualModel, Residuals
from polars_binmetrics._residuals.selection import Selection

TOLERANCE = 0.15
"""An error matters if its root mean square exceeds this many log odds."""
_ROWS_AT_ONCE = 16_384


@dataclass(frozen=True, eq=False)
class Attribution:
    """A row's excess loss goes to the terms that push it the way that its score is wrong.

    So a region that only stands out by being right, or less wrong than the rest, gets none. Arrays
    have an entry for each of the model's terms along each axis.
    """

    model: ResidualModel
    harm_within: Floats
    """[i, j] is the harm of term j in the rows of term i."""
    overlap: Floats
    """[i, j] is the weight of the rows in both terms' regions."""
    matters: Booleans
    """Whether the term's own part of the error clears the tolerance."""
    cancels: Booleans
    """[i, j] says whether terms i and j may add up to within the tolerance in the rows of i."""
    marginal: Floats
    """The share of a term's correction that its rows show before any other is made."""

    @classmethod
    def of(cls, selection: Selection, model: ResidualModel) -> Attribution:
        terms, count = model.terms, len(model.terms)
        read = partial(_sums, model, selection.keeps_overall)
        sums = selection.cells(*terms).gather(read, added)
        harm, overlap, together = np.split(sums[: 3 * count], 3)
        information, own, shown, claimed = sums[3 * count :]
        effects = np.array([selection.dispersion(term).effect for term in terms])

        def clears(squares: Floats) -> Booleans:
            excess = np.sqrt(squares) - TOLERANCE * np.sqrt(information)
            return np.asarray(excess > CLEARANCE * np.sqrt(effects))

        cancels = ~clears(together.clip(0).T).T
        return cls(model, harm, overlap, clears(own), cancels, fill_nan(shown / claimed, 1))

    @property
    def harm(self) -> Floats:
        return self.harm_within.diagonal()

    def share_inside(self, inner: int, outer: int) -> float:
        return float(self.overlap[inner, outer] / self.overlap[inner, inner])


def reference_of(model: ResidualModel, *, is_mapped: bool) -> ResidualModel:
    """Return what the scores claim: themselves, or their overall mapping to probabilities."""
    return model.without(*(term for term in model.terms if term.region or not is_mapped))


def divergence(true: Floats, said: Floats) -> Floats:
    """Return the Kullback-Leibler divergence, the excess log loss, between two log odds."""
    from scipy.special import expit

    return np.asarray(np.logaddexp(0, said) - np.logaddexp(0, true) - expit(true) * (said - true))


def _sums(model: ResidualModel, is_mapped: bool, block: RowBlock) -> Floats:
    count, reference = len(model.terms), reference_of(model, is_mapped=is_mapped)
    found = np.zeros((3 * count + 4, count))
    for span in row_spans(len(block), _ROWS_AT_ONCE) if count else ():
        rows = block[span]
        holds = np.array([rows.holds(term.region) for term in model.terms], np.float64)
        each = [model.correction(t, rows) * (t not in reference.terms) for t in model.terms]
        said, corrections = reference.log_odds(rows), np.array(each)
        error = corrections.sum(axis=0)
        pushes = (corrections * np.sign(error)).clip(0)
        shares = pushes / pushes.sum(axis=0).clip(1e-300)
        harm = shares * rows.weight * divergence(said + error, said)
        # Taken halfway, since the variance vanishes at one end if the scores or labels are certain.
        variance = Residuals.at(rows, said + error / 2).information
        weighted = corrections * variance
        squares = (corrections * weighted).sum(axis=1)
        found += np.vstack(
            [
                holds @ harm.T,
                holds * rows.weight @ holds.T,
                squares[:, None]
                + 2 * weighted @ corrections.T
                + holds @ (corrections * weighted).T,
                holds @ variance,
                np.minimum(pushes, np.abs(error)) ** 2 @ variance,
                weighted @ error,
                squares,
            ]
        )
    return found
