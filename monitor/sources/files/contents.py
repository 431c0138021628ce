"""One file's bytes, unpacked, and its text in blocks of whole lines."""

import codecs
import csv
import io
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TextIO, cast

import polars as pl

from monitor.decode.batch import MAX_MESSAGE_BYTES
from monitor.decode.reasons import Reason
from monitor.errors import UserError
from monitor.sources.files.chunks import UNDECODABLE, Chunk, Wanted

log = logging.getLogger(__name__)

BLOCK_LETTERS = 8 << 20
MAX_LINE = MAX_MESSAGE_BYTES
CODECS = {b"\x1f\x8b": "gzip", b"\x28\xb5": "zstd"}  # by their first bytes

codecs.register_error("aucmon.mark", lambda error: (UNDECODABLE, error.end))


class Part(NamedTuple):
    """One file. `columns` stand in for its header, and `partition` has its folders' values."""

    path: Path
    name: str
    size: int
    encoding: str
    columns: Sequence[str]
    partition: Mapping[str, str | None]


@dataclass(frozen=True)
class Block:
    """UTF-8 in which every line, the last too, ends in a line feed."""

    text: bytes
    done: float

    @cached_property
    def lines(self) -> list[str]:
        return self.text.decode().split("\n")[:-1]


@contextmanager
def unpacked(path: Path) -> Iterator[tuple[io.BufferedReader, BinaryIO]]:
    """The contents, and the file itself, whose position shows the progress."""
    with path.open("rb") as file:
        if codec := CODECS.get(file.peek(2)[:2]):
            import pyarrow  # here, as the daemon has no use for its 30 MB

            yield io.BufferedReader(pyarrow.CompressedInputStream(file, codec)), file
        else:
            yield file, file


@contextmanager
def opened(part: Part) -> Iterator[tuple[TextIO, BinaryIO]]:
    """As `unpacked`, but as text. A workbook's is its sheet as CSV."""
    with unpacked(part.path) as (contents, file):
        start, encoding = contents.peek(4)[:4], part.encoding
        if start in (b"PK\3\4", b"\xd0\xcf\x11\xe0"):
            yield io.StringIO(_sheet(part.path, part.path.stat().st_mtime_ns)), file
            return
        if encoding == "utf-8" and start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            encoding = "utf-16"
        yield io.TextIOWrapper(contents, encoding, "aucmon.mark"), file


def read_blocks(part: Part, letters: int | None = None) -> Iterator[Block]:
    """Without byte-order marks, which `cat` leaves anywhere. A line that is too long is cut."""
    with opened(part) as (text, file):
        # Most text is ASCII with line feeds, and need not be decoded and encoded again.
        is_raw = text.encoding == "utf-8" and b"\n" in cast(Any, text.buffer).peek()
        stream, end = cast(Any, (text.buffer, b"\n") if is_raw else (text, "\n"))
        while start := stream.read(letters or BLOCK_LETTERS):
            rest = piece = stream.readline(MAX_LINE + 1)
            while piece and not piece.endswith(end):
                piece = stream.readline(MAX_LINE)
            whole = start + (rest if (rest or start).endswith(end) else rest + end)
            if is_raw and (b"\r" in whole or not whole.isascii()):
                whole = io.TextIOWrapper(io.BytesIO(whole), "utf-8", "aucmon.mark").read()
            whole = whole.replace("\ufeff", "").encode() if isinstance(whole, str) else whole
            yield Block(whole, min(file.tell() / max(part.size, 1), 1))


def check_encoding(chunk: Chunk, text: bytes, wanted: Wanted) -> None:
    """Refuses bytes of another encoding in a name or an id, which would merge different ones.

    Where other letters prove the encoding right, they are damage, and cost only their rows.
    """
    names = [column for column in chunk.table if column.name in wanted.verbatim or chunk.typed]
    if not names or text.isascii() or UNDECODABLE.encode() not in text:
        return
    cells = pl.DataFrame(names).to_struct().struct.json_encode()
    bad, letters = cells.str.contains(UNDECODABLE, literal=True).to_numpy(), text.decode()
    beyond_ascii = len(letters) - len(letters.encode("ascii", "ignore"))
    if bad.any() and 10 * letters.count(UNDECODABLE) > beyond_ascii:
        raise UserError(
            f"{chunk.place(int(bad.argmax()))} is in another encoding; save the file as UTF-8, "
            "or name its own, as in --encoding cp1252 or --encoding gbk"
        )
    chunk.reasons[bad] = Reason.NOT_TEXT


@lru_cache(2)
def _sheet(path: Path, _version: int) -> str:
    """The one with the most rows, so that a cover sheet or a summary is passed over."""
    from python_calamine import CalamineError, load_workbook

    try:
        with unpacked(path) as (contents, _):
            book = load_workbook(io.BytesIO(contents.read()))
        sheet = max(
            (book.get_sheet_by_name(name, load_merged_cells=True) for name in book.sheet_names),
            key=lambda one: one.height,
        )
    except CalamineError as error:
        raise UserError(f"is a zip, or a workbook that cannot be read: {error}") from None
    if len(book.sheet_names) > 1:
        log.warning("%s: only the sheet with the most rows is read, %r", path.name, sheet.name)
    text, rows = io.StringIO(), sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _right) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            row[left] = rows[top][left]
    csv.writer(text, lineterminator="\n").writerows(
        [
            " ".join(str(cell).splitlines()).removesuffix(".0" * (type(cell) is float))
            for cell in row
        ]
        for row in rows
    )
    return text.getvalue()
