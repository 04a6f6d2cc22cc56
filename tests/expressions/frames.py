"""Frames to test on. All have `score`, a second score `other`, a label `y` and a weight `w`."""

import numpy as np
import polars as pl
from hypothesis import strategies as st

SCHEMA = {"score": pl.Float64, "other": pl.Float64, "y": pl.Int64, "w": pl.Float64}

# Few distinct values, for heavy ties; tenths also sit on bin edges and on the default threshold.
_SCORES = st.integers(0, 10).map(lambda tenths: tenths / 10) | st.integers(0, 1024).map(
    lambda step: step / 1024
)
WHOLE_WEIGHTS = st.integers(0, 4).map(float)
WEIGHTS = WHOLE_WEIGHTS | st.floats(0.01, 100)


@st.composite
def frames(draw, weights=WEIGHTS):
    """Small frames, in which some rows hold a null."""
    rows = st.tuples(_SCORES, _SCORES, st.integers(0, 1), weights)
    listed = [list(row) for row in draw(st.lists(rows, min_size=draw(st.sampled_from([8, 1]))))]
    gaps = st.tuples(st.integers(0, len(listed) - 1), st.integers(0, len(SCHEMA) - 1))
    for index, column in draw(st.lists(gaps, max_size=3)):
        listed[index][column] = None
    return pl.DataFrame(listed, schema=SCHEMA, orient="row")


def sample(rows: int = 60, seed: int = 0, groups: int = 3) -> pl.DataFrame:
    """A useful model with tied scores, whole weights (0 too) and a group `g`. No nulls."""
    rng = np.random.default_rng(seed)
    score = rng.integers(0, 17, rows) / 16
    return pl.DataFrame(
        {
            "score": score,
            "other": (score + rng.random(rows)).round(1) / 2,
            "y": (rng.random(rows) < 0.15 + 0.6 * score).astype(np.int64),
            "w": rng.integers(0, 4, rows).astype(np.float64),
            "g": rng.integers(0, groups, rows),
        }
    )


def awkward(rows: int = 120, groups: int = 6) -> pl.DataFrame:
    """A sample with nulls, and groups of no scores (0), negatives (1) and positives (2) only."""
    index, group = pl.int_range(pl.len()), pl.col("g")
    return sample(rows, groups=groups).with_columns(
        score=pl.when(index % 11 != 0, group != 0).then("score"),
        y=pl.when(group.is_in([1, 2])).then(group - 1).when(index % 13 != 0).then("y"),
        w=pl.when(index % 17 != 0).then("w"),
    )


def arrays(frame: pl.DataFrame, weight: str | None = None, score: str = "score"):
    """Labels, scores and weights of the rows that count."""
    kept = frame.select(
        pl.col("y").cast(pl.Int64),
        pl.col(score).cast(pl.Float64),
        w=pl.col(weight).cast(pl.Float64) if weight else 1.0,
    )
    return tuple(column.to_numpy() for column in kept.drop_nulls().filter(pl.col("w") > 0))


def repeated(frame: pl.DataFrame) -> pl.DataFrame:
    """Each row as many times as its weight."""
    copies = frame["w"].fill_null(0).cast(pl.Int64).to_numpy()
    return frame[np.repeat(np.arange(frame.height), copies)]
