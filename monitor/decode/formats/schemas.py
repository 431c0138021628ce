"""Messages that need a schema: finds each one's, and keeps a decoder for it."""

import importlib
import logging
import threading
import time
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from types import ModuleType

import numpy as np
import polars as pl

from monitor.columns.compiled import Ints
from monitor.config.formats import Format, SchemaSource
from monitor.decode.batch import Decoded
from monitor.decode.errors import BadSchema, DecodeLater
from monitor.decode.formats.registry import Registry
from monitor.decode.framing import NO_SCHEMA, message_path, unframe
from monitor.decode.messages import Messages
from monitor.decode.paths import Columns
from monitor.decode.reasons import Reason
from monitor.errors import UserError, needs_extra

log = logging.getLogger(__name__)

Decode = Callable[[Messages], Decoded]

MAX_UNKNOWN_IDS = 32  # asked about for one batch: garbage has an id a message
_ASK_AGAIN_SECONDS = 10
_SLOW_SECONDS = 1
_MAX_DECODERS = 1000


class SchemaDecoder:
    """Without `columns`, every field is read."""

    def __init__(self, format: Format, source: SchemaSource, columns: Columns | None) -> None:
        self._format, self._source, self._columns = format, source, columns
        self._library = _library(format)
        self._registry = Registry(source) if source.registry else None
        self._local = self._from_file() if source.file else None
        self._schemas: dict[int, object | None] = {}  # None where it is of no use
        self._decoder = lru_cache(_MAX_DECODERS)(self._build)
        self._unknown: dict[int, float] = {}
        self._finding = threading.Lock()  # so that the registry is asked once
        self._failure, self._failing_until = "", 0.0

    def decode(self, messages: Messages) -> list[tuple[Ints, Decoded]]:
        """A part for each schema, with its rows; at least one. May raise DecodeLater."""
        everything = np.arange(len(messages))
        if self._local and not self._source.prefixed:
            # No bytes are a Protobuf message of defaults, but in Kafka they are a tombstone.
            damage = self._library.DAMAGE
            groups = [(everything[messages.lengths > 0], self._local)]
            groups.append((everything[messages.lengths == 0], _refusal(damage)))
        else:
            messages, schemas, types = unframe(messages, protobuf=self._format == "protobuf")
            with self._finding:
                groups = self._grouped(schemas, types)
        parts = [(rows, decode(messages.take(rows))) for rows, decode in groups if len(rows)]
        return parts or [(everything, _refusal(Reason.NO_PREFIX)(messages))]

    def _grouped(self, schemas: Ints, types: Ints) -> list[tuple[Ints, Decode]]:
        """Least id first: a registry's ids are small, and garbage's are not."""
        now = time.monotonic()
        self._unknown = {number: until for number, until in self._unknown.items() if until > now}
        groups: dict[Decode, list[Ints]] = {}
        unknown: set[int] = set()
        for rows in _runs(schemas, types):
            number, kind = int(schemas[rows[0]]), int(types[rows[0]])
            decode = self._find(number, kind, may_ask=len(unknown) < MAX_UNKNOWN_IDS)
            if decode is _refusal(Reason.UNKNOWN_SCHEMA):
                unknown.add(number)
            groups.setdefault(decode, []).append(rows)
        return [(np.sort(np.concatenate(rows)), decode) for decode, rows in groups.items()]

    def _find(self, number: int, kind: int, *, may_ask: bool) -> Decode:
        if number == NO_SCHEMA:
            return _refusal(Reason.NO_PREFIX)
        if self._local:
            return self._local
        if may_ask and number not in self._schemas and number not in self._unknown:
            self._fetch(number)
        known = number in self._schemas
        return self._decoder(number, kind) if known else _refusal(Reason.UNKNOWN_SCHEMA)

    def _fetch(self, number: int) -> None:
        """A slow failure stands for a moment, or each thread in turn would wait for its own."""
        assert self._registry
        if (asked_at := time.monotonic()) < self._failing_until:
            raise DecodeLater(self._failure)
        try:
            if not (schema := self._registry.schema(number)):
                self._unknown[number] = time.monotonic() + _ASK_AGAIN_SECONDS
            elif schema.format != self._format:
                raise BadSchema(f"it is {schema.format!r}, and `format` is {self._format}")
            else:
                self._schemas[number] = self._library.from_registry(schema)
        except BadSchema as problem:
            log.error("schema %d at %s: %s", number, self._source.registry, problem)
            self._schemas[number] = None
        except DecodeLater as problem:
            if (now := time.monotonic()) - asked_at > _SLOW_SECONDS:
                self._failure, self._failing_until = str(problem), now + _SLOW_SECONDS
            raise

    def _build(self, number: int, kind: int) -> Decode:
        schema = self._schemas[number]
        decode = schema and self._library.decoder(schema, message_path(kind), self._columns)
        return decode or _refusal(Reason.BAD_SCHEMA)

    def _from_file(self) -> Decode:
        try:
            decode: Decode = self._library.from_file(self._source, self._columns)
        except OSError as error:
            raise UserError(f"schema.file: {self._source.file}: {error.strerror}") from None
        except BadSchema as problem:
            raise UserError(f"schema.file: {self._source.file}: {problem}") from None
        return decode


def _library(format: Format) -> ModuleType:
    with needs_extra(format, f"`format: {format}`"):
        return importlib.import_module(f"monitor.decode.formats.{format}")


def _runs(schemas: Ints, types: Ints) -> Iterator[Ints]:
    """The rows of each distinct pair, in order of schema."""
    order = np.lexsort((types, schemas))
    changes = (np.diff(schemas[order]) != 0) | (np.diff(types[order]) != 0)
    return filter(len, np.split(order, np.flatnonzero(changes) + 1))


@lru_cache
def _refusal(reason: Reason) -> Decode:
    return partial(_refuse, reason)


def _refuse(reason: Reason, messages: Messages) -> Decoded:
    return Decoded(pl.DataFrame(height=len(messages)), np.full(len(messages), reason, np.uint8))
