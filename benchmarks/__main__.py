"""Run the speed benchmarks and print a Markdown table: `python -m benchmarks [WORD]...`."""

from __future__ import annotations

import argparse
import os
import platform
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from benchmarks import (
    audit_cases,
    calibration_cases,
    cluster_cases,
    commit,
    data,
    default_audit_cases,
    expression_cases,
    leaderboard_cases,
    monitoring_cases,
    overlap_cases,
    residual_model_cases,
    table,
)
from benchmarks.harness import OURS, PROCESSES, measure

CASE_MODULES = (
    expression_cases,
    cluster_cases,
    calibration_cases,
    audit_cases,
    default_audit_cases,
    leaderboard_cases,
    monitoring_cases,
    overlap_cases,
    residual_model_cases,
)
LIBRARIES = (
    "polars",
    "numpy",
    "polars-ds",
    "polarbearings",
    "rapidstats",
    "scikit-learn",
    "statsmodels",
)
SMALLEST_SCALE = 0.02


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the cases whose names hold one of these")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the files' rows")
    parser.add_argument("--commit", help="also run our work on the package as of this git commit")
    options = parser.parse_args()
    if options.scale < SMALLEST_SCALE:
        parser.error(f"--scale must be at least {SMALLEST_SCALE}")
    cases = [case for module in CASE_MODULES for case in module.cases()]
    cases = [case for case in cases if any(word in case.name for word in options.words or [""])]
    if not cases:
        parser.error("no case's name holds one of these words")

    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    print(", ".join(f"{name} {version(name)}" for name in LIBRARIES))
    if options.scale != 1:
        print(f"The files hold {options.scale:g} times the rows that the names state.")
    failures = []
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        if options.commit:
            commit.extract(options.commit, folder)
        with PROCESSES.Pool(1) as pool:
            pool.apply(data.write, [folder, options.scale])
        print(f"\n{table.HEADER}")
        for case in cases:
            timings = measure(case, folder, options.commit and f"commit {options.commit}")
            print(table.row(case, timings), flush=True)
            if not timings[OURS].runs:
                failures.append(f"{case.name}: {OURS} needs over a third of the memory")
            failures += [
                f"{case.name}: the result of {name} differs from ours"
                for name, timing in timings.items()
                if timing.agrees is False and name not in case.known_differences
            ]
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main()
