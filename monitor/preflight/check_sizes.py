"""The memory and the number of series that a sample leads one to expect."""

import numpy as np
from rich.filesize import decimal

from monitor.columns.events import Events
from monitor.config.file import SEGMENT_SERIES_LIMIT
from monitor.config.monitors import Monitor
from monitor.export.model_metrics import families_of
from monitor.measures.catalog import MEASURES
from monitor.preflight.report import Report, duration
from monitor.preflight.samples import Sample
from monitor.rows.census import Census, capped
from monitor.times import DAY, FAR_AHEAD, SECOND
from monitor.windows.models import ModelWindows


def describe_sizes(monitor: Monitor, sample: Sample, passing: float, report: Report) -> None:
    """`passing` is the share of the impressions that have their given event."""
    assert sample.events
    report.heading("To expect")
    if rate := sample.rate:
        windows = window_bytes(monitor, sample.events, rate * passing)
        unit, name = (SECOND, "second") if rate * SECOND >= 10 else (DAY, "day")
        report.say(f"{rate * unit:,.0f} impressions a {name}")
        report.say(
            f"memory: about {decimal(windows)} for {duration(monitor.longest)} of windows, "
            "beside the program's own"
        )
    else:
        report.say("memory: unknown, as the sample spans no time")
    count = series(monitor, sample.events)
    report.say(f"series: up to {count:,} for the measures, without extras")
    if count > SEGMENT_SERIES_LIMIT:
        report.warnings.append(
            f"up to {count:,} series: /metrics leaves out the smallest segments beyond "
            f"segment_series_limit, by default {SEGMENT_SERIES_LIMIT:,}"
        )


def window_bytes(monitor: Monitor, impressions: Events, rate: float) -> int:
    """As the daemon counts them. `rate` is a millisecond's measured impressions.

    Users and requests are taken to be as many a row as in the sample, which errs upward.
    """
    windows = ModelWindows(monitor, keep_panes=False)
    if "label" not in impressions:
        impressions = impressions.with_numbers(label=np.zeros(len(impressions)))
    by_size = sorted(impressions.by_model().items(), key=lambda one: -len(one[1]))
    for model, rows in by_size[: monitor.limits.models]:
        admitted = Census.of(rows).admitted(monitor.limits.segments, {})
        windows.add(model, 0, capped(rows, admitted), FAR_AHEAD)
    return monitor.horizons * windows.bytes_at(rate * monitor.longest / len(impressions))


def series(monitor: Monitor, impressions: Events) -> int:
    """A measure that is undefined, as GAUC is without users, has none."""
    standard = [measure for measure in MEASURES.values() if not measure.needs]
    overall = sum(len(families_of(one, per_segment=False)) for one in standard)
    each = sum(len(families_of(one, per_segment=True)) for one in standard if one.per_segment)
    cap = monitor.limits.segments + 2  # (missing) and (other)
    segments = sum(min(len(column.counts()), cap) for column in impressions.segments.values())
    models = min(len(impressions.texts["model"].counts()), monitor.limits.models)
    return models * len(monitor.windows) * monitor.horizons * (overall + segments * each)
