"""The released code, as a contender."""

from __future__ import annotations

import os
import subprocess
import sys
import zipfile
from io import BytesIO
from pathlib import Path

COMMIT = "367ab1d"
NAME = f"commit {COMMIT}"
_PACKAGE = "polars_binmetrics"


def extract(folder: Path) -> None:
    """Does nothing without git or the repository's history."""
    command = ["git", "archive", "--format=zip", COMMIT, _PACKAGE]
    try:
        done = subprocess.run(
            command, cwd=Path(__file__).parents[1], capture_output=True, check=True
        )
    except (OSError, subprocess.CalledProcessError):
        return
    with zipfile.ZipFile(BytesIO(done.stdout)) as archive:
        archive.extractall(folder / COMMIT)


def is_extracted(folder: Path) -> bool:
    return (folder / COMMIT).is_dir()


def activate(folder: Path) -> None:
    """Makes this process, and those that it starts, import the released package."""
    if _PACKAGE in sys.modules:
        raise RuntimeError("the current package has already been imported")
    sys.path.insert(0, str(folder / COMMIT))
    os.environ["PYTHONPATH"] = str(folder / COMMIT)
