"""What counts as a broken feature, where it is located, and how much harm it is thought to do."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from monitor.causes.breaks import find_breaks
from monitor.causes.symptoms import Reference
from tests.support.features import EVERYWHERE, FEATURES, ON_H3, STEP, broken, rows, whole_sample

BEFORE, NOW = rows(0, 24, 250), rows(24, 1, 2000)
SOME, H3 = pl.col("ts") % 7 < 2, {"host": "h3"}
HOST, PRICE = pl.col("host"), pl.col("price")


def users(table, features):
    sample = whole_sample(table, features).one_a_cluster()
    return sample.take(np.argsort(sample["time"]))


def breaks(now, before=BEFORE, features=FEATURES):
    reference = Reference(whole_sample(before, features), STEP, features)
    now = users(now, features).with_fields(reference.sample.names)
    return find_breaks(reference, now, reference.screen(now), 0.77)[0]


def named(found):
    return [(one.cause.feature, one.cause.fault, one.cause.where) for one in found]


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        (EVERYWHERE, {}),
        (SOME, {}),
        (ON_H3, H3),
        (HOST.is_in(["h1", "h2", "h6"]), {"host": ["h1", "h2", "h6"]}),
        (pl.col("app") == "8.10", {"app": "8.10"}),
        (ON_H3 & (pl.col("country") == "JP"), {"country": "JP", "host": "h3"}),
    ],
    ids=["all", "at random", "a host", "three hosts", "a version", "2.5% by two fields"],
)
@pytest.mark.parametrize(("value", "fault"), [(None, "missing"), (0.0, "stuck")])
def test_a_break_is_located_by_the_fewest_fields(where, expected, value, fault):
    (found,) = breaks(broken(NOW, where, affinity=value))
    assert named([found]) == [("affinity", fault, expected)]
    assert found.cause.share == pytest.approx(NOW.select(where.mean()).item(), abs=0.02)
    assert found.moved


@pytest.mark.parametrize(
    ("faults", "fault"),
    [
        ({"price": PRICE * 100}, "larger"),
        ({"price": PRICE / 100}, "smaller"),
        ({"price": 27.1828}, "stuck"),
        ({"affinity": -999.0}, "stuck"),
        ({"tier": pl.lit("free")}, "stuck"),
        ({"tier": pl.col("tier").str.to_uppercase()}, "codes"),
        ({"tier": "t" + pl.col("tier").str.head(1)}, "codes"),
    ],
)
@pytest.mark.parametrize(("where", "expected"), [(EVERYWHERE, {}), (ON_H3, H3)], ids=["all", "h3"])
def test_each_kind_of_fault_is_told(faults, fault, where, expected):
    assert named(breaks(broken(NOW, where, **faults))) == [(*faults, fault, expected)]


@pytest.mark.parametrize("edge", [0.1, 0.2, 0.25, 0.3])
def test_a_fault_in_a_range_is_located_by_the_nearest_edge(edge):
    (found,) = breaks(broken(NOW, pl.col("battery") < edge, affinity=None))
    assert float(found.cause.where["battery"].removeprefix("<")) == pytest.approx(edge, abs=0.12)


def test_a_change_of_type_is_told():
    assert named(breaks(NOW.with_columns(PRICE.cast(pl.String)))) == [("price", "text", {})]
    coded = NOW.with_columns(pl.col("tier").rank("dense"))
    assert named(breaks(coded)) == [("tier", "number", {})]


def test_features_that_break_together_do_not_locate_each_other_and_the_strongest_is_first():
    found = breaks(broken(NOW, ON_H3, battery=None, price=None, affinity=None))
    assert named(found) == [(name, "missing", H3) for name in ("affinity", "price", "battery")]
    assert [one.moved for one in found] == [True, True, False]


def test_a_new_version_that_was_born_broken_is_named():
    now = broken(NOW, SOME, app=pl.lit("9.1"), affinity=None)
    assert named(breaks(now)) == [("affinity", "missing", {"app": "9.1"})]


def test_the_scores_have_not_moved_if_the_model_ignores_the_feature_or_only_its_log_broke():
    for now in broken(NOW, battery=None), broken(NOW, served=False, affinity=None):
        assert [(one.moved, one.loss) for one in breaks(now)] == [(False, 0)]


@pytest.mark.parametrize("where", [EVERYWHERE, ON_H3], ids=["all", "h3"])
@pytest.mark.parametrize(
    "faults", [{"affinity": 0.0}, {"tier": None}, {"affinity": pl.col("affinity") * 10}]
)
def test_the_expected_loss_is_within_a_factor_of_two_of_what_labels_show(faults, where):
    many = rows(24, 1, 60_000)
    true = [
        roc_auc_score(many["label"], of["score"]) for of in (many, broken(many, where, **faults))
    ]
    (found,) = breaks(broken(NOW, where, **faults))
    assert found.loss <= 2 * (true[0] - true[1]) + 0.002
    assert found.loss >= (true[0] - true[1]) / 2 - 0.002


HEALTHY = {
    "nothing": NOW,
    "hosts are replaced": NOW.with_columns(host="new-" + HOST),
    "more come from the web": pl.concat([NOW, rows(24, 1, 6000, seed=1).filter(device="web")]),
    "an item goes viral": broken(NOW, SOME, price=999.99),
    "an item without a price is popular": broken(
        NOW, pl.col("request_id") % 25 == 0, price=None, affinity=0.1234
    ),
    "the number of a range's main item passes zero": broken(
        NOW, (PRICE > 70) & (pl.col("ts") % 7 < 5), affinity=pl.col("affinity") / 50
    ),
    "a version is launched": broken(NOW, SOME, app=pl.lit("9.1")),
    "a bot lacks a feature": broken(NOW, SOME, user_id=pl.lit("bot"), affinity=None),
    "prices rise by half": broken(NOW, price=PRICE * 1.5),
}


@pytest.mark.parametrize("change", HEALTHY)
def test_a_healthy_change_is_no_break(change):
    assert breaks(HEALTHY[change]) == []


@pytest.mark.parametrize("count", [300, 500, 600])
def test_a_small_slice_that_holds_only_a_popular_item_by_luck_is_no_break(count):
    inside = ON_H3 & (pl.col("country") == "JP")
    popular = (pl.col("ts") >= BEFORE["ts"][-250]) & (pl.col("request_id") % 15 == 0)
    item = {"price": 999.99, "host": pl.lit("h3"), "country": pl.lit("JP")}
    now = broken(rows(24, 1, count), inside | popular, **item)
    assert breaks(now, broken(BEFORE, popular, **item)) == []


def test_features_that_follow_the_clock_or_keep_growing_are_healthy():
    def timed(table):
        pane = pl.col("ts") // STEP - BEFORE["ts"][0] // STEP
        zone = pl.col("country").replace_strict({"US": 0, "BR": 3, "DE": 7, "JP": 15})
        return table.with_columns(
            hour=(pane // 3 + 16 + zone) % 24,
            today=(pane % 24 + 0.1) * (100 + pl.col("affinity")),
            is_weekend=(pane < 24).cast(int),
            clicks=(pane + 1) * 1000 + pl.col("ts") % 997,
        )

    assert breaks(timed(NOW), timed(BEFORE), ["hour", "today", "is_weekend", "clicks"]) == []


def test_a_value_that_few_users_share_is_not_named():
    few = NOW["user_id"].unique().sort().head(15).implode()
    now = broken(NOW, pl.col("user_id").is_in(few), host=pl.lit("Zq7"), affinity=None)
    assert "Zq7" not in str(breaks(now))


def test_the_rare_codes_of_a_long_tail_start_no_search_and_hide_no_recoding():
    random, tags = np.random.default_rng(0), [f"tag_{number}" for number in range(20)]
    features = [*FEATURES, *tags]
    before, now = (
        table.with_columns(
            pl.Series(tag, [f"t{of % 100}" for of in random.zipf(1.5, len(table))]) for tag in tags
        )
        for table in (rows(0, 8, 250), rows(8, 2, 2000))
    )
    reference = Reference(users(before, features), STEP, features)
    assert reference.screen(users(now, features)) == []
    recoded = broken(now, ON_H3, tag_7=pl.col("tag_7").str.to_uppercase())
    assert named(breaks(recoded, before, features)) == [("tag_7", "codes", H3)]
