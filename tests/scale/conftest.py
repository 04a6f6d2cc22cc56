import tempfile

import pytest

from tests.scale.samples import predictions


@pytest.fixture
def files(tmp_path):
    """Write three parquet files of unequal sizes."""
    folder = tmp_path / "scores"
    folder.mkdir()
    frame = predictions()
    paths = [folder / f"{name}.parquet" for name in "abc"]
    for path, part in zip(paths, (frame[:500], frame[500:4000], frame[4000:]), strict=True):
        part.write_parquet(path)
    return paths


@pytest.fixture
def temp_folder(tmp_path, monkeypatch):
    folder = tmp_path / "temp"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder
