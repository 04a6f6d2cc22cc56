"""Every docstring example runs, with `pl` and `binm` given."""

import doctest
import importlib

import polars as pl
import pytest

import polars_binmetrics as binm
from tests.project.layout import SOURCES, module_name

WITH_EXAMPLES = [module_name(path) for path in SOURCES if ">>> " in path.read_text("utf-8")]


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_docstring_examples(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pl.Config():
        failed, attempted = doctest.testmod(
            importlib.import_module(name),
            globs={"pl": pl, "binm": binm},
            verbose=False,
            optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE,
        )
    assert attempted > 0
    assert failed == 0
