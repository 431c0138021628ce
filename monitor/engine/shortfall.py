"""Records that will never count, though the streams show that they were there."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import median_low

import numpy as np

from monitor.columns.compiled import Floats, Ints
from monitor.columns.fates import Stream
from monitor.config.monitors import Monitor
from monitor.engine.late_records import TOLERANCE, LateRecords
from monitor.join.delays import Delays
from monitor.labels.counting import bin_width, time_histogram
from monitor.labels.cusum import DISPERSION
from monitor.labels.holes import Histogram, distribution, lost_shares
from monitor.times import DAY, FAR_AHEAD

PAST_PERIODS = 24  # of the baseline's, which say what share is always lost
_FEW = 10  # rejected records, which are rubbish however thin the traffic
_FEWEST_SOUND, _MOST_SOUND = 3, 5  # panes, which say what is usual
_LEAST_FALL, _SURE_FALL, _MOST_FALL = 0.1, 0.5, 0.99  # of the usual rows
_Z, _Z_OF_A_SILENCE = 4, 3  # standard deviations
_EXPLAINED = 0.25  # of the missing rows' labels; the others may bear a later pane's time
_ROWS, _LABELS = range(2)  # the columns of `LateRecords.counts`


@dataclass
class Shortfall:
    """`rejected` and `expected` are by pane and column. Rejected `labels` wait, by their own time,
    until their delays are known. `silences` are by column and first pane.

    `sound` has a line for each recent pane that lost no impressions: its number, its rows, the
    labels that count, the matched and the orphans that bear its time, and the share of that time
    without impressions. `expected` has, where a count fell by a loss, the whole count and the least
    that would be no fall. No pane before `changed_from` has lost more since the last seal.
    """

    labels: Histogram = field(default_factory=Histogram)
    rejected: dict[tuple[int, int], float] = field(default_factory=dict)
    silences: dict[tuple[int, int], tuple[int, int]] = field(default_factory=dict)
    sound: Floats = field(default_factory=lambda: np.zeros((0, 6)))
    expected: dict[tuple[int, int], tuple[float, float]] = field(default_factory=dict)
    changed_from: int = FAR_AHEAD

    def reject(self, stream: Stream, times: Ints, monitor: Monitor) -> None:
        if stream is Stream.LABELS:
            self.labels.add(time_histogram(times, monitor))
        else:
            self._add_rejected(_ROWS, times // monitor.step, None)

    def suspect(
        self, stream: Stream, silences: Iterable[tuple[int, int]], monitor: Monitor
    ) -> None:
        """Between each pair of times, one of the stream's partitions had no records."""
        for start, end in silences:
            of_labels = stream is Stream.LABELS and monitor.seal_delay  # or else they are the rows
            key = _LABELS if of_labels else _ROWS, start // monitor.step
            known = self.silences.get(key, (start, end))
            self.silences[key] = min(start, known[0]), max(end, known[1])

    def seal(
        self,
        before: int,
        late: LateRecords,
        seen: tuple[int, int, float],
        delays: Delays,
        monitor: Monitor,
    ) -> int:
        """Judge the newest pane of `late`; `before` was sealed last. `seen` ends a line of `sound`.

        Returns the first pane that has been found to lack more.
        """
        delays = delays if monitor.seal_delay else Delays(0)
        self._share_out_labels(late.newest, delays, monitor)
        self._judge_rows(before, late, seen, monitor.step)
        for key, (start, end) in list(self.silences.items()):
            self._judge_silence(key[0], start, end, late, delays if key[0] else Delays(0), monitor)
            if end <= late.newest * monitor.step:
                del self.silences[key]
        first, self.changed_from = self.changed_from, FAR_AHEAD
        return first

    def forget_before(self, pane: int) -> None:
        self.rejected = {at: of for at, of in self.rejected.items() if at[0] >= pane}
        self.expected = {at: of for at, of in self.expected.items() if at[0] >= pane}

    def share(self, first: int, until: int, late: LateRecords) -> float:
        """Of these sealed panes' rows or labels, what is lost. A backfill makes up for a fall."""
        if not (self.expected or self.rejected):
            return 0
        rejected, fallen = np.zeros((2, 2))
        for (pane, column), count in self.rejected.items():
            if first <= pane < until:
                rejected[column] += count
        for (pane, column), (whole, least) in self.expected.items():
            if first <= pane < until and (came := late.between(pane, pane + 1)[column]) < least:
                fallen[column] += whole - came
        counted, matched, orphans = self.sound[:, 2:5].sum(0)
        worth = 1, min(1, (counted + 1) / (matched + orphans + 1))
        lost = np.maximum(fallen, rejected * worth * (rejected > _FEW))
        return float(max(lost / np.maximum(lost + late.between(first, until), 1)))

    def unusual(self, until: int, period: int, late: LateRecords) -> list[int]:
        """The first panes of the recent periods that lost clearly more than most of them did.

        A share that is always lost is missing from the baseline and from what it judges alike.
        """
        if not (self.expected or self.rejected):
            return []
        firsts = range(until - PAST_PERIODS * period, until, period)
        shares = {
            first: self.share(first, first + period, late)
            for first in firsts
            if late.between(first, first + period).any()
        }
        most = TOLERANCE + 2 * median_low(shares.values() or [0])
        return [first for first, share in shares.items() if share > most]

    def _add_rejected(self, column: int, panes: Ints, counts: Floats | None) -> None:
        panes, places = np.unique(panes, return_inverse=True)
        for pane, count in zip(panes.tolist(), np.bincount(places, counts).tolist(), strict=True):
            if count:
                self.rejected[pane, column] = self.rejected.get((pane, column), 0.0) + count
                self.changed_from = min(self.changed_from, pane)

    def _share_out_labels(self, pane: int, delays: Delays, monitor: Monitor) -> None:
        """A label is a pane's as often as its delay would put its impression there."""
        if not len(self.labels.counts):
            return
        step, width = monitor.step, bin_width(monitor)
        first = ((pane + 1) * step - monitor.longest) // width
        until = ((pane + 1) * step + delays.wait) // width
        due, self.labels = self.labels.between(first, until), self.labels.between(until)
        times = due.numbers[:, None] * width + width // 2
        panes = times // step - np.arange(delays.wait // step + 2)
        shares = np.diff(np.interp(times - panes * step, *distribution(delays)), prepend=0)
        self._add_rejected(_LABELS, panes.ravel(), (shares * due.counts[:, None]).ravel())

    def _judge_rows(
        self, before: int, late: LateRecords, seen: tuple[int, int, float], step: int
    ) -> None:
        """A pane lost impressions if its rows fell or paused, or those of one partition did, and
        its orphans rose to match. Either alone is ordinary: a lull, or another surface's clicks.
        """
        pane, (came, labels) = late.newest, late.counts[-1].tolist()
        found, strangers, paused = seen
        if (before, _ROWS) in self.expected:  # panes are passed over while the windows are empty
            self.expected[pane - 1, _ROWS] = self.expected[before, _ROWS]
        # After a day the change is taken to be meant.
        self.sound = self.sound[self.sound[:, 0] >= pane - max(DAY // step, _MOST_SOUND)]
        if strangers > _Z and len(self.sound) >= _FEWEST_SOUND:
            _, whole, _, matched, orphans, pauses = self.sound.mean(0).tolist()
            swing = _Z * float(self.sound[:, 1].std(ddof=1))
            least = whole - min(max(swing, _LEAST_FALL * whole), _SURE_FALL * whole)
            if came >= least and not pauses:
                whole, least = _before_losing(paused, came)
            if came >= least and self._has_silence(pane * step, (pane + 1) * step):
                more = max(strangers - orphans, 0)
                whole, least = _before_losing(more / max(more + found, 1), came)
            chance = _Z * math.sqrt(DISPERSION * (orphans + 1))
            if came < least and strangers - orphans > max(
                chance, _EXPLAINED * matched * (1 - came / whole)
            ):
                self.expected[pane, _ROWS] = whole, least
                return
        self.sound = np.concatenate([self.sound, [[pane, came, labels, *seen]]])[-_MOST_SOUND:]

    def _has_silence(self, start: int, end: int) -> bool:
        """Whether a partition of the rows was silent in this time."""
        silences = (times for (column, _), times in self.silences.items() if column == _ROWS)
        return any(since < end and start < until for since, until in silences)

    def _judge_silence(
        self, column: int, start: int, end: int, late: LateRecords, delays: Delays, monitor: Monitor
    ) -> None:
        """A partition's silence is a loss if the stream fell as it began, and by as much.

        Otherwise its producers have moved to the others. Later changes show nothing either way.
        """
        step, newest = monitor.step, late.newest
        panes = np.arange((start - delays.wait) // step, min(newest, end // step) + 1)
        silent = lost_shares(start, end, panes, delays, step)
        panes, silent = panes[silent > TOLERANCE], silent[silent > TOLERANCE]
        if not len(panes):
            return
        tried = np.count_nonzero(np.cumsum(silent > 0.5) <= _MOST_SOUND)
        past, since = late.lines(panes[0] - _MOST_SOUND, panes[0]), late.lines(panes[0], newest + 1)
        if len(past) < _FEWEST_SOUND or not past[:, _ROWS].all():
            return
        since = since[panes - panes[0]]
        if fall := _fall(column, past, since[:tried], silent[:tried]):
            for pane, share, line in zip(panes.tolist(), silent, since, strict=True):
                if (pane, column) not in self.expected and pane > newest - monitor.longest // step:
                    self.expected[pane, column] = _before_losing(fall * share, line[column])
                    self.changed_from = min(self.changed_from, pane)


def _before_losing(share: float, came: float) -> tuple[float, float]:
    """An entry of `expected`. The loss is an estimate, so a backfill need only come near it."""
    whole = float(came / (1 - min(share, _MOST_FALL)))
    doubt = max(_Z_OF_A_SILENCE * math.sqrt(DISPERSION * whole), TOLERANCE * whole)
    return whole, whole - min(doubt, float(whole - came) / 2)


def _fall(column: int, past: Floats, since: Floats, silent: Floats) -> float:
    """The share by which the rows, or the labels for each row, fell in a silence that covers these
    shares of the panes `since`. It is 0 within Poisson noise, or within the `past` panes' swings.
    """
    earlier, later = (of[:, _ROWS] if column else np.ones(len(of)) for of in (past, since))
    total = past[:, column].sum()
    usual, expected = (total / earlier.sum() * of for of in (earlier, later))
    if not (weight := silent**2 @ expected):
        return 0
    swing = np.var(past[:, column] / usual, ddof=1) - DISPERSION / usual.mean()
    missing, exposed = silent @ (expected - since[:, column]), silent @ expected
    chance = _Z_OF_A_SILENCE * math.sqrt(DISPERSION * (weight + exposed**2 / total))
    least = max(chance, _Z * math.sqrt(max(swing, 0)) * exposed, 2 * TOLERANCE * exposed)
    return float(missing / weight) if missing > least else 0
