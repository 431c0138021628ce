"""A few whole records as Python objects, to learn which fields there are."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from monitor.config.formats import Format, SchemaSource
from monitor.config.paths import HEADERS, KEY, Steps, is_outside_the_value, spell_path
from monitor.decode import values
from monitor.decode.formats.schemas import SchemaDecoder
from monitor.decode.framing import header, header_names, unframe
from monitor.sources.live import Records

Document = dict[str, Any]

_DEEPEST = 8


class TopicDocuments:
    def __init__(self, format: Format, schema: SchemaSource | None) -> None:
        self._decoder = SchemaDecoder(format, schema, None) if schema else None

    def of(self, records: Records, most: int) -> list[Document]:
        """Of the first `most` records, the readable ones, each with its key and headers."""
        messages = records.messages.take(slice(most))
        if self._decoder:
            found = {
                row: document
                for rows, (table, reasons) in self._decoder.decode(messages)
                for row, document, bad in zip(rows, table.to_dicts(), reasons, strict=False)
                if not bad
            }
        else:
            found = dict(_objects(iter(unframe(messages).messages)))
        outside = {HEADERS + name: header(messages, name) for name in header_names(messages)}
        for name, cells in (outside | {KEY: records.keys.take(slice(most))}).items():
            for row, text in enumerate(values.texts(cells.column())):
                if text is not None and row in found:
                    found[row][name] = text
        return [found[row] for row in sorted(found)]


def _objects(texts: Iterator[memoryview]) -> Iterator[tuple[int, Document]]:
    for row, text in enumerate(texts):
        with suppress(ValueError, RecursionError):
            spelled = str(text, errors="replace")
            if isinstance(found := json.loads(spelled, parse_constant=lambda _: None), dict):
                yield row, found


def walk(value: Any, steps: Steps = ()) -> Iterator[tuple[Steps, Any]]:
    """Every list and plain value, with the steps to it. A list's first element stands for all."""
    if len(steps) > _DEEPEST or value is None:
        return
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from walk(inner, (*steps, str(name)))
        return
    yield steps, value
    if isinstance(value, list) and value:
        position = int(_is_two_probabilities(value))
        yield from walk(value[position], (*steps, position))


def _is_two_probabilities(numbers: list[Any]) -> bool:
    """Of the negative and the positive class, as a classifier gives them."""
    floats = len(numbers) == 2 and all(isinstance(number, float) for number in numbers)
    return floats and abs(sum(numbers) - 1) < 1e-6


def spelled(steps: Steps, exploded: list[Steps]) -> str:
    """The path as a config would write it, if it explodes these lists."""
    if is_outside_the_value(str(steps[0])):
        return str(steps[0])
    for start in exploded:
        if steps[: len(start)] == start:
            return spell_path((*start, *steps[len(start) + 1 :]))
    return spell_path(steps)
