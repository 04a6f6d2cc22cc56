"""Databricks' transactional writes to a plain folder.

A job puts its id in its files' names, leaves `_started_<id>` beside them, and on success lists
the files that it added and removed in `_committed_<id>`. The others stay until a vacuum.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from polars_binmetrics._errors import UnreadableFile

_JOB = re.compile(r"-tid-(\d+)-")


def job_of(location: str) -> str | None:
    found = _JOB.search(Path(location).name)
    return found[1] if found else None


def uncommitted(files: Iterable[Path]) -> set[Path]:
    """Return the files of failed or running jobs and tasks, and those since overwritten."""
    names: dict[Path, list[str]] = {}
    for file in files:
        names.setdefault(file.parent, []).append(file.name)
    return {folder / name for folder in names for name in _uncommitted_in(folder, names[folder])}


def _uncommitted_in(folder: Path, names: list[str]) -> Iterator[str]:
    started = {marker.name.removeprefix("_started_") for marker in folder.glob("_started_*")}
    jobs = {name: job_of(name) for name in names}
    added: dict[str, set[str]] = {}
    removed: set[str] = set()
    for marker in folder.glob("_committed_*"):
        job = marker.name.removeprefix("_committed_")
        try:
            changes = json.loads(marker.read_bytes())
            added[job] = set(changes["added"])
            removed.update(changes["removed"])
        except (ValueError, KeyError, TypeError) as error:
            if job in jobs.values():
                raise UnreadableFile(
                    f"{marker} does not list the files that its Databricks job committed",
                    "wait for the job to end, or copy the folder again",
                ) from error
    for name, own in jobs.items():
        # A vacuum removes the markers of old jobs, so a file without any is live.
        if name in removed or (name not in added[own] if own in added else own in started):
            yield name
