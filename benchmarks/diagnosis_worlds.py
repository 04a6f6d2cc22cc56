"""Simulated models with known faults, which `diagnose` should name and nothing else."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from scipy.special import expit, logit

import polars_binmetrics as binm

LEVELS = {"region": 4, "channel": 3, "age": 4}
WEEKS = 26
SAME_ROWS = 0.8
"""A region of features is the planted one if they have this Jaccard index."""

Fault = tuple[str, str]
"""Its kind and its slice."""


@dataclass
class World:
    """A perfect probability model whose base rates differ by segment, until faults are planted."""

    random: np.random.Generator
    rows: int = 60_000
    levels: dict[str, int] = field(default_factory=lambda: dict(LEVELS))
    centre: float = -1.5
    """The typical log odds."""
    reach: float = 0.7
    """The most that one column adds to them."""
    spread: float = 1.5
    """Of the log odds within a segment."""

    def __post_init__(self) -> None:
        self.columns: dict[str, np.ndarray] = {"week": self.random.integers(WEEKS, size=self.rows)}
        self.base = np.full(self.rows, self.centre)
        for name, count in self.levels.items():
            self.columns[name] = self.random.choice(
                count, self.rows, p=self.random.dirichlet(np.full(count, 12.0))
            )
            self.base += self.random.uniform(-self.reach, self.reach, count)[self.columns[name]]
        self.options: dict[str, Any] = {"slices": list(self.levels)}
        self.planted: list[Fault] = []
        self.regions: list[np.ndarray] = []
        """The rows of each planted fault, where features are searched and edges may differ."""
        self.onset: int | None = None
        self.served: list[pl.Expr] = []
        """What happens to the columns after scoring."""
        self.with_truth(self.base + self.noise(self.spread))

    def with_truth(self, log_odds: np.ndarray) -> None:
        self.score, self.baseline = log_odds.copy(), log_odds.copy()
        self.columns["y"] = self.random.random(self.rows) < expit(log_odds)

    def noise(self, size: float = 1.0) -> np.ndarray:
        return size * self.random.normal(size=self.rows)

    def pick(self, kind: str, columns: int) -> np.ndarray:
        """The rows of a slice that has no fault yet. With no columns, all rows."""
        while True:
            chosen = sorted(self.random.choice(len(self.levels), columns, replace=False))
            names = [list(self.levels)[at] for at in chosen]
            values = {name: self.random.integers(self.levels[name]) for name in names}
            label = ", ".join(f"{name}={value}" for name, value in values.items()) or "overall"
            if not columns or all(label != taken for _, taken in self.planted):
                break
        holds = [self.columns[name] == value for name, value in values.items()]
        return self.plant(kind, label, np.all([np.ones(self.rows, bool), *holds], axis=0))

    def plant(self, kind: str, label: str, rows: np.ndarray) -> np.ndarray:
        if kind:
            self.planted.append((kind, label))
            self.regions.append(rows)
        return rows

    def spoil(self, rows: np.ndarray, change: Callable[[np.ndarray], np.ndarray]) -> None:
        """The baseline too, so that this is no regression."""
        for score in (self.score, self.baseline):
            score[rows] = change(score[rows])

    def frame(self) -> pl.DataFrame:
        frame = pl.DataFrame({**self.columns, "p": expit(self.score), "old": expit(self.baseline)})
        return frame.with_columns(self.served)

    def diagnosis(self, **options: Any) -> pl.DataFrame:
        return binm.diagnose(self.frame(), "p", "y", **self.options | options)

    def is_named(self, found: pl.DataFrame) -> bool:
        """Exactly the planted faults, and a change within a week of its onset."""
        periods = found["period"].drop_nulls() if "period" in found else []
        is_on_time = all(self.onset is not None and abs(p - self.onset) <= 1 for p in periods)
        if "where" not in found.columns:
            named = sorted(found.select("kind", "slice").rows())
            return is_on_time and named == sorted(self.planted)
        frame = self.frame()
        named = [(kind, rows_where(frame, sql)) for kind, sql in found["kind", "where"].rows()]
        return len(named) == len(self.planted) and all(
            any(kind == k and (rows & r).sum() >= SAME_ROWS * (rows | r).sum() for k, r in named)
            for (kind, _), rows in zip(self.planted, self.regions, strict=True)
        )


def rows_where(frame: pl.DataFrame, sql: str) -> np.ndarray:
    return frame.with_columns(holds=pl.sql_expr(sql).fill_null(False))["holds"].to_numpy()


Plant = Callable[[World], object]


def planted(seed: int, plants: Sequence[Plant], **shape: Any) -> World:
    world = World(np.random.default_rng(seed), **shape)
    for plant in plants:
        plant(world)
    return world


def timed(world: World) -> None:
    world.options |= {"time": "week", "every": 1}


def with_baseline(world: World) -> None:
    world.options["baseline"] = "old"


def blind_cell(world: World, columns: int = 2) -> None:
    world.spoil(world.pick("ranking", columns), world.random.permutation)


def overconfidence(world: World, factor: float = 1.5) -> None:
    world.spoil(world.pick("calibration", 0), lambda score: factor * score)


def too_high(world: World, shift: float = 0.7, columns: int = 1) -> None:
    world.spoil(world.pick("calibration", columns), lambda score: score + shift)


def from_some_week(world: World, columns: int, kind: str = "change") -> np.ndarray:
    timed(world)
    world.onset = int(world.random.integers(6, WEEKS - 5))
    rows = world.pick(kind, columns)
    rows &= world.columns["week"] >= world.onset
    return rows


def collapse(world: World, columns: int = 1) -> None:
    world.spoil(from_some_week(world, columns), world.random.permutation)


def drift(world: World, shift: float = 0.7, columns: int = 1) -> None:
    world.spoil(from_some_week(world, columns), lambda score: score + shift)


def passing_dip(world: World) -> None:
    """Overall, for two weeks: no lasting drop."""
    rows = from_some_week(world, 0, kind="")
    world.spoil(rows & (world.columns["week"] < (world.onset or 0) + 2), lambda score: score + 0.7)


def regression(world: World, noise: float = 1.0, columns: int = 1) -> None:
    with_baseline(world)
    rows = world.pick("regression", columns)
    world.score[rows] += world.noise(noise)[rows]


def partly_shuffled(world: World) -> None:
    with_baseline(world)
    rows = world.pick("regression", 0) & (world.random.random(world.rows) < 1 / 3)
    world.score[rows] = world.random.permutation(world.score[rows])


def stuck_cell(world: World) -> None:
    world.spoil(world.pick("data", 2), np.zeros_like)


def false_certainty(world: World) -> None:
    world.spoil(world.pick("calibration", 1), lambda score: np.where(score > 0, np.inf, score))


def less_insight(
    world: World, spread: float = 0.4, columns: int = 2, kind: str = "ranking"
) -> None:
    """The probabilities stay true, but the risks in a slice have another spread."""
    rows = world.pick(kind, columns)
    world.with_truth(world.base + world.noise() * np.where(rows, spread, world.spread))


def beta_risks(world: World) -> None:
    rate = expit(world.base)
    world.with_truth(logit(world.random.beta(5 * rate, 5 * (1 - rate)).clip(1e-9, 1 - 1e-9)))


def proportional_risks(world: World) -> None:
    world.with_truth(
        logit(expit(world.base).clip(0, 0.49) * world.random.uniform(0, 2, world.rows))
    )


def uneven_mixing(world: World) -> None:
    """The channels' base rates differ in one region alone."""
    swing = (world.columns["region"] == 0) * 1.5 * (world.columns["channel"] - 1)
    world.with_truth(world.centre + swing + world.noise(0.7))


def shifting_mix(world: World) -> None:
    """From mid-year on, nearly all rows come from one region."""
    timed(world)
    moves = (world.columns["week"] >= WEEKS // 2) & (world.random.random(world.rows) < 0.9)
    world.columns["region"][moves] = 1
    world.with_truth(world.centre + world.columns["region"] - 1.5 + world.noise(0.8))


def bent(world: World) -> None:
    world.spoil(world.pick("calibration", 0), lambda score: logit(expit(score) ** 2))


def noisy(world: World) -> None:
    world.score[world.pick("calibration", 0)] += world.noise()


def rounded(world: World) -> None:
    world.score = logit(expit(world.score).round(2))


def sampled(world: World) -> None:
    world.columns["w"] = np.exp(world.noise(0.7))
    world.options |= {"weight": "w", "weight_kind": "sampling"}


def downsampled(world: World) -> None:
    """One negative in five is kept, and weighs five."""
    is_kept = world.random.random(world.rows) < 0.2
    world.columns["w"] = np.where(world.columns["y"], 1.0, 5.0 * is_kept)
    world.options |= {"weight": "w", "weight_kind": "sampling"}


def clustered(world: World, users: int = 3000, *, within_a_week: bool = False) -> None:
    """Each user stays in one segment, and shares half of a risk and most of its luck."""
    user = world.random.choice(users, world.rows, p=world.random.dirichlet(np.full(users, 2.0)))
    for name in [*world.levels, *["week"] * within_a_week]:
        world.columns[name] = world.columns[name][user]
    world.base = world.base[user]
    world.with_truth(world.base + (world.noise()[user] + world.noise()) * world.spread / np.sqrt(2))
    own, shared = world.random.random((2, world.rows))
    luck = np.where(world.random.random(world.rows) < 0.7, shared[user], own)
    world.columns |= {"y": luck < expit(world.score), "user": user}
    world.options["cluster_by"] = "user"


def beside_a_follower(world: World) -> None:
    """One segment is at observed/expected 0.65, and a second column follows the first 90%."""
    region, count = world.columns["region"], world.levels["region"]
    others = world.random.integers(count, size=world.rows)
    world.columns["office"] = np.where(world.random.random(world.rows) < 0.9, region, others)
    world.options["slices"] = [*world.levels, "office"]
    rows = world.plant("calibration", "region=1", region == 1)
    world.columns["y"] &= ~rows | (world.random.random(world.rows) < 0.65)


def crossing_shifts(world: World) -> None:
    for name, shift in (("region", 0.7), ("channel", -0.7)):
        value = world.random.integers(world.levels[name])
        world.score += shift * world.plant(
            "calibration", f"{name}={value}", world.columns[name] == value
        )


def as_points(world: World) -> None:
    """Scorecard points, where high is good."""
    world.pick("ranking", 0)
    world.served.append((600 - 50 * (pl.col("p") / (1 - pl.col("p"))).log()).round().alias("p"))


def one_score_over_one(world: World) -> None:
    p = pl.col("p")
    world.served.append(pl.when(p == p.max()).then(1.0000001).otherwise(p).alias("p"))


def with_features(world: World, count: int = 20) -> None:
    """Numbers of three shapes. A quarter of them make up half of the risk's variance."""
    normal = world.random.normal(size=(count, world.rows))
    used = normal[: count // 4].sum(axis=0) / np.sqrt(count // 4)
    world.with_truth(world.base + (used + world.noise()) * world.spread / np.sqrt(2))
    shapes = (np.asarray, np.exp, lambda values: (40 + 10 * values).round())
    world.columns |= {f"x{at}": shapes[at % 3](values) for at, values in enumerate(normal)}
    world.options["features"] = [f"x{at}" for at in range(count)]


def any_harm(world: World) -> None:
    world.options["min_harm"] = 0


def pick_range(world: World, kind: str, share: float = 0.2) -> np.ndarray:
    name = world.random.choice(world.options["features"])
    start = world.random.uniform(0.05, 0.95 - share)
    low, high = np.quantile(world.columns[name], [start, start + share])
    return world.plant(kind, name, (world.columns[name] >= low) & (world.columns[name] < high))


def range_too_high(world: World) -> None:
    world.spoil(pick_range(world, "calibration"), lambda score: score + 0.9)


def blind_range(world: World) -> None:
    world.spoil(pick_range(world, "ranking"), world.random.permutation)


def flat_range(world: World) -> None:
    """The scores are about the range's base rate, and so calibrated."""
    rows = pick_range(world, "ranking")
    world.score[rows] = logit(world.columns["y"][rows].mean()) + world.noise(0.05)[rows]


def blind_range_in_a_segment(world: World) -> None:
    rows = pick_range(world, "ranking", 0.4)
    rows &= world.pick("", 1)
    world.spoil(rows, world.random.permutation)


def _served_from_some_week(world: World, change: pl.Expr) -> None:
    rows = pl.Series(from_some_week(world, 1, "data"))
    world.served.append(pl.when(rows).then(change).otherwise("p").alias("p"))


def scores_go_missing(world: World) -> None:
    _served_from_some_week(world, pl.when(pl.Series(world.noise() > 1.28)).then("p"))


def scores_become_percent(world: World) -> None:
    _served_from_some_week(world, 100 * pl.col("p"))


def scores_stick(world: World) -> None:
    _served_from_some_week(world, pl.lit(0.0))


def as_logits(world: World) -> None:
    world.served.append((pl.col("p") / (1 - pl.col("p"))).log())
