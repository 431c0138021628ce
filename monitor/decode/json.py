"""JSON messages to a table, with a row for each message.

The rule is that a message is cut down to the fields that are read, and polars reads what is left.
Where cutting would change nothing and save no time, polars is given the whole message.
"""

from collections.abc import Collection, Iterator
from functools import partial

import msgspec
import numpy as np
import polars as pl

from monitor.columns.compiled import Bytes, Ints
from monitor.decode.batch import MAX_MESSAGE_BYTES, Decoded, passes, read_by_halves
from monitor.decode.line_reader import LineReader, combined
from monitor.decode.lines import NO_FLAW, TOO_DEEP, Scanner
from monitor.decode.messages import Messages
from monitor.decode.narrow import Shape, narrowed, narrowed_leniently
from monitor.decode.offload import offloaded
from monitor.decode.paths import Columns, fields_of
from monitor.decode.reasons import Reason

_WIDE = 4  # cutting pays for a message that is this many times as long as what is kept


class JsonDecoder:
    """Fields are read as text, which is exact for floats and takes "0.5". Any thread may call it.

    A value that is not the object or list that `columns` says is read as null. `numbers` and
    `times` may come as floats and integers instead, which is quicker.
    """

    def __init__(
        self, columns: Columns, numbers: Collection[str] = (), times: Collection[str] = ()
    ) -> None:
        shape = _shape(pl.Struct(columns))
        self._cut, self._cut_leniently = (
            partial(narrowed, shape),
            partial(narrowed_leniently, shape),
        )
        self._scanner = Scanner(set(_names(columns)))
        self._reader = LineReader(columns, numbers, times)

    def decode(self, messages: Messages) -> Decoded:
        too_large = messages.lengths > MAX_MESSAGE_BYTES
        reasons = np.where(too_large, Reason.TOO_LARGE, Reason.NOT_JSON).astype(np.uint8)
        rows = np.flatnonzero(~too_large)
        some = messages.take(rows)
        sample, _ = self._scanner.scan(some.sample())
        if sample.lengths.sum() > _WIDE * sum(map(len, self._cut(list(sample)))):
            some = offloaded(self._cut, some)
        parts = []
        for piece in some.pieces(self._reader.piece_bytes):
            lines, flaws = self._scanner.scan(some.take(piece))
            if (table := self._reader.read(lines.take(flaws == NO_FLAW))) is not None:
                parts.append((table, rows[piece[flaws == NO_FLAW]]))
                reasons[parts[-1][1]] = Reason.NONE
        if len(left := np.flatnonzero(reasons == Reason.NOT_JSON)):
            parts += self._read_with_care(messages, left, reasons)
        return Decoded(combined(parts, len(messages)), reasons)

    def _read_with_care(
        self, messages: Messages, rows: Ints, reasons: Bytes
    ) -> Iterator[tuple[pl.DataFrame, Ints]]:
        """Tables of those `rows` that can be read, with their places. It sets their `reasons`."""
        mended, own_flaws = self._scanner.scan(messages.take(rows))
        reasons[rows[own_flaws == TOO_DEEP]] = Reason.TOO_DEEP
        cut = offloaded(self._cut_leniently, mended)
        for piece in cut.pieces(self._reader.piece_bytes):
            lines, flaws = self._scanner.scan(cut.take(piece))
            reasons[rows[piece[flaws < TOO_DEEP]]] = Reason.NOT_JSON
            read = np.flatnonzero(flaws < TOO_DEEP)
            if (table := self._reader.read(lines.take(read))) is None:
                read = read[passes(lines.take(read), msgspec.json.decode)]
                table, read = read_by_halves(lines, read, self._reader.read_plainly)
            reasons[rows[piece[read]]] = Reason.NONE
            yield table, rows[piece[read]]


def _shape(kind: object) -> Shape:
    if isinstance(kind, pl.List):
        return Shape(elements=_shape(kind.inner))
    fields = tuple((name, _shape(inner)) for name, inner in fields_of(kind).items())
    return Shape(fields if isinstance(kind, pl.Struct) else None)


def _names(columns: Columns) -> Iterator[str]:
    for name, kind in columns.items():
        yield from (name, *_names(fields_of(kind)))
