import itertools
import random

import numpy as np
import pytest

from monitor.sources.kafka.cursor import Place, StreamCursor
from monitor.sources.kafka.partition_time import Tracker
from monitor.sources.kafka.watermark import Position, StreamTime
from monitor.times import DAY, FAR_AHEAD, HOUR, LONG_AGO, MINUTE, SECOND
from tests.support.engines import START


class Topic:
    """A stream's time beside a clock, and a broker that is asked every second."""

    def __init__(self, partitions, most_lateness=30 * MINUTE):
        self.now, self.given_up = START, []
        self.time = StreamTime(StreamCursor({}, LONG_AGO, START, {}), MINUTE, most_lateness, START)
        self.positions = {number: Position(Place(0)) for number in range(partitions)}

    def read(self, partition, *times, left=0):
        position = self.positions[partition]
        position.place, position.has_delivered = Place(position.place.offset + len(times)), True
        position.end = position.last_end = position.place.offset + left
        tracker = Tracker(MINUTE, self.time.reached, dict(self.time.partitions))
        reading = tracker.read([(partition, len(times), False)], np.array(times, int), self.now)
        self.time.observe([reading], self.now)

    def after(self, duration, *, confirmed=True, every=SECOND):
        """How far the stream has got, once the clock has run for this long."""
        for _ in range(duration // every):
            self.now += every
            self.given_up += self.time.advance(self.positions, self.now if confirmed else None)
        return self.time.reached


def topic_at(*times):
    topic = Topic(len(times))
    for partition, time in enumerate(times):
        topic.read(partition, *[time] * 3)
    return topic


def test_the_least_of_the_partitions_running_maxima_is_reached():
    topic = topic_at(10, 50)
    topic.read(0, 30, 20)
    topic.read(0, 25)
    assert topic.after(SECOND) == 30


def test_a_time_ahead_of_the_clock_counts_as_the_clock():
    assert topic_at(START + 30 * MINUTE).after(SECOND) == START


def test_an_empty_partition_is_passed_over_once_the_broker_confirms_it():
    topic = Topic(2)
    topic.read(0, 48, 49, 50)
    assert topic.after(5 * MINUTE, confirmed=False) == LONG_AGO
    assert topic.time.needs_an_inquiry(topic.positions, topic.now)
    assert topic.after(SECOND) == 50


def test_an_empty_partition_needs_no_minute_of_quiet():
    topic = Topic(2)
    topic.read(0, 48, 49, 50)
    assert topic.after(SECOND) == 50


def test_a_partition_with_unread_records_is_never_passed_over():
    topic = Topic(2)
    topic.read(0, 48, 49, 50)
    topic.positions[1].end = 1
    assert topic.after(10 * MINUTE) == LONG_AGO


def test_a_partition_read_to_its_end_is_passed_over_after_a_minute():
    topic = topic_at(10, 50)
    assert topic.after(59 * SECOND) == 10
    assert topic.after(SECOND) == 50


def test_a_partition_of_only_bad_records_is_passed_over_after_a_minute():
    topic = topic_at(LONG_AGO, 50)
    assert topic.after(59 * SECOND) == LONG_AGO
    assert topic.after(SECOND) == 50


def test_nothing_is_passed_over_during_an_outage():
    assert topic_at(10, 50).after(10 * MINUTE, confirmed=False) == 10


def test_nothing_is_passed_over_while_a_sibling_has_a_backlog():
    topic = topic_at(10, 50)
    topic.read(1, 60, left=1000)
    assert topic.after(10 * MINUTE) == 10
    topic.read(1, 70)
    assert topic.after(SECOND) == 70


def test_a_silent_topic_stays_at_its_newest_partition():
    topic = topic_at(10, 50)
    assert topic.after(2 * HOUR) == 50
    assert topic.now - topic.time.advanced_at == 2 * HOUR
    assert Topic(2).after(2 * MINUTE) == LONG_AGO


def test_a_partition_that_returns_holds_the_time_but_never_turns_it_back():
    topic = topic_at(START - 20, START - 10)
    assert topic.after(MINUTE) == START - 10
    topic.read(0, START - 15)
    topic.read(1, topic.now)
    assert topic.after(SECOND) == START - 10


@pytest.mark.parametrize("seconds_each", [2, 45, 200])
def test_labels_backfilled_one_partition_at_a_time_are_never_late(seconds_each):
    stopped = START - DAY
    topic = topic_at(*[stopped] * 4)
    topic.after(5 * MINUTE)
    for partition in range(4):
        for times in np.array_split(np.arange(stopped + 1, START, 30 * SECOND), seconds_each):
            assert topic.time.reached < times[0]
            topic.read(partition, *times)
            topic.after(SECOND)
        topic.after(20 * SECOND)
    assert topic.time.reached == times[-1]


@pytest.mark.parametrize("seconds_apart", [1, 20, 59, 61, 90, 600])
@pytest.mark.parametrize("live", [1, 5])
def test_a_dead_partition_does_not_hold_up_a_sparse_live_topic(seconds_apart, live):
    topic, rng = topic_at(*[START - HOUR] * (live + 1)), random.Random(seconds_apart)
    while topic.now < START + HOUR:
        sent = topic.now - rng.randrange(2 * SECOND)
        topic.read(rng.randrange(live), sent)
        reached = topic.after(seconds_apart * SECOND)
        assert reached <= topic.now
        if topic.now > START + 3 * MINUTE:
            assert reached >= sent - 3 * MINUTE


def test_empty_partitions_wait_while_a_sibling_is_still_being_backfilled():
    topic = Topic(4)
    topic.read(0, *range(START - DAY, START, MINUTE))
    topic.positions[0].last_end = 0
    assert topic.after(SECOND) == LONG_AGO
    topic.positions[0].last_end = topic.positions[0].end
    assert topic.after(SECOND) == START - MINUTE


def flow(topic, minutes, times_of=lambda times, rng: times, partitions=None, rate=240, seed=0):
    """Live traffic, three hours behind the clock so that the clock corrects no timestamp.

    Yields, every 20 seconds, how far the watermark is behind the true time.
    """
    rng, slot = np.random.default_rng(seed), 20 * SECOND
    for _ in range(minutes * MINUTE // slot):
        true_time = topic.now - 3 * HOUR
        for partition in partitions or topic.positions:
            times = np.sort(rng.integers(true_time - slot, true_time, rng.poisson(rate / 3)))
            topic.read(partition, *times_of(times, rng))
        yield true_time - (topic.after(slot, every=slot) - topic.time.lateness.value)


def shifted(share, shift):
    return lambda times, rng: times + shift * (rng.random(len(times)) < share)


@pytest.mark.parametrize("rate", [0.02, 1, 30, 3000])
@pytest.mark.parametrize("partitions", [1, 3])
def test_an_ordered_stream_of_any_rate_reaches_its_running_maximum(rate, partitions):
    topic, newest = Topic(partitions), {}

    def noted(times, _):
        partition = next(turns)
        newest.update({partition: int(times[-1])} if len(times) else {})
        return times

    turns = itertools.cycle(range(partitions))
    for _ in flow(topic, 600 if rate < 1 else 40, noted, rate=rate):
        assert topic.time.times == newest
        assert topic.time.lateness.value == MINUTE


@pytest.mark.parametrize("seed", range(12))
def test_a_few_fast_clocks_never_move_the_watermark_past_the_true_time(seed):
    rng = np.random.default_rng(seed)
    topic, share = Topic(rng.integers(1, 4)), rng.choice([0.001, 0.01, 0.03])
    burst, lead = rng.choice([1, 1, 20]), rng.choice([5, 45, 120]) * MINUTE

    def fast(times, rng):
        """Runs of records, which are `lead` ahead or anything up to it."""
        runs = len(times) // burst + 1
        leads = lead * (rng.random(runs) < share) * (rng.random(runs) if seed % 2 else 1)
        wrong = np.repeat(leads.astype(np.int64), burst)[: len(times)]
        return np.append(times + wrong, times[-1])

    list(flow(topic, 1, rate=3000))
    behind = list(flow(topic, 30, fast, rate=3000, seed=seed))
    assert -15 * SECOND <= min(behind) <= max(behind) < 150 * SECOND


def test_after_one_wrong_timestamp_a_last_record_that_is_ahead_is_not_believed():
    topic = Topic(1)
    list(flow(topic, 2, shifted(0.01, HOUR)))
    reached = topic.time.reached
    topic.read(0, reached + HOUR)
    assert topic.after(5 * MINUTE) < reached + MINUTE


def test_where_clocks_have_been_right_a_jump_that_nothing_contradicts_is_believed():
    topic = Topic(2)
    list(flow(topic, 2))
    jump = topic.time.reached + HOUR
    topic.read(0, jump)
    assert topic.after(5 * SECOND) < jump - 59 * MINUTE
    topic.read(1, jump)
    assert topic.after(5 * SECOND) == jump


@pytest.mark.parametrize("first", [0, 1000, START - 10 * MINUTE])
def test_a_wrong_first_timestamp_is_forgotten(first):
    topic = Topic(1)
    topic.read(0, first)
    assert MINUTE <= list(flow(topic, 1))[-1] < MINUTE + 5 * SECOND


@pytest.mark.parametrize("rate", [3000, 6])
def test_a_stream_with_wrong_clocks_goes_on_after_a_night_however_thin_it_then_is(rate):
    topic = Topic(2)
    list(flow(topic, 5, shifted(0.001, HOUR), rate=3000))
    topic.after(8 * HOUR, every=HOUR)
    assert list(flow(topic, 5, rate=rate))[-1] < 3 * MINUTE


@pytest.mark.parametrize("seed", range(10))
def test_lateness_rises_to_a_steady_delay_within_a_minute_and_falls_after_it(seed):
    rng = np.random.default_rng(seed)
    topic, share = Topic(rng.integers(1, 4)), rng.choice([0.05, 0.25, 0.5, 0.75])
    delay = rng.integers(2, 29) * MINUTE
    list(flow(topic, 5, seed=seed))
    slow = list(flow(topic, 40, shifted(share, -delay), seed=seed))
    assert min(slow[3 * (delay // MINUTE + 1) :]) >= delay
    assert delay <= topic.time.lateness.value <= delay + MINUTE
    assert list(flow(topic, 100, seed=seed))[-1] < 65 * SECOND


@pytest.mark.parametrize(
    ("share", "delay", "most", "minutes"),
    [
        (0.001, 20 * MINUTE, 30 * MINUTE, 1),
        (0.25, 40 * SECOND, 30 * MINUTE, 1),
        (0.25, 45 * MINUTE, 30 * MINUTE, 30),
        (0.25, 20 * DAY, 30 * MINUTE, 1),
        (0.25, 20 * MINUTE, MINUTE, 1),
    ],
    ids=["a few", "slight", "beyond the most", "beyond all waiting", "fixed"],
)
def test_lateness_stays_within_its_bounds(share, delay, most, minutes):
    topic = Topic(2, most)
    list(flow(topic, 20, shifted(share, -delay), rate=1000))
    assert topic.time.lateness.value == minutes * MINUTE


def test_a_partitions_time_does_not_depend_on_how_its_records_are_cut_into_fetches():
    rng = np.random.default_rng(0)
    times = START + np.arange(20_000) * 200 + rng.choice([0, 0, 0, 0, -9 * MINUTE, HOUR], 20_000)
    whole, cut = Tracker(MINUTE, LONG_AGO, {}), Tracker(MINUTE, LONG_AGO, {})
    pieces = [(0, 7, True), (0, 5000, True), (0, 9000, False), (1, 20_000, False)]
    reading, delays = whole.read(pieces, times, FAR_AHEAD), 0
    for partition, own in enumerate(np.split(times, [9000])):
        for fetch in np.split(own, np.sort(rng.choice(len(own), 50))):
            delays += cut.read([(partition, len(fetch), False)], fetch, FAR_AHEAD).delays
    assert cut == whole
    assert delays.tolist() == reading.delays.tolist()
    assert [run.least for run in reading.runs] == [
        of.min() for of in np.split(times, [7, 5000, 9000])
    ]


def paused_topic(minutes, **options):
    topic = Topic(3, **options)
    list(flow(topic, 15))
    return topic, topic.time.reached, list(flow(topic, minutes, partitions=[0, 1]))


def test_a_steady_partition_that_pauses_is_waited_for():
    topic, paused_at, _ = paused_topic(25)
    assert topic.time.reached - topic.time.lateness.value <= paused_at
    topic.read(2, *range(paused_at, topic.now - 3 * HOUR, 250))
    assert list(flow(topic, 1))[-1] < 65 * SECOND
    assert not topic.given_up


def test_a_partition_that_stays_silent_is_given_up_and_the_next_is_not_waited_for():
    topic, _, behind = paused_topic(33)
    assert 29 * MINUTE < max(behind) < 31 * MINUTE
    assert (topic.given_up, behind[-1] // MINUTE) == ([2], 1)
    assert max(flow(topic, 10, partitions=[0])) < 3 * MINUTE


def test_a_backlog_shows_each_silence_of_a_partition_but_not_the_night_after_them():
    topic, start = Topic(2), START - 10 * HOUR
    silences = {(start + at * MINUTE, start + (at + 20) * MINUTE) for at in (30, 90)}
    times = [*range(start, start + 3 * HOUR, SECOND), *range(START - HOUR, START, SECOND)]
    topic.read(0, *times)
    topic.read(1, *(time for time in times if not any(a < time < b for a, b in silences)))
    topic.after(SECOND)
    assert topic.time.silences(LONG_AGO) == silences


def test_a_fixed_lateness_waits_for_no_paused_partition():
    assert max(paused_topic(10, most_lateness=MINUTE)[2]) < 3 * MINUTE
