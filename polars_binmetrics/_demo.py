"""Make synthetic predictions to try the library on."""

from __future__ import annotations

from datetime import date

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_binmetrics import _options

# Each value's share of the rows, and what it adds to the log odds of a default.
_SEGMENTS = {
    "region": {
        "north": (0.34, -0.1),
        "south": (0.28, 0.1),
        "east": (0.22, 0.0),
        "west": (0.16, 0.1),
    },
    "channel": {"web": (0.45, 0.0), "branch": (0.35, -0.2), "partner": (0.20, 0.3)},
    "age_band": {
        "18-29": (0.22, 0.3),
        "30-44": (0.35, 0.0),
        "45-59": (0.27, -0.1),
        "60+": (0.16, -0.2),
    },
}
_BASE_LOG_ODDS = -2.1
_RISK_SPREAD = 2.0


def demo_data(rows: int = 100_000, seed: int = 0) -> pl.DataFrame:
    """
    Make synthetic loan-default predictions. No row describes a real person.

    Parameters
    ----------
    rows
        The number of rows.
    seed
        The same seed gives the same frame.

    Returns
    -------
    DataFrame
        The label `y` (1 is a default), a `date` in 2025, the segments `region`, `channel` and
        `age_band`, a loan `amount`, and three models' probabilities:

        - `linear` is the weakest, and calibrated.
        - `forest` ranks better but is overconfident, and has a few null scores.
        - `boosted` is the best overall, but fails on the west's partner channel.

    Examples
    --------
    >>> binm.demo_data(rows=1000).columns
    ['date', 'region', 'channel', 'age_band', 'amount', 'y', 'linear', 'forest', 'boosted']
    """
    _options.whole_number("rows", rows, 0)
    rng = np.random.default_rng(_options.whole_number("seed", seed, 0))
    segments = {}
    known = np.full(rows, _BASE_LOG_ODDS)
    for column, levels in _SEGMENTS.items():
        shares, effects = np.array(list(levels.values())).T
        codes = rng.choice(len(levels), size=rows, p=shares)
        segments[column] = pl.Series(list(levels)).gather(codes)
        known += effects[codes]
    risk = rng.normal(size=rows)
    defaulted = rng.random(rows) < _sigmoid(known + _RISK_SPREAD * risk)

    def log_odds(insight: float, seen: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the log odds of a model that sees `seen` with correlation `insight`."""
        view = insight * seen + np.sqrt(1 - insight**2) * rng.normal(size=rows)
        # Averaging a logistic over the unseen risk flattens it by about this factor.
        flattening = np.sqrt(1 + _RISK_SPREAD**2 * (1 - insight**2) / 1.7**2)
        result: NDArray[np.float64] = (known + _RISK_SPREAD * insight * view) / flattening
        return result

    blind_spot = ((segments["region"] == "west") & (segments["channel"] == "partner")).to_numpy()
    garbled = np.where(blind_spot, 0.2 * risk + np.sqrt(0.96) * rng.normal(size=rows), risk)
    forest = pl.Series(_sigmoid(1.8 * log_odds(0.80, risk) + 1.2))
    return pl.DataFrame(
        {
            "date": np.datetime64(date(2025, 1, 1)) + np.sort(rng.integers(0, 365, rows)),
            **segments,
            "amount": np.round(rng.lognormal(8.8, 0.7, rows), -1),
            "y": defaulted.astype(np.int8),
            "linear": _sigmoid(log_odds(0.62, risk)),
            "forest": forest.set(pl.Series(rng.random(rows) < 0.002), None),
            "boosted": _sigmoid(log_odds(0.94, garbled)),
        }
    )


def _sigmoid(log_odds: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(1 / (1 + np.exp(-log_odds)))
