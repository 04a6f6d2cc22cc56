import pytest

from polars_binmetrics._kernel import sweep


@pytest.fixture(params=[5, 65_536], ids="blocks of {}".format)
def block_rows(request, monkeypatch):
    monkeypatch.setattr(sweep, "BLOCK_ROWS", request.param)
