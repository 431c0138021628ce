"""`evaluate` and `compare` as a user runs them."""

import csv
import io
import json
import os
import subprocess
import sys
from typing import get_args

import polars as pl
import pytest
from pytest import approx

from monitor.commands import cli
from monitor.commands.arguments import EXTRAS
from monitor.config.measures import Extra, MeasureSettings
from tests.evaluation.test_compare import two_scores
from tests.measures.rows import random_rows, report_of
from tests.support.programs import AUCMON, aucmon


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    """Runs a command on a table, and gives its status, output and errors."""
    monkeypatch.setattr(cli, "start_logging", lambda: None)

    def run(command, rows, options=""):
        pl.DataFrame(rows).write_csv(tmp_path / "rows.csv")
        with pytest.raises(SystemExit) as stop:
            cli.main([command, str(tmp_path / "rows.csv"), *options.split()])
        return stop.value.code, *capsys.readouterr()

    return run


def test_a_spreadsheets_file_gives_its_result_and_a_count_of_the_rest(tmp_path):
    path = tmp_path / "export.CSV"
    path.write_text(
        "\ufeffReport\n\nScore;Clicked;City\n0,9;TRUE;Köln\n;;\n0,2;false;Köln\n#N/A;true;\n"
    )
    plain = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = aucmon("evaluate", path, "--label", "clicked", "--segment", "city", env=plain)
    assert done.returncode == 0, done.stderr
    assert ["auc", "1.0000"] in [line.split() for line in done.stdout.splitlines()]
    assert r"city=K\xf6ln" in done.stdout
    assert "1 row left out, the first at line 7: no finite score" in done.stderr


def test_json_is_a_line_for_each_model(run):
    table = random_rows(1)
    _, output, _ = run("evaluate", table, "--model device --user user --format json --extra all")
    results = [json.loads(line) for line in output.splitlines()]
    assert [result["model"] for result in results] == ["desk", "phone"]
    assert results[0]["overall"]["gauc"] == approx(
        report_of(table.filter(device="desk"))["overall"]["gauc"]
    )
    assert set(results[0]["curves"]) == {"roc", "precision_recall", "reliability", "scores"}


def test_the_table_shows_what_was_asked_for(run):
    options = "--user user --request request --segment country --extra all"
    options += " --ndcg-at 3 --threshold 0.5 --worst-pairs 2"
    status, output, _ = run("evaluate", random_rows(1), options)
    assert status == 0
    for shown in "ndcg_at@3", "precision@0.5", "gauc_by_activity@low", "country=BR", "worst gap":
        assert shown in output


@pytest.mark.parametrize(
    ("command", "sides"), [("evaluate", ""), ("compare", "--baseline score --candidate label")]
)
def test_text_cannot_run_as_a_formula_or_drive_the_terminal(run, command, sides):
    names = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1,", "\uff1d1", "a;=1", "\x1b[2J"]
    rows = {"score": [0.9, 0.1] * 9, "label": [0, 1] * 9, "=s": sorted(names * 2)}
    _, output, _ = run(command, rows, f"{sides} --segment =s --format csv")
    lines = list(csv.DictReader(io.StringIO(output)))
    assert {line["dimension"] for line in lines} == {"", "'=s"}
    assert {line["segment"] for line in lines} == {
        "",
        *(f"'{name}" for name in names[:-2]),
        *names[-2:],
    }
    assert '"a;=1"' in output
    assert "\x1b" not in run(command, rows, f"{sides} --segment =s")[1]


def test_csv_has_numbers_in_full_and_an_interval_in_two_columns(run):
    table = random_rows(1).drop("user").with_columns(-pl.col("score"))
    (found,) = pl.read_csv(run("evaluate", table, "--format csv")[1].encode()).to_dicts()
    expected = report_of(table)["overall"]
    assert [found["auc_ci_low"], found["auc_ci_high"]] == approx(expected["auc_ci"], abs=1e-14)
    assert found["gini"] == approx(expected["gini"], abs=1e-14) and found["gini"] < 0


@pytest.mark.parametrize(
    ("users", "options", "status", "said"),
    [
        (2000, "--baseline old --candidate new", 0, "The gate passed."),
        (2000, "--baseline new --candidate old", 1, "The gate failed."),
        (2000, "--baseline old --candidate new --gate auc=50%", 1, "+50.000%"),
        (
            2000,
            "--baseline new --candidate old --gate auc=-20% --gate gauc=off --gate ndcg=off",
            0,
            "passed",
        ),
        (
            1,
            "--baseline old --candidate new --gate auc=-100% --gate gauc=-100% --gate ndcg=-100%",
            3,
            "Too few",
        ),
        (
            10,
            "--baseline old --candidate nwe",
            2,
            "no column 'nwe' (did you mean 'new'?); there are 'user'",
        ),
        (10, "--baseline old --candidate new --gate auc=0.01", 2, "should be like auc=0.1%"),
    ],
)
def test_the_exit_status_is_the_gate(run, users, options, status, said):
    found, output, errors = run(
        "compare", two_scores(1, users), f"{options} --user user --request request"
    )
    assert (found, said in output + errors) == (status, True)


def test_a_reader_that_leaves_early_does_not_turn_a_failed_gate_into_success(tmp_path):
    two_scores(1, 500).write_parquet(path := tmp_path / "rows.parquet")
    reader, writer = os.pipe()
    os.close(reader)
    command = [*AUCMON, "compare", path, "--baseline", "new", "--candidate", "old"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


def test_every_setting_has_its_option(run):
    _, output, _ = run("evaluate", {"score": [1]}, "--help")
    assert get_args(Extra) == EXTRAS
    for key in MeasureSettings.model_fields:
        assert f"--{key.replace('_', '-').removesuffix('s')}" in output


def test_importing_the_package_loads_nothing_heavy():
    probe = "import sys, monitor; sys.exit('numpy' in sys.modules or 'auc' not in dir(monitor))"
    assert subprocess.run([sys.executable, "-c", probe]).returncode == 0


def test_a_csv_column_with_undefined_values_is_still_read_as_numbers(run):
    table = random_rows(1).with_columns(country=pl.col("country") + '"\n')
    found = pl.read_csv(run("evaluate", table, "--segment country --format csv")[1].encode())
    assert found["segment"].to_list() == [None, 'BR"\n', 'IS"\n', 'US"\n']
    assert (found["auc"].dtype, found["auc"].null_count()) == (pl.Float64, 1)
