"""JSON Lines, and JSON in an array or spread over lines."""

import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain

import msgspec
import numpy as np
import polars as pl

from monitor.columns.compiled import Ints
from monitor.columns.text import Coded
from monitor.decode.json import JsonDecoder
from monitor.decode.layout import RECORD
from monitor.decode.messages import Messages
from monitor.errors import UserError
from monitor.sources.files import contents
from monitor.sources.files.chunks import Chunk, Wanted, find_columns
from monitor.sources.files.contents import MAX_LINE, Part, check_encoding, opened, read_blocks

_SAMPLED = 1000
_FIELDS = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_SPREAD = re.compile(r"\ufeff?\s*(\[\s*[{\]]|\{[ \t]*\n)")
_BETWEEN = re.compile(r"[\s,\[\]\ufeff]*")


def documents(part: Part, most: int = _SAMPLED) -> list[dict[str, object]]:
    """The readable ones of the first records."""
    parse = partial(json.loads, parse_constant=lambda _: None)
    return [one for one in _first(part, most).through(bytes, parse) if isinstance(one, dict)]


def names(part: Part, _: Collection[str] = ()) -> list[str]:
    """Python's parser is slow, but takes NaN."""
    found = _first(part, _SAMPLED).through(_FIELDS)
    return list(dict.fromkeys(chain(*(documents(part) if None in found else found))))


def _first(part: Part, most: int) -> Messages:
    return next((of[0].take(slice(most)) for of in _records(part, 1 << 20)), Messages.of([]))


def read(part: Part, wanted: Wanted) -> Iterator[Chunk]:
    """A field that the first records lack is no error: it may yet appear."""
    present = names(part)
    spelled = {name: name for name in wanted.columns if not find_columns([name], [*part.partition])}
    spelled |= {name: present[at] for name, at in find_columns(wanted.columns, present).items()}
    has_records = spelled.pop(RECORD, None)
    decoder = JsonDecoder({field: wanted.columns[name] for name, field in spelled.items()})
    for messages, text, unit, lines, done in _records(part, contents.BLOCK_LETTERS):
        table, reasons = decoder.decode(messages)
        table = pl.DataFrame({name: table[of] for name, of in spelled.items()}, height=len(lines))
        chunk = Chunk(table, reasons, lines, Coded.constant(unit, len(lines)), done)
        check_encoding(chunk, text, wanted)
        if has_records:
            chunk = replace(chunk, table=table.with_columns(messages.column().alias(RECORD)))
        yield chunk


def _records(part: Part, letters: int) -> Iterator[tuple[Messages, bytes, str, Ints, float]]:
    """With their text, what numbers them, those numbers, and the share of the file that is done."""
    with opened(part) as (text, _):
        is_spread, first = _SPREAD.match(text.read(1000)), 1
    for objects, done in _spread_objects(part, letters) if is_spread else ():
        yield Messages.of(objects), b"".join(objects), "row", first + np.arange(len(objects)), done
        first += len(objects)
    for block in () if is_spread else read_blocks(part, letters):
        data = np.frombuffer(bytearray(block.text), np.uint8)
        ends = np.flatnonzero(data == ord("\n"))
        starts = np.append(0, ends[:-1] + 1)
        filled = ends > starts
        for line in np.flatnonzero(filled & (np.maximum(data[starts], data[ends - 1]) <= ord(" "))):
            filled[line] = not block.text[starts[line] : ends[line]].isspace()
        if len(at := np.flatnonzero(filled)):
            yield Messages(data, starts[at], ends[at]), block.text, "line", first + at, block.done
        first += len(ends)


def _spread_objects(part: Part, letters: int) -> Iterator[tuple[list[bytes], float]]:
    """Python's parser finds where each ends. Nothing can be found after a damaged one."""
    parse, left, count = json.JSONDecoder().raw_decode, "", 0
    with opened(part) as (text, file):
        while len(left) <= MAX_LINE and (more := text.read(letters)):
            left, end, objects = left + more, 0, []
            with suppress(ValueError, RecursionError):
                while True:
                    end = start = _BETWEEN.match(left, end).end()  # type: ignore[union-attr]
                    end = parse(left, start)[1]
                    objects.append(left[start:end].encode())
            left, count = left[end:], count + len(objects)
            if objects:
                yield objects, file.tell() / part.size
    if left:
        raise UserError(f"row {count + 1} is not JSON, is cut short or is larger than 8 MiB")
