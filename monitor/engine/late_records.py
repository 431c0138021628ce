"""Records that come after their window was served: how many to expect, and what they show."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from monitor.columns.compiled import Floats
from monitor.columns.fates import Stream
from monitor.config.monitors import Monitor
from monitor.labels.counting import Tallies, Tally, bin_width
from monitor.times import HOUR
from monitor.windows.rows import OVERALL

TOLERANCE = 0.01  # of its impressions or positives, which a complete window may lack
_PAST_WINDOWS = 2048  # as many as the history keeps
_STRETCHES, _LONGEST_STRETCH = 3, 300  # steps


class LateShare(NamedTuple):
    """The share of a window that has yet to come, or will come too late to count."""

    impressions: float = 0.0
    positives: float = 0.0


def _no_counts() -> Floats:
    return np.zeros((0, 2))


@dataclass
class LateRecords:
    """Each array has a line of (impressions, labels) for each pane, up to `newest`.

    `counts` are all that have come for a pane so far, and `gained` those since the last seal. By
    window length, `served` has the totals of the windows that were served as complete, and `owed`
    what each lacked if records kept coming as they did in its last step. `labels_read` and
    `labels_counted` are totals, whose ratio is the share of label records that count.
    `unlabelled` are the panes that have been found to lack labels. `lost` has, for panes that are
    open or yet to be sealed, the rows that came too late to pass `given`.
    """

    newest: int = 0
    counts: Floats = field(default_factory=_no_counts)
    gained: Floats = field(default_factory=_no_counts)
    served: dict[int, Floats] = field(default_factory=dict)
    owed: dict[int, Floats] = field(default_factory=dict)
    labels_read: float = 0.0
    labels_counted: float = 0.0
    unlabelled: list[int] = field(default_factory=list)
    lost: dict[int, float] = field(default_factory=dict)

    def observe(
        self, times: Mapping[Stream, Mapping[int, int]], open_from: int, monitor: Monitor
    ) -> dict[int, Floats]:
        """Take the histograms of new events. Those before `open_from` are too late to mend, and
        are returned, as a line for each pane.
        """
        width = bin_width(monitor)
        too_late: dict[int, Floats] = defaultdict(lambda: np.zeros(2))
        self.labels_read += sum(times.get(Stream.LABELS, {}).values())
        worth = min(1, self.labels_counted / max(1, self.labels_read))
        for stream, counts in times.items():
            each = np.array((0, worth) if stream is Stream.LABELS else (1, 0))
            for number, count in counts.items():
                if (number + 1) * width <= open_from:
                    too_late[number * width // monitor.step] += count * each
        for pane, line in too_late.items():
            self._gain(pane, line)
        return too_late

    def rows_of(
        self, lines: Mapping[int, Floats], first: int, monitor: Monitor
    ) -> dict[int, float]:
        """About how many labelled rows these events were, in each pane from the `first` on.

        A label's impression may be anywhere in the wait before it.
        """
        shown, labelled = self.counts.sum(0)
        reach = monitor.wait / monitor.step
        rows: dict[int, float] = defaultdict(float)
        for pane, (impressions, labels) in lines.items():
            rows[pane] += impressions * labelled / max(1, shown)
            for at in range(max(first, pane - math.ceil(reach)), pane + 1):
                rows[at] += labels * min(1, reach + 1 - (pane - at)) / (reach + 1)
        return {pane: float(count) for pane, count in rows.items() if pane >= first}

    def lose(self, rows: Mapping[int, float], first_open: int) -> None:
        """Rows that will never come, as they were too late to pass `given`. They are by pane."""
        for pane, count in rows.items():
            if pane >= first_open:
                self.lost[pane] = self.lost.get(pane, 0) + count
            else:
                self._gain(pane, np.array([count, 0]))

    def mend(self, pane: int, tallies: Tallies) -> None:
        """Take a sealed pane's new tallies."""
        if (line := self._line(pane)) is not None:
            more = (_totals(tallies) - self.counts[line]).clip(min=0)
            self.labels_counted += more[1]
            self._gain(pane, more)

    def short_windows(self, length: int, step: int) -> list[int]:
        """The ends of the windows, served as complete, that now prove short. Each is given once."""
        if length not in self.served or not (self.gained.any() or self.lost):
            return []
        served, sums = self.served[length], np.cumsum(self.counts + self._lost(), 0)
        sums[length // step :] -= sums[: -(length // step)].copy()
        sums = sums[len(sums) - len(served) :]
        short = np.flatnonzero((served[:, 0] > 0) & (served < (1 - TOLERANCE) * sums).any(1))
        served[short] = 0
        return [(self.newest + 2 - len(served) + at) * step for at in short.tolist()]

    def short_panes(self) -> list[int]:
        """Those that have gained more than the tolerance since the last seal, beyond the usual.

        A share that always comes late is missing from every pane alike, the baseline's included.
        """
        usual = self.owed[min(self.owed)][-_STRETCHES:].mean(0)
        lines = np.flatnonzero((self.gained > TOLERANCE * self.counts + 2 * usual).any(1))
        return [self.newest + 1 - len(self.counts) + at for at in lines.tolist()]

    def seal(self, pane: int, tallies: Tallies, unlabelled: set[int], monitor: Monitor) -> None:
        """Panes come in order. The `unlabelled` ones are known to lack labels."""
        most = _PAST_WINDOWS + monitor.longest // monitor.step
        if pane not in unlabelled:  # the backfill of a loss that is over says nothing of this pane
            lines = [line for line in map(self._line, self.unlabelled) if line is not None]
            self.gained[lines, 1] = 0
        self.unlabelled = sorted(at for at in {*self.unlabelled, *unlabelled} if at > pane - most)
        oldest = pane + 1 - monitor.longest // monitor.step
        self.lost = {at: rows for at, rows in self.lost.items() if at >= oldest}
        steps = min(pane - self.newest, most) if len(self.counts) else 1
        ages = np.arange(len(self.gained), 0, -1)
        served, owed, self.served, self.owed = self.served, self.owed, {}, {}
        for length in monitor.lengths.values():
            # A record that comes so many steps behind was missing from as many windows.
            lacked = np.minimum(ages, length // monitor.step) @ self.gained
            past = np.concatenate([owed.get(length, _no_counts()), lacked[None]])
            self.owed[length] = past[-_STRETCHES * _stretch(length, monitor.step) :]
            self.served[length] = _moved(served.get(length, _no_counts()), steps, most)
        self.newest, self.counts = pane, _moved(self.counts, steps, most)
        self.counts[-1], self.gained = _totals(tallies), np.zeros_like(self.counts)
        self.labels_counted += self.counts[-1, 1]

    def share(self, length: int, step: int) -> LateShare:
        """Of the newest window. It goes by the last step, or by batches if they keep coming."""
        owed, stretch = self.owed[length], _stretch(length, step)
        if not (self.lost or owed.any()):
            return LateShare()
        lacking = owed[-1]
        if len(owed) == _STRETCHES * stretch:
            lacking = np.maximum(lacking, owed.reshape(_STRETCHES, stretch, 2).mean(1).min(0))
        lacking = lacking + self._lost()[-length // step :].sum(0)
        whole = lacking + self.counts[-length // step :].sum(0)
        return LateShare(*(lacking / whole.clip(min=1)).tolist())

    def tolerates(self, labels: float, length: int, step: int) -> bool:
        """Whether the newest window could lack so many labels, and be complete."""
        return not labels or labels <= TOLERANCE * (
            labels + self.counts[-length // step :, 1].sum()
        )

    def serve_as_complete(self, length: int, step: int) -> None:
        self.served[length][-1] = self.counts[-length // step :].sum(0)

    def between(self, first: int, until: int) -> Floats:
        total: Floats = self.lines(first, until).sum(0)
        return total

    def lines(self, first: int, until: int) -> Floats:
        """The `counts` of those of these panes that are kept."""
        oldest = self.newest + 1 - len(self.counts)
        return self.counts[max(0, first - oldest) : max(0, until - oldest)]

    def _line(self, pane: int) -> int | None:
        line = len(self.counts) - 1 - (self.newest - pane)
        return line if 0 <= line < len(self.counts) else None

    def _lost(self) -> Floats:
        """In the shape of `counts`."""
        lines = np.zeros_like(self.counts)
        for pane, rows in self.lost.items():
            if (line := self._line(pane)) is not None:
                lines[line, 0] = rows
        return lines

    def _gain(self, pane: int, more: Floats) -> None:
        if (line := self._line(pane)) is not None:
            self.counts[line] += more
            self.gained[line] += more


def _totals(tallies: Tallies) -> Floats:
    overall = tallies.get(OVERALL, Tally())
    return np.array([overall.rows, overall.labels], np.float64)


def _stretch(length: int, step: int) -> int:
    """In steps: long enough to hold one of the batches of a producer that sends hourly."""
    return min(max(length, HOUR) // step, _LONGEST_STRETCH)


def _moved(lines: Floats, steps: int, most: int) -> Floats:
    return np.concatenate([lines, np.zeros((steps, 2))])[-most:]
