"""`recalibrate` on real tables, beside Platt scaling, isotonic regression and MCGrad.

    python -m benchmarks.recalibration FOLDER [--mcgrad PYTHON] [--diagnose]

FOLDER is that of `diagnosis_real_models`. Each method is fitted on half 0 and scored on half 1.
PYTHON is the interpreter of an environment with `mcgrad` and `pyarrow`. `--diagnose` also counts
the faults of calibration on half 1, before and after.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl
import polars.selectors as cs
from scipy.special import logit
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression

import polars_binmetrics as binm
from benchmarks.diagnosis_real_models import NO_FEATURES, SCORES, TABLES

# Isotonic regression gives 0 and 1, whose loss would be all that showed.
CLIP = 1e-4


def mcgrad(python: str, train: pl.DataFrame, test: pl.DataFrame) -> tuple[np.ndarray, float]:
    with tempfile.TemporaryDirectory() as folder:
        paths = [str(Path(folder, name)) for name in ("train", "test", "scored")]
        for rows, path in zip((train, test), paths, strict=False):
            rows.with_columns(cs.date().to_physical(), cs.float().cast(pl.Float64)).write_parquet(
                path
            )
        script = Path(__file__).with_name("mcgrad_peer.py")
        command = [python, "-P", script, *paths[:2], "p", paths[2]]
        seconds = subprocess.run(command, check=True, capture_output=True).stdout.split()[-1]
        return pl.read_parquet(paths[2])["p"].to_numpy(), float(seconds)


def compared(
    train: pl.DataFrame, test: pl.DataFrame, given: argparse.Namespace
) -> dict[str, float]:
    y, (own, new) = train["y"], (rows["p"].to_numpy().astype(float) for rows in (train, test))
    x, new_x = (logit(p.clip(CLIP, 1 - CLIP))[:, None] for p in (own, new))
    start = time.perf_counter()
    fix = binm.recalibrate(train, "p", "y", features=cs.all())
    facts = {"seconds": time.perf_counter() - start, "terms": fix.terms.height}
    scores = {
        "raw": new,
        "Platt": LogisticRegression(C=np.inf).fit(x, y).predict_proba(new_x)[:, 1],
        "isotonic": IsotonicRegression(y_min=CLIP, y_max=1 - CLIP, out_of_bounds="clip")
        .fit(own, y)
        .predict(new),
        "binm": test.select(fix.expr()).to_series().to_numpy(),
    }
    if given.mcgrad:
        scores["MCGrad"], facts["MCGrad seconds"] = mcgrad(given.mcgrad, train, test)
    for name in ("raw", "binm") if given.diagnose else ():
        found = binm.diagnose(test.with_columns(p=scores[name]), "p", "y", features=cs.all())
        facts[f"{name} faults"] = found.filter(kind="calibration").height
    losses = pl.DataFrame(scores).select(pl.all().binm.log_loss(pl.lit(test["y"])))
    return losses.row(0, named=True) | facts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--mcgrad", metavar="PYTHON")
    parser.add_argument("--diagnose", action="store_true")
    given = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    binm.recalibrate(
        binm.demo_data(3000), "forest", "y", features="amount"
    )  # Imports are not timed.
    rows = []
    for name, score in ((name, score) for name in TABLES for score in SCORES):
        table = pl.read_parquet(given.folder / f"{name}.parquet")
        halves = (
            table.filter(half=h).select(cs.exclude(NO_FEATURES), "y", p=score) for h in (0, 1)
        )
        rows.append({"table": name, "model": score} | compared(*halves, given))
        print(rows[-1], file=sys.stderr, flush=True)
    found = pl.DataFrame(rows)
    with pl.Config(tbl_formatting="MARKDOWN", tbl_cols=-1, float_precision=4, tbl_width_chars=200):
        print(found, found.select(cs.numeric().mean()), sep="\n")


if __name__ == "__main__":
    main()
