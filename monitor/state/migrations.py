"""Every released format to the current one.

A block whose struct is unchanged is passed on, and stays on disk. For any other, make a new Block.
"""

import math
from functools import partial
from typing import Any

import numpy as np
from msgspec import convert
from msgspec.structs import asdict

from monitor.blocks import Block
from monitor.state import format1 as v1
from monitor.state import format1_alerts
from monitor.state import format2 as v2
from monitor.times import FAR_AHEAD, HOUR, LONG_AGO

FORMATS = {1: v1.State, 2: v2.State}
FORMAT = max(FORMATS)

# What format 1 held without naming it.
_WATCHED = ("auc", "gauc", "ndcg", "calibration_ratio")
_OVERALL, _PREDICTED = v1.Scope(None, None), v1.Scope(None, "predicted")
_POINT_KEYS = (
    *("impressions", "positives", "auc", "gauc", "ndcg", "positive_rate", "calibration_ratio"),
    *("auc_low", "auc_high", "auc_baseline"),
)


def migrated(state: v1.State | v2.State) -> v2.State:
    return _from_1(state) if isinstance(state, v1.State) else state


def _from_1(old: v1.State) -> v2.State:
    monitors = {name: _monitor(one) for name, one in old.monitors.items()}
    return v2.State(monitors, bytes(old.cursor), old.published_at)


def _rows(old: v1.Monitor) -> v2.Rows:
    """The join's two counts are taken from its rows again. No sealed pane is open to mending, as
    their times and labels were not kept.
    """
    sealed = {
        model: [v2.Sealed(**asdict(one), recalled=None) for one in panes]
        for model, panes in old.sealed.items()
    }
    until = old.join.sealed_until
    return v2.Rows(until, until, old.join.panes, sealed, old.halvings, old.shards)


def _coverage(old: v1.Coverage) -> v2.Coverage:
    late = v2.LateRecords(0, np.zeros((0, 2)), np.zeros((0, 2)), {}, {}, 0, 0, [], {})
    time = old.first_impression
    first = v2.FirstTraffic(time, LONG_AGO, time, {} if time == FAR_AHEAD else None)
    none = v2.TimeHistogram(np.empty(0, np.int64), np.empty(0, np.int64))
    shortfall = v2.Shortfall(none, {}, {}, np.zeros((0, 6)), {}, FAR_AHEAD)
    return v2.Coverage(first, old.gaps, {}, late, {}, shortfall)


def _incomplete(old: v1.Result | v1.Point) -> tuple[str, ...]:
    return () if old.complete else ("unknown",)


def _monitor(old: v1.Monitor) -> v2.Monitor:
    return v2.Monitor(
        settings=old.settings,
        fates=old.fates,
        rejected=old.rejected,
        watermarks={"impressions": old.watermarks.impressions, "labels": old.watermarks.labels},
        known_until=old.known_until,
        coverage=_coverage(old.coverage),
        rows=_rows(old),
        delays=old.join.delays,
        extremes=old.extremes,
        labels=_labels(old.watch.labels, old.settings["meaning"]["step"], old.join.sealed_until),
        detector=format1_alerts.detector(old),
        investigator=v2.Investigator(
            v2.Archive({}, [], LONG_AGO),
            v2.FeatureWatch([], [], {}, [], {}),
            v2.SliceWatch(None, 0),
            {},
        ),
        latest=[*map(_result, old.latest)],
        history=_history(old.history, old.settings["meaning"]["step"], old.join.delays.wait),
    )


def _labels(old: v1.LabelWatch, step: int, sealed_until: int) -> v2.LabelJudge:
    """The rates, the recurring dips, and the shortages that were certain. Format 1 had no counts
    by label time, so holes are looked for from here on.
    """
    cusums, losses = {}, []
    for scope, one in old.shortages.items():
        if one.certain:
            until = old.short_until[scope]
            first, last = one.since // step, until // step - 1
            fall = v2.LabelCount(first, one.expected, one.observed, one.expected, 0)
            evidence = max(one.expected, 100)  # over every limit
            current = v2.LabelExcursion({last: fall}, evidence, evidence, last, fall, None)
            cusums[scope] = v2.LabelCusum([], current)
            losses.append(v2.LabelLoss(scope, first, last, one.since, until, *fall[1:3], ()))
    empty = v2.TimeHistogram(np.empty(0, np.int64), np.empty(0, np.int64))
    flow = v2.LabelFlow(
        empty, empty, LONG_AGO, None, None, v2.MovingSums(0, 0, 0), v2.LabelCusum([], None)
    )
    return v2.LabelJudge(flow, _label_rates(old, sealed_until // HOUR), cusums, losses, {})


def _label_rates(old: v1.LabelWatch, hour: int) -> v2.LabelRates:
    def tallies(counts: dict[v1.Scope, tuple[float, float]]) -> Block[dict[v1.Scope, v2.Tally]]:
        found = {scope: v2.Tally(*of, math.nan, math.nan) for scope, of in counts.items()}
        if predicted := found.pop(_PREDICTED, None):
            found[_OVERALL] = found[_OVERALL]._replace(predicted=predicted.labels)
        return Block(found)

    counted = [*(period.value for period in old.rates.periods), old.rates.open]
    periods = [
        v2.LabelPeriod(hour - len(counted) + at, 0, tallies(counts))
        for at, counts in enumerate(counted)
        if counts
    ]
    # Of the hours only the logarithm of the rate was kept, so their rows are nominal.
    rates = {one.end // HOUR: math.exp(one.levels.value.values.item()) for one in old.cycles.past}
    return v2.LabelRates(periods, {}, {at: (1e6, 1e6 * rate) for at, rate in rates.items()})


def _result(old: v1.Result) -> v2.Result:
    report = old.report
    baseline, change, comparison = report["baseline"], report["auc_change"], report["comparison"]
    assessment = v2.Assessment(
        report["alerting"],
        baseline and _table(baseline, keys=_WATCHED),
        change and convert({"log_loss_improved": None} | change, v2.Explanation),
        comparison and v2.Comparison(comparison["incumbent"], _table(comparison)),
    )
    return v2.Result(
        *(old.monitor, old.model, old.window, old.end, _incomplete(old)),
        late_share=v2.LateShare(0, 0),
        sample_ratio=report["sample_ratio"],
        measures=_table(report),
        assessment=assessment,
        scores=report["scores"],
        wait=None,
        horizon="",
        worst_pairs=convert(report.get("worst_pairs"), list[v2.WorstPair] | None),
        alerts=[*map(format1_alerts.alert, old.alerts)],
    )


def _table(report: dict[str, Any], keys: tuple[str, ...] = ()) -> v2.MeasureTable:
    """From an entry for each scope to a column for each measure. The entries may omit `keys`."""
    entries = {v1.Scope(None, None): report["overall"]}
    for dimension, segments in report["segments"].items():
        entries |= {v1.Scope(dimension, segment): entry for segment, entry in segments.items()}
    values, keyed = {}, {}
    for key in keys or report["overall"]:
        column = [entry.get(key) for entry in entries.values() if keys or key in entry]
        if isinstance(column[0], dict):
            keyed[key] = {at: np.array([of[at] for of in column], float) for at in column[0]}
        elif key.endswith("_ci"):
            values[key] = np.array([ends or (None, None) for ends in column], float)
        else:
            values[key] = np.array(column, float)
    curves = convert(report.get("curves"), v2.Curves | None)
    return v2.MeasureTable(tuple(entries), tuple(report["segments"]), values, keyed, curves)


def _point(old: v1.Point) -> v2.Point:
    """Format 1 kept alerts only in episodes. A point that had a baseline counts as judged."""
    incomplete, has_baseline = _incomplete(old), np.isfinite(old.values[0, -1])
    state = "active" if has_baseline else "learning"
    assessment = v2.Assessment(state, None, None, None)
    return v2.Point(
        old.model,
        old.end,
        incomplete,
        old.scopes,
        _POINT_KEYS,
        old.values,
        assessment,
        [],
        True,
        1.0,
    )


def _history(old: v1.History, step: int, wait: int) -> v2.History:
    pages = {
        window: [Block([*map(_point, page.value)]) for page in pages]
        for window, pages in old.pages.items()
    }
    episode = partial(format1_alerts.episode, step=step, wait=wait)
    ended = [Block([episode(one, firing=False) for one in page.value]) for page in old.ended]
    return v2.History(pages, ended, [episode(one, firing=True) for one in old.firing])
