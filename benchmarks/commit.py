"""The code of another commit, as a contender."""

from __future__ import annotations

import os
import subprocess
import sys
import zipfile
from io import BytesIO
from pathlib import Path

_PACKAGE = "polars_binmetrics"
_FOLDER = "commit"


def extract(commit: str, folder: Path) -> None:
    command = ["git", "archive", "--format=zip", "--end-of-options", commit, _PACKAGE]
    done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True)
    if done.returncode:
        sys.exit(f"git cannot give the commit {commit!r}: {done.stderr.decode().strip()}")
    with zipfile.ZipFile(BytesIO(done.stdout)) as archive:
        archive.extractall(folder / _FOLDER)


def activate(folder: Path) -> None:
    """Make this process, and those that it starts, import the extracted package."""
    if _PACKAGE in sys.modules:
        raise RuntimeError("the current package has already been imported")
    sys.path.insert(0, str(folder / _FOLDER))
    os.environ["PYTHONPATH"] = str(folder / _FOLDER)
