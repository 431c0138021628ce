"""The daemon names the causes that `replay` does, and reads on while it searches for them."""

import threading
from itertools import count

import pytest

from monitor.causes import feature_watch
from monitor.columns.events import Events
from monitor.columns.fates import Stream
from monitor.daemon.reader import Reader
from monitor.sources.delivery import Delivery
from monitor.sources.feed import FeedStatus, Polled
from monitor.sources.kafka.consumer import KafkaFeed
from tests.daemon.test_operations import running
from tests.support import causes
from tests.support.programs import eventually, in_process


def test_on_apache_kafka_the_episodes_and_their_causes_are_those_of_replay(one_broker, tmp_path):
    expected = causes.replayed_episodes(in_process, tmp_path)
    causes.assert_same_episodes(causes.daemon_episodes(one_broker, tmp_path), expected)


def test_records_are_read_and_decoded_during_a_search(mock_kafka, tmp_path, monkeypatch):
    searching, may_end, read = threading.Event(), threading.Event(), []
    find_breaks, polls = feature_watch.find_breaks, KafkaFeed.polls

    def long_search(*arguments):
        searching.set()
        may_end.wait()
        return find_breaks(*arguments)

    def counted(feed):
        for polled in polls(feed):
            read.append(sum(len(events) for _, events in polled.deliveries["feed"].events))
            yield polled

    monkeypatch.setattr(feature_watch, "find_breaks", long_search)
    monkeypatch.setattr(KafkaFeed, "polls", counted)
    monkeypatch.setattr("monitor.daemon.reader._MOST_AHEAD", 10**6)  # however slow the machine
    streams, state = causes.streams(), {"directory": str(tmp_path / "state")}
    cut = streams["impressions"]["ts"][8000]
    for stream, events in streams.items():
        mock_kafka.send(mock_kafka.topic(stream), events.filter(events["ts"] < cut))
    config = {"kafka": mock_kafka.section, "state": state, "monitors": [causes.SECTION]}
    with running(config) as daemon:
        try:
            eventually(searching.is_set)
            before = len(read)
            eventually(lambda: len(read) > before + 8)
            for stream, events in streams.items():
                mock_kafka.send(stream, events.filter(events["ts"] >= cut))
            eventually(lambda: sum(read) == sum(map(len, streams.values())))
        finally:
            may_end.set()
        eventually(lambda: causes.LAST_END in [of.json["end"] for of in daemon.snapshot.results])
        episodes = daemon.snapshot.monitors[0].history.episodes()
    got = [one.record("feed") for one in sorted(episodes, key=lambda one: one.raised_at)]
    causes.assert_same_episodes(got, causes.replayed_episodes(in_process, tmp_path))


@pytest.mark.parametrize(("rows", "ahead"), [(0, 64), (100_000, 10), (1_000_000, 4)])
def test_the_reader_stops_sooner_the_more_its_polls_hold(rows, ahead):
    class Feed:
        def polls(self):
            delivery = Delivery([(Stream.IMPRESSIONS, Events({"time": range(rows)}))])
            for self.given in count():
                yield Polled({"feed": delivery}, bytes([self.given]), FeedStatus(), {})

    reader = Reader(feed := Feed())
    reader.start()
    for taken in range(3):
        eventually(lambda least=ahead + taken: getattr(feed, "given", 0) >= least)
        assert feed.given == ahead + taken
        assert reader.next(60).cursor == bytes([taken])
    reader.stop()
