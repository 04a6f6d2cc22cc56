"""A table with faults in columns of every awkward kind, and a PostgreSQL server."""

import os
import shutil
import subprocess
import tempfile
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import polars_binmetrics as binm

TEXT = 'it\'s "odd"; -- \\'
SCORE = 'the "score"; --'
FAULTS = [
    pl.col("ratio") >= pl.lit(0.7, pl.Float32),
    pl.col("gappy").fill_nan(None).is_null(),
    pl.col("gappy").is_between(0.5, np.inf),
    pl.col("day") < date(2025, 4, 1),
    pl.col("moment").dt.date() >= date(2002, 5, 1),
    pl.col(TEXT) == TEXT,
    pl.col("kind") == "v",
    pl.col("flag").is_null(),
    pl.col("tags").list.contains("r"),
    pl.col("count") == 3,
]
FEATURES = list(dict.fromkeys(fault.meta.root_names()[0] for fault in FAULTS))


def awkward_rows(seed, rows):
    random = np.random.default_rng(seed)
    x, gaps = random.normal(-1, 1.5, rows), random.random(rows)
    frame = pl.DataFrame(
        {
            "x": x,
            "y": random.random(rows) < expit(x),
            "ratio": pl.Series(random.integers(10, size=rows) / 10, dtype=pl.Float32),
            "gappy": pl.Series(np.where(gaps < 0.1, np.nan, random.normal(size=rows))).set(
                pl.Series(gaps > 0.9), None
            ),
            "day": [date(2025, 1, 1) + timedelta(int(d)) for d in random.integers(365, size=rows)],
            "moment": pl.Series(random.integers(1e9, 1.03e9, rows) * 1000).cast(
                pl.Datetime("ms", "Asia/Tokyo")
            ),
            TEXT: random.choice(["a", "b", TEXT], rows),
            "kind": pl.Series(random.choice(["u", "v", "w"], rows), dtype=pl.Enum(["w", "v", "u"])),
            "flag": pl.Series(random.choice([True, False, None], rows).tolist()),
            "tags": [["p", "q", "r"][: int(count)] for count in random.integers(4, size=rows)],
            "count": random.integers(5, size=rows, dtype=np.int8),
        }
    )
    shifts = (fault.fill_null(False) * (-1) ** at for at, fault in enumerate(FAULTS))
    log_odds = 1.3 * pl.col("x") + pl.sum_horizontal(shifts)
    return frame.with_columns((1 / (1 + (-log_odds).exp())).round(3).alias(SCORE))


@pytest.fixture(scope="session")
def awkward():
    return awkward_rows(0, 12_000)


@pytest.fixture(scope="session")
def fix(awkward):
    return binm.recalibrate(awkward, SCORE, "y", features=FEATURES, depth=1)


@pytest.fixture(scope="session")
def new_rows():
    """New rows, whose first scores are the extreme and the invalid, and with an unseen category."""
    rows, scores = awkward_rows(1, 1500), [0.0, 1.0, 1e-300, 1.0000001, None, np.nan, 7.0, -np.inf]
    return rows.with_columns(
        rows[SCORE].scatter(range(len(scores)), scores),
        rows[TEXT].scatter([10, 11], ["unseen", None]),
        rows["day"].scatter([12], None),
    )


@pytest.fixture(scope="session")
def postgres():
    """Start a server on a socket of its own, and yield a function that runs a script on it."""
    found = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))]
    if not (initdb := next(filter(None, found), None)):
        pytest.skip("PostgreSQL's server is not installed")
    programs = Path(initdb).resolve().parent
    # The server refuses to run as root.
    user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments, script=None):
            options = {"user": user, "cwd": folder, "capture_output": True, "encoding": "utf-8"}
            done = subprocess.run([programs / program, *arguments], input=script, **options)
            assert done.returncode == 0, done.stderr
            return done.stdout

        run("initdb", "-D", "data", "-A", "trust", "-U", "test", "-E", "UTF8", "--locale=C", "-N")
        listening = f"-c listen_addresses= -c unix_socket_directories={folder} -p 5432"
        run("pg_ctl", "-D", "data", "-l", "log", "-o", listening, "-w", "start")
        client = [
            "-h",
            folder,
            "-p",
            "5432",
            "-U",
            "test",
            "-XqAt",
            "-vON_ERROR_STOP=1",
            "postgres",
        ]
        try:
            yield lambda script: run("psql", *client, script=script)
        finally:
            run("pg_ctl", "-D", "data", "-m", "immediate", "stop")
