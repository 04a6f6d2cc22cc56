import warnings

import polars as pl
import pytest
from typer.testing import CliRunner

import polars_binmetrics as binm
from polars_binmetrics._cli.commands import app
from polars_binmetrics._errors import InputError, InputNote
from polars_binmetrics._source.files import finding
from tests.source.samples import DOORS, Refused


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")


@pytest.fixture
def as_remote(monkeypatch):
    """Reads `file://` URLs as those of a remote store are read."""
    monkeypatch.setattr(finding, "_without_file_scheme", str)


@pytest.fixture(params=DOORS)
def door(request, tmp_path):
    """Audits paths by the column `g`, and gives the table and the notes."""
    name = request.param
    client = request.getfixturevalue("client") if name in ("client", "scheduler") else None

    def library(*paths):
        limit = "10MB" if name == "memory_limit" else None
        options = {"metrics": ["brier"], "slices": ["g"], "memory_limit": limit, "client": client}
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", InputNote)
            try:
                table = binm.evaluate(list(paths), "s", "y", **options)
            except InputError as error:
                raise Refused(error) from error
        return table, "\n".join(str(warning.message) for warning in caught)

    def command(*paths):
        output = tmp_path / "out.parquet"
        flags = ["--score=s", "--label=y", "--slice=g", "--metric=brier", f"--output={output}"]
        flags += [f"--scheduler={client.scheduler.address}"] if client else []
        done = CliRunner().invoke(app, ["audit", *paths, *flags])
        if done.exit_code == 2:
            raise Refused(done.stderr)
        assert done.exit_code == 0, done.output
        return pl.read_parquet(output), done.stderr

    return command if name in ("command", "scheduler") else library
