from pathlib import Path

import numpy as np
import pytest

from monitor.blocks import Block
from monitor.state import folder as module
from monitor.state.codec import schema_of
from monitor.state.folder import BlockFolder


def write(folder, **fills):
    blocks = {name: Block(np.full(100_000, fill)) for name, fill in fills.items()}
    for block in blocks.values():
        block.schema = schema_of(np.ndarray, np.ndarray)
    folder.write(blocks)


def contents(folder):
    return {name: set(folder.open(name, np.ndarray).value) for name in folder.checksums}


def refuse(*_):
    raise PermissionError


@pytest.mark.parametrize(("can_link", "files"), [(True, 2), (False, 4)])
def test_equal_blocks_share_a_file_where_the_disk_allows(tmp_path, monkeypatch, can_link, files):
    if not can_link:
        monkeypatch.setattr(Path, "hardlink_to", refuse)
    write(folder := BlockFolder(tmp_path), a=1, b=1, c=2)
    write(folder, d=2)
    assert len({path.stat().st_ino for path in tmp_path.iterdir()}) == files
    assert contents(folder) == {"a": {1}, "b": {1}, "c": {2}, "d": {2}}


def test_a_name_that_is_used_again_after_a_crash_leaves_its_twin_whole(tmp_path):
    write(folder := BlockFolder(tmp_path), a=1, b=1)
    folder.keep_only(["a"])
    write(folder, b=2)
    assert contents(folder) == {"a": {1}, "b": {2}}


def test_blocks_that_only_have_the_same_checksum_stay_apart(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "crc32c", lambda *_: 7)
    write(folder := BlockFolder(tmp_path), a=1, b=2)
    assert contents(folder) == {"a": {1}, "b": {2}}
