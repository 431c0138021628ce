"""When a monitor's traffic began, which a few old timestamps must not decide."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from monitor.columns.bins import FEW_STRAYS, OUTNUMBERED, bins_of_strays
from monitor.config.monitors import Monitor
from monitor.labels.counting import bin_width
from monitor.times import DAY, FAR_AHEAD, LONG_AGO

_TOO_FEW_TO_MEASURE = 100
_ANCIENT = 365 * DAY  # before the traffic: a clock that was never set, and no trial run
_MOST_BINS = 1000


@dataclass
class FirstTraffic:
    """Leading impressions are strays if a hundred times as many follow in less time than they lead.

    `time` is that of the first impression, or of the first after the strays. Windows that end by
    `silent_until` hold nothing but ancient strays, or a handful. `counts` is the histogram of the
    earliest times, until there have been enough windows to be sure.
    """

    time: int = FAR_AHEAD
    silent_until: int = LONG_AGO
    earliest: int = FAR_AHEAD
    counts: dict[int, int] | None = field(default_factory=dict)

    def observe(self, earliest: int, counts: Mapping[int, int], monitor: Monitor) -> None:
        """Take the earliest time of some new impressions, and their `time_histogram`."""
        if self.counts is None or not counts:
            return
        width, histogram = bin_width(monitor), Counter(self.counts) + Counter(counts)
        self.time = self.earliest = min(self.earliest, earliest)
        self.silent_until = LONG_AGO
        bins, rows = np.array(sorted(histogram.items())).T
        first = after_ancient = 0
        while strays := bins_of_strays(bins[first:], rows[first:]):
            first += strays
            start = int(bins[first]) * width
            self.time = max(self.earliest, start + width - 1)
            if start - int(bins[first - 1]) * width > _ANCIENT:
                after_ancient = first
            if rows[after_ancient:first].sum() < _TOO_FEW_TO_MEASURE:
                self.silent_until = start
        if first > _MOST_BINS // 2:  # scattered strays must leave room for the traffic's own bins
            rows[0] = rows[: first - 1].sum()
            bins, rows = (np.delete(one, slice(1, first - 1)) for one in (bins, rows))
        self.counts = dict(np.transpose([bins, rows])[:_MOST_BINS].tolist())

    def seal(self, end: int, monitor: Monitor) -> None:
        if self.counts and end >= self.time + monitor.longest:
            since, until = self.time // bin_width(monitor), end // bin_width(monitor)
            rows = sum(count for at, count in self.counts.items() if since <= at < until)
            if rows >= OUTNUMBERED * FEW_STRAYS:
                self.counts = None
