"""Writing a file all at once or not at all."""

from __future__ import annotations

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from polars_binmetrics._errors import FailedWrite, MissingFolder
from polars_binmetrics._source import temporary, writing


def check_target(path: Path) -> None:
    with writing(path):
        if path.exists() and not path.is_file():
            raise FailedWrite(f"cannot write {path}: it exists and is not a regular file")
        if not path.parent.is_dir():
            raise MissingFolder(f"cannot write {path}: there is no folder {path.parent}")
        if not os.access(folder := path.resolve().parent, os.W_OK):
            raise FailedWrite(f"cannot write {path}: the folder {folder} is read-only")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` only if the block succeeds."""
    check_target(path)
    target = path.resolve()
    with writing(path), temporary(target.with_name(f".binm-{uuid.uuid4().hex}.tmp")) as draft:
        yield draft
        if target.exists():
            shutil.copymode(target, draft)
        os.replace(draft, target)
