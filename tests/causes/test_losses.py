"""The search with labels."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from monitor.causes.fields import Table, rows_where
from monitor.causes.losses import Periods, find_losses
from monitor.causes.ranks import auc_of
from monitor.causes.shifts import find_shift
from monitor.config.alerts import Kind
from tests.support.features import EVERYWHERE, FEATURES, ON_H3, broken, rows, whole_sample

BEFORE, NOW = whole_sample(rows(0, 24)), rows(24, 12)
SCORE = pl.col("score")


def scrambled(table, where):
    return table.with_columns(score=pl.when(where).then(SCORE.shuffle(1)).otherwise(SCORE))


def named(now):
    found = find_losses(BEFORE, whole_sample(now), FEATURES)
    return [(one.cause.feature, one.cause.where) for one in found]


def test_auc_is_scikit_learns_and_its_error_is_that_of_repeated_samples_of_users():
    random, found = np.random.default_rng(0), []
    users, weights = np.arange(1500) // 10, np.tile([1.0, 3.0, 0.5], 500)
    for _ in range(200):
        taste = random.normal(size=(2, 150))[:, users]
        scores = (taste[0] + random.normal(size=1500)).round(1)
        positive = scores + 2 * taste[1] + random.normal(size=1500) > 1
        found.append(auc_of(scores, positive, weights, users))
    assert found[-1].value == pytest.approx(roc_auc_score(positive, scores, sample_weight=weights))
    values, variances = np.array(found).T
    assert variances.mean() == pytest.approx(values.var(), rel=0.25)


def test_a_few_positives_that_agree_by_luck_do_not_pass_for_certainty():
    random, positive, ones = np.random.default_rng(0), np.arange(60) < 5, np.ones(60)
    found = [auc_of(random.random(60), positive, ones, np.arange(60)) for _ in range(2000)]
    # A normal estimate is 3.5 errors off about once in as many.
    assert sum(abs(one.value - 0.5) > 3.5 * one.variance**0.5 for one in found) <= 3


def test_each_levels_sums_and_name_are_those_of_its_rows():
    table, groups = Table(BEFORE), (BEFORE["label"] > 0).astype(np.int64)
    sums = table.sums(groups, BEFORE["score"][:, None])
    for at, field in enumerate(table.fields):
        for level in range(1, field.levels):
            own = rows_where(BEFORE, table.spell(((at, (level,)),)))
            expected = np.bincount(groups[own], BEFORE["score"][own], 2)
            assert sums[table.starts[at] + level, :, 0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        (ON_H3, {"host": "h3"}),
        (pl.col("host").is_in(["h0", "h5"]), {"host": ["h0", "h5"]}),
        ((pl.col("country") == "US") & (pl.col("app") == "9.0"), {"country": "US", "app": "9.0"}),
        (pl.col("battery") < 0.3, {"battery": "<0.3"}),
    ],
)
def test_the_slice_that_lost_is_named(where, expected):
    assert named(scrambled(NOW, where)) == [(None, expected)]


def test_a_date_that_all_rows_now_have_is_no_part_of_the_slice():
    """The host did better on this date than on the one before."""
    past = rows(0, 24).with_columns(battery=400.0 + (pl.col("ts") % 7 > 1))
    past = scrambled(past, ON_H3 & (pl.col("battery") == 400))
    now = scrambled(NOW, ON_H3).with_columns(battery=401.0)
    found = find_losses(whole_sample(past), whole_sample(now), FEATURES)
    assert [one.cause.where for one in found] == [{"host": "h3"}]


def test_a_slice_has_surged_if_one_of_its_values_has():
    on_h0 = pl.col("host") == "h0"
    past = rows(0, 24).filter(~on_h0 | (pl.col("ts") % 7 < 3))
    now = scrambled(NOW, on_h0 | pl.col("host").is_in(["h4", "h5"]))
    loss, *_ = find_losses(whole_sample(past), whole_sample(now), FEATURES)
    assert loss.cause.where == {"host": ["h0", "h4", "h5"]}
    assert loss.growth == pytest.approx(len(past) / past.select(on_h0.sum()).item() / 8, rel=0.1)


def test_a_few_positives_that_all_rank_low_have_the_error_that_the_past_would_give_them():
    now = NOW.head(200).with_columns(label=(SCORE.rank() <= 8).cast(pl.Int64))
    periods = Periods(BEFORE, whole_sample(now))
    positives, negatives = (BEFORE["score"][BEFORE["label"] == of] for of in (1, 0))
    placements = np.sort(negatives).searchsorted(positives) / len(negatives)
    _, estimate = periods.auc(np.ones(len(periods.table), bool))
    assert estimate.variance == pytest.approx(placements.var() / 8, rel=0.2)


def test_a_slice_that_was_always_weak_is_no_cause():
    before = whole_sample(scrambled(rows(0, 24), ON_H3))
    assert find_losses(before, whole_sample(scrambled(NOW, ON_H3)), FEATURES) == []


@pytest.mark.parametrize(
    ("where", "expected"), [(EVERYWHERE, {}), (ON_H3, {"host": "h3"})], ids=["all", "h3"]
)
def test_a_feature_that_kept_its_distribution_and_lost_its_meaning_is_named(where, expected):
    assert named(broken(NOW, where, affinity=pl.col("affinity").shuffle(1))) == [
        ("affinity", expected)
    ]


@pytest.mark.parametrize("column", ["score", "label"])
def test_a_drop_that_is_everywhere_and_no_features_fault_has_no_cause(column):
    noisy = pl.when(pl.col("ts") % 7 < 2).then(pl.col(column).shuffle(1)).otherwise(column)
    assert named(NOW.with_columns(noisy.alias(column))) == []


def test_a_few_bots_make_no_slice():
    is_bot = (pl.col("ts") % 7 == 0) & (pl.col("country") == "JP")
    bots = "bot" + (pl.col("ts") % 11).cast(pl.String)
    assert named(broken(NOW, is_bot, user_id=bots, label=1)) == []


@pytest.mark.parametrize(
    ("kind", "score"),
    [
        (Kind.SCORE_TIES, pl.lit(0.1)),
        (Kind.SCORE_SPREAD, 0.1 + SCORE / 10),
        (Kind.SCORE_DRIFT, SCORE / 5),
        (Kind.CALIBRATION_DRIFT, SCORE / 3),
    ],
)
def test_a_change_in_the_scores_is_located_unless_it_is_everywhere(kind, score):
    for where, expected in (ON_H3, {"host": "h3"}), (EVERYWHERE, None):
        cause = find_shift(
            kind, BEFORE, whole_sample(broken(NOW, where, served=False, score=score))
        )
        assert (cause and cause.where) == expected
