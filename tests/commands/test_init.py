import json
import random

import polars as pl
import pytest
import yaml
from confluent_kafka.schema_registry.avro import AvroSerializer

from monitor.config.file import load_config
from monitor.config.oauth import ClientCredentials
from tests.support import examples
from tests.support.decoding import confluent
from tests.support.registry import MockRegistry


@pytest.fixture
def init(command, tmp_path):
    """Gives the draft's monitor, once `check` has passed it."""

    def run(*words):
        status, text, log = command("init", *words)
        assert status == 0, log
        (path := tmp_path / "draft.yaml").write_text(text)
        files = [] if "--bootstrap-servers" in words else words
        status, output, log = command("check", "--config", path, *files)
        assert (status, "positives rank below" in output) == (0, "points" in text), output + log
        return load_config(path).monitors[0], text

    return run


def topics(kafka, impressions, labels):
    return ["--bootstrap-servers", kafka.address, "--impressions", impressions, "--labels", labels]


@pytest.mark.parametrize("source", [pytest.param("topics", marks=pytest.mark.kafka), "files"])
@pytest.mark.parametrize("make", examples.DRAFTED)
def test_the_draft_reads_each_example_as_its_own_config_does(make, source, init, request, tmp_path):
    example = make()
    words = example.files(tmp_path)
    if source == "topics":
        kafka = request.getfixturevalue("one_broker")
        sent = example.send(kafka)["monitors"][0]
        words = topics(kafka, sent["impressions"]["topic"], sent["labels"]["topic"])
    (draft, text), own = init(*words), load_config(example.path).monitors[0]
    for key in "id", "time", "score", "user":
        assert getattr(draft.impressions.fields, key) == getattr(own.impressions.fields, key)
    assert draft.impressions.explode == own.impressions.explode
    for key in "fields", "where", "values":
        assert getattr(draft.labels, key) == getattr(own.labels, key)
    guessed = ("id:", "time:", "score:", "wait:", "where:", "values:", "missing:", "explode:")
    assert all(
        "# guess: " in line for line in text.splitlines() if line.strip().startswith(guessed)
    )


def rows(count=2000):
    chance = random.Random(0)
    for n in range(count):
        score = chance.random()
        yield {"ts": examples.START + n * 1000, "p": score, "label": int(chance.random() < score)}


@pytest.mark.parametrize("name", ["rows.csv", "rows.parquet"])
def test_a_table_of_joined_rows_gets_a_label_field(init, tmp_path, name):
    table = pl.DataFrame(rows())
    getattr(table, f"write_{name[5:]}")(tmp_path / name)
    draft, _ = init("--impressions", tmp_path / name)
    assert (draft.impressions.fields.label, draft.labels) == ("label", None)


def test_parallel_arrays_are_zipped_and_odd_names_stay_names(init, tmp_path):
    flat, odd = list(rows()), "a: b #\n[c"
    records = [
        {"ts": part[0]["ts"], odd: "xy"[n % 8 > 0], "${HOME}": "xy"[n % 8 > 0], "other": [1]}
        | {"scores": [one["p"] for one in part], "labels": [one["label"] for one in part]}
        for n in range(0, len(flat), 4)
        for part in [flat[n : n + 4]]
    ]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, records)))
    draft, _ = init("--impressions", tmp_path / "rows.jsonl")
    assert (draft.impressions.explode, draft.dimensions) == (["scores", "labels"], [f'["{odd}"]'])


def test_avro_is_sampled_and_no_secret_is_written(init, one_broker, monkeypatch):
    types = {"ts": "long", "p": "double", "label": "int"}
    fields = [{"name": name, "type": kind} for name, kind in types.items()]
    schema = json.dumps({"type": "record", "name": "Row", "fields": fields})
    monkeypatch.setenv("SCHEMA_TOKEN", "sesame")
    with MockRegistry() as registry:
        write = confluent(registry, lambda client, conf: AvroSerializer(client, schema, conf=conf))
        one_broker.send(topic := one_broker.topic("rows"), map(write, rows()))
        registry.authorization = "Bearer sesame"
        keys = ["--schema", f"registry={registry.url}", "--schema", "token=sesame"]
        draft, text = init(*topics(one_broker, topic, "")[:-2], "--format", "avro", *keys)
    assert (draft.impressions.fields.score, "sesame" in text) == ("p", False)
    assert (
        yaml.safe_load(text)["monitors"][0]["impressions"]["schema"]["token"] == "${SCHEMA_TOKEN}"
    )


def test_topics_behind_oauth_are_sampled_and_no_secret_is_written(
    command, one_broker, token_server, certificates, tmp_path, monkeypatch
):
    one_broker.send(one_broker.topic("rows"), [json.dumps(row).encode() for row in rows()])
    options = {"security_protocol": "SASL_SSL", "sasl_mechanism": "OAUTHBEARER"}
    options["ssl_cafile"] = certificates / "ca.pem"
    oauth = token_server.section | {"extensions": {"pool": "a"}}
    status, text, log = command(
        "init",
        *["--bootstrap-servers", one_broker.brokers.address("SASL_SSL"), "--impressions", "rows"],
        *(f"--kafka-option={key}={value}" for key, value in options.items()),
        *(f"--oauth={key}={value}" for key, value in oauth.items()),
    )
    assert (status, "Zq7" in text) == (0, False), log
    (path := tmp_path / "draft.yaml").write_text(text)
    monkeypatch.setenv("OAUTH_CLIENT_SECRET", oauth["client_secret"])
    assert load_config(path).kafka.oauth == ClientCredentials(**oauth)


def test_a_file_without_records_is_one_line(command, tmp_path):
    (tmp_path / "rows.jsonl").write_text("")
    status, output, log = command("init", "--impressions", tmp_path / "rows.jsonl")
    assert (status, output, log.count("\n"), "no readable record" in log) == (2, "", 1, True)


def written(folder, **streams):
    """The arguments that name them."""
    for name, records in streams.items():
        (folder / f"{name}.jsonl").write_text("\n".join(map(json.dumps, records)))
    return [word for name in streams for word in (f"--{name}", folder / f"{name}.jsonl")]


def renamed(**names):
    """The rows, with a flag that is only a feature."""
    return [
        {names.get(key, key): value for key, value in row.items()} | {"is_repeat": at % 2}
        for at, row in enumerate(rows(200))
    ]


@pytest.mark.parametrize("name", ["is_canceled", "is_attributed", "isFraud", "Churn"])
def test_an_outcome_is_told_from_a_flag_by_its_name(init, tmp_path, name):
    draft, _ = init(*written(tmp_path, impressions=renamed(label=name)))
    assert draft.impressions.fields.label == name


@pytest.mark.parametrize(
    ("streams", "blank", "refusal"),
    [
        ({"impressions": renamed(label="z")}, "two values are in z, is_repeat", "fields.label"),
        ({"impressions": [{"a": "b"}]}, "the model's score", "fields.score"),
        (
            {"impressions": [of | {"label": "AB"[of["label"]]} for of in rows(200)]},
            "1 for what a high score predicts",
            "values.A",
        ),
        ({"impressions": renamed(), "labels": [{"order_id": "x"}]}, "by name order_id", "wait"),
        (
            {
                "impressions": [of | {"item": f"i{at % 50}"} for at, of in enumerate(rows(200))],
                "labels": [{"item": f"i{at}"} for at in range(20)],
            },
            "both streams have item, which repeats",
            "labels.fields.id",
        ),
    ],
)
def test_what_cannot_be_told_is_a_blank_that_check_refuses(
    command, tmp_path, streams, blank, refusal
):
    status, text, _ = command("init", *written(tmp_path, **streams))
    assert status == 0
    assert any("# FILL IN: " in line and blank in line for line in text.splitlines()), text
    (path := tmp_path / "draft.yaml").write_text(text)
    status, _, log = command("check", "--offline", "--config", path)
    assert (status, refusal in log) == (2, True), log


@pytest.mark.parametrize("catalogue", [2000, 200_000])
def test_an_items_id_alone_is_not_the_key_though_it_finds_more_labels(init, tmp_path, catalogue):
    """The labels reach ten times as far as the impressions, as two samples of one size do."""
    chance, shown, clicks = random.Random(0), [], []
    for number in range(3000):
        common = {"request_id": f"r{number}", "ts": examples.START + 10_000 * number}
        ids = {int(catalogue * chance.random() ** 3) for _ in range(5)}
        items = [{"item_id": f"i{one}", "score": chance.random()} for one in sorted(ids)]
        shown += [common | {"items": items}] * (number < 300)
        best = max(items, key=lambda of: of["score"])["item_id"]
        clicks.append(common | {"item_id": best, "ts": common["ts"] + 20_000})
    monitor, _ = init(*written(tmp_path, impressions=shown, labels=clicks))
    assert sorted(monitor.impressions.fields.id) == ["items.item_id", "request_id"]
    assert monitor.wait == 60_000


@pytest.mark.parametrize(("hours", "wait"), [(1, "2h"), (20, "2d"), (6 * 24, "10d")])
def test_the_wait_is_not_much_longer_than_the_labels_take(init, tmp_path, hours, wait):
    times = {f"i{at}": examples.START + at * 60_000 for at in range(200)}
    shown = [{"id": key, "ts": ts, "score": ts % 97 / 97} for key, ts in times.items()]
    labels = [{"id": key, "ts": ts + hours * 3_600_000} for key, ts in times.items()][::4]
    monitor, _ = init(*written(tmp_path, impressions=shown, labels=labels))
    assert monitor.wait_name == wait


def test_an_elements_id_with_few_values_is_part_of_the_id(init, tmp_path):
    chance, shown, clicks = random.Random(0), [], []
    for number in range(400):
        common = {"request_id": number, "ts": examples.START + 1000 * number}
        common |= {f"count{at}": chance.randrange(50) for at in range(4)}
        shown.append(common | {"items": [{"id": at, "score": chance.random()} for at in range(4)]})
        clicks.append(common | {"item": max(shown[-1]["items"], key=lambda of: of["score"])["id"]})
    monitor, _ = init(*written(tmp_path, impressions=shown, labels=clicks))
    assert monitor.impressions.fields.id == ["request_id", "items.id"]
    assert monitor.labels.fields.id == ["request_id", "item"]


def test_a_column_named_score_comes_before_others_like_it(init, tmp_path):
    rows = pl.DataFrame({"old_score": [number / 200 for number in range(200)]}).with_columns(
        score=pl.col("old_score").round(2),
        label=(pl.col("old_score") > 0.5).cast(int),
        ts=examples.START + pl.int_range(200),
    )
    rows.write_csv(tmp_path / "rows.csv")
    monitor, text = init("--impressions", tmp_path / "rows.csv")
    assert (monitor.impressions.fields.score, "or else old_score" in text) == ("score", True)


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ({"model_version": "b2"}, (None, "model_version")),
        ({"model": {"version": "b2", "name": "prod"}}, ("model.name", "model.version")),
        ({"app": {"version": "7"}, "model_id": "prod"}, ("model_id", None)),
    ],
)
def test_what_changes_at_each_retraining_is_the_version(init, tmp_path, more, expected):
    draft, _ = init(*written(tmp_path, impressions=[row | more for row in rows(200)]))
    assert (draft.impressions.fields.model, draft.impressions.fields.version) == expected


@pytest.mark.parametrize(("shadowed", "role"), [(0, "version"), (100, "model")])
def test_versions_that_score_the_same_impressions_are_models(init, tmp_path, shadowed, role):
    shown = [
        {"id": f"i{at}", "ts": 1772409600 + at, "score": at % 10 / 10, "model_version": "b1"}
        for at in range(400)
    ]
    clicks = [{"id": row["id"], "ts": row["ts"] + 2} for row in shown[8::10]]
    shown += [row | {"model_version": "b2"} for row in shown[:shadowed]]
    _, text = init(*written(tmp_path, impressions=shown, labels=clicks))
    assert f" {role}: model_version" in text and text.count("model_version") == 1
