"""The two tests of AUC, each alone, against their stated rates of false alarms."""

from statistics import NormalDist
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.special import ndtr

from monitor.alerts import drops
from monitor.alerts.observation import AUC
from monitor.times import DAY, HOUR

PANES = np.array([1, 2, 3, 4, 6, 8, 11, 16, 22, 30])  # of half an hour, in each span


def of_auc(values):
    """As a scan's array by [span, measure, scope]."""
    return np.broadcast_to(np.reshape(values, (-1, 1, 1)), (np.size(values), AUC + 1, 1))


@pytest.mark.parametrize("auc", [0.65, 0.75, 0.9])
def test_the_auc_of_forty_positives_has_no_longer_a_tail_than_its_threshold_assumes(auc):
    gap = NormalDist().inv_cdf(auc) * np.sqrt(2)
    placements = ndtr(np.random.default_rng(0).normal(gap, 1, (100_000, 40)))
    value, usual = placements.mean(1), placements.var() / 40
    scan = SimpleNamespace(
        centre=of_auc(auc),
        value=of_auc(value),
        usual=of_auc(usual),
        jackknife=of_auc(placements.var(1, ddof=1) / 40),
    )
    z, normal = (auc - value) / np.sqrt(drops._deviance_variance(scan)[:, 0]), NormalDist().cdf(-3)
    assert 0.2 < (z > 3).mean() / normal < 1.2
    assert ((auc - value) / np.sqrt(usual) > 3).mean() / normal > 1.2  # the plain z has


@np.errstate(all="ignore")
def steps_found(residuals, wander, periods, *, paging=False):
    """The panes at which the step test warns or pages, on panes with a sampling error of 1."""
    baseline = SimpleNamespace(wander=of_auc(wander**2)[0], periods=range(periods))
    baseline.weight = of_auc(2 * periods)[0]
    scan = SimpleNamespace(
        lengths=PANES * HOUR // 2, step=HOUR // 2, period=HOUR, baseline=baseline
    )
    scan.weight, scan.usual, scan.doubt = of_auc(1.0 * PANES), of_auc(1 / PANES), of_auc(0 * PANES)
    totals, found = np.cumsum(residuals), []
    for end in range(PANES[-1], len(totals)):
        means = (totals[end] - totals[end - PANES]) / PANES
        scan.residual = of_auc(means)
        lead, warning, page = drops._step_test(scan, 1 / PANES)
        if (lead - means > (page if paging else warning)).any() and (
            not found or end > found[-1] + 8
        ):
            found.append(end)
    return found


@pytest.mark.parametrize("wander", [0, 0.5])
def test_the_step_test_keeps_within_its_rate(wander, monkeypatch):
    """It has only the shorter lengths, and so uses about half of the rate."""
    monkeypatch.setattr(drops, "USUAL_INTERVAL", 2 * DAY)
    noise, shocks = np.random.default_rng(1).normal(size=(2, 48 * 120))
    level = lfilter([0.63 * wander], [1, -0.78], shocks)  # it forgets over two hours
    assert 0.1 < len(steps_found(noise + level, wander, 168)) / 60 < 1


def test_the_step_test_finds_a_loss_that_a_low_baseline_hides():
    residuals = np.random.default_rng(2).normal(size=60) + np.where(np.arange(60) < 50, 2, -1)
    (found,) = steps_found(residuals, 1, 12)
    assert 50 <= found < 58


@pytest.mark.parametrize(("size", "pages"), [(3.75, False), (4.5, True)])
def test_a_young_baseline_does_not_page_for_a_dip_that_the_wander_may_have_made(size, pages):
    residuals = np.where(np.arange(60) < 50, 0, -size)
    assert bool(steps_found(residuals, 1, 8, paging=True)) is pages
