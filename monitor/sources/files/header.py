"""Where a CSV file's table starts, and what separates its fields.

Sniffers do not know which columns are wanted, and may take a title for the header.
"""

import csv
import re
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from itertools import product
from statistics import mode
from typing import NamedTuple

from monitor.errors import UserError
from monitor.sources.files.chunks import folded
from monitor.sources.files.contents import Part, read_blocks

NUMBER = re.compile(r'[ "]*[-+]?[.,]?[0-9]')  # or a date
_MAX_TITLE_LINES, _MAX_HEADER_LINES, _SAMPLED_LINES = 50, 5, 500


class Header(NamedTuple):
    """`lines` counts those up to the first row. Most rows of the `sample` have `width` fields."""

    separator: str
    names: list[str]
    lines: int
    sample: list[list[str]]
    width: int
    named_width: int  # spreadsheets leave empty columns at the end

    def fits(self, fields: list[str]) -> bool:
        most, beyond = max(len(self.names), self.width), fields[len(self.names) :]
        return self.named_width <= len(fields) <= most and not any(map(str.strip, beyond))

    def is_row(self, fields: list[str]) -> bool:
        return self.fits(fields) and any(map(NUMBER.match, fields))

    def likelihood(self) -> tuple[bool, bool, bool, int, int]:
        fits = max(2, self.named_width) <= self.width <= len(self.names) + 1
        words = sum(name[:1].isalpha() or name[:1] == "_" for name in set(self.names))
        return len(self.names) > 1, fits, self.separator != " ", words, -self.lines


def find_header(part: Part, wanted: Collection[str]) -> Header | None:
    """The line with the most `wanted` names; of those, the first that is most like a header."""
    block = next((one for one in read_blocks(part, 1 << 20) if one.text.strip()), None)
    if not block:
        return None
    lines, keys, found = block.lines[:_SAMPLED_LINES], set(map(folded, wanted)), []
    rows = cache(lambda separator: [_record([line], separator)[0] for line in lines])
    separators = [one for one in ",;\t| " if any(one in line for line in lines)] or [","]
    for at, separator in product(range(1 if part.columns else _MAX_TITLE_LINES), separators):
        names, length = _record(lines[at : at + _MAX_HEADER_LINES], separator)
        names, end = (list(part.columns), 0) if part.columns else (names, at + length)
        if named := [place for place, name in enumerate(names) if name]:
            sample = list(filter(any, rows(separator)[end:]))
            width = mode(map(len, sample or [[]]))
            header = Header(separator, names, end, sample, width, named[-1] + 1)
            hits = len(keys.intersection(map(folded, names)))
            # A line that names columns and has a row below it is no title, whatever comes later.
            is_sure = hits > 1 and separator != " " and not part.columns
            if is_sure and any(map(header.is_row, sample[:1])):
                return header
            found.append((hits, header.likelihood(), header))
    if not found:
        raise UserError(f"has no header in its first {_MAX_TITLE_LINES} lines")
    return max(found, key=lambda one: one[:2])[2]


def _record(lines: list[str], separator: str) -> tuple[list[str], int]:
    """The fields of the first record, and how many lines it takes."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    with suppress(csv.Error):
        return list(map(str.strip, next(reader, []))), reader.line_num
    return [], 1
