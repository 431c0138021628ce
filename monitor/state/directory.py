"""The state directory: one writer, blocks written once, and manifests replaced atomically."""

import fcntl
import itertools
import logging
import os
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from crc32c import crc32c

from monitor.blocks import Block
from monitor.errors import UserError
from monitor.state import codec, format1
from monitor.state.folder import BlockFolder, Damaged, read_whole, sync, write_durably
from monitor.state.migrations import FORMAT, FORMATS, migrated
from monitor.state.salvage import DROPPED, pruned
from monitor.state.saved import SCHEMA, Saved
from monitor.times import format_time, now_ms

log = logging.getLogger(__name__)

RESET_HINT = "--reset-state sets the state aside and starts afresh"
_KEPT_MANIFESTS = 2
_MANIFEST = re.compile(r"manifest-(\d+)")
_BLOCK = re.compile(r"\d+-\d+")

CheckBlocks = Callable[[BlockFolder, Mapping[str, int]], dict[str, str]]


class _Header(msgspec.Struct):
    """A manifest's first line, in JSON. Every format starts with this.

    The checksum is seeded with the format, so that damage cannot pass for a later version.
    """

    format: int
    crc32c: int


class _Body(msgspec.Struct, forbid_unknown_fields=True):
    checksums: dict[str, int]
    state: bytes


@dataclass
class Checkpoint:
    """State as it was at one moment. Writing it touches nothing that the engines change."""

    number: int
    state: bytes
    blocks: dict[str, Block[Any]]


class StateDirectory:
    """The two newest manifests are kept, with the blocks that either of them names."""

    def __init__(self, path: Path) -> None:
        self.path, self._blocks = path, path / "blocks"
        self.folder = BlockFolder(self._blocks)
        self._manifests: dict[int, set[str]] = {}
        self.bytes = 0
        try:
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._blocks.mkdir(mode=0o700, exist_ok=True)
            self._lock = (path / "lock").open("w")
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(f"{path}: another aucmon is using this state directory") from None
        except OSError as error:
            raise UserError(f"state.directory: cannot write to {path}: {error.strerror}") from None
        self._number = max(self._numbers(), default=0)

    def close(self) -> None:
        self._lock.close()

    @property
    def has_state(self) -> bool:
        return bool(self._numbers())

    def set_aside(self) -> Path:
        """Move the state into a folder of its own, from which it can be moved back."""
        with self._new_folder() as aside:
            for number in self._numbers():
                self._manifest(number).rename(aside / self._manifest(number).name)
            self._blocks.rename(aside / "blocks")
            self._blocks.mkdir(mode=0o700)
        return aside

    def copy_aside(self) -> Path:
        """Like `set_aside`, but the state stays in use too. Hard links make it take no room."""
        with self._new_folder() as aside:
            (aside / "blocks").mkdir()
            for path in *self._blocks.iterdir(), *map(self._manifest, self._numbers()):
                (aside / path.relative_to(self.path)).hardlink_to(path)
        return aside

    def move_into(self, empty: "StateDirectory") -> None:
        """Move the newest checkpoint. The manifest goes last, so a partial move is never read."""
        newest = max(self._manifests)
        for name in self._manifests[newest]:
            (self._blocks / name).replace(empty._blocks / name)
        sync(empty._blocks)
        self._manifest(newest).replace(empty._manifest(newest))
        sync(empty.path)

    @contextmanager
    def _new_folder(self) -> Iterator[Path]:
        stamp = format_time(now_ms()).replace(":", "")
        try:
            yield Path(tempfile.mkdtemp(prefix=f"set-aside-{stamp}-", dir=self.path))
        except OSError as error:
            raise UserError(f"{self.path}: cannot set the state aside: {error.strerror}") from None

    def read(self, check: CheckBlocks = BlockFolder.check) -> Saved | None:
        """The newest undamaged checkpoint. If all are damaged, the intact parts of the newest.

        Blocks of events stay on disk until needed. Those in `folder.damaged` must not be read.
        """
        problems: list[str] = []
        for salvage, number in itertools.product((False, True), reversed(self._numbers())):
            try:
                state = self._read(number, check, salvage=salvage)
            except Damaged as problem:
                problems.append(str(problem))
                continue
            if problems:
                then = (
                    "keeping what is whole" if salvage else "going back to the checkpoint before it"
                )
                log.warning("%s; %s", problems[0], then)
            return state
        if problems:
            raise UserError(f"{problems[0]}, and no older checkpoint is whole; {RESET_HINT}")
        return None

    def freeze(self, state: Saved) -> Checkpoint:
        """Step 1: encode all but the blocks. It is the only step that holds up the engines."""
        self._number += 1
        names = (f"{self._number}-{number}" for number in itertools.count())
        return Checkpoint(self._number, *codec.encode_with_blocks(SCHEMA.dump(state), names))

    def write(self, checkpoint: Checkpoint) -> None:
        """Raises OSError if the disk fails, leaving the last good checkpoint as it was."""
        try:
            new = self.folder.write(checkpoint.blocks)  # step 2
            self._write_manifest(checkpoint)
            self.folder.release(new)
            self.folder.in_use = set()
        finally:
            self._remove_unused()  # step 5, or to give room back to a disk that may be full

    def stash(self, checkpoint: Checkpoint) -> None:
        """Write the blocks to free their memory, but no manifest: the state is amid a pane."""
        self.folder.release(self.folder.write(checkpoint.blocks))

    def _write_manifest(self, checkpoint: Checkpoint) -> None:
        checksums = {name: self.folder.checksums[name] for name in checkpoint.blocks}
        body = msgspec.msgpack.encode(_Body(checksums, checkpoint.state))
        draft = self.path / "manifest-draft"
        header = msgspec.json.encode(_Header(FORMAT, crc32c(body, FORMAT)))
        write_durably(draft, header + b"\n" + body)  # step 3
        draft.replace(self._manifest(checkpoint.number))  # step 4: now it counts
        sync(self.path)
        self._manifests[checkpoint.number] = set(checksums)
        for number in sorted(self._manifests)[:-_KEPT_MANIFESTS]:
            del self._manifests[number]

    def _remove_unused(self) -> None:
        (self.path / "manifest-draft").unlink(missing_ok=True)
        for number in set(self._numbers()) - self._manifests.keys():
            self._manifest(number).unlink()
        used, sizes = self.folder.in_use.union(*self._manifests.values()), {}
        for entry in os.scandir(self._blocks):
            if entry.name in used:
                sizes[entry.inode()] = entry.stat().st_size
            elif _BLOCK.fullmatch(entry.name):
                Path(entry).unlink()
        self.folder.keep_only(used)
        self.bytes = sum(sizes.values())

    def _read(self, number: int, check: CheckBlocks, *, salvage: bool) -> Saved:
        path = self._manifest(number)
        opened: dict[str, Block[Any]] = {}
        line, _, data = bytes(read_whole(path)).partition(b"\n")

        def open_block(name: str, kind: Any) -> Block[Any]:
            if name in self.folder.damaged and kind is not format1.Events:
                return DROPPED
            if name not in opened:
                opened[name] = self.folder.open(name, kind)
            return opened[name]

        try:
            header = msgspec.json.decode(line, type=_Header)
            if header.crc32c != crc32c(data, header.format):
                raise Damaged(f"{path} fails its checksum")
            if header.format > FORMAT:
                raise UserError(
                    f"{path} is from a later aucmon, in format {header.format}; {RESET_HINT}"
                )
            body = msgspec.msgpack.decode(data, type=_Body)
            if (damaged := check(self.folder, body.checksums)) and not salvage:
                raise Damaged(min(damaged.values()))
            self.folder.damaged = set(damaged)
            self.folder.checksums, self.folder.in_use = body.checksums, set()
            stored = codec.decode(body.state, FORMATS[header.format], open_block)
            state: Saved = SCHEMA.load(migrated(pruned(stored) if damaged else stored))
        except msgspec.MsgspecError as error:
            raise Damaged(f"{path} is damaged: {error}") from None
        self._manifests = {number: set(body.checksums)}
        return state

    def _numbers(self) -> list[int]:
        found = (_MANIFEST.fullmatch(entry.name) for entry in self.path.iterdir())
        return sorted(int(match[1]) for match in found if match)

    def _manifest(self, number: int) -> Path:
        return self.path / f"manifest-{number:09d}"
