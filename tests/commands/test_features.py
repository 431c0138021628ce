"""`init` drafts features, and `check` shows them."""

import re

import polars as pl
import yaml

from tests.support.features import clicks, rows, section
from tests.support.programs import in_process

TABLE = rows(0, 4, unused=6).drop("label")


def files(folder, table):
    table.write_ndjson(folder / "i.jsonl")
    clicks(rows(0, 4, unused=6)).write_ndjson(folder / "l.jsonl")
    return "--impressions", folder / "i.jsonl", "--labels", folder / "l.jsonl"


def test_init_drafts_a_pattern_and_passes_over_what_looks_personal(tmp_path):
    table = TABLE.with_columns(f=pl.struct(pl.col("^x.*$")), email="country", note="impression_id")
    draft = in_process("init", *files(tmp_path, table.drop(pl.col("^x.*$")))).stdout
    (monitor,) = yaml.safe_load(draft)["monitors"]
    assert {"f.*", "affinity", "battery", "app"} <= {*monitor["features"]}
    assert not {"email", "note", "user_id", "ts", "score", *monitor["segments"]} & {
        *monitor["features"]
    }


def test_init_passes_over_times_but_not_the_inputs_that_are_named_like_one(tmp_path):
    inputs = {"lead_time": "price", "candidate_rank": pl.col("request_id") % 9}
    times = {"sent_at": pl.col("ts") - 5, "birth_date": pl.lit("1985-03-02")}
    table = TABLE.with_columns(**inputs, **times)
    (monitor,) = yaml.safe_load(in_process("init", *files(tmp_path, table)).stdout)["monitors"]
    assert {*monitor["features"]} & {*inputs, *times} == {*inputs}


def after_inputs(count):
    rest = TABLE.head(300).drop(pl.col("^x.*$"))
    return rest.select(*(pl.col("price").alias(f"in_{at}") for at in range(count)), pl.all())


def test_init_finds_the_roles_behind_as_many_features_as_a_monitor_may_have(tmp_path):
    draft = in_process("init", *files(tmp_path, after_inputs(990))).stdout
    (monitor,) = yaml.safe_load(draft)["monitors"]
    assert monitor["impressions"]["fields"]["id"] == "impression_id"
    assert {"in_*", "affinity"} <= {*monitor["features"]}


def test_init_refuses_records_that_are_wider_than_it_reads(tmp_path):
    assert "over 2,000 fields" in in_process("init", *files(tmp_path, after_inputs(2001))).stderr


def test_check_shows_each_feature_and_warns_of_one_that_no_record_has(tmp_path):
    monitor = section(features=["battery", "app", "x*", "afinity", "y*"])
    (tmp_path / "c.yaml").write_text(yaml.safe_dump({"monitors": [monitor]}))
    done = in_process("check", "--config", tmp_path / "c.yaml", *files(tmp_path, TABLE))
    assert done.returncode == 0
    assert re.search(r"battery +number +6\d\.\d% +range", done.stdout)
    assert re.search(r"app +text +100% +3 values", done.stdout)
    assert re.findall(r"features: no record has '(.*)'", done.stdout) == ["afinity", "y*"]
