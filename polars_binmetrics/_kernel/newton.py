"""Newton's method, damped by a trust region, for many small convex problems at once."""

from __future__ import annotations

from typing import NamedTuple, Protocol

import numpy as np

from polars_binmetrics._kernel.arrays import Booleans, Floats, Integers

TOLERANCE = 1e-6
"""The length of the last step. Errors square with each step, so it leaves about 1e-12."""
_FIRST_RADIUS = 16.0


class NewtonStep(NamedTuple):
    """What the loss, gradient and Hessian at one point give. The last axis is the problems."""

    loss: Floats
    step: Floats
    """The solution of Hessian @ step = -gradient, with shape (coefficients, problems)."""
    length: Floats
    """The most that the step moves any row's log odds."""
    is_curved: Booleans
    """False where the loss is flat to within rounding, so that a short step proves nothing."""


class Objective(Protocol):
    """The log losses of independent logistic regressions."""

    def newton_step(self, coefficients: Floats) -> NewtonStep: ...

    def restricted(self, wanted: Booleans) -> Objective | None:
        """Return the objective of some of the problems, or None if that would save little."""


def minimize(objective: Objective, start: Floats, max_steps: int) -> tuple[Floats, Booleans]:
    """Minimize by damped Newton steps (Nocedal and Wright 2006, chapters 3 and 4).

    A step is cut to the trust radius, which grows while the loss falls and shrinks when it rises.
    Return the coefficients, shaped like `start` as (coefficients, problems), and whether each
    problem converged.
    """
    count = start.shape[1]
    found, converged = start.copy(), np.zeros(count, np.bool_)
    problems: Integers = np.arange(count)
    radius: Floats = np.full(count, _FIRST_RADIUS)
    is_open, point, here = np.ones(count, np.bool_), start, objective.newton_step(start)
    for _ in range(max_steps):
        is_done = is_open & (here.length <= TOLERANCE) & here.is_curved
        found[:, problems[is_open]] = np.where(is_done, point + here.step, point)[:, is_open]
        converged[problems[is_done]] = True
        is_open &= here.length > TOLERANCE
        if not is_open.any():
            break
        if (rest := objective.restricted(is_open)) is not None:
            objective, here = rest, NewtonStep._make(part[..., is_open] for part in here)
            problems, radius, point = problems[is_open], radius[is_open], point[:, is_open]
            is_open = is_open[is_open]
        taken = np.minimum(here.length, radius)
        trial = point + here.step * (taken / here.length)
        there = objective.newton_step(trial)
        # A short step always gains, though rounding may hide it: the Hessian changes little.
        gains = (there.loss <= here.loss) | (taken <= 1)
        if gains.all():
            point, here = trial, there
        else:
            point = np.where(gains, trial, point)
            here = NewtonStep._make(np.where(gains, *two) for two in zip(there, here, strict=True))
        radius = np.where(gains, np.maximum(radius, 2 * taken), taken / 4)
    return found, converged
