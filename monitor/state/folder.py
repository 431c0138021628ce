"""The folder of blocks, each a file that is written once."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial, reduce
from pathlib import Path
from typing import Any

import numpy as np
from crc32c import crc32c
from msgspec import MsgspecError

from monitor.blocks import Block
from monitor.errors import UserError
from monitor.state import codec
from monitor.threads import threaded_map

_CACHED_BYTES = 1 << 18
_WORTH_SHARING = 1 << 16  # bytes. Smaller blocks of one monitor are often equal by chance.


class Damaged(UserError):
    pass


class BlockFolder:
    """`checksums` are by name, of the blocks that are known to be in it.

    Those `in_use` may have left memory, so they must stay even while no manifest names them.
    Those `damaged` were found so when the state was read.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.checksums: dict[str, int] = {}
        self.in_use: set[str] = set()
        self.damaged: set[str] = set()

    def open(self, name: str, kind: Any) -> Block[Any]:
        """Its value, of the stored type `kind`, is read when it is needed."""
        block: Block[Any] = Block(None)
        block.name, block.load = name, partial(self._load, name, self.checksums[name], kind)
        return block

    def write(self, blocks: Mapping[str, Block[Any]]) -> dict[str, Block[Any]]:
        """Writes those that are not stored yet, and returns them."""
        new = {name: block for name, block in blocks.items() if not block.load}
        known = {checksum: name for name, checksum in self.checksums.items()}
        for name, block in new.items():
            data, path = codec.encode(block.schema.dump(block.value)), self.path / name
            twin = known.setdefault(checksum := crc32c(data), name)
            path.unlink(missing_ok=True)  # what a failed checkpoint left may be a link
            if twin == name or not _linked(path, self.path / twin, data):
                write_durably(path, data)
            self.checksums[name] = checksum
        sync(self.path)
        return new

    def release(self, written: Mapping[str, Block[Any]]) -> None:
        """From now on these count as stored, and those that are `OnDisk` leave memory."""
        for name, block in written.items():
            block.load = partial(self._load_live, name, self.checksums[name], block.schema)
            if block.schema.on_disk:
                block.release()
        self.in_use |= written.keys()

    def adopt(self, checksums: Mapping[str, int]) -> None:
        """Blocks that another process has written and released."""
        self.checksums |= checksums
        self.in_use |= checksums.keys()

    def keep_only(self, names: Collection[str]) -> None:
        """Forget the other blocks. Their files stay."""
        self.checksums = {name: self.checksums[name] for name in names}
        self.in_use &= self.checksums.keys()

    def check(self, checksums: Mapping[str, int]) -> dict[str, str]:
        """What is wrong with each of these blocks that is not whole."""

        def problem_with(name: str) -> str | None:
            try:
                self._verify(name, checksums[name], _pieces(self.path / name, _CACHED_BYTES))
            except Damaged as problem:
                return str(problem)
            return None

        found = zip(checksums, threaded_map(problem_with, checksums), strict=True)
        return {name: problem for name, problem in found if problem}

    def _verify(self, name: str, checksum: int, pieces: Iterable[memoryview]) -> None:
        if reduce(lambda so_far, piece: crc32c(piece, so_far), pieces, 0) != checksum:
            raise Damaged(f"{self.path / name} fails its checksum")

    def _load(self, name: str, checksum: int, kind: Any) -> Any:
        self._verify(name, checksum, [data := read_whole(self.path / name)])
        try:
            return codec.decode(data, kind)
        except MsgspecError as error:
            raise Damaged(f"{self.path / name} is damaged: {error}") from None

    def _load_live(self, name: str, checksum: int, schema: codec.Schema) -> Any:
        return schema.load(self._load(name, checksum, schema.stored))


def _linked(path: Path, twin: Path, data: bytes) -> bool:
    """Monitors of the same rows make the same blocks, which then share a file if they can."""
    with suppress(OSError):
        if len(data) >= _WORTH_SHARING and twin.read_bytes() == data:
            path.hardlink_to(twin)
            return True
    return False


def read_whole(path: Path) -> memoryview:
    return next(_pieces(path), memoryview(b""))


def _pieces(path: Path, size: int | None = None) -> Iterator[memoryview]:
    """Each overwrites the one before. NumPy asks for huge pages, which are cheap to fault in."""
    try:
        with path.open("rb") as file:
            buffer = np.empty(size or os.fstat(file.fileno()).st_size, np.uint8).data
            while count := file.readinto(buffer):
                yield buffer[:count]
    except OSError as error:
        raise Damaged(f"{path} cannot be read: {error.strerror}") from None


def write_durably(path: Path, data: bytes) -> None:
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def sync(directory: Path) -> None:
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
