"""The measurements as rows of a Markdown table."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from benchmarks.harness import OURS, Case, Timing

HEADER = "| Work | Speed | binm | Beside |\n|---|---|---|---|"


def row(case: Case, timings: Mapping[str, Timing]) -> str:
    ours = _cell(case, OURS, timings[OURS])
    others = (f"{name} {_cell(case, name, t)}" for name, t in timings.items() if name != OURS)
    return f"| {case.name} | {'; '.join(_ratios(case, timings))} | {ours} | {'; '.join(others)} |"


def _ratios(case: Case, timings: Mapping[str, Timing]) -> Iterator[str]:
    """Only between contenders that finished: a stopped one was never warm."""
    finished = {name: timing.seconds for name, timing in timings.items() if timing.runs}
    if (ours := finished.pop(OURS, None)) is None:
        return
    fastest = min(finished.keys() & case.peers, key=finished.__getitem__, default=None)
    for name, seconds in finished.items():
        if name in case.variants or name in case.yardsticks:
            yield f"{ours / seconds:.2f} times as long as {name}"
        elif name == fastest or name not in case.peers:
            yield f"{seconds / ours:.2f}x {name}"


def _cell(case: Case, name: str, timing: Timing) -> str:
    memory = f"{timing.megabytes:,.0f} MB"
    if timing.stopped_after is not None:
        return f"stopped at {timing.stopped_after:.3g} s, {memory}"
    where = case.known_differences.get(name, "**unexpectedly**")
    seconds = timing.seconds
    duration = f"{seconds:.3g} s" if seconds >= 0.1 else f"{1000 * seconds:.3g} ms"
    return f"{duration}, {memory}" + f" (differs {where})" * (timing.agrees is False)
