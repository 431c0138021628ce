"""Making sure that a reader's node has the file that the driver was given."""

import socket
from dataclasses import dataclass
from pathlib import Path
from zlib import crc32

from monitor.errors import UserError, explained
from monitor.sources.files.chunks import Source

_COMPARED_BYTES = 1 << 16


@dataclass(frozen=True)
class Original:
    """The size of each of the driver's files, and a checksum of its end. A file may still grow."""

    source: Source
    sizes: list[int]
    checksums: list[int]

    @classmethod
    def of(cls, source: Source) -> "Original":
        with explained(source.name):
            sizes = [path.stat().st_size for path in source.paths]
            return cls(source, sizes, list(map(_checksum, source.paths, sizes)))

    def here(self) -> Source:
        """The source, on a worker. Raises UserError if its files differ from the driver's."""
        for path, size, checksum in zip(self.source.paths, self.sizes, self.checksums, strict=True):
            place = f"{path}, on the node {socket.gethostname()}"
            with explained(place):
                if _checksum(path, size) != checksum:
                    raise UserError(
                        f"{place}: differs from the driver's; every node needs the same"
                    )
        return self.source


def _checksum(path: Path, size: int) -> int:
    with path.open("rb") as file:
        start = file.seek(max(0, size - _COMPARED_BYTES))
        return crc32(file.read(size - start))
