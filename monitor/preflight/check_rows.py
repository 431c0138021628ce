"""What the daemon would measure of the samples, found by its own joins."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from monitor.alerts.track import learning_time
from monitor.columns.events import Events
from monitor.columns.fates import Outcome, Stream
from monitor.config.monitors import Monitor
from monitor.preflight.check_scores import describe_outcomes
from monitor.preflight.report import Report, duration, percent
from monitor.preflight.samples import Sample
from monitor.rows.local import LocalStore, local_stores
from monitor.times import FAR_AHEAD

_ONE_PANE = 1 << 50  # by impression time the step changes no row, and one pane is the quickest
_MANY_LATE = 0.02


def describe_measured(monitor: Monitor, samples: Mapping[Stream, Sample], report: Report) -> float:
    """Every sample has events. Returns the share of the impressions that pass `given`."""
    report.heading("Measured")
    shown, passing = samples[Stream.IMPRESSIONS], 1.0
    for stage, (store, joined) in zip(monitor.stages, _joined(monitor, samples), strict=False):
        stream = Stream.GIVEN if stage.awaits_given else Stream.LABELS
        rows = _waited(joined, samples[stream], stage.wait, report) if stage.labels else joined
        known = rows.where(~np.isnan(rows["label"]))
        if stage.awaits_given:
            passing = len(known) / len(rows)
            report.say(f"{percent(passing)} of impressions have a given event, and are measured")
            continue
        prefix = f"wait {stage.horizon}: " if stage.horizon else ""
        if len(known):
            describe_outcomes(known, report, prefix, is_last=stage.key == monitor.name)
            rate = (shown.rate or 0) * passing
            if monitor.window_by == "impression_time":
                rate *= len(known) / len(rows)
            _describe_alerting(stage, known, rate, prefix, report)
        _warn_of_revisions(store, report)
    return passing


def _joined(
    monitor: Monitor, samples: Mapping[Stream, Sample]
) -> Iterator[tuple[LocalStore, Events]]:
    """Each stage's rows, up to the first that has none."""
    if monitor.window_by == "impression_time":
        monitor = monitor.model_copy(update={"step": _ONE_PANE})
    stores = local_stores(monitor)
    for store in reversed(stores):
        store.add([(stream, of.events) for stream, of in samples.items() if of.events], {})
    for store in stores:
        parts: list[Events] = []
        while (pane := store.joiner.next_pane()) is not None:
            parts += store.joiner.seal(pane, FAR_AHEAD)
        store.skip_to(FAR_AHEAD)
        if not parts:
            return
        yield store, Events.concat(parts)


def _waited(rows: Events, labels: Sample, wait: int, report: Report) -> Events:
    """The rows whose whole wait lies within the sample of labels; if none does, all rows."""
    times = rows["time"]
    if waited := rows.where((times >= labels.since) & (times <= labels.span[1] - wait)):
        return waited
    report.say(f"no impression in the sample has had its wait of {duration(wait)} yet")
    return rows


def _describe_alerting(
    stage: Monitor, rows: Events, rate: float, prefix: str, report: Report
) -> None:
    """`rate` is a millisecond's rows. The largest model is the first to be watched."""
    positives = float((rows["label"] > 0).mean())
    largest = max(rows.texts["model"].counts().values()) / len(rows)
    if not (rarer := rate * largest * min(positives, 1 - positives)):
        return
    needed = stage.alerts.min_positives
    learning = max(learning_time(stage), math.ceil(needed / rarer / stage.step) * stage.step)
    start = duration(learning + stage.seal_delay)
    report.say(f"{prefix}alerts on ranking start about {start} after the first impression")
    if (held := rarer * stage.longest) < needed:
        report.warnings.append(
            f"{prefix}the longest window would hold about {held:.0f} rows of the rarer class, and "
            f"alerts.min_positives is {needed}; that takes {duration(needed / rarer)}"
        )


def _warn_of_revisions(store: LocalStore, report: Report) -> None:
    fates = store.status.fates
    late, accepted = (fates[Stream.LABELS, of] for of in (Outcome.LATE, Outcome.ACCEPTED))
    if late > _MANY_LATE * accepted:
        report.warnings.append(
            f"{percent(late / max(late, accepted))} of the rows get a later, other label, "
            "which `window_by: label_time` drops; for conversions given a click, use `given`"
        )
