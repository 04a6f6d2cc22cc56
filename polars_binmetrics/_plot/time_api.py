"""The documented chart of results over time. It loads Altair only when called."""

from __future__ import annotations

from typing import TYPE_CHECKING

import polars as pl

from polars_binmetrics._extras import require

if TYPE_CHECKING:
    from polars_binmetrics._plot.style import Chart


def over_time(result: pl.DataFrame) -> Chart:
    """
    Draw a metric over time, with a panel for each metric and slice. No period is left out.

    Parameters
    ----------
    result
        From `monitor`: each period's value and band, the reference level and the flagged periods.
        Or from `change_points`: the level before and after each shift.

    Examples
    --------
    >>> result = binm.monitor(
    ...     binm.demo_data(5000), "boosted", "y", time="date", every="1mo",
    ...     reference=("2025-01-01", "2025-04-01"), metrics=["roc_auc"],
    ... )
    >>> chart = binm.plot.over_time(result)
    """
    require("altair", "plot")
    from polars_binmetrics._plot.over_time import over_time as draw

    return draw(result)
