"""Run the speed benchmarks and print a Markdown table: `python -m benchmarks [WORD]...`."""

from __future__ import annotations

import argparse
import os
import platform
import tempfile
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from pathlib import Path

from benchmarks import audit_cases, data, expression_cases
from benchmarks.harness import OURS, PROCESSES, Case, Timing, measure

LIBRARIES = ("polars", "polars-ds", "polarbearings", "rapidstats", "scikit-learn", "fairlearn")


def verdicts(case: Case, timings: Mapping[str, Timing]) -> Iterator[str]:
    def against(result: str, target: str | None, is_met: bool) -> str:
        return (
            result if target is None else f"{result} ({target}{'' if is_met else ': **missed**'})"
        )

    seconds, megabytes = timings[OURS].median or 0.0, timings[OURS].megabytes
    if case.peers:
        fastest = min(timings[peer].at_least for peer in case.peers)
        at_least = "" if any(timings[peer].first for peer in case.peers) else "over "
        speedup, target = fastest / seconds, case.speedup and f"target {case.speedup:g}x"
        yield against(f"{at_least}{speedup:.2f}x", target or None, speedup >= (case.speedup or 0))
        first = min(timings[peer].first or timings[peer].at_least for peer in case.peers)
        yield f"first run {at_least}{first / (timings[OURS].first or 0.0):.2f}x"
    if case.cost:
        cost = seconds / (timings[next(iter(case.yardsticks))].median or 0.0)
        yield against(f"{cost:.2f} times as long", f"at most {case.cost:g}", cost <= case.cost)
    if case.seconds:
        yield against(f"{seconds:.1f} s", f"under {case.seconds:g}", seconds < case.seconds)
    if case.megabytes:
        yield against(
            f"{megabytes:.0f} MB", f"under {case.megabytes:g}", megabytes < case.megabytes
        )


def row(case: Case, timings: Mapping[str, Timing]) -> str:
    def cell(timing: Timing) -> str:
        if timing.median is None:
            return f"stopped at {timing.at_least:.3g} s, {timing.megabytes:,.0f} MB"
        note = " (**its result differs**)" if timing.agrees is False else ""
        return f"{timing.median:.3g} s, {timing.megabytes:,.0f} MB{note}"

    others = "; ".join(f"{name} {cell(t)}" for name, t in timings.items() if name != OURS)
    return (
        f"| {case.name} | {'; '.join(verdicts(case, timings))} | {cell(timings[OURS])} | {others} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the cases whose names hold one of these")
    words = parser.parse_args().words
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    print(", ".join(f"{name} {version(name)}" for name in LIBRARIES))
    print("\n| Work | Result | binm | Beside |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        with PROCESSES.Pool(1) as pool:
            pool.apply(data.write, [Path(folder)])
        for case in (*expression_cases.cases(), *audit_cases.cases()):
            if not words or any(word in case.name for word in words):
                print(row(case, measure(case, Path(folder))), flush=True)


if __name__ == "__main__":
    main()
