"""Make frames for the audits over time, and plain formulas to check them against."""

import numpy as np
import polars as pl

WEEKLY = {"time": "week", "every": 1}
FINDINGS = ["better", "worse", "different"]


def weeks(seed=0, rows=24_000, count=30):
    """Simulate a perfect probability model in four segments."""
    random = np.random.default_rng(seed)
    p = 1 / (1 + np.exp(1 - 1.5 * random.normal(size=rows)))
    return pl.DataFrame(
        {
            "week": random.integers(count, size=rows),
            "segment": random.choice(list("abcd"), rows),
            "p": p,
            "y": random.random(rows) < p,
            "w": random.integers(1, 4, rows),
        }
    )


def with_noise(frame, where):
    return frame.with_columns(p=pl.when(where).then(pl.col("p").shuffle(1)).otherwise("p"))


def copies(frame):
    return frame[np.repeat(np.arange(frame.height), frame["w"].to_numpy())]


def psi(scores, reference):
    edges = np.sort(reference)[-(-len(reference) * np.arange(1, 10) // 10) - 1]
    counts = [np.bincount(edges.searchsorted(s), minlength=10) + 0.5 for s in (scores, reference)]
    ours, theirs = (c / c.sum() for c in counts)
    return ((ours - theirs) * np.log(ours / theirs)).sum()
