"""Show the progress of long audits."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from polars_binmetrics._inference.evidence import Advance

_QUIET_SECONDS = 2.0


def silent(_steps: float) -> None:
    """Report progress to nobody."""


@contextmanager
def progress_bar(wanted: bool | None, steps: float, title: str) -> Iterator[Advance]:
    """Show a bar on stderr. If `wanted` is None, show it only on long work that someone watches."""
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not (watched if wanted is None else wanted):
        yield silent
        return
    from tqdm import tqdm

    with tqdm(
        total=steps,
        desc=title,
        delay=0 if wanted else _QUIET_SECONDS,
        leave=False,
        bar_format="{desc} {percentage:3.0f}% |{bar}| {elapsed}, {remaining} left",
    ) as bar:
        # Fractional steps can add up to a hair over the total, which tqdm warns about.
        yield lambda done: bar.update(min(done, steps - bar.n))
