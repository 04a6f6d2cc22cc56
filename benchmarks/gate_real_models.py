"""How often `binm audit --accept --fail-on-findings` passes, on real tables.

    python -m benchmarks.gate_real_models FOLDER [WORD] [--runs N] [--planted N] [--misses]

FOLDER is that of `diagnosis_real_models`. Each run splits a table into two random halves, accepts
the findings of one, and gates the other: as it is, with a new fault, and with one that has grown.
"""

from __future__ import annotations

import argparse
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import expit, logit
from typer.testing import CliRunner

import polars_binmetrics as binm
from benchmarks.diagnosis_real_models import LEARNERS, NO_FEATURES, SCORES, TABLES, Served
from polars_binmetrics._cli.commands import app

FIRST_SEED = 8000
# A planted fault adds this to the log odds. One that has grown has about twice the harm.
SHIFT, GROWN_SHIFT = 1.0, 1.5
ADDED_LOSS = {"under 3%": 0.03, "3% to 6%": 0.06, "over 6%": np.inf}


class Outcome(NamedTuple):
    scenario: str
    added: float
    """The share that the planted fault, or its growth, adds to the log loss."""
    has_passed: bool
    printed: str


@dataclass
class Gate:
    folder: Path

    def accept(self, rows: pl.DataFrame) -> None:
        self._audit(rows, "--findings")

    def outcome(self, scenario: str, rows: pl.DataFrame, before: pl.DataFrame) -> Outcome:
        """Gate some rows. `before` has them with the scores of the model that was accepted."""
        loss = binm.score("p").log_loss("y", eps=1e-4)
        added = rows.select(loss).item() / before.select(loss).item() - 1
        return Outcome(scenario, added, *self._audit(rows, "--fail-on-findings", "--accept"))

    def _audit(self, rows: pl.DataFrame, *flags: str) -> tuple[bool, str]:
        rows.write_parquet(data := self.folder / "rows.parquet")
        words = ["audit", str(data), "--score=p", "--label=y", "--all-features", "--metric=brier"]
        done = CliRunner().invoke(app, [*words, *flags, str(self.folder / "accepted.csv")])
        if done.exit_code > 1:
            raise RuntimeError(done.output)
        return done.exit_code == 0, done.stdout.partition("\n\n")[0]


def outcomes(gate: Gate, table: pl.DataFrame, seed: int, *, plant: bool) -> Iterator[Outcome]:
    """Gate a table of features, a label `y` and probabilities `p`."""
    random = np.random.default_rng(seed)
    is_earlier = pl.Series(random.permutation(table.height) % 2 == 0)
    fresh = table.filter(~is_earlier)
    gate.accept(table.filter(is_earlier))
    yield gate.outcome("fresh sample", fresh, fresh)
    if not plant:
        return
    segment = Served(table.drop("p").with_columns(half=1), LEARNERS[0]).segment(random).to_numpy()
    scores, sign = table["p"].cast(pl.Float64).to_numpy(), random.choice([-1, 1])

    def shifted(shift: float) -> pl.DataFrame:
        return table.with_columns(p=expit(logit(scores) + sign * shift * segment))

    shuffled = scores.copy()
    shuffled[segment] = random.permutation(scores[segment])
    broken = table.with_columns(p=shuffled) if seed % 2 else shifted(SHIFT)
    yield gate.outcome("new fault", broken.filter(~is_earlier), fresh)
    gate.accept(shifted(SHIFT).filter(is_earlier))
    grown, before = (shifted(shift).filter(~is_earlier) for shift in (GROWN_SHIFT, SHIFT))
    yield gate.outcome("grown fault", grown, before)


def measure(gate: Gate, given: argparse.Namespace) -> None:
    passes = defaultdict(list)
    models = [(name, score) for name in TABLES for score in SCORES]
    for index, (name, score) in enumerate(models):
        if not any(word in f"{name}, {score}" for word in given.words):
            continue
        stored = pl.read_parquet(given.folder / f"{name}.parquet")
        table = stored.select(pl.exclude(NO_FEATURES), "y", p=score)
        for run in range(given.runs):
            seed = given.first_seed + index * 101 + run
            for found in outcomes(gate, table, seed, plant=run < given.planted):
                is_fresh = found.scenario == "fresh sample"
                size = next(text for text, most in ADDED_LOSS.items() if found.added < most)
                for part in ("all", f"{name}, {score}" if is_fresh else f"adding {size}"):
                    passes[f"{found.scenario}: {part}"].append(found.has_passed)
                if given.misses and found.has_passed != is_fresh:
                    print(f"{name}, {score}, seed {seed}: {found.scenario}, {found.added:+.1%}")
                    print(found.printed, flush=True)
    for title, results in sorted(passes.items()):
        print(f"{title:45} passed {sum(results)} of {len(results)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--runs", type=int, default=8)
    parser.add_argument("--planted", type=int, default=3, help="the runs that also plant faults")
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--misses", action="store_true")
    with TemporaryDirectory() as folder:
        measure(Gate(Path(folder)), parser.parse_args())


if __name__ == "__main__":
    main()
