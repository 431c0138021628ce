import json
import random

import numpy as np
from confluent_kafka.schema_registry.json_schema import JSONSerializer

from monitor.decode.framing import header
from monitor.decode.json import JsonDecoder
from monitor.decode.messages import Messages
from monitor.decode.topic import TopicDecoder
from tests.support.decoding import (
    NOW,
    confluent,
    decode,
    decode_with,
    layout_of,
    rejected,
    rows_of,
    spelled,
)
from tests.support.engines import START

FLAT = [{"id": f"i{n}", "ts": START + n, "score": n / 10, "model": f"v{n}"} for n in range(3)]


def test_the_key_and_headers_give_the_rows_of_flat_json():
    layout = layout_of({"id": "$key", "time": "$headers.x.ts", "model": "$headers.model"})
    others = [("model", b"old"), ("null", None), ("models", b"x" * 300)]
    headers = [
        [*others, ("x.ts", b"%d" % one["ts"]), ("model", one["model"].encode())] for one in FLAT
    ]
    keys, scores = [one["id"].encode() for one in FLAT], [{"score": one["score"]} for one in FLAT]
    found = decode(layout, scores, keys=keys, headers=headers)
    assert rows_of(found) == rows_of(decode(layout_of({"model": "model"}), FLAT))


def test_a_record_without_its_key_or_header_takes_no_other_records():
    layout = layout_of({"id": "$key"}, ["$headers.h"])
    found = decode(layout, FLAT, keys=[b"\xff", None, b"c"], headers=[[], [("h", b"b")], []])
    assert rejected(found) == {"no_id": [1]}
    assert spelled(found.events.segments["$headers.h"]) == ["(missing)"] * 2


def test_garbage_for_headers_is_never_read_past_the_next_message():
    chance = random.Random(0)
    data = bytes(chance.choices(b"\x00\x01\x02\x02\x04h\x7e\x80\xff", k=200_000))
    starts = np.arange(0, len(data), 10)
    found = header(Messages(np.frombuffer(bytearray(data), np.uint8), starts, starts + 1), "h")
    hits = found.lengths > 0
    assert hits.any() and (found.lengths >= 0).all()
    assert (found.starts[hits] > starts[hits]).all() and (found.ends <= starts + 10).all()


def test_json_behind_confluents_prefix_needs_no_registry(registry):
    schema = json.dumps({"title": "Shown", "type": "object"})
    serialize = confluent(registry, lambda client, conf: JSONSerializer(schema, client, conf=conf))
    brace_for_an_id = b"\0\0\0\0{" + json.dumps(FLAT[1]).encode()
    found = decode(layout_of(), [serialize(FLAT[0]), brace_for_an_id, FLAT[2], b"\0\0"])
    assert rows_of(found) == rows_of(decode(layout_of(), FLAT))
    assert rejected(found) == {"not_json": [3]}


def test_two_objectives_of_one_record_are_decoded_once(monkeypatch):
    readings, read = [], JsonDecoder.decode
    monkeypatch.setattr(JsonDecoder, "decode", lambda *given: readings.append(1) or read(*given))
    layouts = [layout_of({"score": f"items.p.{aim}"}, explode="items") for aim in ("click", "buy")]
    record = FLAT[0] | {"items": [{"p": {"click": 0.5, "buy": 0.1}}]}
    found = decode_with(TopicDecoder(layouts), [record])
    assert [one.events["score"].tolist() for one in found] == [[0.5], [0.1]]
    assert len(readings) == 1


def test_streams_that_share_a_topic_may_give_one_field_different_types():
    layouts = [
        layout_of({"id": "item.id"}, where={"kind": "a"}),
        layout_of({"id": "item"}, where={"kind": "b"}),
    ]
    records = [FLAT[0] | {"kind": "a", "item": {"id": 7}}, FLAT[1] | {"kind": "b", "item": 7}]
    first, second = decode_with(TopicDecoder(layouts), records)
    assert (rejected(first), rejected(second)) == ({"filtered": [1]}, {"filtered": [0]})
    assert first.events["id"].tolist() == second.events["id"].tolist()


def test_no_messages_give_no_events(registry):
    layouts = [layout_of({"id": ["$key", "$headers.h"]}, explode="score")]
    layouts.append(layout_of(format="avro", schema={"registry": registry.url}))
    none = Messages.of([])
    decoded = TopicDecoder(layouts).decode(none, none, none.starts, NOW)
    assert [(len(found.events), len(found.times)) for _, found in decoded] == [(0, 0)] * 2


def test_a_time_that_is_part_of_the_id_keeps_its_fraction_in_any_batch():
    layout = layout_of({"id": ["user", "ts"]})
    values = [{"user": "u", "ts": START + part, "score": 0.5} for part in (0.25, 0.5)]
    alone = decode(layout, values).events["id"].tolist()
    beside_text = decode(layout, [*values, values[0] | {"ts": str(START)}]).events["id"].tolist()
    assert alone == beside_text[:2]
    assert len(set(beside_text)) == 3


def test_equal_layouts_share_their_events_and_another_has_its_own():
    layouts = [layout_of(), layout_of({"model": "model"}), layout_of()]
    messages = Messages.of([json.dumps(one).encode() for one in FLAT])
    keys, stamps = Messages.of([b""] * 3), np.full(3, -1)
    first, other, same = (of for _, of in TopicDecoder(layouts).decode(messages, keys, stamps, NOW))
    assert first is same
    assert [rows_of(first), rows_of(other)] == [rows_of(decode(of, FLAT)) for of in layouts[:2]]
