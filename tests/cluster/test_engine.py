"""An engine on shards against one in a single process."""

from itertools import pairwise
from typing import get_args

import numpy as np
import polars as pl
import pytest

from monitor.cluster import bands, gathered
from monitor.config.measures import Extra
from monitor.demo.traffic import HEALTHY, Traffic
from monitor.times import FAR_AHEAD, HOUR, MINUTE
from tests.support.engines import START, Driver, feed_section, joined_section
from tests.support.rigs import assert_close
from tests.support.rough import section, table, traffic
from tests.support.shards import ShardedDriver

EXTRAS = {
    "extras": list(get_args(Extra)),
    "ndcg_at": [1, 3],
    "thresholds": [0.25, 0.5],
    "worst_pairs": 3,
}


def without(monitor, *fields):
    kept = {key: of for key, of in monitor["impressions"]["fields"].items() if key not in fields}
    return monitor | {"impressions": monitor["impressions"] | {"fields": kept}}


SECTIONS = {
    "clicks": section(),
    "extras": section("negative", measures=EXTRAS),
    "no users": without(section("ignore", fields=["weight"]), "user"),
    "no keys": without(section(joined=True), "user", "request", "id"),
    "weighted extras": without(
        section(fields=["weight"], measures=EXTRAS | {"negative_sample_rate": 0.3}), "user"
    ),
    "label time": section("ignore", window_by="label_time"),
    "weights, several windows": section("negative", fields=["weight"], windows=["2m", "10m"]),
    "sampled negatives": section(measures={"negative_sample_rate": 0.3}, score_type="logit"),
    "caps": section("ignore", limits={"segments": 2, "models": 2}, measures={"worst_pairs": 2}),
}


class Pair:
    """Feeds both alike, and after each delivery holds that they say the same."""

    def __init__(self, settings, shards):
        self._drivers = Driver(settings), ShardedDriver(settings, shards=shards)
        self.single, self.sharded = (driver.engine for driver in self._drivers)
        self.results = []

    def feed(self, impressions=None, labels=None, watermark=FAR_AHEAD):
        expected, found = (driver.feed(impressions, labels, watermark) for driver in self._drivers)
        assert_close(found, expected)
        assert +self.sharded.fates == +self.single.fates
        for key in "pending", "delays", "sealed_until":
            assert getattr(self.sharded.rows.status, key) == getattr(self.single.rows.status, key)
        self.results += expected


def play(pair, impressions, labels):
    """In pieces, with a watermark that makes some events late."""
    for minute in range(-5, 45, 5):
        start, end = START + minute * MINUTE, START + (minute + 5) * MINUTE
        tables = (
            table([one for one in events if start <= one["ts"] < end])
            for events in (impressions, labels)
        )
        pair.feed(*tables, end + 4 * MINUTE * (minute == 10))
    pair.feed()
    assert pair.results


@pytest.mark.parametrize(("shards", "few"), [(1, 0), (2, 100), (3, 0)])
@pytest.mark.parametrize("settings", SECTIONS.values(), ids=SECTIONS)
def test_rough_traffic_gives_the_single_process_results(settings, shards, few, monkeypatch):
    """With a `few` rows, some windows are measured on the driver."""
    monkeypatch.setattr(gathered, "MOST_ROWS", few)
    play(Pair(settings, shards), *traffic(settings, seed=shards))


def test_a_small_pane_takes_few_messages(monkeypatch):
    monkeypatch.setattr(gathered, "MOST_ROWS", 100_000)
    driver = ShardedDriver(feed_section())
    results = driver.feed(*Traffic(1, 50, 0.1).generate(START, 120), START + 2 * HOUR)
    assert driver.engine.rows._shards.runtime.calls <= 2 * 10 * len(results)


@pytest.fixture
def small_bands(monkeypatch):
    monkeypatch.setattr(bands, "SMALL_BAND_ROWS", 3)


@pytest.mark.parametrize("kind", ["extras", "weighted extras"])
def test_a_large_window_with_a_common_score_is_swept_in_several_rounds(kind, small_bands):
    impressions, labels = traffic(SECTIONS[kind], seed=7)
    for row in impressions[::3]:
        row["score"] = 0.5
    play(Pair(SECTIONS[kind], 2), impressions, labels)


def test_no_band_is_large_however_common_one_score_is(small_bands):
    scores = np.append(np.random.default_rng(0).random(4000), np.full(6000, 0.5))
    rounds = bands.plan([bands.sample_of(scores[shard::4]) for shard in range(4)], 4)
    assert [one.edges[-1] for one in rounds if one.is_tie] == [0.5]
    sent = [band for one in rounds if not one.is_tie for band in pairwise(one.edges)]
    sizes = [((low <= scores) & (scores < high)).sum() for high, low in sent]
    assert (sum(sizes), max(sizes) < 600) == (4000, True)


def test_requests_with_several_users_are_judged_whole():
    impressions, labels = traffic(SECTIONS["extras"], seed=4)
    for number, row in enumerate(impressions):
        row["user"] = [None, "a", "b", "c", "d"][number % 5] if row["country"] else row["user"]
    play(Pair(SECTIONS["extras"], 3), impressions, labels)


@pytest.mark.parametrize("scores", [[0.5], [0.0, -0.0, 0.0, 0.7], [-1.7e308, 5e-324, 0.0, 1e150]])
def test_scores_that_most_rows_share_stay_where_they_are(scores, small_bands):
    pair = Pair(joined_section(segments=["shop"], measures=EXTRAS), 3)
    rows = [
        {
            "ts": START + n,
            "score": scores[n % len(scores)],
            "label": int(n % 7 < 2),
            "shop": n // 80,
        }
        for n in range(300)
    ]
    pair.feed(rows)
    assert pair.results[0]["overall"]["impressions"] == 300


@pytest.mark.parametrize(
    ("shards", "percent", "alert"), [(2, 60, "score_ties"), (3, 8, "auc_drop")]
)
def test_an_incident_with_one_very_heavy_user_raises_the_same_alerts(shards, percent, alert):
    pair, source = Pair(feed_section(step="30m"), shards), Traffic(seed=1)
    for hour in range(20):
        impressions, clicks = source.generate(START + hour * HOUR, 60, HEALTHY)
        heavy = pl.when(pl.col("request_id").hash() % 100 < percent).then(pl.lit("heavy"))
        impressions = impressions.with_columns(user_id=heavy.otherwise("user_id"))
        if hour >= 17:
            broken = pl.when(pl.col("country") == "BR").then(0.03).otherwise("score")
            impressions = impressions.with_columns(score=broken)
        pair.feed(impressions, clicks, START + (hour + 1) * HOUR)
    kinds = {one["kind"] for result in pair.results for one in result["alerts"]}
    assert alert in kinds
    model = pair.results[-1]["model"]
    assert_close(pair.sharded.details(model, "1h").json, pair.single.details(model, "1h").json)


@pytest.mark.parametrize("seed", range(12))
def test_random_weights_and_ties_give_the_single_process_extras(seed, small_bands):
    """Weights of 0, a perfect order and a single class are among the cases."""
    random, count = np.random.default_rng(seed), 200
    scores = np.where(random.random(count) < seed % 3 / 3, 0.25, random.random(count).round(2))
    labels = [scores > 0.6, scores < 0, *(random.random((2, count)) < scores)][seed % 4]
    weights = random.choice([0, 0.1, 1 / 3, 7], count) * ((scores != 0.25) | (seed < 6))
    shops = random.choice([*"abc"], count, p=[0.8, 0.19, 0.01])
    rows = {"score": scores, "label": labels * 1, "weight": weights, "shop": shops}
    settings = section(joined=True, fields=["weight"], segments=["shop"], measures=EXTRAS)
    settings = without(settings, "id", "user", "request", "model")
    pair = Pair(settings | {"windows": ["2m"]}, 2 + seed % 2)
    pair.feed(pl.DataFrame(rows | {"ts": START + 1000 * (np.arange(count) % 100)}))
    assert pair.results[0]["overall"]["impressions"] == count
