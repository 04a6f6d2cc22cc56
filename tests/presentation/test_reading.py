"""A file as people save it gives the clean file's result, or an error that names the cause."""

import gzip
from pathlib import Path

import polars as pl
import pytest

HEADER = "score,y,seg\n"
BODY = "0.9,1,007\n0.25,0,007\n0.5,0,7\n0.75,1,7\n0.125,1,Köln\n0.5,0,Köln\n"
CLEAN = HEADER + BODY
FLAGS = "--score score --label y --slice seg --metric brier --output out.json"
EXPECTED = [("overall", 6, 3), ("seg=007", 2, 1), ("seg=7", 2, 1), ("seg=Köln", 2, 1)]
BRIER = (0.01 + 0.0625 + 0.25 + 0.0625 + 0.765625 + 0.25) / 6
FRAME = pl.read_csv(CLEAN.encode())
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def assert_clean_result(done):
    assert done.exit_code == 0, done.output
    result = pl.read_json("out.json")
    assert result.select("slice", "n", "n_positive").rows() == EXPECTED
    assert result["value"][0] == pytest.approx(BRIER)


def labelled(*labels):
    return FRAME.with_columns(y=pl.Series(labels)).write_csv()


SAME = {
    "clean": (CLEAN, ""),
    "semicolons": (CLEAN.replace(",", ";"), ""),
    "tabs": (CLEAN.replace(",", "\t"), ""),
    "named separator": (CLEAN.replace(",", "~"), "--separator ~"),
    "bom and crlf": ("\ufeff" + CLEAN.replace("\n", "\r\n"), ""),
    "title": ("Export\n\n" + CLEAN, ""),
    "padded title": ("Export,,\n,,\n" + CLEAN, ""),
    "empty rows": (HEADER + "\n,,\n  \n" + BODY + ",,\n", ""),
    "header case": (" Score,Y ,SEG\n" + BODY, ""),
    "decimal commas": (EUROPEAN, "--decimal-comma"),
    "title and named separator": ("Export\n" + CLEAN, "--separator ,"),
    "title and decimal commas": ("sep=;\n" + EUROPEAN, "--decimal-comma --separator ;"),
    "booleans": (labelled("TRUE", "False", "0", "1.0", "true", "FALSE"), ""),
    "words": (labelled("Yes", "no", "No", "yes ", "YES", " no"), "--pos-label yes"),
    "missing cells": (CLEAN + "#N/A,1,7\nNA,0,7\n0.3,NA,7\n", ""),
}


@pytest.mark.parametrize(("text", "flags"), SAME.values(), ids=SAME)
def test_same_result(run, text, flags):
    Path("in.csv").write_bytes(text.encode())
    assert_clean_result(run(f"audit in.csv {FLAGS} {flags}"))


REFUSED = {
    "decimal commas": (EUROPEAN, "", "column 'score', data row 1: '0,9' .* --decimal-comma"),
    "ambiguous point": (CLEAN, "--decimal-comma", "point is ambiguous"),
    "words": (labelled(*"ynnyyn"), "", "'n', 'y'; name the positive class with --pos-label"),
    "misspelt positive": (labelled(*"ynnyyn"), "--pos-label yes", "'yes' is not in column 'y'"),
    "three classes": (CLEAN + "0.5,2,7\n", "", "more than two values"),
    "short row": (CLEAN + "0.5,1\n", "", "data row 7.* has 2 cell"),
    "long row": (CLEAN + "0,5,1,7\n", "", "data row 7.* has 4 cell"),
    "two tables": (CLEAN + CLEAN, "", "data row 7: 'score' is not a number"),
    "repeated column": ("score,y,score\n" + BODY, "", "2 columns are called 'score'"),
    "missing column": ("scores,y,seg\n" + BODY, "", "did you mean 'scores'"),
    "logits": (CLEAN + "3.5,1,7\n", "", "'score' has values outside"),
    "empty": ("", "", "it is empty"),
    "header only": (HEADER, "", "no data rows"),
}


@pytest.mark.parametrize(("text", "flags", "cause"), REFUSED.values(), ids=REFUSED)
def test_refused_with_the_cause(run, text, flags, cause):
    Path("in.csv").write_bytes(text.encode())
    done = run(f"audit in.csv {FLAGS} {flags}")
    assert done.exit_code == 2
    assert pl.Series([done.stderr]).str.contains(f"binm: in.csv: .*{cause}").item(), done.stderr
    assert not Path("out.json").exists()


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(run, encoding):
    Path("in.csv").write_text(CLEAN, encoding=encoding)
    assert "--encoding" in run(f"audit in.csv {FLAGS}").stderr
    assert_clean_result(run(f"audit in.csv {FLAGS} --encoding {encoding}"))


WRITERS = {
    "in[1].parquet": FRAME.write_parquet,
    "in.arrow": FRAME.write_ipc,
    "in.ndjson": FRAME.write_ndjson,
    "in.xlsx": lambda name: FRAME.write_excel(name, position="B3"),
    "in.csv.gz": lambda name: Path(name).write_bytes(gzip.compress(CLEAN.encode())),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_is_read_and_its_truncation_refused(run, name):
    WRITERS[name](name)
    assert_clean_result(run(f"audit {name} {FLAGS}"))
    Path(name).write_bytes(Path(name).read_bytes()[:-12])
    done = run(f"audit {name} {FLAGS}")
    assert done.exit_code == 2
    assert f"binm: {name}: " in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("source", ["lake", "lake/*/*.parquet", "lake lake/seg=7/part.parquet"])
def test_hive_codes_stay_as_typed_and_no_file_counts_twice(run, source):
    for (code,), part in FRAME.group_by("seg"):
        part.drop("seg").write_parquet(f"lake/seg={code}/part.parquet", mkdir=True)
    Path("lake/_SUCCESS").touch()
    assert_clean_result(run(f"audit {source} {FLAGS}"))


def test_scores_that_start_as_integers_keep_their_decimals(run):
    Path("in.csv").write_text(HEADER + "1,1,a\n0,0,a\n" * 15_000 + '0.5,1,"a,b"\n')
    run(f"audit in.csv {FLAGS}")
    assert pl.read_json("out.json").select("slice", "value").row(-1) == ("seg=a,b", 0.25)


def test_workbook_scores_keep_every_digit(run):
    pl.DataFrame({"score": [1e-12, 2e-12], "y": [0, 1]}).write_excel("in.xlsx", worksheet="Data")
    run("audit in.xlsx --score score --label y --sheet Data --output out.json")
    assert pl.read_json("out.json").filter(metric="roc_auc")["value"].item() == 1


def test_skipped_rows_are_reported(run):
    Path("in.csv").write_bytes(f"Export\n{CLEAN},,\n#N/A,1,7\n".encode())
    done = run(f"audit in.csv {FLAGS}")
    assert "skipped 1 row(s) above the header" in done.stderr
    assert "skipped 1 empty row(s)" in done.stderr
    assert "score: left out 1 row" in done.stdout


def test_lines_between_two_stray_quotes_are_reported(run):
    Path("in.csv").write_text(CLEAN + '0.5,1,"Great\n0.2,0,a\n0.7,1,15 inch"\n', encoding="utf-8")
    done = run(f"audit in.csv {FLAGS}")
    assert "2 line(s) continue a quoted cell, first in the file's row 8" in done.stderr


def test_an_arrow_stream_is_refused_by_name(run):
    FRAME.write_ipc_stream("in.arrow")
    done = run(f"audit in.arrow {FLAGS}")
    assert done.exit_code == 2
    assert "stream format" in done.stderr
