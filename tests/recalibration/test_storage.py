"""Saved recalibrations keep opening, and damaged ones are refused by name."""

import json
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_binmetrics as binm

STORED = Path(__file__).parent / "stored"


def test_a_saved_one_is_the_same_in_every_respect(fix, new_rows, tmp_path):
    fix.save(path := tmp_path / "fix.json")
    loaded = binm.Recalibration.load(path)
    assert json.loads(path.read_text())["format"] == 1
    assert loaded.sql() == fix.sql()
    assert_frame_equal(loaded.terms, fix.terms, check_exact=True)
    assert_frame_equal(loaded.validation, fix.validation, check_exact=True)
    assert_frame_equal(*(new_rows.select(f.expr()) for f in (loaded, fix)), check_exact=True)


@pytest.mark.parametrize("name", ["probabilities", "points"])
def test_files_of_format_1_give_the_scores_that_they_always_gave(name):
    """These files were written when the format was new. They must never be written again."""
    rows = pl.read_parquet(STORED / "format_1_rows.parquet")
    fix = binm.Recalibration.load(STORED / f"format_1_{name}.json")
    found = rows.select(fix.expr(name)).to_series()
    assert found.to_list() == pytest.approx(rows[found.name].to_list(), abs=1e-12)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_editor_may_lay_it_out_anew(fix, tmp_path, encoding):
    fix.save(path := tmp_path / "fix.json")
    text = json.dumps(json.loads(path.read_text()), indent="\t", sort_keys=True, ensure_ascii=False)
    path.write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert binm.Recalibration.load(path).sql() == fix.sql()


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: text[: len(text) // 2], "not whole JSON"),
        (lambda text: "", "not whole JSON"),
        (lambda text: "[" * 100_000, "not whole JSON"),
        (lambda text: "[1]", "no format number"),
        (lambda text: text.replace('"format": 1', '"format": 2'), "format 2, which is newer"),
        (lambda text: text.replace('"slope": 0.', '"slope": 1.'), "edited or damaged"),
        (lambda text: text.replace('"rules"', '"ruled"'), "edited or damaged"),
        (lambda text: text + " " * 10_000_000, "over 10,000,000 bytes"),
    ],
)
def test_a_damaged_file_is_refused_by_name(fix, tmp_path, damage, words):
    fix.save(path := tmp_path / "fix.json")
    path.write_text(damage(path.read_text()))
    with pytest.raises(ValueError, match=f"fix.json.*{words}"):
        binm.Recalibration.load(path)


def test_a_missing_file_and_a_folder_are_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"none\.json"):
        binm.Recalibration.load(tmp_path / "none.json")
    with pytest.raises(ValueError, match="folder"):
        binm.Recalibration.load(tmp_path)
