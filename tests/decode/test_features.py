"""Features are found in every shape and format, and only sampled rows are decoded for them."""

import gc
import io
import json
import random
import subprocess
import sys
import tracemalloc

import fastavro
import msgspec
import numpy as np
import polars as pl
import pytest
from google.protobuf import descriptor_pb2, json_format, message_factory
from pydantic import ValidationError

from monitor.causes.archive import Archive
from monitor.columns.fates import Stream
from monitor.columns.sample import NULL, Sample
from monitor.config.monitors import Monitor
from monitor.decode.features import FeatureFinder, cells_of, fields_of
from monitor.decode.layout import Layout, plan_of
from monitor.decode.sampler import Sampler
from monitor.decode.topic import TopicDecoder
from monitor.decode.unparsed import Unparsed
from tests.support.decoding import decode, decode_with
from tests.support.engines import START
from tests.support.features import STEP, rows, samples, section

ITEMS = {"explode": "items", "fields": {"id": "items.id", "time": "ts", "score": "items.score"}}
PAGES = [
    {
        "ts": START + page,
        "host": f"h{page}",
        "items": [
            {
                "id": f"i{page}{at}",
                "score": 0.5,
                "f": {"rank": page + at / 4, "kind": "ab"[at]},
                "tags": {"k": f"t{at}"},
            }
            for at in range(2)
        ],
    }
    for page in range(3)
]
EXPECTED = {
    item["id"]: {
        "host": page["host"],
        "items.f.rank": item["f"]["rank"],
        "items.f.kind": item["f"]["kind"],
        "items.tags.k": item["tags"]["k"],
    }
    for page in PAGES
    for item in page["items"]
}
IN_ITEMS = ["host", "items.f.*", "items.tags.*"]


def monitor_of(features, **stream):
    fields = {"id": "id", "time": "ts", "score": "score"}
    labels = {"topic": "b", "fields": {"id": "id"}, "wait": "1m"}
    impressions = {"topic": "a", "fields": fields} | stream
    return Monitor.model_validate(
        {"name": "m", "impressions": impressions, "labels": labels, "features": features}
    )


def by_id(found):
    sample = Sample.concat(found)
    return {sample["id"][row].decode(): sample.values(row) for row in range(len(sample))}


def read(features, records, headers=None, **stream):
    layout = Layout.of(monitor_of(features, **stream), Stream.IMPRESSIONS).for_topic("a")
    return by_id(decode(layout, records, headers=headers).samples)


def one(features, **fields):
    return read(features, [{"id": "a", "ts": START, "score": 0.5} | fields])["a"]


def test_each_element_of_json_has_its_own_features_and_its_records_whatever_is_rejected():
    spoilt = {"ts": START, "items": [{"id": "no score"}, PAGES[0]["items"][1] | {"id": "x"}]}
    found = read(IN_ITEMS, [b"not JSON", PAGES[0], spoilt, *PAGES[1:]], **ITEMS)
    assert found.pop("x") == EXPECTED["i01"] | {"host": None}
    assert found == EXPECTED


def test_a_table_with_lists_gives_the_same():
    assert by_id(samples(monitor_of(IN_ITEMS, **ITEMS), pl.DataFrame(PAGES))) == EXPECTED


def test_avro_gives_the_same(tmp_path):
    def record(name, **fields):
        return {
            "type": "record",
            "name": name,
            "fields": [{"name": k, "type": v} for k, v in fields.items()],
        }

    own, tags = record("F", rank="double", kind="string"), {"type": "map", "values": "string"}
    item = record("Item", id="string", score="double", f=own, tags=tags)
    schema = record("Page", ts="long", host="string", items={"type": "array", "items": item})
    (path := tmp_path / "page.avsc").write_text(json.dumps(schema))
    files = [io.BytesIO() for _ in PAGES]
    for file, page in zip(files, PAGES, strict=True):
        fastavro.schemaless_writer(file, schema, page)
    stream = ITEMS | {"format": "avro", "schema": {"file": path}}
    assert read(IN_ITEMS, [file.getvalue() for file in files], **stream) == EXPECTED


def test_protobuf_gives_the_same(tmp_path):
    (path := tmp_path / "page.proto").write_text("""
        syntax = "proto3";
        message Page { int64 ts = 1; string host = 2; repeated Item items = 3; }
        message Item { string id = 1; double score = 2; F f = 3; map<string, string> tags = 4; }
        message F { double rank = 1; string kind = 2; }""")
    words = [f"-I{tmp_path}", f"-o{tmp_path / 'set'}", path]
    subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *words], check=True)
    files = descriptor_pb2.FileDescriptorSet.FromString((tmp_path / "set").read_bytes()).file
    kind = message_factory.GetMessages(files)["Page"]
    messages = [json_format.ParseDict(page, kind()).SerializeToString() for page in PAGES]
    stream = ITEMS | {"format": "protobuf", "schema": {"file": path, "message": "Page"}}
    assert read(IN_ITEMS, messages, **stream) == EXPECTED


def test_values_keep_their_type_and_spelling():
    values = {"a": 0.1, "b": "8.10", "c": "8.1", "d": 2**40 + 1, "e": "007", "f": "-1", "g": "é"}
    assert one(["*"], **values) == values
    odd = {"a": True, "b": [1, 2], "c": "", "d": float("nan"), "e": 10**400}
    assert one(list(odd), **odd) == {
        "a": "true",
        "b": "(list)",
        "c": None,
        "d": None,
        "e": "1" + "0" * 127,
    }


def test_paths_names_expressions_and_headers_are_features():
    features = ["o[name=b].v", 't["a.b"]', "l[1]", "u.id", {"name": "double", "sql": "n * 2"}]
    record = {
        "o": [{"name": "a", "v": 1}, {"name": "b", "v": 2}],
        "t": {"a.b": 3},
        "l": [0, 4],
        "n": 3,
    }
    found = one(features, **record, **{"u.id": 5})
    assert found == {"o[name=b].v": 2, 't["a.b"]': 3, "l[1]": 4, "u.id": 5, "double": 6}
    found = read(["$headers.host", "$index"], PAGES[:1], [[("host", b"h9")]], **ITEMS)
    assert found["i01"] == {"$headers.host": "h9", "$index": 1}


def test_nothing_is_collected_that_is_not_listed_nor_more_than_the_most(caplog):
    assert one(["f_*", "g.a"], f_1=1, f=2, email="x", g={"a": 3, "b": 4}) == {"f_1": 1, "g.a": 3}
    assert len(one(["x*"], **{f"x{at}": at for at in range(1200)})) == 1000
    assert "some are left out, as 1000 is the most" in caplog.text


@pytest.mark.parametrize(
    "features",
    [
        ["a", "a"],
        ["items[*].a"],
        ["$headers.*"],
        [{"name": "n", "field": "a*"}],
        [f"x{at}" for at in range(1001)],
    ],
)
def test_a_bad_list_of_features_is_refused(features):
    with pytest.raises(ValidationError):
        monitor_of(features)


def pane_of(monitor, batches, readers=1):
    """With how many rows were decoded for it."""
    archive, plan, layout = Archive(), plan_of(monitor), Layout.of(monitor, Stream.IMPRESSIONS)
    samplers, decoded = [Sampler(layout) for _ in range(readers)], 0
    for at, batch in enumerate(batches):
        for sample in samples(monitor, batch, samplers[at % readers]):
            archive.add(sample, plan)
            decoded += len(sample)
    return archive.pane(START // STEP, plan), decoded


def test_the_sample_is_the_same_however_its_rows_come():
    monitor, table = (
        Monitor.model_validate(section(limits={"sample_rows": 500})),
        rows(0, 1, 20_000),
    )
    whole, decoded = pane_of(monitor, [table])
    assert len(whole) == decoded == 500
    assert whole["rate"][0] == pytest.approx(500 / 20_000, rel=0.15)
    repeated = pl.concat([table, table.head(5000)]).sample(fraction=1, shuffle=True, seed=1)
    for readers in 1, 3:
        other, decoded = pane_of(monitor, repeated.iter_slices(900), readers)
        assert by_id([other]) == by_id([whole])
        assert other["rate"].tolist() == whole["rate"].tolist()
        assert decoded < len(table) / 3


def test_a_waiting_pane_is_read_with_one_copy_of_the_cells_that_are_wanted():
    monitor = Monitor.model_validate(section(features=["x*"], limits={"sample_rows": 4000}))
    archive, plan, table = Archive(), plan_of(monitor), rows(0, 1, 5000, unused=200)
    for batch in table.head(4000), table.tail(1000):
        for sample in samples(monitor, batch):
            archive.add(sample, plan)
    assert [piece.rows for piece in archive.waiting[START // STEP]] == [4000, 1000]

    def read(enough):
        tracemalloc.start()
        (found,) = archive.samples(START, START + STEP, plan, enough)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found, peak

    (whole, for_whole), (first, for_first) = read(None), read(400)
    assert by_id([whole]) == by_id([pane_of(monitor, [table])[0]])
    assert for_whole < 1.5 * whole.cells.nbytes
    assert 400 <= len(first) <= 800
    assert by_id([first]) == by_id([whole.take(np.arange(len(first)))])
    assert first["rate"][0] == pytest.approx(len(first) / len(table), rel=0.15)
    assert for_first < 0.6 * whole.cells.nbytes


@pytest.mark.parametrize("each", [30_000, 300_000])
def test_rare_positives_get_a_larger_sample_whose_size_does_not_follow_the_traffic(each):
    monitor, table = (
        Monitor.model_validate(section(limits={"sample_rows": 1024})),
        rows(0, 1, each, base=-6.4),
    )
    sample, _ = pane_of(monitor, [table])
    assert table["label"].mean() == pytest.approx(0.003, abs=0.001)
    assert len(sample) == pytest.approx(64 / table["score"].mean(), rel=0.1)
    assert (
        40
        < table.filter(pl.col("impression_id").is_in(np.char.decode(sample["id"])))["label"].sum()
        < 90
    )


@pytest.mark.parametrize("seed", range(8))
def test_records_are_read_alike_whatever_keys_and_types_came_before(seed):
    chance = random.Random(seed)
    layout = Layout.of(monitor_of(["f_*", *IN_ITEMS], **ITEMS), Stream.IMPRESSIONS)
    odd = [None, True, "7", "x", float("nan"), 2**70, [1], ""]

    def fields(usual, oddity):
        kept = [key for key in usual if chance.random() >= oddity]
        own = {key: usual[key] if chance.random() >= oddity else chance.choice(odd) for key in kept}
        return own | ({f"f_{chance.randrange(3)}": 1} if chance.random() < oddity else {})

    def record(oddity):
        usual = {"rank": chance.random(), "count": chance.randrange(9), "kind": chance.choice("ab")}
        items = [{"f": fields(usual, oddity), "tags": {"k": "t"}} for _ in range(2)]
        return fields({"host": "h", "f_a": chance.random(), "other": 1}, oddity) | {"items": items}

    def cells(finder, top):
        found = finder.find(top, np.arange(10) % 2)
        columns = {name: cells_of(column, {}) for name, column in found}
        return {name: of.tolist() for name, of in columns.items() if (of != NULL).any()}

    remembering, plain = FeatureFinder(layout), FeatureFinder(layout)
    for oddity in [0, 0, 0.02, 0, 0.02, 0.3] * 5:
        records = [record(oddity) for _ in range(10)]
        texts = Unparsed([json.dumps(one).encode() for one in records])
        assert cells(remembering, texts) == cells(plain, fields_of(records)) != {}


def test_a_feature_is_read_whether_a_record_nests_it_or_spells_its_path():
    layout = Layout.of(monitor_of(["u.id", "l[0]"]), Stream.IMPRESSIONS).for_topic("a")
    decoder, nested, flat = (
        TopicDecoder([layout]),
        {"u": {"id": 1}, "l": [2]},
        {"u.id": 1, "l[0]": 2},
    )
    for batch in [nested], [flat], [nested], [flat, nested]:
        records = [{"id": at, "ts": START, "score": 0.5} | of for at, of in enumerate(batch)]
        found = by_id(decode_with(decoder, records)[0].samples)
        assert list(found.values()) == [{"u.id": 1, "l[0]": 2}] * len(batch)


def test_a_map_that_keeps_gaining_keys_keeps_one_parser():
    def parsers():
        gc.collect()
        return len(msgspec.Struct.__subclasses__())

    finder = FeatureFinder(Layout.of(monitor_of(["m.*"]), Stream.IMPRESSIONS))
    before = parsers()
    for key in range(30):
        found = dict(finder.find(Unparsed([b'{"m": {"k%d": 1}}' % key]), np.zeros(1, np.int64)))
        assert list(found[f"m.k{key}"]) == [1]
    assert parsers() <= before + 3
