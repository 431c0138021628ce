from copy import deepcopy

import numpy as np
import pytest

from monitor.backend import LocalBackend
from monitor.windows.growing import Growing


@pytest.mark.parametrize("line", [(), (0,), (3,)])
def test_entries_are_kept_as_it_grows_and_shrinks(line):
    grown, expected = Growing(np.int64, *line), np.empty((0, *line), np.int64)
    rng = np.random.default_rng(0)
    for length in 5, 11, 0, 300_000, 700_001, 650_000, 1_500_000, 1_000_000, 1_400_000, 600_000, 9:
        grown.resize(length)
        new = rng.integers(1, 99, (max(0, length - len(expected)), *line))
        grown.array[len(expected) :] = new
        expected = np.concatenate([expected[:length], new])
        assert np.array_equal(grown.array, expected)


def test_memory_is_given_back_as_it_shrinks():
    grown = Growing(np.uint8)
    grown.resize(64 << 20)
    grown.array[:] = 1
    before = LocalBackend().resident_bytes()
    grown.resize(33 << 20)
    assert before - LocalBackend().resident_bytes() > 20 << 20


@pytest.mark.parametrize("length", [10, 5 << 20])
def test_a_deep_copy_keeps_what_is_written_to_it(length):
    grown = Growing(np.uint8)
    grown.resize(length)
    copy = deepcopy(grown)
    copy.array[:] = 7
    copy.resize(length - 1)
    assert (copy.array == 7).all()
