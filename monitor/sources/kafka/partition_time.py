"""A partition's time, which a few wrong timestamps cannot move.

It is the newest timestamp inside a fence: the rolling median of a sample of the records, plus a
tolerance. So on an ordered stream it is the running maximum, and a jump is believed once most of
the sample has made it. The result does not depend on how the records are cut into fetches.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from monitor.columns.compiled import Floats, Ints, compiled, inlined
from monitor.config.monitors import MOST_AUTO_LATENESS
from monitor.sources.kafka.cursor import Partition, PartitionTime
from monitor.times import LONG_AGO, MINUTE, SECOND

DELAY_BINS = MOST_AUTO_LATENESS // MINUTE + 1
STEADY = 10  # times its patience without a jump, after which a partition's silence is no habit

# With 1% of the timestamps wrong, 8 of 15 are wrong once in 10^12 samples.
_SAMPLES = 15
_FEWEST_SAMPLES = 3  # whose median one wrong timestamp cannot move
# Samples are taken about this far apart, so that one producer's batch is no majority.
_SAMPLE_EVERY = 2 * SECOND
_LONGEST_STRIDE = 4096  # records; half the sample then outnumbers any producer's batch
# The newest record is 7 samples ahead of the median: in a Poisson stream, 99.6% are within 16.
_SPARSE_REACH = 16
_OVERDUE = 20  # records, which do not all fail to come by chance
_FADING = 1 - 1 / (2 * _SAMPLES)
_TOO_LATE = 2 * MOST_AUTO_LATENESS  # to count as disorder: waiting would catch little of it

# A row of the loop's table: PartitionTime's numbers, then its samples and how many there are.
_TIME, _LAST, _DOUBTED_AT, _STEADY_SINCE, _SILENT_SINCE, _PATIENCE = range(6)
_SAMPLED_AT, _STREAK, _STREAK_STEPS, _SKIPPED, _SAMPLE = range(6, 11)
_TAKEN = _SAMPLE + _SAMPLES
_MOVED, _RECORDS, _STEPS = range(3)
_NEW, _NO_SAMPLES = PartitionTime(), (0,) * _SAMPLES

Piece = tuple[Partition, int, bool]  # a `Run` to be: where its records end, and `damaged`


class Run(NamedTuple):
    """Some consecutive records of a partition. A damaged batch may follow them.

    `first` and `least` are of their times; one old timestamp does not set `first`.
    """

    partition: Partition
    first: int
    least: int
    after: PartitionTime
    damaged: bool


class Silence(NamedTuple):
    """A partition was steady until `start`, and had its next record at `end`."""

    steady_since: int
    start: int
    end: int


class Reading(NamedTuple):
    """`delays[m]` counts the records that came up to m minutes behind their partition's time or
    the stream's. The last bin has the later ones too. These records ended the `silences`.
    """

    runs: list[Run]
    delays: Ints
    silences: list[Silence]


@dataclass
class Tracker:
    """Follows a stream's `partitions` on a fetcher. The stream had `reached` this time before.

    A timestamp that is up to `tolerance` ahead of the others is believed at once.
    """

    tolerance: int
    reached: int
    partitions: dict[Partition, PartitionTime]

    def read(self, pieces: Sequence[Piece], times: Ints, now: int) -> Reading:
        """The pieces of one partition are neighbours.

        `times` are LONG_AGO for records left out. One ahead of the clock counts as `now`.
        """
        numbers: dict[Partition, int] = {}
        cuts = [(numbers.setdefault(of, len(numbers)), end) for of, end, _ in pieces]
        known = [self.partitions.get(partition, _NEW) for partition, _, _ in pieces]
        rows = [
            (*one[:_SAMPLE], *one.samples, *_NO_SAMPLES[len(one.samples) :], len(one.samples))
            for one in known
        ]
        states, paces = np.array(rows, np.int64), np.array([one.pace for one in known], np.float64)
        spans, delays = np.full((len(pieces), 2), LONG_AGO), np.zeros(DELAY_BINS, np.int64)
        silences, count = np.empty((len(times) // STEADY + len(pieces), 3), np.int64), 0
        if pieces:
            limits, room = (self.tolerance, self.reached, now), np.empty(_SAMPLES, np.int64)
            tables = states, paces, room, spans, delays, silences
            count = _read(np.array(cuts), times, limits, *tables)
        runs = []
        for (partition, _, damaged), row, pace, (first, least) in zip(
            pieces, states.tolist(), paces.tolist(), spans.tolist(), strict=True
        ):
            samples = tuple(row[_SAMPLE : _SAMPLE + row[_TAKEN]])
            after = PartitionTime._make((*row[:_SAMPLE], samples, tuple(pace)))
            self.partitions[partition] = after
            runs.append(Run(partition, first, least, after, damaged))
        return Reading(runs, delays, [*map(Silence._make, silences[:count].tolist())])


@compiled
def _read(
    cuts: Ints,
    times: Ints,
    limits: tuple[int, int, int],
    states: Ints,
    paces: Floats,
    room: Ints,
    spans: Ints,
    delays: Ints,
    silences: Ints,
) -> int:
    """Each piece has a row of `cuts` (its partition's number and its end), and of the tables.

    Returns how many rows of `silences` it has filled.
    """
    count = 0
    for piece in range(len(cuts)):
        state, pace = states[piece], paces[piece]
        if piece and cuts[piece, 0] == cuts[piece - 1, 0]:
            for at in range(len(state)):
                state[at] = states[piece - 1, at]
            for at in range(len(pace)):
                pace[at] = paces[piece - 1, at]
        own = times[cuts[piece - 1, 1] if piece else 0 : cuts[piece, 1]]
        spans[piece, 0], spans[piece, 1] = _span(own, limits[2])
        count += _follow(own, limits, state, pace, room, delays, silences[count:])
    return count


@inlined
def _span(times: Ints, now: int) -> tuple[int, int]:
    """A `Run`'s `first` and `least`."""
    first, following, least, count = LONG_AGO, LONG_AGO, LONG_AGO, 0
    for time in times:
        if time > LONG_AGO:
            if count == 0:
                first = least = time
            elif count == 1 or (count < _FEWEST_SAMPLES and time < following):
                following = time
            least, count = min(least, time), count + 1
    return min(max(first, following), now), min(least, now)


@inlined
def _follow(
    times: Ints,
    limits: tuple[int, int, int],
    state: Ints,
    pace: Floats,
    room: Ints,
    delays: Ints,
    silences: Ints,
) -> int:
    """The sample is oldest first, and is sorted in `room`. Returns the number of `silences`."""
    tolerance, reached, now = limits
    count, steady_since = 0, state[_STEADY_SINCE]
    upper, fence, stride = _summary(tolerance, state, room, pace)
    floor = max(reached - MOST_AUTO_LATENESS, 0)  # older records say nothing of the present
    for stamp in times:
        time = min(stamp, now)
        # Disorder must show before a faster share of the records takes the median with it.
        delay = max(reached, max(upper, state[_TIME]) if upper > LONG_AGO else upper) - time
        if delay <= _TOO_LATE and time > LONG_AGO:
            delays[min((max(delay, 0) + MINUTE - 1) // MINUTE, DELAY_BINS - 1)] += 1
        if time <= floor:
            continue
        _note(time, fence, tolerance, state)
        # A stream that has thinned out would take too long to replace its sample.
        if stride > 1 and state[_STREAK_STEPS] > _SAMPLES // 2:
            state[_TAKEN], state[_STREAK_STEPS], state[_SKIPPED], stride = 0, 0, 1, 1
            pace[_MOVED] = pace[_RECORDS] = pace[_STEPS] = 0
        if state[_SKIPPED] >= stride:
            _update_pace(state, pace)
            _take(time, state)
            upper, fence, stride = _summary(tolerance, state, room, pace)
            if fence > LONG_AGO:
                _settle(fence, tolerance, state, room)
        if state[_STEADY_SINCE] != steady_since:
            if state[_SILENT_SINCE] > LONG_AGO and count < len(silences):
                silences[count, 0], silences[count, 1] = steady_since, state[_SILENT_SINCE]
                silences[count, 2], count = state[_STEADY_SINCE], count + 1
            steady_since = state[_STEADY_SINCE]
    return count


@inlined
def _note(time: int, fence: int, tolerance: int, state: Ints) -> None:
    if time <= fence:
        if state[_STREAK_STEPS] and state[_LAST] > time + tolerance:
            state[_DOUBTED_AT] = time
        state[_STREAK_STEPS] = 0
        _advance(time, state)
    elif fence > LONG_AGO and (
        not state[_STREAK_STEPS] or abs(time - state[_STREAK]) >= _SAMPLE_EVERY
    ):
        state[_STREAK], state[_STREAK_STEPS] = time, state[_STREAK_STEPS] + 1
    state[_LAST], state[_SKIPPED] = time, state[_SKIPPED] + 1


@inlined
def _update_pace(state: Ints, pace: Floats) -> None:
    """A step is clipped, so that a night or a wrong start does not make the stream look thin."""
    if state[_SAMPLED_AT] > LONG_AGO:
        step = state[_TIME] - state[_SAMPLED_AT]
        most = max(MINUTE, _SPARSE_REACH * pace[_MOVED] / max(pace[_STEPS], 1))
        pace[_MOVED] = _FADING * pace[_MOVED] + min(max(step, -most), most)
        pace[_RECORDS] = _FADING * pace[_RECORDS] + state[_SKIPPED]
        pace[_STEPS] = _FADING * pace[_STEPS] + 1
        state[_PATIENCE] = max(MINUTE, _OVERDUE * pace[_MOVED] / max(pace[_RECORDS], 1))
    state[_SAMPLED_AT] = state[_TIME]


@inlined
def _take(time: int, state: Ints) -> None:
    if state[_TAKEN] == _SAMPLES:
        for at in range(_SAMPLE, _TAKEN - 1):
            state[at] = state[at + 1]
    state[_TAKEN], state[_SKIPPED] = min(state[_TAKEN] + 1, _SAMPLES), 0
    state[_SAMPLE + state[_TAKEN] - 1] = time


@compiled
def _summary(tolerance: int, state: Ints, ordered: Ints, pace: Floats) -> tuple[int, int, int]:
    """Sorts the sample. Gives its upper tercile, the fence, and the records until the next."""
    count, samples = state[_TAKEN], state[_SAMPLE:_TAKEN]
    if count < _FEWEST_SAMPLES:
        return LONG_AGO, LONG_AGO, 1
    for number in range(count):
        at = number
        while at and ordered[at - 1] > samples[number]:
            ordered[at], at = ordered[at - 1], at - 1
        ordered[at] = samples[number]
    median, steps = ordered[(count - 1) // 2], max(pace[_STEPS], 1)
    upper = ordered[2 * _SAMPLES // 3] if count == _SAMPLES else LONG_AGO
    reach = max(tolerance + _SAMPLES // 2 * _SAMPLE_EVERY, _SPARSE_REACH * pace[_MOVED] / steps)
    usual = _SAMPLE_EVERY * pace[_RECORDS] / max(pace[_MOVED], 1)
    stride = int(max(1, min(usual, 4 * pace[_RECORDS] / steps, _LONGEST_STRIDE)))
    # A fixed stride could keep hitting the same producer, where producers take turns.
    jitter = (samples[count - 1] % 1_000_003 * 2_654_435_761 >> 16) % stride
    return upper, median + int(reach), (stride + 1) // 2 + jitter


@inlined
def _settle(fence: int, tolerance: int, state: Ints, ordered: Ints) -> None:
    """The fence has moved. The time goes back if it is now outside, and the last record agrees."""
    if state[_TIME] > max(fence, state[_LAST] + tolerance):
        state[_TIME], state[_DOUBTED_AT] = ordered[0], fence
    for at in range(state[_TAKEN]):
        if ordered[at] <= fence:
            _advance(ordered[at], state)


@inlined
def _advance(time: int, state: Ints) -> None:
    if time > state[_TIME] + state[_PATIENCE]:
        was_steady = state[_TIME] >= state[_STEADY_SINCE] + STEADY * state[_PATIENCE]
        state[_SILENT_SINCE], state[_STEADY_SINCE] = state[_TIME] if was_steady else LONG_AGO, time
    state[_TIME] = max(state[_TIME], time)
