import polars as pl
import pytest

from monitor.demo.traffic import Conditions, Traffic
from monitor.times import HOUR
from tests.support.stories import Story, alert_of, alerts_in, scores_where

DROPS = {"auc_drop", "gauc_drop", "ndcg_drop"}
IN_BRAZIL = pl.col("country") == "BR"


def kinds_in(results):
    return {kind for kind, _ in alerts_in(results)}


def test_a_healthy_model_learns_for_three_hours_and_pages_nobody(learned):
    states = [result["alerting"] for result in learned.healthy]
    assert states == ["learning"] * 8 + ["active"] * (len(states) - 8)
    assert not alerts_in(learned.healthy)


def test_a_drop_everywhere_is_one_page_for_all_traffic_and_then_clears(story):
    during = story.play(3, Conditions(skill=0.7))
    assert alerts_in(during[-4:]) == {(kind, None) for kind in DROPS}
    alert = alert_of(during[-1], "auc_drop")
    assert (alert["severity"], alert["blame"]) == ("critical", None)
    assert alert["value"] == pytest.approx(during[-1]["overall"]["auc"], abs=0.001)
    assert alert["explanation"]["within"] == pytest.approx(alert["explanation"]["change"], rel=0.2)
    assert not story.play(3)[-1]["alerts"]


def test_a_drop_in_one_country_names_it_and_none_of_the_devices_that_it_touches(story):
    during = story.play(3, Conditions("US", skill=0.2))
    assert {segment for _, segment in alerts_in(during[3:] + story.play(3))} == {None, "US"}
    assert alert_of(during[-1], "auc_drop", "US")["severity"] == "critical"
    overall = alert_of(during[-1], "auc_drop")
    assert overall["blame"] == {"dimension": "country", "segment": "US"}
    assert "mostly in country=US" in overall["summary"]
    assert overall["explanation"]["segments"][0]["segment"] == "US"


def test_a_device_that_one_country_fills_is_not_blamed_for_that_countrys_drop():
    def own_device(impressions):
        rare = pl.col("user_id").str.ends_with("00") | pl.col("user_id").str.ends_with("1")
        return impressions.with_columns(
            device=pl.when(IN_BRAZIL | rare).then(pl.lit("kaios")).otherwise("device")
        )

    story = Story(Traffic(seed=2, click_rate=0.1), step="30m")
    story.play(14, change=own_device)
    last = story.play(3, Conditions("BR", skill=0), own_device)[-2:]
    assert {segment for _, segment in alerts_in(last)} - {None} == {"BR"}


def test_every_change_in_auc_splits_exactly(story):
    for result in story.play(2, Conditions("NG", boost=10, skill=0.5)):
        change = result["auc_change"]
        observed = result["overall"]["auc"] - result["baseline"]["overall"]["auc"]
        assert change["mix"] + change["within"] + change["between"] == pytest.approx(observed)


def test_a_segment_scored_on_another_scale_is_named_as_that(story):
    last = story.play(3, change=scores_where(pl.col("device") == "ios", pl.col("score") / 10))[-1]
    alert = alert_of(last, "auc_drop")
    assert alert["explanation"]["between"] == pytest.approx(alert["explanation"]["change"], rel=0.2)
    assert alert["blame"] == {"dimension": "device", "segment": "ios"}
    assert "between the segments of device" in alert["summary"]
    assert ("calibration_drift", "ios") in alerts_in([last])


def test_more_traffic_from_a_hard_country_is_a_mix_shift_and_no_drop(story):
    during = story.play(3, Conditions("NG", boost=25))
    assert alerts_in(during + story.play(2)) == {("mix_shift", None)}
    alert = alert_of(during[-1], "mix_shift")
    assert (alert["severity"], alert["blame"]["segment"]) == ("info", "NG")


def new_version(where, score="score"):
    def change(impressions):
        return impressions.with_columns(
            device=pl.when(where).then(pl.lit("app-2")).otherwise("device"),
            score=pl.when(where).then(score).otherwise("score"),
        )

    return change


def test_a_new_segment_that_ranks_badly_pages_under_its_own_name(story):
    half = pl.col("user_id").str.contains("[0-4]$")
    last = story.play(3, change=new_version(half, pl.col("score").shuffle(1)))[-1]
    alert = alert_of(last, "auc_drop", "app-2")
    assert alert["severity"] == "critical"
    assert "which is new" in alert["summary"]


def test_a_segment_under_a_new_name_is_nothing(story):
    def renamed(impressions):
        return impressions.with_columns(pl.col("country").replace({"NG": "KE", "US": "USA"}))

    assert not alerts_in(story.play(3, change=renamed))


def test_a_mix_shift_does_not_hide_a_drop(story):
    story.play(2, Conditions("NG", boost=25))

    def blur(impressions):
        return impressions.with_columns(pl.col("score") * (pl.col("score").shuffle(1) / 0.1))

    last = story.play(2, Conditions("NG", boost=25), blur)[-1]
    assert "auc_drop" in kinds_in([last])
    assert "mix_shift" not in kinds_in([last])


def test_telling_users_apart_while_serving_them_worse_is_a_divergence(story):
    last = story.play(4, Conditions(skill=0.87, knows_users=True))[-1]
    assert ("gauc_divergence", None) in alerts_in([last])
    assert ("auc_drop", None) not in alerts_in([last])


def test_flipped_scores_are_an_inversion_and_nothing_else_about_ranking(story):
    last = story.play(2, Conditions(inverted=True))[-1]
    assert alerts_in([last]) == {("auc_inverted", None), ("score_drift", None)}


def test_an_inversion_needs_no_baseline():
    first = Story(step="20m").play(1, Conditions(inverted=True))[1]
    assert alert_of(first, "auc_inverted")["severity"] == "critical"


def test_scores_flipped_in_one_country_name_that_country(story):
    last = story.play(2, change=scores_where(IN_BRAZIL, (1 - pl.col("score")) / 10))[-1]
    assert {segment for kind, segment in alerts_in([last]) if kind == "auc_inverted"} == {"BR"}


def test_a_bias_is_calibration_drift_and_no_drop(story):
    during = story.play(3, Conditions(bias=0.35))
    assert alerts_in(during[-3:]) == {("calibration_drift", None)}
    assert alert_of(during[-1], "calibration_drift")["value"] > 1.2


def test_a_drop_with_better_log_loss_says_so():
    story = Story(Traffic(seed=3, click_rate=0.1), step="30m")
    story.play(14, Conditions(bias=1.5))
    alert = alert_of(story.play(3, Conditions(skill=0.7))[-1], "auc_drop")
    assert alert["explanation"]["log_loss_improved"]
    assert "log loss improved" in alert["summary"]


@pytest.mark.parametrize(
    ("rows_per_minute", "click_rate", "window", "step"),
    [(3000, 0.003, "2h", "1h"), (300, 0.5, "1h", "30m"), (50, 0.06, "4h", "2h")],
)
def test_other_traffic_is_quiet_until_it_breaks(rows_per_minute, click_rate, window, step):
    story, hours = (
        Story(Traffic(4, rows_per_minute, click_rate), windows=[window], step=step),
        int(window[0]),
    )
    assert not alerts_in(story.play(18 * hours))
    assert ("auc_drop", None) in alerts_in(story.play(3 * hours, Conditions(skill=0.6)))


def test_too_few_positives_are_said_to_be_too_few():
    results = Story(Traffic(5, rows_per_minute=50, click_rate=0.003), step="1h").play(15)
    assert {result["alerting"] for result in results} == {"too_few_positives"}


def test_one_id_that_stands_for_half_the_users_does_not_blind_the_alerts():
    def shared_id(impressions):
        anonymous = pl.col("user_id").str.contains("[0-4]$")
        return impressions.with_columns(
            user_id=pl.when(anonymous).then(pl.lit("0")).otherwise("user_id")
        )

    story = Story(Traffic(6, click_rate=0.1), step="30m")
    healthy = story.play(20, change=shared_id)
    assert (healthy[-1]["alerting"], alerts_in(healthy)) == ("active", set())
    assert ("auc_drop", None) in alerts_in(story.play(3, Conditions(skill=0.6), shared_id))


def test_a_quiet_night_does_not_end_an_incident(story):
    worse = Conditions(skill=0.6)
    story.play(2, worse)
    story.play(3, worse, lambda impressions: impressions.gather_every(400))
    story.play(2, worse)
    assert [one["ended_at"] for one in story.episodes("auc_drop")] == [None]


def test_a_small_loss_warns_and_a_large_one_pages():
    story = Story(Traffic(9, 2500, 0.3), step="1h", segments=[])
    story.play(9)
    small, large = (story.play(3, Conditions(skill=skill))[-1] for skill in (0.965, 0.88))
    assert 0.005 < -alert_of(small, "auc_drop")["explanation"]["change"] < 0.012
    assert [one["severity"] for one in small["alerts"]] == ["warning"]
    assert alert_of(large, "auc_drop")["severity"] == "critical"
    warning, page = story.episodes("auc_drop")
    assert (warning["began_at"], warning["ended_at"]) == (page["began_at"], page["raised_at"])


def test_the_collapse_of_a_segment_pages_only_if_it_is_large():
    def in_corner(impressions):
        corner = pl.col("user_id").str.contains("[012]7$")
        return impressions.with_columns(
            surface=pl.when(corner).then(pl.lit("corner")).otherwise("surface")
        )

    def dead(where):
        scrambled = scores_where(where, pl.col("score").shuffle(1))
        return lambda impressions: scrambled(in_corner(impressions))

    story = Story(Traffic(10, 1000, 0.2), step="30m")
    story.play(5, change=in_corner)
    for column, segment, severity in (
        ("surface", "corner", "warning"),
        ("country", "ES", "critical"),
    ):
        last = story.fork().play(3, change=dead(pl.col(column) == segment))[-1]
        assert alert_of(last, "auc_drop", segment)["severity"] == severity


def test_an_incident_is_one_episode_through_hourly_versions(story):
    for hour in range(4):
        last = story.play(1, Conditions(skill=0.5, model=f"v{hour + 2}"))[-1]
    story.play(3, Conditions(model="v6"))
    (episode,) = story.episodes("auc_drop")
    assert (last["model"], alert_of(last, "auc_drop")["since"]) == ("v5", episode["began_at"])
    assert (episode["model"], episode["began_at"]) == ("v2", "2026-03-03T02:00:00Z")
    # The pane's end, the wait and the lateness.
    assert episode["raised_at"] == "2026-03-03T02:31:00Z"
    assert episode["ended_at"] < "2026-03-03T08"


def test_panes_that_prove_short_take_their_alert_and_their_part_in_the_baseline_along(story):
    start, track = story.now, story.engine.detector.rankings.tracks["v1"]
    assert story.play(2, Conditions(skill=0.6))[-1]["alerts"]
    story.play(1)
    story.engine.detector.forget(start - 3 * HOUR, story.now)
    assert max(period.end for period in track.periods) == start - 3 * HOUR
    assert not alerts_in(story.play(2))


def test_a_segment_that_is_broken_from_the_start_does_not_stop_the_learning():
    story, flipped = (
        Story(Traffic(7, click_rate=0.1), step="1h"),
        scores_where(IN_BRAZIL, 0.1 - pl.col("score") / 10),
    )
    assert story.play(16, change=flipped)[-1]["alerting"] == "active"
    assert ("auc_drop", None) in alerts_in(story.play(3, Conditions(skill=0.3), flipped))


def test_a_gauc_that_rests_on_a_few_users_raises_nothing():
    story = Story(Traffic(8, rows_per_minute=10, click_rate=0.2, slate=1, users=20_000), step="1h")
    results = story.play(60)
    assert not alerts_in(results)
