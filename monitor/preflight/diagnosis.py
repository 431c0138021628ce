"""All that samples say of one monitor."""

from collections.abc import Mapping

from monitor.columns.fates import Stream
from monitor.config.monitors import Monitor
from monitor.config.streams import Labels
from monitor.preflight.check_features import describe_features
from monitor.preflight.check_fields import describe_stream
from monitor.preflight.check_join import Join
from monitor.preflight.check_rows import describe_measured
from monitor.preflight.check_scores import describe_dimensions, describe_scores
from monitor.preflight.check_sizes import describe_sizes
from monitor.preflight.report import Report
from monitor.preflight.samples import Sample
from monitor.sources.files.spans import Span
from monitor.times import format_time

_SURELY_SOME = 20  # so many labels fail to come by chance once in 500 million times


def diagnose(monitor: Monitor, samples: Mapping[Stream, Sample]) -> Report:
    """`samples` are of each of its streams."""
    report, shown = Report([f"Monitor {monitor.name}"]), samples[Stream.IMPRESSIONS]
    for sample in samples.values():
        describe_stream(sample, report)
    if not shown.events:
        return report
    are_joined, passing = True, 1.0
    for stream, section in monitor.streams.items():
        if isinstance(section, Labels):
            own = samples[stream]
            if shown.whole_file and own.whole_file:
                _compare_spans(shown.whole_file, own.whole_file, stream, section.wait, report)
            are_joined &= bool(own.events) and Join(shown, own, section).describe(report)
    if are_joined:
        passing = describe_measured(monitor, samples, report)
    describe_scores(monitor, shown.events, report)
    describe_dimensions(monitor, shown.events, report)
    describe_features(monitor, shown, report)
    describe_sizes(monitor, shown, passing, report)
    return report


def _compare_spans(shown: Span, labels: Span, stream: Stream, wait: int, report: Report) -> None:
    """Warn of an end at which impressions had their whole wait outside the labels' span."""
    ends = {
        "start": (labels.first, shown.first, labels.first - shown.first),
        "end": (labels.last, shown.last, shown.last - labels.last),
    }
    for verb, (ours, theirs, apart) in ends.items():
        if labels.rows * (apart - wait) > _SURELY_SOME * max(0, labels.last - labels.first):
            report.warnings.append(
                f"the {stream.noun}s {verb} at {format_time(ours)}, the impressions at "
                f"{format_time(theirs)}; windows that lack them would be incomplete"
            )
