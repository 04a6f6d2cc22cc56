from collections.abc import Callable
from pathlib import Path

import polars as pl
import pytest
from typer.testing import CliRunner

import polars_binmetrics as binm
from polars_binmetrics._cli.commands import app


@pytest.fixture(scope="session")
def loans() -> pl.DataFrame:
    return binm.demo_data(12_000)


@pytest.fixture
def run(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Callable:
    """Run the command in an empty folder. The first argument is split at its spaces."""
    monkeypatch.chdir(tmp_path)
    return lambda words, *more: CliRunner().invoke(app, [*words.split(), *more])
