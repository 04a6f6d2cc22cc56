"""`diagnose` on real tables: models whose input is broken upstream, and untouched ones.

    python -m benchmarks.diagnosis_real_models FOLDER [WORD] [--runs N] [--misses]

FOLDER holds `credit`, `flights_random` and `flights_forward` as parquet. Each has its features, a
label `y`, the held-out scores `logit`, `rf` and `hgb`, and a random `half` of 0 or 1.
"""

from __future__ import annotations

import argparse
import warnings
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import polars.selectors as cs
from scipy.special import xlogy
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

import polars_binmetrics as binm
from benchmarks.diagnosis_worlds import rows_where

TABLES, SCORES = ("credit", "flights_random", "flights_forward"), ("logit", "rf", "hgb")
NO_FEATURES = ("y", "half", "stale", *SCORES)
LEAST_ADDED_LOSS, FIRST_SEED = 0.03, 2000
LEARNERS = (
    lambda: HistGradientBoostingClassifier(max_iter=60, max_depth=4, random_state=0),
    lambda: RandomForestClassifier(50, min_samples_leaf=20, max_features=0.4, random_state=0),
)


@dataclass
class Served:
    """A model that was trained on one half of a table, and scores the other."""

    table: pl.DataFrame
    learner: Callable[[], Any]

    @cached_property
    def features(self) -> list[str]:
        return [name for name in self.table.columns if name not in NO_FEATURES]

    @cached_property
    def rows(self) -> pl.DataFrame:
        return self.table.filter(half=1).select(*self.features, "y")

    @cached_property
    def model(self) -> Any:
        return self.fitted(self.table.filter(half=0))

    def fitted(self, rows: pl.DataFrame) -> Any:
        inputs = self._inputs(rows)
        codes = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
        text = inputs.select(cs.string()).columns
        encoder = make_column_transformer((codes, text), remainder=SimpleImputer(strategy="median"))
        return make_pipeline(encoder, self.learner()).fit(inputs, rows["y"].to_numpy())

    def scores(self, rows: pl.DataFrame, model: Any = None) -> np.ndarray:
        return (model or self.model).predict_proba(self._inputs(rows))[:, 1].clip(1e-4, 1 - 1e-4)

    def important(self, random: np.random.Generator, kind: cs.Selector) -> str:
        """Draw an input, in proportion to how far shuffling it moves the scores."""
        names = self.rows.select(kind).drop("y", strict=False).columns
        weights = np.array([self._importance[name] for name in names])
        return str(random.choice(names, p=weights / weights.sum()))

    def segment(self, random: np.random.Generator, besides: str = "") -> pl.Series:
        """Draw a value or a range of some column, with 10% to 40% of the rows."""
        while True:
            column = self.rows[str(random.choice([f for f in self.features if f != besides]))]
            if column.dtype == pl.String:
                holds = column == column[int(random.integers(len(column)))]
            else:
                share, ranks = random.uniform(0.1, 0.4), column.rank("min") / len(column)
                start = random.uniform(-0.1, 1.1 - share)
                holds = ranks.is_between(start, start + share).fill_null(False)
            if 0.1 <= holds.mean() <= 0.4:
                return holds

    @cached_property
    def _importance(self) -> dict[str, float]:
        rows = self.rows.head(2000)
        shuffled = {name: rows.with_columns(pl.col(name).shuffle(0)) for name in self.features}
        own = self.scores(rows)
        return {name: np.mean((self.scores(other) - own) ** 2) for name, other in shuffled.items()}

    def _inputs(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.select(self.features).with_columns(cs.date().dt.month())


class Breakage(NamedTuple):
    is_broken: pl.Series
    inputs: pl.DataFrame
    """What the model was given."""
    scores: np.ndarray
    options: dict[str, Any]


def broken(served: Served, where: pl.Series, name: str, value: pl.Expr, **options: Any) -> Breakage:
    changed = pl.when(where).then(value.cast(served.rows[name].dtype)).otherwise(name).alias(name)
    inputs = served.rows.with_columns(changed)
    return Breakage(where, inputs, served.scores(inputs), options)


def default_value(served: Served, random: np.random.Generator) -> Breakage:
    name = served.important(random, cs.numeric())
    default = pl.col(name).median() if random.random() < 0.5 else pl.lit(0)
    return broken(served, served.segment(random, name), name, default)


def unit_change(served: Served, random: np.random.Generator) -> Breakage | None:
    if "date" not in served.features:
        return None
    name, dates = served.important(random, cs.numeric()), served.rows["date"]
    since = dates >= dates.sort()[int(random.uniform(0.4, 0.85) * len(dates))]
    value = pl.col(name) * random.choice([1 / 60, 0.1, 10, 60])
    return broken(served, since, name, value, time="date", every="1w")


def stale_model(served: Served, random: np.random.Generator) -> Breakage:
    """One segment is scored by a model that saw few rows, and not yet one of the inputs."""
    old = served.table.filter(half=0).sample(1500, seed=int(random.integers(1000)))
    old = old.with_columns(pl.col(served.important(random, cs.numeric())).shuffle(0))
    where, rows = served.segment(random), served.rows
    scores = np.where(where, served.scores(rows, served.fitted(old)), served.scores(rows))
    return Breakage(where, rows, scores, {})


def swapped_code(served: Served, random: np.random.Generator) -> Breakage | None:
    name = served.important(random, cs.string() | cs.integer())
    column = served.rows[name]
    first, second = (column[int(at)] for at in random.integers(len(column), size=2))
    swapped = pl.col(name).replace([first, second], [second, first])
    return None if first == second else broken(served, column.is_in([first, second]), name, swapped)


BREAKAGES = default_value, unit_change, stale_model, swapped_code


class Outcome(NamedTuple):
    is_found: bool
    """Of the first fault's rows 80% were broken, and they hold half of the added loss."""
    is_one_row: bool
    """Exactly one fault has 80% of its rows broken."""


def outcome(served: Served, breakage: Breakage, seed: int, *, show: bool = False) -> Outcome | None:
    """Diagnose a broken model, or return None if it adds too little loss."""
    y, is_broken = served.rows["y"].to_numpy(), breakage.is_broken.to_numpy()
    before, after = (
        -xlogy(y, p) - xlogy(1 - y, 1 - p) for p in (served.scores(served.rows), breakage.scores)
    )
    if (added := after - before).sum() < LEAST_ADDED_LOSS * before.sum():
        return None
    # The audited table may have the true inputs, or those that the model was given.
    rows = (breakage.inputs if seed % 2 else served.rows).with_columns(p=breakage.scores)
    found = binm.diagnose(rows, "p", "y", features=cs.all(), **breakage.options)
    regions = [rows_where(rows, where) for where in found["where"]]
    are_broken = [is_broken[region].mean() >= 0.8 for region in regions]
    is_found = bool(regions) and are_broken[0] and added[regions[0]].sum() >= added.sum() / 2
    result = Outcome(is_found, sum(are_broken) == 1)
    if show and not all(result):
        print(
            f"  seed {seed}: {is_broken.sum()} rows broken, loss +{added.sum() / before.sum():.0%}"
        )
        for region, harm, text in zip(regions, found["harm"], found["summary"], strict=True):
            shares = (
                f"{is_broken[region].mean():.0%} broken, {added[region].sum() / added.sum():.0%}"
            )
            print(f"    {shares} of the added loss, harm {harm:.3f}: {text}")
    return result


def broken_models(tables: dict[str, pl.DataFrame], given: argparse.Namespace) -> None:
    served = {n: [Served(table, learner) for learner in LEARNERS] for n, table in tables.items()}
    outcomes = defaultdict(list)
    for name, breaking in ((name, breaking) for name in tables for breaking in BREAKAGES):
        title = f"{breaking.__name__}, {name}"
        if not any(word in title for word in given.words):
            continue
        for seed in range(given.first_seed, given.first_seed + given.runs):
            model = served[name][seed // 2 % len(LEARNERS)]
            breakage = breaking(model, np.random.default_rng(seed))
            if breakage and (result := outcome(model, breakage, seed, show=given.misses)):
                for key in (title, breaking.__name__, "all breakages"):
                    outcomes[key].append(result)
    for title, results in sorted(outcomes.items()):
        found, once = np.mean(results, axis=0)
        print(f"{title:40} found {found:6.1%}, one row {once:6.1%} of {len(results)}")


def _error(rows: pl.DataFrame, score: str, fault: dict[str, Any]) -> float:
    """Return how far a fault's metric is off on some rows: from 1, or from the other rows' AUC."""
    metric = getattr(pl.col(score).binm, fault["metric"])("y")
    holds = pl.Series(rows_where(rows, fault["where"]))
    if fault["metric"] == "roc_auc":
        return rows.filter(holds).select(metric).item() - rows.filter(~holds).select(metric).item()
    return rows.filter(holds).select(metric).item() - 1


def untouched_models(tables: dict[str, pl.DataFrame], given: argparse.Namespace) -> None:
    agreeing = []
    for name, score in ((name, score) for name in tables for score in SCORES):
        if not any(word in f"untouched, {name}" for word in given.words):
            continue
        table, features = tables[name], cs.exclude(NO_FEATURES)
        halves = table.partition_by("half")
        whole, *each = (binm.diagnose(t, score, "y", features=features) for t in (table, *halves))
        same = [
            _error(own, score, fault) * _error(other, score, fault) > 0
            for own, other, found in zip(halves, halves[::-1], each, strict=True)
            for fault in found.to_dicts()
            if fault["metric"] in ("roc_auc", "calibration_slope", "observed_expected_ratio")
        ]
        agreeing += same
        print(f"{name}, {score}: {whole.height} rows; on halves {sum(same)} of {len(same)} recur")
        if given.misses:
            print(*(f"    {h:.3f} {text}" for h, text in whole["harm", "summary"].rows()), sep="\n")
    if agreeing:
        print(
            f"{np.mean(agreeing):.0%} of {len(agreeing)} rows point the same way on the other half"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--misses", action="store_true")
    given = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    tables = {name: pl.read_parquet(given.folder / f"{name}.parquet") for name in TABLES}
    untouched_models(tables, given)
    broken_models(tables, given)


if __name__ == "__main__":
    main()
