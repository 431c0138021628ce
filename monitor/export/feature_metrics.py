"""A few series for each feature, and none for its values."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from prometheus_client.core import Metric

from monitor.causes.archive import gathered
from monitor.causes.views import Summary, is_shared, summaries
from monitor.decode.layout import plan_of
from monitor.engine.snapshot import MonitorSnapshot
from monitor.errors import UserError
from monitor.export.families import Family

_FEATURE = "monitor", "feature"
_PANES, _MOST_ROWS = 3, 6000

MISSING = Family(
    "feature_missing_ratio",
    "Share of the sampled rows that lack it, in the last three steps.",
    _FEATURE,
)
MEAN = Family("feature_mean", "The mean of its numbers, in the same rows.", _FEATURE)
PSI = Family(
    "feature_psi",
    "Its population stability index there, against the last day's healthy rows.",
    _FEATURE,
)
BROKEN = Family(
    "feature_broken_ratio",
    "Share of the rows in which it is broken; only while it is.",
    (*_FEATURE, "fault"),
)
ROWS = Family("feature_sampled_rows", "The rows that the features' series rest on.", ("monitor",))


class FeatureMetrics:
    """A monitor's sample is read once a step, by the scrape that first needs it."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[int, int, list[Summary]]] = {}

    def of(self, monitors: Sequence[MonitorSnapshot]) -> Iterator[Metric]:
        watched = [one for one in monitors if one.monitor.features]
        known = {one.monitor.name: self._summaries(one) for one in watched}
        self._known = known
        each = [((name, of.feature), of) for name, (*_, own) in known.items() for of in own]
        yield from MISSING.of((labels, of.missing) for labels, of in each)
        yield from MEAN.of((labels, of.mean) for labels, of in each)
        yield from PSI.of((labels, of.psi) for labels, of in each)
        yield from BROKEN.of(
            ((one.monitor.name, str(cause.feature), cause.fault), cause.share)
            for one in watched
            for cause in one.features.broken
        )
        yield from ROWS.of(((name,), rows) for name, (_, rows, _) in known.items())

    def _summaries(self, one: MonitorSnapshot) -> tuple[int, int, list[Summary]]:
        monitor, status, end = one.monitor, one.features, one.features.judged_until
        known = self._known.get(monitor.name, (0, 0, []))
        if known[0] != end:
            with suppress(UserError):  # a checkpoint has removed a block; the next scrape will do
                start, each = end - _PANES * monitor.step, _MOST_ROWS // _PANES
                panes = status.archive.samples(start, end, plan_of(monitor), each)
                if not (now := gathered(panes, _PANES, _MOST_ROWS)) or not is_shared(now):
                    return end, 0, []
                before = next((block.value for block in status.reference), None)
                names = {of for of in status.public_names(monitor) if of in monitor.feature_names}
                return end, len(now), list(summaries(before, now, names))
        return known
