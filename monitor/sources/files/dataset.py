"""Files, patterns and folders, read as one table."""

import atexit
import codecs
import glob
import logging
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from urllib.parse import unquote

import numpy as np
import polars as pl
from polars.exceptions import PanicException, PolarsError

from monitor.columns.text import Coded
from monitor.errors import UserError
from monitor.sources.files import chunks, delimited, json_files, parquet
from monitor.sources.files.chunks import Chunk, Wanted, find_column, require_column
from monitor.sources.files.contents import Part, opened, unpacked
from monitor.sources.files.totals import without_totals

log = logging.getLogger(__name__)

_READERS = {".csv": delimited, ".tsv": delimited, ".parquet": parquet, ".pq": parquet}
_READERS |= dict.fromkeys((".jsonl", ".ndjson", ".json"), json_files)
_SAMPLED_FILES, _JOINED_FILES = 32, 200
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


class Dataset:
    """A `Source`. Columns are matched by name, and one that a file lacks is empty in its rows."""

    def __init__(
        self,
        given: Sequence[str | os.PathLike[str]],
        encoding: str | None = None,
        columns: Sequence[str] = (),
        positive: Sequence[str] = (),
    ) -> None:
        words = [os.fspath(one) for one in given]
        self.name = words[0] + (f" and {len(words) - 1:,} more" if words[1:] else "")
        try:
            encoding = codecs.lookup(encoding or "utf-8").name
            "a".encode(encoding)  # `hex` is a codec too
        except LookupError:
            raise UserError(f"{encoding!r} is no encoding; examples are cp1252 and gbk") from None
        paths = {path.resolve(): name for word in words for path, name in _expanded(word)}
        self.parts = [
            Part(path, of, _size(path, of), encoding, columns, _partition(of))
            for path, of in paths.items()
        ]
        self.paths: Sequence[Path] = list(paths)
        self.positive, self.size = positive, sum(part.size for part in self.parts)
        # Columns that only some files have mostly come or go at one time.
        filled = [part for part in self.parts if part.size] or self.parts
        self._sampled = [*filled[:-1][:: len(filled) // _SAMPLED_FILES + 1], filled[-1]]
        self._names: dict[frozenset[str], list[str]] = {}
        self._reported: set[str] = set()
        self.fixed_columns = all(_reader(part) is not json_files for part in self._sampled)

    def names(self, wanted: Collection[str] = ()) -> list[str]:
        if (key := frozenset(wanted)) in self._names:
            return self._names[key]
        found: list[str] = []
        for part in self._sampled:
            with _explained(part.name):
                own = _reader(part).names(part, wanted)
            known = set(map(chunks.folded, found))
            found += [name for name in own if chunks.folded(name) not in known]
            found += [name for name in part.partition if find_column(name, found) is None]
        return self._names.setdefault(key, found)

    def documents(self, most: int) -> list[dict[str, object]]:
        """The first records, with all of their fields."""
        part = max(self._sampled, key=lambda part: part.size)
        if _reader(part) is json_files:
            with _explained(part.name):
                return [{**part.partition, **one} for one in json_files.documents(part, most)]
        first = next(self.chunks(Wanted(dict.fromkeys(self.names(), pl.String()))), None)
        return first.table.head(most).to_dicts() if first else []

    def chunks(self, wanted: Wanted) -> Iterator[Chunk]:
        """Memory does not grow with the files. Small ones share a chunk."""
        present = self.names(wanted.columns) if self.fixed_columns else []
        with _explained(self.name):
            for name in wanted.columns if self.fixed_columns else ():
                if not present:
                    raise UserError("is empty")
                require_column(name, present)
        small: list[Chunk] = []
        for chunk in self._of_each_part(wanted):
            if small and (chunk.table.schema, chunk.typed) != (
                small[0].table.schema,
                small[0].typed,
            ):
                yield _joined(small)
            small.append(chunk)
            rows = sum(len(one.lines) for one in small)
            if not self.parts[1:] or len(small) == _JOINED_FILES or 8 * rows > chunks.CHUNK_ROWS:
                yield _joined(small)
        if small:
            yield _joined(small)

    def _of_each_part(self, wanted: Wanted) -> Iterator[Chunk]:
        done = 0
        for part in self.parts:
            with _explained(part.name):
                read = _reader(part).read(part, wanted) if part.size else iter(())
                for chunk in without_totals(read, wanted) if wanted.label else read:
                    table = [self._column(name, chunk.table, part) for name in wanted.columns]
                    where = f"{part.name}, " if self.parts[1:] else ""
                    units = Coded(chunk.units.codes, (where + chunk.units.names[0],))
                    share = (done + chunk.done * part.size) / self.size
                    yield replace(chunk, table=pl.DataFrame(table), units=units, done=share)
            done += part.size

    def _column(self, name: str, table: pl.DataFrame, part: Part) -> pl.Series:
        if name in table.columns:
            return table[name]
        at = find_column(name, list(part.partition))
        if at is None and name not in self._reported:
            log.warning("%s: no column %r, so its rows have no value there", part.name, name)
            self._reported.add(name)
        value = None if at is None else list(part.partition.values())[at]
        return pl.Series(name, [value], pl.String).new_from_index(0, table.height)


def _joined(small: list[Chunk]) -> Chunk:
    """Empties the list."""
    parts, small[:] = small[:], []
    return replace(
        parts[-1],
        table=pl.concat([one.table for one in parts], rechunk=len(parts) > 1),
        reasons=np.concatenate([one.reasons for one in parts]),
        lines=np.concatenate([one.lines for one in parts]),
        units=Coded.concat([one.units for one in parts]),
    )


def _expanded(word: str) -> Iterable[tuple[Path, str]]:
    """Each file and its name, in the order of the numbers in the names."""
    path = Path(word)
    with _explained(word):
        if word == "-" or path.is_fifo() or path.is_char_device():
            return [(_spooled(word), "standard input" if word == "-" else word)]
        if path.is_file():
            return [(path, word)]
        matches = [word] if path.exists() else glob.glob(word, recursive=True)  # noqa: PTH207
        found = [file for match in matches for file in _files_in(Path(match), path.parts)]
        if not found:
            raise UserError("holds no file" if matches else "No such file or directory")
    found.sort(key=lambda one: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(one)))
    return [(one, str(one)) for one in found]


def _files_in(path: Path, named: Collection[str]) -> Iterator[Path]:
    """Without `_SUCCESS`, `_temporary`, checksums and the like, unless the user `named` them."""
    if path.name in ("_delta_log", ".hoodie"):
        raise UserError("is a Delta or Hudi table, whose folder keeps old rows; export it first")
    if any(step[0] in "._" and "=" not in step and step not in named for step in path.parts):
        return
    if not path.is_dir():
        yield path
    for inner in path.iterdir() if path.is_dir() else ():
        yield from _files_in(inner, named)


def _size(path: Path, name: str) -> int:
    with _explained(name):
        return path.stat().st_size


def _partition(name: str) -> dict[str, str | None]:
    """Folders such as `day=2026-01-05` give columns."""
    pairs = (unquote(folder).partition("=") for folder in Path(name).parent.parts if "=" in folder)
    return {key: None if value == _HIVE_NULL else value for key, _, value in pairs}


def _spooled(word: str) -> Path:
    """A pipe can be read only once, and a file is read several times."""
    with (
        tempfile.NamedTemporaryFile(prefix="aucmon-", delete=False) as copy,
        nullcontext(sys.stdin.buffer) if word == "-" else Path(word).open("rb") as pipe,
    ):
        atexit.register(os.unlink, copy.name)
        shutil.copyfileobj(pipe, copy)
    return Path(copy.name)


def _reader(part: Part) -> ModuleType:
    """By the suffix, and failing that by the first bytes."""
    suffix = Path(re.sub(r"\.(gz|zstd?)$", "", part.name.lower())).suffix
    if suffix in _READERS:
        return _READERS[suffix]
    with _explained(part.name), unpacked(part.path) as (contents, _), opened(part) as (text, _):
        if contents.read(4) == b"PAR1":
            return parquet
        return json_files if re.match(r"\ufeff?\s*(\[\s*)?\{", text.read(1000)) else delimited


@contextmanager
def _explained(name: str) -> Iterator[None]:
    """Whatever goes wrong becomes one line that starts with the name."""
    try:
        yield
    except (OSError, UnicodeError, UserError, PolarsError, PanicException) as error:
        problem = getattr(error, "strerror", None) or str(error).splitlines()[0]
        raise UserError(f"{name}: {problem.removeprefix(f'{name}: ')}") from None
