"""Parquet."""

import os
from collections.abc import Collection, Iterator
from itertools import chain

import polars as pl

from monitor.sources.files import chunks
from monitor.sources.files.chunks import Chunk, Wanted, find_columns
from monitor.sources.files.contents import Part, unpacked

# polars otherwise panics at a zone such as +05:30. The times themselves are in UTC.
os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")


def names(part: Part, _: Collection[str] = ()) -> list[str]:
    return _scanned(part).collect_schema().names()


def read(part: Part, wanted: Wanted) -> Iterator[Chunk]:
    places = find_columns(wanted.columns, (table := _scanned(part)).collect_schema().names())
    table = table.select([pl.nth(at).alias(name) for name, at in places.items()] or pl.first())
    first = table.head(size := chunks.CHUNK_ROWS).collect()
    rows, done = table.select(pl.len()).collect().item() if len(first) == size else len(first), 0
    # Batches are read far ahead, which is wasted on a caller who only looks at the first.
    rest = table.slice(size).collect_batches(chunk_size=size, lazy=True) if rows > size else ()
    for piece in chain([first], rest):
        yield Chunk.of_rows(piece, done + 1, (done := done + piece.height) / max(rows, 1))


def _scanned(part: Part) -> pl.LazyFrame:
    """Parquet is read from its end, so a file that is compressed once more is unpacked whole."""
    with unpacked(part.path) as (contents, file):
        source = part.path if contents is file else contents.read()
    return pl.scan_parquet(source, glob=False, hive_partitioning=False)
