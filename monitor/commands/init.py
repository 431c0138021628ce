"""`aucmon init`."""

import re
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from monitor.commands.inputs import dataset_of
from monitor.config.base import KeyProblem
from monitor.config.file import explain
from monitor.config.kafka import Kafka
from monitor.config.secrets import with_secrets
from monitor.config.streams import Source
from monitor.errors import UserError
from monitor.preflight.documents import Document, TopicDocuments
from monitor.preflight.draft import FILL_IN, Guess, Tree, as_yaml, draft_monitor
from monitor.sources.live import stretch_of
from monitor.times import HOUR, now_ms

_RECORDS = 20_000
_SECRET = re.compile(r"password|secret|token(?!_url)")


def init(arguments: Namespace) -> int:
    shown, since = _sample(arguments, "impressions", now_ms() - HOUR)
    labelled = shown if arguments.labels == arguments.impressions else None
    if arguments.labels and labelled is None:
        labelled, _ = _sample(arguments, "labels", since)
    monitor = draft_monitor(shown, labelled)
    for stream in monitor.keys() & {"impressions", "labels"}:
        monitor[stream] = _source(arguments, getattr(arguments, stream)[0]) | monitor[stream]

    kafka: Tree = {"bootstrap_servers": arguments.bootstrap_servers}
    if not arguments.bootstrap_servers:
        kafka["bootstrap_servers"] = Guess("localhost:9092", "replay has no need of it")
    if arguments.kafka_option:
        kafka["options"] = _without_secrets(arguments.kafka_option, "KAFKA")
    if arguments.oauth:
        kafka["oauth"] = _without_secrets(arguments.oauth, "OAUTH")
    lines = list(as_yaml(monitor, "    "))
    blanks = f" and each {FILL_IN}" * any(f":  # {FILL_IN}" in line for line in lines)
    print(f"# A draft. Settle each guess{blanks}, and then run: aucmon check --config FILE")
    print(*as_yaml({"kafka": kafka}), "monitors:", "  - name: main", sep="\n")
    print(*lines, sep="\n")
    return 0


def _sample(arguments: Namespace, stream: str, since: int) -> tuple[list[Document], int]:
    """Returns the records, and the time at which the sample starts."""
    documents: list[Document] = []
    name, *others = given = getattr(arguments, stream)
    if not arguments.bootstrap_servers:
        documents = dataset_of(arguments, given, labels=stream == "labels").documents(_RECORDS)
    elif others:
        raise UserError(f"--{stream} takes one topic")
    else:
        kafka, source = _settings(arguments, name)
        schema = source.schema_source and source.schema_source.for_topic(name)
        reader, stamps = TopicDocuments(source.format, schema), []
        with stretch_of(kafka, name, _RECORDS, since) as stretch:
            for records in stretch:
                documents += reader.of(records, 4 * _RECORDS)
                stamps.append(int(records.timestamps.min()))
        since = min(stamps, default=since)
    if not documents:
        hint = "; for Avro or Protobuf, give --format and --schema" * (arguments.format == "json")
        raise UserError(f"{name} has no readable record{hint * bool(arguments.bootstrap_servers)}")
    return documents, since


def _settings(arguments: Namespace, topic: str) -> tuple[Kafka, Source]:
    oauth = _values(arguments.oauth) or None
    kafka = {"bootstrap_servers": arguments.bootstrap_servers, "oauth": oauth}
    source = {"topic": topic, "format": arguments.format, "fields": {"id": "any"}}
    try:
        return (
            Kafka.model_validate(kafka | {"options": _values(arguments.kafka_option)}),
            Source.model_validate(source | {"schema": _values(arguments.schema) or None}),
        )
    except ValidationError as error:
        raise UserError(explain(error)) from None


def _source(arguments: Namespace, name: str) -> Tree:
    topic: object = name
    if not arguments.bootstrap_servers:
        stem = re.sub(r"[^\w-]", "_", Path(name).name.partition(".")[0], flags=re.ASCII)
        topic = Guess(stem or "events", "by the file's name")
    source: Tree = {"topic": topic}
    if arguments.schema:
        source |= {
            "format": arguments.format,
            "schema": _without_secrets(arguments.schema, "SCHEMA"),
        }
    return source


def _values(settings: Sequence[tuple[str, str]]) -> dict[str, Any]:
    """With ${NAME} expanded as in a config, so that no secret need be in the command."""
    try:
        return dict(with_secrets({key: _typed(key, text) for key, text in settings}))
    except KeyProblem as error:
        raise UserError(f"{error.key}: {error}") from None


def _without_secrets(settings: Sequence[tuple[str, str]], prefix: str) -> dict[str, Any]:
    return {
        key: f"${{{prefix}_{key.upper()}}}"
        if _SECRET.search(key) and not re.fullmatch(r"\$\{[^}]+\}", text)
        else _typed(key, text)
        for key, text in settings
    }


def _typed(key: str, text: str) -> Any:
    try:
        return text if _SECRET.search(key) else yaml.safe_load(text)
    except yaml.YAMLError:
        raise UserError(
            f"{key}: its value should be as in YAML, such as 30, [2, 3] or SSL"
        ) from None
