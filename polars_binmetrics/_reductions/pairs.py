"""Misordered pairs, which give the AUC."""

from __future__ import annotations

from polars_binmetrics._reductions.arithmetic import Value
from polars_binmetrics._reductions.steps import Steps


def midpoint_rate(steps: Steps, mass: str) -> Value:
    """The share of a class that outranks this step, ties counting half."""
    return (steps.through(mass) + steps.above(mass)) / (2 * steps.total(mass))


def misordered(steps: Steps) -> Value:
    """Positives, each weighted by the share of negatives that outrank it."""
    return steps.at("tp") * midpoint_rate(steps, "fp")


MISORDERED = {"misordered": misordered}
