import numpy as np
import pytest

from monitor.windows.merge import keep_newest, merge_from_the_top, score_order
from monitor.windows.rows import ROW


def sorted_rows(rng, count, columns, first_user=0):
    rows = np.zeros(count, ROW)
    rows["score"] = np.sort(rng.integers(-5, 5, count))
    rows["user"] = first_user + np.arange(count)
    return rows, side_of(rows, columns)


def side_of(rows, columns):
    return np.outer(rows["user"], np.arange(1.0, columns + 1))


@pytest.mark.parametrize("columns", [0, 2])
@pytest.mark.parametrize(("old", "new"), [(0, 0), (0, 9), (9, 0), (1, 50), (50, 1), (80, 70)])
def test_a_merge_is_a_stable_sort_of_both(old, new, columns):
    rng = np.random.default_rng(old)
    (rows, _), (added, added_side) = sorted_rows(rng, old, 0), sorted_rows(rng, new, columns, 1000)
    both = np.concatenate([rows, added], dtype=ROW)
    expected = both[np.argsort(both["score"], kind="stable")]
    both[old:] = 0
    side = side_of(both, columns)
    merge_from_the_top(both, side, added, added_side)
    assert both.tolist() == expected.tolist()
    assert (side == side_of(expected, columns)).all()


@pytest.mark.parametrize("newest", [2, -3, 65_535, 65_537, 2**33 + 1])
@pytest.mark.parametrize("panes", [0, 1, 4, 8])
@pytest.mark.parametrize("in_place", [False, True])
def test_only_the_newest_panes_are_kept_wherever_their_numbers_wrap(newest, panes, in_place):
    rng = np.random.default_rng(panes)
    (rows, side), ages = sorted_rows(rng, 100, 2), rng.integers(8, size=100)
    rows["pane"] = (newest - ages) % 65_536
    expected = rows[ages < panes]
    kept, kept_side = (rows, side) if in_place else sorted_rows(rng, len(expected), 2)
    count = keep_newest(rows, side, newest, panes, kept, kept_side)
    assert kept[:count].tolist() == expected.tolist()
    assert (kept_side[:count] == side_of(expected, 2)).all()


SCORES = {
    "doubles": lambda rng, count: rng.normal(size=count),
    "singles": lambda rng, count: rng.normal(size=count).astype(np.float32).astype(np.float64),
    "the last bits differ": lambda rng, count: rng.integers(-99, 99, count) * 2.0**-52 - 1,
    "extremes": lambda rng, count: rng.choice([0.0, -0.0, 5e-324, -5e-324, 1e308, -1e308], count),
}


@pytest.mark.parametrize("make", SCORES.values(), ids=SCORES)
@pytest.mark.parametrize("count", [0, 1, 2, 255, 256, 5000])
def test_the_order_of_scores_sorts_them(make, count):
    scores = make(np.random.default_rng(count), count)
    order = score_order(scores)
    assert sorted(order) == list(range(count))
    assert scores[order].tolist() == sorted(scores)
