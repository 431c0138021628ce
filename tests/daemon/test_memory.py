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


@pytest.mark.parametrize(
    ("gib", "new", "held", "wanted"),
    [
        (16, 50_000_000, 3_000_000, False),  # a backlog passes through a small window
        (16, 400_000, 18_000_000, False),
        (16, 600_000, 18_000_000, True),
        (1, 480_000, 480_000, True),
    ],
)
def test_a_checkpoint_starts_early_only_if_the_rows_would_stay(gib, new, held, wanted):
    assert Budget(gib * GIB).wants_a_checkpoint(new, held) == wanted
