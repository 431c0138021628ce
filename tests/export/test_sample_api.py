"""The sample's JSON and series, against polars and scikit-learn on the rows themselves."""

import json
import re

import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from monitor.daemon.routes import routes
from monitor.engine.snapshot import Snapshot
from monitor.export.http import Request
from monitor.export.sample_api import sample_routes
from monitor.times import format_time
from tests.page.scenes import Scene
from tests.support.engines import START
from tests.support.features import FEATURES, ON_H3, STEP, FeatureDriver, broken, rows, section

ROOMS = pl.when(pl.int_range(pl.len()) == 7).then(40).otherwise(pl.col("request_id") % 4)
BEFORE = rows(0, 24).with_columns(rooms=ROOMS)
AFTER = broken(rows(24, 13), ON_H3, affinity=0.0).with_columns(
    app=pl.when(pl.col("user_id") == pl.col("user_id").first())
    .then(pl.lit("Zq7"))
    .otherwise("app"),
    rooms=ROOMS,
)
LABELLED = AFTER.filter(pl.col("ts") < START + 36 * STEP)
H3 = '{"host": "h3"}'


@pytest.fixture(scope="module")
def served():
    driver = FeatureDriver(section(features=[*FEATURES, "rooms"])).play(pl.concat([BEFORE, AFTER]))
    return routes(Scene.of(driver.engine))


@pytest.fixture
def ask(served):
    def answer(path, trusted=False, **query):
        reply = served[f"/api/{path}"](Request(query, trusted))
        return (
            json.loads(reply.body) if reply.status == 200 else (reply.status, reply.body.decode())
        )

    return answer


def test_a_small_sample_is_whole_so_each_slice_has_its_exact_figures(ask):
    answer = ask("slices", by="host")
    assert (answer["start"], answer["sampled"]) == (format_time(START + 24 * STEP), True)
    assert [one["value"] for one in answer["slices"]] == [f"h{at}" for at in range(8)]
    for one in answer["slices"]:
        for period, table in ("now", LABELLED), ("before", BEFORE.tail(12_000)):
            own = table.filter(pl.col("host") == one["value"])
            assert one[period]["auc"] == pytest.approx(roc_auc_score(own["label"], own["score"]))
            assert one[period]["share"] == pytest.approx(len(own) / len(table))


def test_each_range_that_is_named_selects_the_rows_that_it_counted(ask):
    slices = ask("slices", by="price")["slices"]
    assert sum(one["now"]["share"] for one in slices) == pytest.approx(1)
    for one in slices:
        inner = ask("slices", by="model", where=json.dumps({"price": one["value"]}))["slices"]
        assert [of["now"]["sampled_rows"] for of in inner] == [one["now"]["sampled_rows"]]


def test_a_broken_features_distribution_shows_it_before_and_after(ask):
    slices = ask("slices", by="affinity", where=H3)["slices"]
    assert max(one["now"]["share"] or 0 for one in slices) == 1
    assert max(one["before"]["share"] or 0 for one in slices) < 0.5
    drifts = {one["feature"]: one["psi"] for one in ask("features", where=H3)["features"]}
    assert drifts.pop("affinity") > 1 > 0.1 > max(drifts.values())


def test_a_slice_over_time_goes_up_to_the_pane_without_labels(ask):
    points = ask("timeline", where=H3, feature="affinity")["points"]
    assert [one["feature"]["mean"] == 0 for one in points] == [False] * 24 + [True] * 13
    assert [one["slice"]["auc"] is None for one in points[-2:]] == [False, True]


def test_a_past_period_is_searched_again(ask):
    assert [(of["feature"], of["where"]) for of in ask("causes")["causes"]] == [
        ("affinity", {"host": "h3"})
    ]
    assert ask("causes", end=format_time(START + 24 * STEP))["causes"] == []


def test_rows_need_authentication_and_are_the_logged_ones(ask):
    assert ask("examples")[0] == ask("pairs")[0] == 403
    examples = ask("examples", True, where=H3, limit="3")["examples"]
    pairs = ask("pairs", True, limit="5")["pairs"]
    sides = [pair[side] for pair in pairs for side in ("positive", "negative")]
    assert [one["features"]["host"] for one in examples] == ["h3"] * 3
    assert len({one["id"] for one in sides}) == 10
    assert pairs[0]["negative"]["score"] == LABELLED.filter(label=0)["score"].max()
    for one in *examples, *sides:
        row = AFTER.row(by_predicate=pl.col("impression_id") == one["id"], named=True)
        assert (one["user"], one["label"]) == (row["user_id"], row["label"])
        assert one["features"] == pytest.approx({name: row[name] for name in one["features"]})


def test_one_users_value_is_neither_named_nor_told_from_one_that_nobody_has(ask, served):
    assert "Zq7" not in json.dumps(ask("slices", by="app")) + served["/metrics"](None).body.decode()
    for path, own in (
        ("slices", {"by": "host"}),
        ("features", {}),
        ("timeline", {"feature": "price"}),
    ):
        rare, absent = (ask(path, where=json.dumps({"app": of}), **own) for of in ("Zq7", "Zq8"))
        assert rare | {"where": None} == absent | {"where": None}
    assert ask("examples", True, where='{"app": "Zq7"}')["examples"]


@pytest.mark.parametrize(
    ("query", "status", "words"),
    [
        ({"by": "hots"}, 404, "did you mean 'host'"),
        ({"by": "host", "where": '{"nothing": "1"}'}, 404, "no feature or dimension 'nothing'"),
        ({"by": "host", "where": "host=h3"}, 400, "where: should be JSON"),
        ({"by": "host", "where": '{"host": []}'}, 400, "1 to 64 values"),
        ({"by": "host", "start": "noon"}, 400, "start: should be a date"),
        ({"by": "host", "start": "2030-01-01"}, 400, "should end after it starts"),
        ({"by": "host", "monitor": "other"}, 404, "no such monitor"),
        ({"by": "host", "stop": "1"}, 400, "unknown parameter 'stop'"),
        ({}, 400, "by: required"),
    ],
)
def test_a_bad_question_is_told_what_is_wrong(ask, query, status, words):
    answer = ask("slices", **query)
    assert answer[0] == status
    assert words in answer[1]


@pytest.mark.parametrize("query", [{"feature": "hots"}, {"where": '{"hots": "h3"}'}])
def test_a_timeline_does_not_take_a_misspelt_field_for_a_missing_one(ask, query):
    status, words = ask("timeline", **query)
    assert status == 404
    assert "did you mean 'host'" in words


def test_a_daemon_that_is_starting_is_worth_asking_again():
    assert sample_routes(Snapshot)["/api/features"](Request({}, False)).status == 503


def test_a_feature_has_a_few_series_and_the_alert_has_its_cause_in_words(served):
    text = served["/metrics"](None).body.decode()
    found = re.findall(r'^aucmon_feature_(\w+)\{.*feature="(\w+)".*\} (.*)', text, re.MULTILINE)
    series = {(name, feature): float(value) for name, feature, value in found}
    assert len(found) == len(series) <= 3 * 7 + 1
    assert series["missing_ratio", "battery"] == pytest.approx(1 / 3, abs=0.03)
    assert series["broken_ratio", "affinity"] == pytest.approx(1 / 8, abs=0.03)
    assert re.search(
        r'aucmon_alert_info\{.*kind="feature_broken".*summary="affinity is 0 .* of host=h3', text
    )


@pytest.mark.parametrize(("path", "query"), [("slices", {"by": "host"}), ("timeline", {})])
def test_only_the_token_shows_whether_one_persons_value_is_present(ask, path, query):
    def figures(value, trusted):
        where = json.dumps({"app": [BEFORE["app"][0], value]})
        return ask(path, trusted, where=where, **query) | {"where": None}

    assert figures("Zq7", False) == figures("nobody's", False) == figures("nobody's", True)
    assert figures("Zq7", True) != figures("nobody's", True)


@pytest.mark.parametrize(("path", "query"), [("slices", {"by": "host"}), ("timeline", {})])
@pytest.mark.parametrize("form", [">={}", "<{}", "[0.5, {})", "[{}, 1e9)"])
def test_only_the_token_shows_whether_an_edge_has_passed_somebodys_number(ask, path, query, form):
    def answers(name, number, trusted):
        wheres = (json.dumps({name: form.format(number + by)}) for by in (-1e-3, 1e-3))
        return [ask(path, trusted, where=where, **query) for where in wheres]

    for name, number in ("price", LABELLED["price"].max()), ("price", 30), ("rooms", 40):
        below, above = answers(name, number, False)
        assert below == above
    below, above = (of | {"where": None} for of in answers("price", 30, True))
    assert below != above


def test_an_open_range_is_moved_to_the_nearest_edges_and_the_answer_says_so(ask):
    def moved(**where):
        answer = ask("slices", by="model", where=json.dumps(where))
        return answer["where"], sum(one["now"]["sampled_rows"] for one in answer["slices"])

    where, count = moved(price="[12.3, 31.7)")
    low, high = map(float, where["price"][1:-1].split(","))
    assert (low, high) == pytest.approx((12.3, 31.7), rel=0.15)
    assert count == LABELLED["price"].is_between(low, high, "left").sum()
    assert moved(rooms=">=2") == ({"rooms": ["2", "3"]}, LABELLED["rooms"].is_in([2, 3]).sum())
    assert moved(rooms=">=4") == ({"rooms": []}, 0)
    assert moved(price=">=-inf")[1] == len(LABELLED)
    assert moved(price="[9, 1)")[1] and moved(price="[nan, nan)")


def test_a_key_that_few_users_have_is_named_only_with_the_token():
    def with_likes(table):
        return table.with_columns(
            likes=pl.struct(news=pl.col("affinity"), ann=pl.when(is_ann).then(1))
        )

    # Ann is in every pane, so that only her users are few, and not her rows.
    is_ann = pl.int_range(pl.len()) % 100 < 10
    table = rows(0, 50, 100).with_columns(
        user_id=pl.when(is_ann).then(pl.lit("ann")).otherwise("user_id")
    )
    driver = FeatureDriver(section(features=["likes.*", "host"])).play(with_likes(table))
    served = routes(Scene.of(driver.engine))

    def said(path, trusted=False, **query):
        return served[path](Request(query, trusted)).body.decode()

    assert "likes.ann" in said("/api/features", True)
    for path in "/api/features", "/metrics":
        assert "likes.news" in said(path) and "likes.ann" not in said(path)
    assert "likes.ann" not in said("/api/slices", by="lakes.ann")
    for path, key, form in (
        ("/api/slices", "by", "{}"),
        ("/api/timeline", "feature", "{}"),
        ("/api/features", "where", '{{"{}": "(missing)"}}'),
    ):
        rare, absent = (said(path, **{key: form.format(f"likes.{of}")}) for of in ("ann", "bob"))
        assert rare.replace("likes.ann", "likes.bob") == absent
