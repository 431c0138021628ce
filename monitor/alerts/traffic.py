"""Telling a change in the traffic from a change in the model, and saying what it was."""

from functools import partial

import numpy as np

from monitor.alerts import summaries
from monitor.alerts.alarms import Alarms
from monitor.alerts.drops import DROPS, large_loss, skill
from monitor.alerts.kinds import Finding, Kind
from monitor.alerts.observation import AUC, CALIBRATION, GROUPS, RATE, REPEATS
from monitor.alerts.scan import Scan
from monitor.columns.compiled import Floats
from monitor.config.monitors import Monitor
from monitor.times import DAY
from monitor.windows.rows import ALL_TRAFFIC, OVERALL

_EXCUSED_SKILL = 0.75  # the share of its skill that a surging segment may lose
_NOTABLE = 0.05  # a relative change in the positive rate
_BUSY, _REPEATED = 1.5, 0.2  # times the usual high of the rows; a rise in the share of repeats
_INTERVAL = 60 * DAY  # between false reports that the positive rate moved
_CROWDED = 2  # times the usual variance, which by chance is one jackknife in a thousand
_UNUSUAL_MIX = 6  # times its median size, which is four standard deviations


def _added_positives(scan: Scan) -> Floats:
    """[span, scope]: a low estimate of the share of the positives that came on top of the usual.

    They must exceed both the usual rate and what the scores predict. A broken model moves only
    the second, while bots or a sale move both.
    """
    rates = [RATE, CALIBRATION]
    errors, values = np.sqrt(scan.usual + scan.wander)[:, rates], scan.value[:, rates]

    def at_least(deviations: float) -> Floats:
        added = np.fmin.reduce((scan.residual[:, rates] - deviations * errors) / values, 1)
        return np.where(added > _NOTABLE / 2, added, 0)

    # What a short span surely gained is in the longer ones too, however thinly.
    weight = scan.weight[:, AUC]
    return np.fmax(at_least(0.5), np.maximum.accumulate(at_least(2) * weight) / weight)


def excusable(scan: Scan, measure: int) -> Floats:
    """[span, scope]: the drop to expect if what was added to the traffic ranks at random.

    A segment that surges may lose most of its skill. Added positives excuse only so much, so
    that a model that breaks during a sale still pages, unless they come from a few users: n
    users who add a share of the positives raise the jackknife's error by that share over root n.
    """
    centre = scan.centre[:, measure]
    excess = np.sqrt((scan.jackknife - _CROWDED * scan.usual)[:, CALIBRATION].clip(min=0))
    of_few_users = np.sqrt(GROUPS) * excess / scan.value[:, CALIBRATION]
    had = skill(measure, centre)
    most = np.fmax(2 * large_loss(measure, centre), of_few_users * had)
    of_surge = _EXCUSED_SKILL * scan.excused[:, measure] * had
    drop: Floats = np.maximum(of_surge, np.minimum(_added_positives(scan) * had, most))
    return drop


def follow_traffic(
    alarms: Alarms, scan: Scan, mix: float, dimension: str | None, monitor: Monitor
) -> None:
    """The two info alerts. `mix` and its `dimension` are those of the newest pane."""
    settings, span, kind = monitor.alerts, scan.within(monitor.shortest), Kind.MIX_SHIFT
    at, finding = (span, AUC, ALL_TRAFFIC), None
    least = settings.min_size(kind, float(large_loss(AUC, scan.centre[at])))
    bar = max(least, _UNUSUAL_MIX * scan.baseline.typical_mix[AUC], 3 * scan.sampling[at])
    size, enough = abs(scan.mix[at]), scan.weight[at] >= settings.min_positives
    if enough and min(size, abs(mix)) > bar and dimension:
        finding = summaries.mix_shifted(scan, span, dimension)
    alarms.latch((kind, OVERALL), scan.end, settings, finding, good=not size > bar / 2)
    if (Kind.AUC_DROP, OVERALL) in alarms.on:
        alarms.on.pop((kind, OVERALL), None)

    shift = partial(_traffic_shift, scan, monitor)
    finding = shift(span, 1) or shift(span // 2, 1)
    good = not (finding or shift(span, 0.5))
    alarms.latch((Kind.TRAFFIC_SHIFT, OVERALL), scan.end, settings, finding, good=good)
    if finding and _is_crowded(scan, span, monitor):  # a longer span would dilute the bots' traces
        for kind in (one for one in DROPS if (one, OVERALL) not in alarms.on):
            alarms.spend((kind, OVERALL), int(scan.starts[span]))


def _is_crowded(scan: Scan, span: int, monitor: Monitor) -> bool:
    """Whether a few users have an outsize part of the positives, by the jackknife over users."""
    at = span, CALIBRATION, ALL_TRAFFIC
    usual = scan.value[at] * max(1 / scan.weight[at], scan.usual[at] / scan.centre[at])
    return bool(monitor.impressions.fields.user and scan.jackknife[at] > _CROWDED * usual)


def _traffic_shift(scan: Scan, monitor: Monitor, span: int, bar: float) -> Finding | None:
    """`bar` scales every threshold."""
    if scan.residual[span, REPEATS, 0] > bar * max(_REPEATED, 4 * scan.error[span, REPEATS, 0]):
        return summaries.repeated(scan, span)
    if scan.weight[span, AUC, 0] < bar * monitor.alerts.min_positives:
        return None
    rates, least = [RATE, CALIBRATION], monitor.alerts.min_size(Kind.TRAFFIC_SHIFT, _NOTABLE)
    value, centre = scan.value[span, rates, 0], scan.centre[span, rates, 0]
    errors = np.sqrt(scan.usual + scan.wander)[span, rates, 0]
    sure = scan.thresholds(RATE, _INTERVAL)[span, 0] * errors
    if is_of_few := _is_crowded(scan, span, monitor):
        sure /= 2  # that is a second witness
    change = scan.residual[span, rates, 0] / np.maximum(sure, least * centre)
    busy = scan.weight[span, RATE, 0] * scan.step / scan.lengths[span] / scan.baseline.high_rows
    # Fewer positives alone may well be the model's fault, or the labels'.
    is_busy = busy > 1 + (_BUSY - 1) * bar
    if np.fmin(*change) > bar if value[0] > centre[0] else is_busy and change[0] < -bar:
        return summaries.rate_moved(scan, span, busy if is_busy else None, is_of_few=is_of_few)
    return None
