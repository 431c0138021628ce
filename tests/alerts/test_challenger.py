import numpy as np
import polars as pl
import pytest

from monitor.demo.traffic import Traffic
from monitor.times import MINUTE
from tests.support.stories import Story, alert_of, alerts_in


def with_v2(noise, *, shadow, where=None):
    def change(impressions):
        blur = np.exp(np.random.default_rng(0).normal(0, noise, len(impressions)))
        v2 = impressions.with_columns(model=pl.lit("v2"), score=(pl.col("score") * blur).clip(0, 1))
        if shadow:
            return pl.concat([impressions, v2])
        chosen = pl.col("user_id").str.contains("[012]$") if where is None else where
        return pl.concat([impressions.filter(~chosen), v2.filter(chosen)])

    return change


def last_of_each(change, **settings):
    story = Story(Traffic(1, click_rate=0.1), step="30m", **settings)
    story.play(1)
    return story.play(2, change=change)[-2:]


def width(interval):
    return interval[1] - interval[0]


def test_shadow_scores_are_compared_in_pairs_and_a_split_test_is_not():
    v1, paired = last_of_each(with_v2(0.2, shadow=True))
    _, split = last_of_each(with_v2(0.2, shadow=False))
    assert v1["comparison"] is None
    found = paired["comparison"]["overall"]
    assert paired["comparison"]["incumbent"] == "v1"
    assert found["auc"] == pytest.approx(paired["overall"]["auc"] - v1["overall"]["auc"])
    assert found["auc_ci"][1] < 0
    assert width(found["auc_ci"]) < width(split["comparison"]["overall"]["auc_ci"]) / 5
    assert paired["comparison"]["segments"]["country"]["US"]["gauc_ci"]
    assert not alerts_in([paired, split])


@pytest.mark.parametrize("shadow", [True, False])
def test_a_clearly_worse_challenger_alerts_without_a_baseline(shadow):
    v1, v2 = last_of_each(with_v2(1.0, shadow=shadow))
    assert not v1["alerts"]
    assert "its baseline, now v1" in alert_of(v2, "challenger_worse")["summary"]


def test_the_config_can_name_the_incumbent():
    v1, v2 = last_of_each(with_v2(1.0, shadow=True), alerts={"incumbent": "v2"})
    assert v1["comparison"]["overall"]["auc"] > 0
    assert not alerts_in([v1, v2])


def test_a_model_that_only_serves_harder_traffic_is_not_worse():
    v1, v2 = last_of_each(with_v2(0, shadow=False, where=pl.col("country").is_in(["NG"])))
    assert v2["overall"]["auc"] < v1["overall"]["auc"] - 0.1
    assert not alerts_in([v2])


def test_the_incumbent_is_the_same_after_a_night_without_traffic():
    story = Story(Traffic(1, 300), step="1h")
    story.play(2)
    story.play(2, change=with_v2(0, shadow=False))
    story.play(4, change=lambda impressions: impressions.clear())
    mostly_v2 = with_v2(0, shadow=False, where=pl.col("country") != "US")
    assert story.play(2, change=mostly_v2)[-1]["comparison"]["incumbent"] == "v1"


def test_a_model_that_replaced_another_outright_is_no_challenger_of_it():
    """It takes over in the middle of a pane, so the two share one."""
    story = Story(Traffic(1, click_rate=0.1), step="10m")
    story.play(1)
    worse = with_v2(1.0, shadow=False, where=pl.col("ts") >= story.now + 5 * MINUTE)
    story.play(2, change=worse)
    assert not story.episodes("challenger_worse")
