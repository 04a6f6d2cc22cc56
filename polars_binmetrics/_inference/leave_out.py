"""DeLong's sums on all rows but a tag's, for every tag at once and without sorting the others.

Without a tag, a row's count of misordered pairs falls by a step function that jumps only at the
tag's own rows. So the sums of its first two powers follow from running totals read at those rows.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from polars_binmetrics._inference.sampling import Sampling
from polars_binmetrics._kernel import arrays
from polars_binmetrics._kernel.arrays import Floats, Integers
from polars_binmetrics._kernel.ranking import Sample

# A difference of sums that is smaller than this share of them is rounding.
_RESIDUE = 1e-10


class _TaggedSteps(NamedTuple):
    """The pairs of a tag and a distinct score that hold rows, in order of tag and then score."""

    step: Integers
    offsets: Integers
    """Where each tag's start."""


def sums_without_each(
    rows: Sample, weight: Floats, member: Integers, tag: Integers, count: int, sampling: Sampling
) -> dict[str, Floats]:
    """Return the sums of placement values that `with_moments` names, each of shape (count,).

    `weight` is 0 for rows that do not count. Each `member` is a row that has the `tag` beside it.
    """
    _, step = np.unique(rows.scores, return_inverse=True)
    n_steps = int(step.max()) + 1
    keys, cell = np.unique(tag.astype(np.int64) * n_steps + step[member], return_inverse=True)
    tag_of, steps = np.divmod(keys, n_steps)
    rising = _TaggedSteps(steps, arrays.offsets_of(np.bincount(tag_of, minlength=count)))
    falling = _TaggedSteps(n_steps - 1 - steps[::-1], len(steps) - rising.offsets[::-1])

    def totals(weights: Floats, order: int) -> tuple[Floats, Floats]:
        by_step = np.bincount(step, weights, n_steps), np.bincount(cell, weights[member], len(keys))
        return np.asarray(by_step[0][::order], float), np.asarray(by_step[1][::order], float)

    found: dict[str, Floats] = {}
    powers = (1, 2) if sampling.has_unequal_observations else (1,)
    classes = ("tp", rows.positive, falling, -1), ("fp", ~rows.positive, rising, 1)
    for label, is_own, cells, order in classes:
        other = totals(weight * ~is_own, order)
        for power in powers:
            first, second = _moments(cells, totals(weight**power * is_own, order), other)
            found |= {f"{label} qx": first[::order], f"{label} qxx": second[::order]}
            found.setdefault("misordered", first[::order])
    return found


def _moments(
    cells: _TaggedSteps, own: tuple[Floats, Floats], other: tuple[Floats, Floats]
) -> tuple[Floats, Floats]:
    """Sum one class's placement values and their squares, without each tag's rows.

    Each class has its weight at every distinct score and in every cell. Scores are in the order in
    which a row of the other class that comes first is misordered.
    """
    (a, a_tag), (b, b_tag), (step, offsets) = own, other, cells
    x = b.cumsum() - b / 2
    ahead = arrays.running_position(np.arange(len(step)), arrays.group_of(offsets))
    y = arrays.running_sums(b_tag, offsets).take(ahead) + b_tag / 2
    # The own class's weight, and its sum of x, that a row of the other class is misordered with.
    later, later_x = ((v[::-1].cumsum()[::-1] - v / 2)[step] for v in (a, a * x))
    left = x[step] - y
    lost = (
        b_tag * later + a_tag * left,
        b_tag * (2 * later_x - 2 * y * later + b_tag * a[step] / 4) + a_tag * left**2,
    )
    rest = b.sum() - arrays.group_sums(b_tag, offsets)
    first, second = (
        subtracted(a @ x**order, arrays.group_sums(part, offsets)) / rest**order
        for order, part in enumerate(lost, 1)
    )
    return first, second


def subtracted(whole: Floats, part: Floats) -> Floats:
    """Return a whole less a part, which is exactly 0 where the part is all of it."""
    return np.where(np.abs(whole - part) <= _RESIDUE * np.abs(whole), 0.0, whole - part)
