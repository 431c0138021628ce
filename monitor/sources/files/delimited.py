"""CSV, and its kin with semicolons, tabs, bars or spaces.

Arrow splits the lines that are whole records. Python's `csv` reads any line that is in doubt, and
the records of several lines, since Arrow cannot say where these start.
"""

import csv
import io
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, pairwise

import numpy as np
import polars as pl

from monitor.columns.text import Coded
from monitor.decode.batch import spread
from monitor.decode.reasons import Reason
from monitor.errors import UserError
from monitor.sources.files.chunks import Chunk, Wanted, find_columns, folded
from monitor.sources.files.contents import MAX_LINE, Block, Part, check_encoding, read_blocks
from monitor.sources.files.header import NUMBER, Header, find_header
from monitor.sources.files.spellings import Spellings

_TOTALS = re.compile(rb'(?im)^[ ",;\t|]*(grand )?(totals?|sum)[ ":]*[,;\t|]')

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))


def names(part: Part, wanted: Collection[str]) -> list[str]:
    return list(filter(None, header.names)) if (header := find_header(part, wanted)) else []


def read(part: Part, wanted: Wanted) -> Iterator[Chunk]:
    if not (header := find_header(part, wanted.columns)):
        return
    places = find_columns(wanted.columns, header.names)
    spellings = Spellings(header, {n: at for n, at in places.items() if n not in wanted.verbatim})
    first, taken = 1, header.lines  # the block's first line, and how many of its lines are read
    blocks = (_with_doubled_quotes(block, header.separator) for block in read_blocks(part))
    for block, ahead in pairwise(chain(blocks, [Block(b"", 1)])):
        table, doubtful = _split(block, header, {*places.values()} or {0})
        reasons, is_row = np.zeros(table.height, np.uint8), np.arange(table.height) >= taken
        doubtful, records = [at for at in doubtful if at >= taken], {}
        lines = block.lines + ahead.lines if doubtful else []
        for at in (at for at in doubtful if is_row[at]):
            fields, reasons[at], length = _record(lines, at, header, places.values())
            is_blank = not reasons[at] and not any(map(str.strip, fields))
            is_row[at : (taken := at + length)] = False
            is_row[at] = not is_blank and not _is_header(fields, header, first + at)
            records[at] = fields if is_row[at] and not reasons[at] else [None] * len(header.names)
        columns = {name: table[str(place)] for name, place in places.items()}
        for name, place in places.items() if records else ():
            cells = pl.Series([one[place] for one in records.values()], dtype=pl.String)
            cells = _trimmed(cells, pl.Series([lines[at] for at in records]))
            columns[name] = columns[name].clone().scatter(list(records), cells)
        numbers = first + np.flatnonzero(is_row)
        rows = spellings.respelled(pl.DataFrame(columns or None, height=len(is_row)).filter(is_row))
        unit = Coded.constant("line", len(numbers))
        chunk = Chunk(rows, reasons[is_row], numbers, unit, block.done, typed=False)
        check_encoding(chunk, block.text, wanted)
        if not ahead.text and wanted.label and _ends_in_totals(block.text):
            chunk.reasons[-1:] = Reason.TOTALS
        yield chunk
        first, taken = first + table.height, max(0, taken - table.height)


def _with_doubled_quotes(block: Block, separator: str) -> Block:
    """Spark writes them after a backslash. At a field's end, that may be a letter instead."""
    if b"\\" not in block.text or not re.search(rb'\\"[^"\n%b]' % separator.encode(), block.text):
        return block
    pieces = (piece.replace(b'\\"', b'""') for piece in block.text.split(b"\\\\"))
    return Block(b"\\\\".join(pieces), block.done)


def _split(block: Block, header: Header, places: set[int]) -> tuple[pl.DataFrame, list[int]]:
    """A row for each line, and the lines whose rows cannot be trusted."""
    from pyarrow import csv as arrow

    text, separator, wrong, lines = block.text, header.separator, list[int](), pl.Series()
    if b'"' in text:
        code = f"\\x{ord(separator):02x}"
        field = f'("([^"]|"")*"[^"{code}]*| *([^" {code}][^{code}]*)?)'
        lines = pl.read_lines(b"\n" + text).to_series()[1:]  # no first bytes pass for compression
        if not (is_whole := lines.str.contains(f"^{field}({code}{field})*$")).all():
            text = (lines.set(~is_whole, "") + "\n").str.join("").item().encode()
    width = max(header.named_width, min(header.width, len(header.names) + 1))
    columns = list(map(str, range(width)))
    kept = [*map(str, places), *(extra := columns[len(header.names) :])]
    parsed = arrow.read_csv(
        io.BytesIO(text),
        arrow.ReadOptions(use_threads=False, block_size=len(text) + 1, column_names=columns),
        arrow.ParseOptions(
            delimiter=separator,
            ignore_empty_lines=False,
            invalid_row_handler=lambda row: wrong.append(row.number - 1) or "skip",  # type: ignore[func-returns-value]
        ),
        arrow.ConvertOptions(
            include_columns=kept,
            column_types=dict.fromkeys(kept, "string"),
            null_values=[""],
            strings_can_be_null=True,
        ),
    )
    count = len(parsed) + len(wrong)
    table = spread(pl.DataFrame(parsed), np.delete(np.arange(count), wrong), count)
    if b" " in text or (separator != "\t" and b"\t" in text):
        table = pl.DataFrame([_trimmed(of, lines) for of in table])
    words = [case(name) for name in _words(header.names) for case in (str, str.lower, str.upper)]
    is_named = pl.all().is_in(words + [name.title() for name in words])
    doubts = pl.all_horizontal(pl.all().fill_null("") == ""), is_named, pl.col(extra) != ""
    doubtful = table.select(pl.arg_where(pl.any_horizontal(doubts))).to_series().to_list()
    is_overlong = len(block.text) - block.text.rfind(b"\n", 0, -1) > MAX_LINE
    return table, doubtful + [count - 1] * is_overlong


def _record(
    lines: list[str], at: int, header: Header, used: Collection[int]
) -> tuple[list[str], Reason, int]:
    """The fields of the record that starts on a line, what is wrong with it, and its lines."""
    line, separator = lines[at], header.separator
    if len(line) > MAX_LINE:
        return [], Reason.TOO_LARGE, 1

    def continued() -> Iterator[str]:
        """Two lines that are rows by themselves are no value: the quote is a stray one."""
        rows = 0
        for later in range(at, len(lines)):
            if (rows := rows + header.is_row(lines[later].split(separator))) > 1:
                return
            yield lines[later] + "\n"

    reader = partial(csv.reader, delimiter=separator, skipinitialspace=True)
    fields, plain = next(alone := reader([line, ""])), line.split(separator)
    is_open = alone.line_num > 1
    if not is_open and (header.fits(fields) or not any(map(str.strip, fields))):
        return fields, Reason.NONE, 1
    for escape in None, "\\":
        whole = reader(continued(), escapechar=escape, strict=True)
        with suppress(csv.Error):
            if header.fits(found := next(whole)):
                return found, Reason.NONE, whole.line_num
    # Many tools write tabs with no quoting, and in a column that is not used no quote matters.
    if header.is_row(plain) and (
        separator == "\t" or (is_open and not any('"' in plain[place] for place in used))
    ):
        return plain, Reason.NONE, 1
    return fields, Reason.NOT_CSV, 1


def _is_header(fields: list[str], header: Header, line: int) -> bool:
    """One with other columns is refused, even where `cat` has put it at the end of a row."""
    known, found = ([folded(name) for name in of if name] for of in (header.names, fields))
    named = {*_words(found)} & {*known}
    if found == known or not named:
        return found == known
    glued, *rest = found[-len(known) :]
    is_glued = rest != known[1:] and [glued.endswith(one) for one in {*known} - {*rest}] == [True]
    if is_glued or (len(named) > 1 and not any(map(NUMBER.match, {*found} - {*known}))):
        raise UserError(
            f"line {line} is a second header, with other columns or another order; "
            "give the parts as separate files, whose columns are matched by name"
        )
    return False


def _words(names: list[str]) -> list[str]:
    return [name for name in names if name and not NUMBER.match(name)]


def _trimmed(column: pl.Series, lines: pl.Series) -> pl.Series:
    """Without the blanks around a value, unless its line shows them within quotes."""
    trimmed = column.str.strip_chars_start(" ").str.strip_chars_end(" \t")
    if lines.is_empty() or trimmed.equals(column):
        return trimmed
    quoted = '"' + column.str.replace_all('"', '""') + '"'
    is_quoted = pl.lit(lines).str.contains(pl.lit(quoted), literal=True) | column.str.contains("\n")
    return column.zip_with(pl.select(is_quoted).to_series(), trimmed)


def _ends_in_totals(text: bytes) -> bool:
    start = text.rstrip(b'\n ",;\t|').rfind(b"\n") + 1
    return bool(_TOTALS.match(text, start) and not _TOTALS.search(text, 0, start))
