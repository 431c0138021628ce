"""Each method alone, against brute force or its stated rate of false alarms."""

import numpy as np
import pytest

from monitor.alerts.sequential import ExponentialHistogram, mixture_threshold, scan_threshold
from monitor.alerts.sums import Sums
from monitor.alerts.trial import Reading
from monitor.times import DAY, MINUTE
from monitor.windows.rows import OVERALL, Scope

STEP = 10 * MINUTE


def test_each_span_is_the_sum_of_its_panes_whatever_segments_they_had():
    random, recent, panes = np.random.default_rng(0), ExponentialHistogram(), []
    scopes = (OVERALL, *(Scope("d", name) for name in "abc"))
    for pane in range(300):
        present = np.append(True, random.random(3) < 0.7)
        panes.append(random.integers(1, 9, 4) * present)
        own = tuple(scope for scope, there in zip(scopes, present, strict=True) if there)
        recent.add(pane, pane + 1, Sums(own, panes[-1][present].reshape(1, 1, -1)))
    starts, sums = recent.spans(scopes)
    assert len(starts) < 25
    assert (starts[0], starts[-1]) == (299, 0)
    assert sums[:, 0, 0].tolist() == [np.sum(panes[start:], 0).tolist() for start in starts]


def alarms_a_day(interval, wander, shift=0.0, days=8, series=500):
    """Of independent series, each one's evidence being dropped when it alarms."""
    random, recent = np.random.default_rng(1), ExponentialHistogram()
    scopes = (OVERALL, *(Scope("d", str(number)) for number in range(series - 1)))
    level, spent, alarms = random.normal(0, wander, series), np.zeros(series), 0
    for end in range(STEP, days * DAY, STEP):
        # It forgets over two hours, which is a persistence of four.
        level = 0.92 * level + random.normal(0, 0.39 * wander, series)
        value = shift + level + random.normal(size=series)
        recent.add(end - STEP, end, Sums(scopes, np.array([[np.ones(series)], [value]])))
        starts, sums = recent.spans(scopes)
        lengths, (panes, totals) = (end - starts)[:, None], sums[:, :, 0].swapaxes(0, 1)
        variance = 1 / panes + wander**2 * np.minimum(1, 24 / panes)
        z = scan_threshold(lengths, STEP, 1 / panes / variance, 1, interval)
        fired = ((totals / panes > z * np.sqrt(variance)) & (starts[:, None] >= spent)).any(0)
        spent[fired], alarms = end + 6 * STEP, alarms + fired.sum()
    return alarms / series / days


@pytest.mark.parametrize("wander", [0, 0.3, 1])
def test_the_scan_raises_false_alarms_at_about_its_stated_rate(wander):
    assert 0.3 < 30 * alarms_a_day(30 * DAY, wander) < 1.1


def test_the_scan_finds_a_lasting_shift_that_no_one_pane_shows():
    assert alarms_a_day(365 * DAY, 0, shift=0.5, days=1) > 0.9


def test_an_equal_challenger_seldom_passes_the_mixture_test_however_long_it_is_watched():
    looks = np.arange(1, 2001)
    z = np.random.default_rng(2).normal(size=(1000, len(looks))).cumsum(1) / np.sqrt(looks)
    bar = [mixture_threshold(1 / np.sqrt(look), 0.5, 0.04) for look in looks]
    assert 0.015 < (z > bar).any(1).mean() < 0.045
    assert (z + 0.5 * np.sqrt(looks) > bar)[:, :100].any(1).mean() > 0.95


def test_the_ratio_test_warns_of_one_equal_challenger_in_ten_and_soon_of_a_worse_one():
    """A pane has 50 positives, and the margin is 0.0075."""
    looks = np.arange(1, 501)
    noise = np.random.default_rng(3).normal(0, 0.035, (2000, len(looks))).cumsum(1) / looks

    def warned(loss):
        reading = Reading("auc", 0, 0, noise - loss, 0, 0.035 / np.sqrt(looks), 200, 0, 0, 0)
        return reading.is_likely_worse(0.0075)

    assert 0.07 < warned(0).any(1).mean() < 0.12
    assert warned(0.02)[:, :36].any(1).mean() > 0.9
