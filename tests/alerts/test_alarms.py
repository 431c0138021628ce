from types import SimpleNamespace

import numpy as np
import pytest

from monitor.alerts import alarms
from monitor.alerts.kinds import Finding, Kind
from monitor.config.alerts import AlertSettings
from monitor.windows.rows import OVERALL

LENGTHS = np.unique(np.geomspace(1, 1000, 24).astype(int))


def episodes(drops):
    """When an alarm began and ended, on panes whose drops have a standard error of 1."""
    held, totals, changes = alarms.Alarms(), np.cumsum([0, *drops]), []
    for end in range(1, len(totals)):
        lengths = LENGTHS[np.less_equal(LENGTHS, end)]
        weight = lengths[:, None].astype(float)
        scan = SimpleNamespace(scopes=(OVERALL,), step=1, end=end, lengths=lengths)
        scan.starts, scan.weight, scan.share = end - lengths, weight[:, None], weight / weight
        scan.centre, scan.covering = scan.weight * 0, lambda *_: 0
        drop, error = (totals[end] - totals[scan.starts, None]) / weight, weight**-0.5
        found = Finding(Kind.AUC_DROP, OVERALL, 0, 0, 0, "")
        words, vetoed = (lambda *_, found=found: found), (lambda *_: False)
        test = alarms.Test(Kind.AUC_DROP, 0, drop, error, 0.1, 4.5 * error, words, vetoed)
        held.follow(test, scan, AlertSettings(), 1)
        changes += [end] * (bool(held) != len(changes) % 2)
    return changes


@pytest.mark.parametrize("seed", range(4))
def test_a_faint_drop_is_one_episode_however_lucky_some_panes_are_and_ends_with_it(seed):
    drops = np.random.default_rng(seed).normal(size=1300) + 0.4 * (np.arange(1300) < 1000)
    began, ended = episodes(drops)
    assert began < 300 and 1000 < ended < 1250
