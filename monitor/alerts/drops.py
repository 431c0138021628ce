"""How far a ranking measure must fall to warn, and how far to page."""

from collections.abc import Mapping

import numpy as np

from monitor.alerts.baseline import PERSISTENCE
from monitor.alerts.kinds import Kind, Size
from monitor.alerts.observation import AUC, GAUC, GROUPS, KEYS
from monitor.alerts.scan import Scan
from monitor.alerts.sequential import USUAL_INTERVAL, mixture_threshold, scan_threshold
from monitor.columns.compiled import Flags, Floats
from monitor.config.alerts import Rule
from monitor.times import DAY
from monitor.windows.rows import ALL_TRAFFIC, Scope

DROPS = {Kind.AUC_DROP: AUC, Kind.GAUC_DROP: GAUC, Kind.NDCG_DROP: KEYS.index("ndcg")}

_LARGE_LOSS, _LEAST_LARGE_LOSS = 0.06, 0.003  # a share, which at an AUC of 0.75 is 0.015; points
_SMALL_LOSS, _MOST_SMALL_LOSS = 1 / 3, 0.004  # of a large one; points, so that 0.005 always counts
_LEAST_ROOM, _LEAST_SKILL = 0.1, 0.05  # or a model without skill would alert on any change
_LARGE_SEGMENT, _LARGE_NEWCOMER = 0.045, 1 / 3  # shares of the rows; the first rounds to 5%
_FALSE_AFTER_SCORES = 0.025  # the chance that a harmless change in the scores is called a drop
# Mean times between false alarms. Chance looks like a collapse only in the shortest fifth of the
# lengths, so there each length gets five times its share.
_PAGE_INTERVAL, _COLLAPSE_INTERVAL, _COLLAPSE_SHARE = 10 * USUAL_INTERVAL, 30 * DAY, 5
_BEFORE_A_STEP, _MATURE = 6, 48  # periods


def skill(measure: int, centre: Floats) -> Floats:
    """How far a measure is above that of a random order, which for NDCG is not known."""
    return centre / 2 if KEYS[measure] == "ndcg" else np.abs(centre - 0.5)


def large_loss(measure: int, centre: Floats) -> Floats:
    """A share of what the model gets wrong, or for a weak one of what it gets right."""
    room = np.minimum(1 - centre, np.maximum(2 * skill(measure, centre), _LEAST_ROOM))
    return np.maximum(_LARGE_LOSS * room, _LEAST_LARGE_LOSS)


def small_loss(auc: Floats) -> Floats:
    return np.minimum(_SMALL_LOSS * large_loss(AUC, auc), _MOST_SMALL_LOSS)


def bars_for(
    measure: int, rule: Rule, scan: Scan, onsets: Mapping[Scope, int]
) -> tuple[Floats, Floats, Floats]:
    """By [span, scope], in points of the measure: the least drop that matters, the least that is
    sure, and the least that may page. `onsets` are when the model was seen to break.
    """
    centre, usual = scan.centre[:, measure], scan.sampling[:, measure] ** 2
    sampling = _deviance_variance(scan) if measure == AUC else usual
    error = np.sqrt(scan.error[:, measure] ** 2 - usual + sampling)
    large, sure = large_loss(measure, centre), scan.thresholds(measure) * error
    size = large if rule.min_size is None else np.full(large.shape, rule.min_size)
    least, urgent = size.copy(), np.maximum(size, sure)
    if measure == AUC:
        is_large = _is_large(scan)
        warning, page = (
            scan.thresholds(AUC, interval // _COLLAPSE_SHARE, is_large[1:].sum()) * error
            for interval in (_COLLAPSE_INTERVAL, _PAGE_INTERVAL)
        )
        urgent[:, 1:] = np.maximum(size, page)[:, 1:]
        if rule.segment_severity != "critical":
            early = np.where(is_large, np.maximum(warning, skill(AUC, centre) / 2), np.inf)
            sure[:, 1:] = np.minimum(sure, early)[:, 1:]
    if measure == AUC and rule.min_size is None:
        least[:, 0] = small_loss(centre[:, 0])
        lead, warning, page = _step_test(scan, sampling[:, 0])
        # More than a small lead was an event of its own, whose end is no fault.
        lead = np.minimum(lead, least[:, 0])
        # Against the baseline, a page needs a loss that is surely over half of a large one.
        slow = np.maximum(large, sure + large / 2)[:, 0]
        urgent[:, 0] = np.fmin(slow, np.maximum(large[:, 0], page) - lead)
        sure[:, 0] = np.fmin(sure[:, 0], warning - lead)
    # Where the onset is known, there is one run of panes to test instead of every one.
    for scope, onset in onsets.items():
        if onset < scan.end and scope in scan.scopes:
            at = scan.within(scan.end - onset), scan.scopes.index(scope)
            if error[at] > 0:
                z = mixture_threshold(error[at], 2 * large[at], _FALSE_AFTER_SCORES)
                urgent[at] = min(urgent[at], max(size[at], z * error[at]))
    return least, np.minimum(sure, urgent), urgent


def _deviance_variance(scan: Scan) -> Floats:
    """The sampling variance of AUC that makes z the root of the likelihood ratio statistic.

    AUC varies more the nearer it is to 0.5, so a mean of few ranks has a long lower tail, and a
    collapse inflates its own jackknife. The likelihood ratio takes the variance about a third of
    the way from the baseline to the value.
    """

    def variance(auc: Floats) -> Floats:
        """Up to a factor. It is near the binormal model's."""
        found: Floats = np.maximum(auc * (1 - auc), 1e-6) ** 1.5
        return found

    centre, value = scan.centre[:, AUC], np.maximum(scan.value[:, AUC], 0.5)
    # The jackknife is noisy, so it counts less one standard error of its own.
    jackknife = scan.jackknife[:, AUC] * (1 - np.sqrt(2 / GROUPS))
    factor: Floats = np.maximum(scan.usual[:, AUC] / variance(centre), jackknife / variance(value))
    return factor * variance((2 * centre + value) / 3)


def _step_test(scan: Scan, sampling: Floats) -> tuple[Floats, Floats, Floats]:
    """A two-sample moving sum (MOSUM) test of all traffic's AUC: each short span against the hours
    before it. It finds a sudden loss while the baseline is still rough.

    By span: how far those hours led the baseline, which is NaN for a long span, and the steps down
    that are sure enough to warn and to page.
    """
    lengths, before = scan.lengths, _BEFORE_A_STEP * scan.period
    weight, residual, usual, doubt = (
        of[:, AUC, ALL_TRAFFIC] for of in (scan.weight, scan.residual, scan.usual, scan.doubt)
    )
    both = np.searchsorted(lengths[:-1], lengths + before)
    earlier = weight[both] - weight
    lead = ((weight * residual)[both] - weight * residual) / earlier
    is_first = lengths[both] - lengths < before / 2  # then those hours are the baseline's own
    earlier[is_first], lead[is_first] = scan.baseline.weight[AUC, 0], 0
    lead[lengths > PERSISTENCE * scan.period] = np.nan
    noise, wander = sampling + usual * weight / earlier + doubt**2, scan.baseline.wander[AUC, 0]

    def bar(variance: Floats, interval: int) -> Floats:
        z = scan_threshold(lengths, scan.step, sampling / variance, 1, interval)
        return z * np.sqrt(variance)

    # Hours tell little of the wander, so the test comes to allow for all of it over two days.
    # A step that took as long to show as the wander takes to turn may be just that, at any age.
    known = min(1, len(scan.baseline.periods) / _MATURE) ** 2
    allowed = np.maximum((1 + 2 * known) / 3, lengths / (PERSISTENCE * scan.period))
    page = bar(noise + allowed * wander, _PAGE_INTERVAL)
    return lead, bar(noise + known * wander, USUAL_INTERVAL), page


def _is_large(scan: Scan) -> Flags:
    return scan.baseline.on(scan.baseline.share, scan.scopes) >= _LARGE_SEGMENT


def size_of_drop(measure: int, scan: Scan, is_urgent: Flags, span: int, at: int) -> Size:
    """A segment collapses when its AUC loses half of its skill."""
    if at == ALL_TRAFFIC:
        return Size.USUAL if is_urgent[span, at] else Size.SMALL
    had = scan.centre[span, AUC, at] - 0.5
    collapsed = measure == AUC and had > _LEAST_SKILL and -scan.residual[span, AUC, at] > had / 2
    is_large = _is_large(scan)[at]
    if scan.excused[span, AUC, at] > 1 / 2:  # most of its rows are new, or part of a surge
        is_large = scan.share[span, at] >= _LARGE_NEWCOMER
    return Size.COLLAPSE if is_urgent[span, at] and collapsed and is_large else Size.USUAL
