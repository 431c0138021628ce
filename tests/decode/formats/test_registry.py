import io
import json
import ssl
import subprocess
import sys
import time
from types import SimpleNamespace

import fastavro
import pytest

from monitor.decode.formats import schemas
from monitor.decode.formats.schemas import MAX_UNKNOWN_IDS
from monitor.decode.topic import DecodeLater, TopicDecoder
from monitor.errors import UserError
from tests.support.decoding import decode, decode_with, layout_of, rejected
from tests.support.programs import program
from tests.support.registry import MockRegistry

TYPES = {"id": "long", "ts": "long", "score": "double"}
FIELDS = [{"name": name, "type": kind} for name, kind in TYPES.items()]
SCHEMA = {"type": "record", "name": "Shown", "fields": FIELDS}


def message(number):
    fastavro.schemaless_writer(file := io.BytesIO(), SCHEMA, dict.fromkeys(TYPES, 1))
    return b"\0" + number.to_bytes(4) + file.getvalue()


def layout(registry, **keys):
    registry.register("shown-value", {"schema": json.dumps(SCHEMA)})
    return layout_of(format="avro", schema={"registry": registry.url, **keys})


@pytest.mark.parametrize(
    "failure",
    [(500, {}), (429, {}), (401, {}), (302, {}), (404, "a proxy's page"), (200, "a login page")],
)
def test_an_outage_is_waited_out_and_loses_no_record(registry, failure):
    decoder, registry.failure = TopicDecoder([layout(registry)]), failure
    with pytest.raises(DecodeLater, match=f"{registry.url} .*status {failure[0]}"):
        decode_with(decoder, [message(1)])
    registry.failure = None
    assert len(decode_with(decoder, [message(1)])[0].events) == 1
    assert registry.asked == ["/schemas/ids/1"] * 2


def test_threads_do_not_each_wait_for_a_slow_registry_to_fail(registry, monkeypatch):
    """By this clock, each question takes five seconds."""
    idle = []
    clock = SimpleNamespace(monotonic=lambda: 5 * len(registry.asked) + sum(idle))
    monkeypatch.setattr(schemas, "time", clock)
    decoder, registry.failure = TopicDecoder([layout(registry)]), (504, {})
    for _ in range(3):
        with pytest.raises(DecodeLater, match="status 504"):
            decode_with(decoder, [message(1)])
    assert len(registry.asked) == 1
    registry.failure = None
    idle.append(2)
    assert len(decode_with(decoder, [message(1)])[0].events) == 1


def test_with_the_registry_gone_known_schemas_still_serve():
    with MockRegistry() as registry:
        decoder = TopicDecoder([layout(registry)])
        decode_with(decoder, [message(1)])
    assert len(decode_with(decoder, [message(1)])[0].events) == 1
    with pytest.raises(DecodeLater, match="no answer from the schema registry"):
        decode_with(decoder, [message(2)])


def test_unknown_and_useless_schemas_are_counted_and_cost_no_neighbour(registry, caplog):
    wanted = layout(registry)
    registry.register("other", {"schema": "{}", "schemaType": "JSON"})
    registry.register("other", {"schema": "not json"})
    lost = {"name": "a", "subject": "gone", "version": 1}
    registry.register("other", {"schema": '"a"', "references": [lost]})
    found = decode(wanted, [*map(message, [99, 2, 1, 3, 4, 2**32 - 1]), b"{}", None])
    assert len(found.events) == 1
    assert rejected(found) == {
        "unknown_schema": [0, 5],
        "bad_schema": [1, 3, 4],
        "no_prefix": [6, 7],
    }
    assert caplog.messages[0] == f"schema 2 at {registry.url}: it is 'json', and `format` is avro"


def in_context(registry, context, score):
    """Schema 2 there, which refers to schema 1 there."""
    inner = {"type": "record", "name": "Rank", "fields": [{"name": "score", "type": score}]}
    registry.register(f"{context}rank", {"schema": json.dumps(inner)})
    outer = SCHEMA | {"fields": [*FIELDS[:2], {"name": "rank", "type": "Rank"}]}
    references = [{"name": "Rank", "subject": "rank", "version": 1}]
    return {"schema": json.dumps(outer), "references": references}


@pytest.mark.parametrize(
    ("subject", "keys"),
    [
        (":.shop:shown-value", {}),
        (":.shop:shop.Shown", {"subject": ":.shop:shop.Shown"}),
        (":.shop:shop.Shown", {"subject": ":.shop:"}),
    ],
)
def test_a_schema_and_its_references_come_from_its_own_context(registry, subject, keys):
    registry.register("other-value", in_context(registry, "", "boolean"))
    assert registry.register(subject, in_context(registry, ":.shop:", "double"))["id"] == 2
    wanted = layout_of(
        {"score": "rank.score"}, format="avro", schema={"registry": registry.url, **keys}
    )
    assert decode(wanted, [message(2)]).events["score"].tolist() == [1.0]


@pytest.mark.parametrize("strict", [False, True])
def test_a_schema_under_another_subject_than_its_topics_is_found(registry, strict):
    registry.strict = strict
    registry.register("shop.Shown", {"schema": json.dumps(SCHEMA)})
    wanted = layout_of(format="avro", schema={"registry": registry.url})
    assert len(decode(wanted, [message(1)]).events) == 1


@pytest.mark.parametrize("format", ["avro", "json"])
def test_the_framings_of_glue_and_apicurio_are_named(registry, format):
    text = b'{"id": 1, "ts": 1, "score": 1}'
    wanted, body = (layout(registry), message(1)[5:]) if format == "avro" else (layout_of(), text)
    starts = [b"\3\0" + b"u" * 16, b"\3\5" + b"u" * 16, b"\0" + (7).to_bytes(8), b"", b"\0\0\0\0\1"]
    headers = [[], [], [], [("apicurio.value.globalId", (7).to_bytes(8))], [], []]
    found = rejected(decode(wanted, [*(start + body for start in starts), b"\3"], headers=headers))
    if format == "avro":
        assert found == {"glue_framing": [0, 1], "apicurio_framing": [2, 3], "no_prefix": [5]}
    else:
        assert found == {"glue_framing": [0, 1], "apicurio_framing": [2], "not_json": [5]}


def test_an_unknown_id_is_asked_about_again_only_after_a_while(registry, monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    decoder = TopicDecoder([layout(registry)])
    for _ in range(2):
        assert rejected(decode_with(decoder, [message(2)])[0]) == {"unknown_schema": [0]}
    assert registry.asked == ["/schemas/ids/2"] * 2  # with the subject, and without
    registry.register("shown-value", {"schema": json.dumps(SCHEMA | {"doc": "newer"})})
    clock[0] = 11
    assert len(decode_with(decoder, [message(2)])[0].events) == 1


def test_garbage_does_not_flood_the_registry_nor_hide_a_known_schema(registry):
    decoder = TopicDecoder([layout(registry)])
    registry.schemas += [None] * 99 + [registry.schemas[0]]
    decode_with(decoder, [message(101)])
    [found] = decode_with(decoder, list(map(message, range(3000, 0, -1))))
    assert len(found.events) == 2
    assert len(registry.asked) == 2 + 2 * MAX_UNKNOWN_IDS


@pytest.mark.parametrize(
    ("keys", "header"),
    [
        ({"username": "Aladdin", "password": "open sesame"}, "Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ=="),
        ({"token": "sesame"}, "Bearer sesame"),
    ],
)
def test_credentials_are_sent_and_never_shown(registry, keys, header):
    wanted, registry.authorization = layout(registry, **keys), header
    assert len(decode(wanted, [message(1)]).events) == 1
    registry.authorization = "another"
    with pytest.raises(DecodeLater, match="refuses the credentials") as refusal:
        decode(wanted, [message(1)])
    assert "sesame" not in f"{refusal.value} {wanted!r} {wanted.schema.model_dump_json()}"


def test_oauth_gets_a_token_and_a_refusal_of_one_loses_no_record(registry, token_server):
    oauth = token_server.section | {"extensions": {"logicalCluster": "lsrc-1"}}
    assert len(decode(layout(registry, oauth=oauth), [message(1)]).events) == 1
    assert registry.headers["Authorization"] == f"Bearer {token_server.issued[0]}"
    assert registry.headers["target-sr-cluster"] == "lsrc-1"
    with pytest.raises(DecodeLater, match=r"no token from .* invalid_client") as refusal:
        decode(layout(registry, oauth=oauth | {"client_secret": "sesame"}), [message(1)])
    assert "sesame" not in str(refusal.value)


def test_a_private_authority_is_trusted_only_through_ca_file(tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    words = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    command = [program("openssl"), *words.split(), "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with MockRegistry(tls) as registry:
        with pytest.raises(DecodeLater, match="is not trusted"):
            decode(layout(registry), [message(1)])
        assert len(decode(layout(registry, ca_file=certificate), [message(1)]).events) == 1


def test_a_missing_extra_is_named(registry, monkeypatch):
    monkeypatch.delitem(sys.modules, "monitor.decode.formats.avro", raising=False)
    monkeypatch.setitem(sys.modules, "fastavro", None)
    with pytest.raises(UserError, match=r"needs its extra: pip install '\.\[avro\]'"):
        TopicDecoder([layout(registry)])
