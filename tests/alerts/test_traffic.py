"""Traffic that changes under a healthy model is described, and pages nobody."""

import polars as pl
import pytest

from monitor.demo.traffic import Conditions, Traffic
from tests.support.stories import Story, alert_of, alerts_in

DROPS = {"auc_drop", "gauc_drop", "ndcg_drop"}


def assert_no_fault(results):
    """A model is indeed miscalibrated on such traffic."""
    loud = [one for of in results for one in of["alerts"] if one["severity"] != "info"]
    assert {one["kind"] for one in loud} <= {"calibration_drift"}


def extra(impressions, share, **columns):
    """With copies of some requests as new traffic, which nobody clicks."""
    copies = impressions.filter(pl.col("request_id").hash(1) % 100 < 100 * share)
    renamed = {name: "x" + pl.col(name) for name in ("impression_id", "request_id")}
    return pl.concat([impressions, copies.with_columns(**renamed, **columns)]).sort("ts")


def clicking(where, share):
    """A `relabel` that clicks on some of these rows, whatever they show."""

    def relabel(impressions, clicks):
        chosen = impressions.filter(where, pl.col("impression_id").hash(2) % 100 < 100 * share)
        return pl.concat([clicks, chosen.select("impression_id", "ts")]).sort("ts")

    return relabel


BOT = "bot-" + (pl.col("request_id").hash(3) % 20).cast(pl.String)


def test_click_bots_lower_the_auc_and_are_only_described(story):
    bots = clicking(pl.col("user_id").str.starts_with("bot"), 0.5)
    during = story.play(3, change=lambda rows: extra(rows, 0.04, user_id=BOT), relabel=bots)
    assert during[-1]["auc_change"]["change"] < -0.025
    assert_no_fault(during)
    said = alert_of(during[-1], "traffic_shift")["summary"]
    assert "The positive rate rose" in said and "crowd on a few users" in said


def test_click_bots_take_no_evidence_from_a_drop_that_is_firing(story):
    story.play(2, Conditions(skill=0.6))
    bots = clicking(pl.col("user_id").str.starts_with("bot"), 0.5)
    last = story.play(2, Conditions(skill=0.6), lambda of: extra(of, 0.04, user_id=BOT), bots)[-1]
    assert "crowd" in alert_of(last, "traffic_shift")["summary"]
    spent = story.engine.detector.rankings.tracks["v1"].alarms.spent_until
    assert "auc_drop" not in {kind for kind, _ in spent}
    assert story.episodes("auc_drop")[-1]["ended_at"] is None


def test_a_scraper_is_only_described(story):
    during = story.play(2, change=lambda rows: extra(rows, 1, user_id=BOT))
    assert not DROPS & {kind for kind, _ in alerts_in(during)}
    assert "times the usual peak of rows" in alert_of(during[-1], "traffic_shift")["summary"]


def test_a_model_that_breaks_while_clicks_are_up_still_pages(story):
    last = story.play(3, Conditions(skill=0.6), relabel=clicking(pl.lit(True), 0.02))[-1]
    assert alert_of(last, "auc_drop")["severity"] == "critical"
    assert "crowd" not in alert_of(last, "traffic_shift")["summary"]


def test_log_loss_that_fell_only_with_the_positive_rate_has_not_improved(story):
    def fewer(_, clicks):
        return clicks.filter(pl.col("impression_id").hash(1) % 4 > 0)

    before, last = story.play(1)[-1], story.play(2, Conditions(skill=0.6), relabel=fewer)[-1]
    assert last["overall"]["log_loss"] < 0.97 * before["overall"]["log_loss"]
    assert alert_of(last, "auc_drop")["explanation"]["log_loss_improved"] is False


def test_a_batch_that_floods_a_segment_with_harder_rows_pages_nobody(story):
    def flooded(impressions):
        inbox = pl.col("surface") == "inbox"
        added = pl.col("request_id").hash(1) % 2 == 0
        blurred = pl.col("score") * (pl.col("score").shuffle(1) / 0.07) ** 0.8
        return impressions.with_columns(
            score=pl.when(added & ~inbox).then(blurred.clip(0, 1)).otherwise("score"),
            surface=pl.when(added).then(pl.lit("inbox")).otherwise("surface"),
        )

    during = story.play(3, change=flooded)
    assert during[-1]["auc_change"]["change"] < -0.02
    assert not DROPS & {kind for kind, _ in alerts_in(during)}


def test_a_new_hard_country_is_a_mix_shift(story):
    def launched(impressions):
        return impressions.with_columns(pl.col("country").replace({"NG": "KE"}))

    during = story.play(3, Conditions("NG", boost=25), launched)
    assert_no_fault(during)
    assert "country=KE went from 0.0%" in alert_of(during[-1], "mix_shift")["summary"]


def test_a_campaign_that_comes_again_is_named_again():
    story = Story(Traffic(2, 400, 0.2), step="1h")
    for _ in range(2):
        story.play(14)
        assert alert_of(story.play(4, Conditions("NG", boost=25))[-1], "mix_shift")
    assert {one["severity"] for one in story.episodes()} == {"info"}


def test_impressions_sent_three_times_are_described_and_delay_no_page(story):
    def thrice(impressions):
        return pl.concat([impressions] * 3).sort("ts")

    repeated = story.fork()
    during = repeated.play(1, Conditions(skill=0.6), thrice)
    story.play(1, Conditions(skill=0.6))
    assert "repeats a row" in alert_of(during[-1], "traffic_shift")["summary"]
    assert repeated.episodes("auc_drop") == story.episodes("auc_drop") != []
    assert not repeated.episodes("score_ties")


@pytest.mark.parametrize("dimensions", [1, 5])
def test_clicks_that_move_between_segments_are_no_change_of_the_mix(dimensions):
    """The lists are served upside down: the best positions lose their clicks, and no rows."""

    def placed(impressions):
        return impressions.with_columns(
            position=pl.col("score").rank("ordinal").over("request_id").cast(pl.String),
            shelf=(pl.col("impression_id").hash(1) % 12).cast(pl.String),
        )

    def upside_down(impressions, clicks):
        best = impressions.filter(pl.col("position").is_in(["7", "8"]))
        lost = best.filter(pl.col("impression_id").hash(2) % 2 == 0)
        return clicks.join(lost, "impression_id", "anti")

    segments = ["position", "country", "device", "surface", "shelf"][:dimensions]
    story = Story(
        Traffic(3, 500, 0.2), step="30m", segments=segments, alerts={"labels_missing": "off"}
    )
    story.play(6, change=placed)
    last = story.play(2, change=placed, relabel=upside_down)[-1]
    assert last["auc_change"]["mix"] == pytest.approx(0, abs=0.004)
    assert alert_of(last, "auc_drop")["severity"] == "critical"
    assert not story.episodes("mix_shift") + story.episodes("traffic_shift")
