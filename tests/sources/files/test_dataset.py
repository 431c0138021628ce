"""Several files as one table, through the commands and the Python API."""

import io
import json
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
import yaml
from pytest import approx
from sklearn.metrics import roc_auc_score

import monitor
from monitor import UserError
from monitor.sources.files import chunks
from monitor.times import DAY, MINUTE
from tests.commands.conftest import command  # noqa: F401
from tests.support.engines import START, joined_section

random = np.random.default_rng(0)
ROWS = pl.DataFrame({"ts": START + np.arange(240) * 12 * MINUTE, "score": random.random(240)})
ROWS = ROWS.with_columns(label=(pl.col("score") > random.random(240)).cast(pl.Int64))
AUC = approx(roc_auc_score(ROWS["label"], ROWS["score"]))
WRITERS = {"csv": "write_csv", "jsonl": "write_ndjson", "parquet": "write_parquet"}


def lake(folder, suffixes):
    """Two days in twelve parts, whose columns are in changing orders, among a writer's litter."""
    for number, part in enumerate(ROWS.iter_slices(20)):
        (day := folder / f"day={number // 6}" / "shop=a%2Fb").mkdir(parents=True, exist_ok=True)
        suffix = suffixes[number % len(suffixes)]
        part = part.select(np.roll(part.columns, number).tolist())
        getattr(part, WRITERS[suffix])(day / f"part-{number}.{suffix}")
        (day / f".part-{number}.{suffix}.crc").write_text("crc")
    (folder / "_SUCCESS").touch()
    (folder / "day=0/shop=a%2Fb/part-empty.csv").touch()
    (folder / "day=0/shop=a%2Fb/part-empty.parquet").touch()
    (unfinished := folder / "_temporary/0").mkdir(parents=True)
    ROWS.write_csv(unfinished / "part-0.csv")
    return folder


@pytest.mark.parametrize(
    ("suffixes", "named"),
    [
        (["csv"], [""]),
        (["jsonl"], ["**/part-*"]),
        (["parquet"], ["day=0", "day=1/*/*", "day=1"]),
        ([*WRITERS], [""]),
    ],
)
def test_parts_are_matched_by_name_and_folders_give_columns(tmp_path, suffixes, named):
    lake(tmp_path, suffixes)
    paths = [tmp_path / name for name in named]
    found = monitor.evaluate(paths, segments=["day", "shop"])
    assert (found["overall"]["impressions"], found["overall"]["auc"]) == (240, AUC)
    assert {day: of["impressions"] for day, of in found["segments"]["day"].items()} == {
        "0": 120,
        "1": 120,
    }
    assert list(found["segments"]["shop"]) == ["a/b"]


def test_a_row_is_named_by_its_file_and_a_column_that_a_file_lacks_is_empty(tmp_path, caplog):
    (tmp_path / "1.csv").write_text("score,label\n0.1,1\n")
    (tmp_path / "2.csv").write_text("Label,os,score\n0,ios,0.9\n1,ios,x\n")
    with pytest.warns(UserWarning, match=r"2\.csv, line 3: no finite score"):
        found = monitor.evaluate(tmp_path, segments=["os"], measures={"worst_pairs": 1})
    assert list(found["segments"]["os"]) == ["(missing)", "ios"]
    assert found["worst_pairs"][0]["positive"]["id"].endswith("1.csv, line 2")
    assert "1.csv: no column 'os'" in caplog.text


def test_a_part_without_a_header_is_left_out_by_name(tmp_path):
    (tmp_path / "1.csv").write_text("score,label\n0.1,1\n")
    (tmp_path / "2.csv").write_text("0.2,0\n0.3,1\n")
    with pytest.warns(UserWarning, match=r"2\.csv, line 2"):
        assert monitor.evaluate(tmp_path)["overall"]["impressions"] == 1


@pytest.mark.parametrize("rows", [160, 250_000])
def test_a_replay_of_parts_is_that_of_one_file(command, tmp_path, monkeypatch, rows):  # noqa: F811
    monkeypatch.setattr(chunks, "CHUNK_ROWS", rows * 2)
    config = tmp_path / "aucmon.yaml"
    config.write_text(yaml.safe_dump({"monitors": [joined_section(windows=["1d"], step="6h")]}))
    ROWS.write_csv(tmp_path / "all.csv")
    folder, words = lake(tmp_path / "lake", [*WRITERS]), ["--config", config, "--impressions"]
    expected = command("replay", *words, tmp_path / "all.csv")[:2]
    assert expected[1].count("\n") >= 2 * DAY // (360 * MINUTE)
    assert (
        command("replay", *words, folder / "day=1", "--impressions", folder / "day=0")[:2]
        == expected
    )
    assert "240 records give 240" in command("check", *words, folder)[1]
    assert "score: score" in command("init", "--impressions", folder)[1]


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize("codec", [None, "gzip", "zstd"])
def test_standard_input_is_known_by_its_first_bytes(command, monkeypatch, suffix, codec):  # noqa: F811
    getattr(ROWS, WRITERS[suffix])(file := io.BytesIO())
    sent = pa.compress(file.getvalue(), codec, asbytes=True) if codec else file.getvalue()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(sent)))
    assert json.loads(command("evaluate", "-", "--format", "json")[1])["overall"]["auc"] == AUC


def test_a_workbook_is_read_as_its_largest_sheet(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "rows.xlsx") as book:
        book.add_worksheet("Cover").write(0, 0, "Scores")
        sheet, totals = book.add_worksheet("Rows"), [None, *ROWS.sum().row(0)[1:]]
        for at, row in enumerate([["Export"], [], ROWS.columns, *ROWS.rows(), totals]):
            sheet.write_row(at + 1, 1, row)
        sheet.write(3, 0, "shop")
        sheet.merge_range(4, 0, 243, 0, 7)
    with pytest.warns(UserWarning, match="line 245: a row of totals"):
        found = monitor.evaluate(tmp_path / "rows.xlsx", segments=["shop"])
    assert found["segments"]["shop"]["7"]["auc"] == AUC


def test_columns_and_the_positive_label_say_what_a_file_cannot(tmp_path):
    (path := tmp_path / "rows").write_bytes("是 0.8\n否 0.1\n否  0.9\n".encode("gbk"))
    options = {"columns": ["label", "score"], "encoding": "gbk"}
    assert monitor.evaluate(path, positive="是", **options)["overall"]["auc"] == 0.5
    with pytest.raises(UserError, match="no row has the positive label 'yes'"):
        monitor.evaluate(path, positive="yes", **options)
    rows = {"score": [1, 2, 3, 4], "label": ["no", " Yes", "YES", None]}
    with pytest.warns(UserWarning, match="row 3: no readable label"):
        assert monitor.evaluate(rows, positive="yes")["overall"]["positives"] == 2


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("absent*.csv", "No such file"),
        ("empty", "holds no file"),
        ("delta", "Delta or Hudi"),
        ("links", r"gone\.csv: No such file"),
    ],
)
def test_what_names_no_rows_is_refused(tmp_path, name, message):
    (tmp_path / "empty").mkdir()
    (tmp_path / "links").mkdir()
    (tmp_path / "links/gone.csv").symlink_to("absent")
    (tmp_path / "delta/_delta_log").mkdir(parents=True)
    with pytest.raises(UserError, match=message):
        monitor.evaluate(tmp_path / name)


USERS = [2**62 + 1, 2**62 + 1, 2**62 + 2, 2**62 + 2, None]
PAIRS = {"label": [0, 1, 1, 0, 1], "score": [0.1, 0.2, 0.8, 0.9, 0.5]}


@pytest.mark.parametrize(
    "make",
    [
        lambda: PAIRS | {"user": pa.array(USERS)},
        lambda: PAIRS | {"user": pa.chunked_array([USERS])},
        lambda: pa.table(PAIRS | {"user": USERS}),
        lambda: pa.table(PAIRS | {"user": USERS}).to_pandas(types_mapper=pd.ArrowDtype),
    ],
)
def test_64_bit_ids_beside_a_null_stay_apart(make):
    assert monitor.evaluate(make(), user="user")["overall"]["gauc"] == 0.5


@pytest.mark.parametrize("users", [pd.Series(USERS), ["1.23457E+18"] * 5, ["1,23457E+18"] * 5])
def test_ids_that_were_rounded_are_refused(users):
    with pytest.raises(UserError, match="the ids in 'user' were rounded"):
        monitor.evaluate(PAIRS | {"user": users}, user="user")
