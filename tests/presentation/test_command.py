import errno
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest.mock import Mock

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_binmetrics as binm
from polars_binmetrics._atomic import replacing
from polars_binmetrics._cli import main

AUDIT = "audit in.parquet --score boosted --label y"


@pytest.fixture(autouse=True)
def _input_file(loans, tmp_path):
    loans.write_parquet(tmp_path / "in.parquet")


@pytest.mark.parametrize("limit", ["", "--memory-limit 200MB"])
def test_output_is_the_table_of_evaluate(run, loans, limit):
    done = run(f"{AUDIT} --slice region --slice channel --depth 2 --output out.parquet {limit}")
    assert done.exit_code == 0, done.output
    expected = binm.evaluate(loans, "boosted", "y", slices=["region", "channel"], depth=2)
    assert_frame_equal(pl.read_parquet("out.parquet"), expected)
    assert f"{expected['value'][0]:.3f}" in done.stdout
    assert "Evaluating" in done.stderr


def test_scheduler_gives_the_same_table(run, loans):
    from distributed import LocalCluster

    loans.write_parquet("lake", partition_by="region")
    flags = "--score boosted --label y --pos-label 1 --slice region --output out.parquet"
    with LocalCluster(
        n_workers=1,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
    ) as cluster:
        done = run(f"audit lake {flags} --scheduler {cluster.scheduler_address}")
    assert done.exit_code == 0, done.output
    expected = binm.evaluate(loans, "boosted", "y", slices=["region"])
    assert_frame_equal(pl.read_parquet("out.parquet"), expected)


def test_metric_options_and_intervals(run, loans):
    metrics = "--metric recall --metric recall:threshold=0.2"
    run(f"{AUDIT} {metrics} --confidence 0.9 --output out.csv")
    row = pl.read_csv("out.csv").row(1, named=True)
    expected = binm.score("boosted").ci("y", "recall", threshold=0.2, confidence=0.9)
    assert row["metric"] == "recall:threshold=0.2"
    assert row["ci_low"] == pytest.approx(loans.select(expected).item()["ci_low"])


@pytest.mark.parametrize(
    ("flags", "status", "text"),
    [
        ("--require roc_auc>=0.7", 0, "PASSED"),
        ("--require roc_auc>=0.7 --slice region --slice channel --depth 2", 1, "west, channel=p"),
        ("--require f_beta:beta=2>0.99", 1, "FAILED"),
        ("--require fpr<=0 --threshold 2", 0, "PASSED"),
        ("--require fpr<0 --threshold 2", 1, "FAILED"),
        ("--require precision>=0 --threshold 2", 1, "overall: undefined"),
    ],
)
def test_requirements_set_the_exit_status(run, flags, status, text):
    done = run(f"{AUDIT} --metric roc_auc {flags}")
    assert done.exit_code == status
    assert text in done.stdout


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--metric auc", "did you mean 'roc_auc'"),
        ("--metric f_beta", "--metric f_beta:beta=..."),
        ("--require roc_auc", "in quotes"),
        ("--confidence 95", "--confidence must lie in (0, 1)"),
        ("--weight amount --html r.html", "needs --weight-kind"),
        ("--output out.txt", "must end in .csv"),
        ("--output nowhere/out.csv", "no folder nowhere"),
        ("--output in.parquet", "is an input file"),
        ("--time date", "--time needs --every"),
        ("--every 1w", "--every needs --time"),
        ("--favorable low", "--favorable needs a --protected"),
        ("--title Loans", "--title needs --html"),
        ("--max-untested 0.1", "--max-untested needs a --require"),
        ("--require roc_auc>0 --max-untested 5", "--max-untested must lie in [0, 1]"),
        ("--weight amount --fail-on-findings", "needs --weight-kind; give frequency if"),
        ("--weight amount --protected region", "needs --weight-kind"),
        ("--time date --every 7", "so --every must be a duration"),
        ("--time date --every 1h", "so --every must be in days or longer"),
        ("--time amount --every 7", "--time takes dates, timestamps or whole numbers"),
        ("--encoding klingon", "is unknown"),
        ("--memory-limit lots", "--memory-limit must be a size"),
        ("--memory-limit 1GB --confidence 0.9", "leave out --confidence"),
        ("--memory-limit 1GB --metric group_auc:by=region", "in pieces; give only other --metric"),
        ("--metric f1:alias=a --metric mcc:alias=a", "--metric NAME:alias=..."),
        ("--score region", "column 'region', data row 1"),
        ("other.csv", "other.csv: no such file"),
    ],
)
def test_bad_input_is_one_line_and_status_2(run, flags, cause):
    done = run(f"{AUDIT} {flags}")
    assert done.exit_code == 2
    assert cause in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr
    assert [path.name for path in Path().iterdir()] == ["in.parquet"]


def test_requirements_pass_over_small_slices(run, loans):
    loans.gather_every(12).write_parquet("in.parquet")
    done = run(f"{AUDIT} --slice date --require roc_auc>=0.7")
    assert done.exit_code == 0
    assert "PASSED roc_auc>=0.7: 1 check;" in done.stdout
    days = loans.gather_every(12)["date"].n_unique()
    assert f"date: {days} of {days} slices, with 1,000 of 1,000 rows (100%)" in done.stdout
    assert "--bin" in done.stdout and "--max-untested" in done.stdout


def test_users_text_is_neither_markup_nor_formula(run, loans):
    renamed = loans.rename({"boosted": "=1+1"}).with_columns(
        pl.lit("[bold]\x1b[2J[/x]").alias("@seg")
    )
    renamed.write_parquet("in.parquet")
    done = run("audit in.parquet --score =1+1 --label y --slice @seg --output out.csv")
    assert "@seg=[bold]\\x1b[2J[/x]" in done.stdout
    last = pl.read_csv("out.csv").row(-1, named=True)
    assert (last["slice_by"], last["model"]) == ("'@seg", "'=1+1")
    assert "keys" not in last


def test_baseline_is_compared_in_the_terminal_and_the_report(run):
    done = run(f"{AUDIT} --baseline linear --html report.html")
    assert "roc_auc of boosted against the baseline, linear" in done.stdout
    assert "better than the baseline" in Path("report.html").read_text(encoding="utf-8")


def test_demo_leads_with_the_planted_faults(run):
    done = run("demo")
    assert done.exit_code == 0
    heading, first, _, second, *_ = done.stdout.splitlines()
    assert heading.startswith("Diagnosis: 2 faults")
    assert "forest is overconfident" in first
    assert "boosted" in second and "region=west, channel=partner" in second
    page = Path("demo-output/report.html").read_text(encoding="utf-8")
    assert "<b>boosted</b> on <b>region=west, channel=partner</b>" in page


def test_metrics_lists_the_catalogue(run):
    listed = [line.split()[0] for line in run("metrics").stdout.splitlines() if line.strip()]
    assert listed[2:] == binm.catalog()["name"].to_list()


def test_failed_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(OSError, match="cannot write"), replacing(path) as draft:
        draft.write_text("half")
        raise OSError("No space left on device")
    assert path.read_text() == "old"
    assert not draft.exists()


def test_missing_extra_gives_its_install_command(monkeypatch, capsys, loans):
    for module in ("altair", "jinja2", "typer"):
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=r'pip install "\.\[plot\]"'):
        binm.plot.roc(loans, "boosted", "y")
    with pytest.raises(ImportError, match=r'pip install "\.\[report\]"'):
        binm.report(loans, "boosted", "y")
    with pytest.raises(SystemExit, match="2"):
        main()
    assert 'pip install ".[cli]"' in capsys.readouterr().err


def test_the_terminal_shows_a_metrics_options_and_the_output_its_name(run):
    metrics = "--metric recall:threshold=0.3 --metric fpr:threshold=0.3,alias=alarms"
    done = run(f"{AUDIT} {metrics} --output out.csv")
    (heading,) = (line for line in done.stdout.splitlines() if line.startswith("slice"))
    assert heading.split()[-2:] == ["recall:threshold=0.3", "alarms"]
    assert pl.read_csv("out.csv")["metric"].to_list() == ["recall", "alarms"]


@pytest.mark.parametrize("kind", [ValueError, TypeError, OSError, pl.exceptions.PanicException])
def test_a_bug_is_not_called_bad_input(run, monkeypatch, kind):
    monkeypatch.setattr("polars_binmetrics._cli.display.show_evaluation", Mock(side_effect=kind))
    done = run(AUDIT)
    assert done.exit_code == 3
    assert "Traceback" in done.stderr
    assert done.stderr.splitlines()[-1].startswith("binm: internal error")


def test_binary_keys_are_hexadecimal_in_json(run, loans):
    loans.with_columns(id=pl.lit(b"\xff")).write_parquet("in.parquet")
    run(f"{AUDIT} --slice id --output out.json")
    assert pl.read_json("out.json")["keys"][-1] == {"id": "ff"}


def test_a_full_disk_is_named_with_the_path(run, monkeypatch):
    monkeypatch.setattr(Path, "write_bytes", Mock(side_effect=OSError(errno.ENOSPC, "")))
    done = run(f"{AUDIT} --output out.csv")
    assert done.exit_code == 2
    assert done.stderr.splitlines()[-1] == "binm: cannot write out.csv: No space left on device"


def test_a_read_only_folder_is_named_before_any_work(run, monkeypatch):
    monkeypatch.setattr(os, "access", lambda _path, mode: mode != os.W_OK)
    done = run(f"{AUDIT} --html report.html")
    assert done.exit_code == 2
    assert done.stderr == f"binm: cannot write report.html: the folder {Path.cwd()} is read-only\n"


def test_a_missing_temporary_folder_is_not_blamed_on_the_file(run, loans, monkeypatch):
    loans.write_csv("in.csv")
    monkeypatch.setattr(tempfile, "tempdir", "gone")
    done = run(AUDIT.replace("parquet", "csv"))
    assert done.exit_code == 2
    assert done.stderr.splitlines()[-1].startswith(
        "binm: cannot write in the temporary folder gone"
    )


@pytest.mark.skipif(os.name != "posix", reason="needs signals and named pipes")
def test_termination_leaves_no_temporary_folder(tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    os.mkfifo(pipe := tmp_path / "in.csv")
    script = "from polars_binmetrics._cli import main; main()"
    command = [sys.executable, "-c", script, "audit", pipe, "--score=s", "--label=y"]
    environment = {**os.environ, "TMPDIR": str(temporary)}
    # Opening the pipe waits until the command reads it.
    with subprocess.Popen(command, env=environment) as process:
        with pipe.open("w"):
            assert list(temporary.glob("binm-*"))
            process.terminate()
        # Python handles a signal that arrives just before a read only when that read returns.
        assert process.wait() == -signal.SIGTERM
    assert list(temporary.glob("binm-*")) == []
