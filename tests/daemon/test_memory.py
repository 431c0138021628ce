import pytest

from monitor.daemon.memory import Budget

GIB = 1 << 30


@pytest.mark.parametrize(
    ("gib", "cores", "threads"), [(1, 1, 1), (1, 16, 2), (4, 16, 4), (64, 16, 16), (64, 2, 2)]
)
def test_every_core_decodes_as_far_as_the_memory_limit_has_room(gib, cores, threads):
    assert Budget(gib * GIB, cores).decoding_threads == threads


def test_the_buffers_of_further_threads_are_kept_from_the_windows():
    two, eight = Budget(8 * GIB, 2), Budget(8 * GIB, 8)
    assert two.for_windows - eight.for_windows == pytest.approx(0.6 * 6 * GIB / 8)
