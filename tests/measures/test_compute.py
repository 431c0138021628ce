import json
from typing import get_args

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy.special import logit
from sklearn import metrics

from monitor.alerts.observation import observe
from monitor.config.measures import Extra, MeasureSettings
from monitor.measures import worker_thread
from monitor.measures.catalog import MEASURES
from monitor.measures.compute import measure
from monitor.measures.estimates import TOTAL, WEIGHT
from monitor.windows.store import Store
from tests.measures.rows import (
    columns_of,
    events_of,
    groups_of,
    measured_of,
    overall_of,
    random_rows,
    report_of,
    scoped_entries,
    scopes_of,
)

EVERYTHING = {"extras": list(get_args(Extra)), "ndcg_at": [1, 3], "thresholds": [0.3, 0.5]}


@pytest.fixture(
    params=[
        {},
        {"decimals": 1},
        {"weights": True},
        {"weights": True, "decimals": 1, "graded": True},
    ],
    ids=str,
)
def table(request):
    return random_rows(len(str(request.param)), **request.param)


def auc_of(table):
    positive, score, weight = columns_of(table)
    if weight[positive].any() and weight[~positive].any():
        return metrics.roc_auc_score(positive, score, sample_weight=weight)
    return None


def mean_of(values, weights=None):
    return approx(np.average(values, weights=weights), abs=1e-12) if len(values) else None


def test_every_scope_matches_scikit_learn_on_its_own_rows(table):
    for rows, found in scopes_of(table, report_of(table)):
        positive, score, weight = columns_of(rows)
        clipped = score.clip(1e-15, 1 - 1e-15)
        loss = metrics.log_loss(positive, clipped, sample_weight=weight, labels=[False, True])
        ratio = weight @ score / (weight @ positive) if positive.any() else None
        expected = {
            "impressions": len(rows),
            "positives": positive.sum(),
            "positive_rate": np.average(positive, weights=weight),
            "mean_score": np.average(score, weights=weight),
            "auc": auc_of(rows),
            "tie_ratio": 1 - len(set(score)) / len(score),
            "log_loss": loss,
            "calibration_ratio": ratio,
        }
        assert {key: found[key] for key in expected} == approx(expected, abs=1e-12)


def test_the_overall_measures_match_scikit_learn_and_a_count_of_all_pairs(table):
    positive, score, weight = columns_of(table)
    weighted = {"sample_weight": weight}
    false_rate, true_rate, _ = metrics.roc_curve(positive, score, **weighted)
    gaps = score[positive, None] - score[~positive]
    pairs = np.outer(weight[positive], weight[~positive])
    constant = np.full(len(score), np.average(positive, weights=weight))
    found = overall_of(table)
    expected = {
        "rank_loss": 1 - auc_of(table),
        "gini": 2 * auc_of(table) - 1,
        "ks": np.abs(true_rate - false_rate).max(),
        "average_precision": metrics.average_precision_score(positive, score, **weighted),
        "brier": metrics.brier_score_loss(positive, score, **weighted),
        "normalized_entropy": found["log_loss"] / metrics.log_loss(positive, constant, **weighted),
        "tied_pair_ratio": pairs[gaps == 0].sum() / pairs.sum(),
        "misordered_pairs": pairs[gaps < 0].sum(),
    }
    assert {key: found[key] for key in expected} == approx(expected, rel=1e-11)


@pytest.mark.parametrize("least", [(1, 1), (2, 3)])
def test_gauc_is_the_mean_of_scikit_learns_auc_for_each_user(table, least):
    table = table.with_columns(user_weight=pl.col("user").fill_null(0) % 3)
    report = report_of(table, gauc_min_positives=least[0], gauc_min_negatives=least[1])

    def counted(rows):
        users = [(user, *columns_of(user)) for user in groups_of(rows, "user")]
        found = [
            (auc, weight.sum(), weight @ positive, user["user_weight"][0])
            for user, positive, _, weight in users
            if positive.sum() >= least[0] and (~positive).sum() >= least[1]
            if (auc := auc_of(user)) is not None
        ]
        return np.reshape(found, (-1, 4)).T

    for rows, found in scopes_of(table, report):
        assert found["gauc"] == mean_of(*counted(rows)[:2])
    aucs, impressions, positives, given = counted(table)
    assert report["overall"]["gauc_uniform"] == mean_of(aucs)
    assert report["overall"]["gauc_by_positives"] == mean_of(aucs, positives)
    assert report["overall"]["gauc_by_user_weight"] == mean_of(aucs, given)
    assert report["overall"]["gauc_coverage"] == approx(
        impressions.sum() / columns_of(table)[2].sum()
    )


@pytest.mark.parametrize("gain", ["linear", "exponential"])
def test_ndcg_at_each_cutoff_is_the_mean_of_scikit_learns_for_each_request(table, gain):
    for rows, found in scopes_of(table, report_of(table, ndcg_at=[2], gain=gain)):
        lists = [
            (part["label"].to_numpy(), part["score"].to_numpy())
            for part in groups_of(rows, "request")
            if len(part) > 1 and part["label"].max()
        ]
        for k, value in (10, found["ndcg"]), (2, found["ndcg_at"]["2"]):
            assert value == mean_of(
                [
                    metrics.ndcg_score([label if gain == "linear" else 2**label - 1], [score], k=k)
                    for label, score in lists
                ]
            )


def test_precision_and_recall_match_scikit_learn_in_every_scope(table):
    for rows, found in scopes_of(table, report_of(table, thresholds=[0.5, 0, 7])):
        positive, score, weight = columns_of(rows)
        for name in "0", "0.5", "7":
            for key, judge in (
                ("precision", metrics.precision_score),
                ("recall", metrics.recall_score),
            ):
                value = judge(
                    positive, score >= float(name), sample_weight=weight, zero_division=np.nan
                )
                assert found[key][name] == (None if np.isnan(value) else approx(value))


def test_a_score_outside_0_to_1_costs_only_its_own_scopes_their_probability_measures():
    rows = {"score": [0.2, 0.7, 0.1, 1.5], "label": [0, 1, 0, 1], "country": [*"aabb"]}
    report = report_of(rows, **EVERYTHING)
    assert report["overall"]["auc"] == 1
    for key in (key for key, one in MEASURES.items() if one.from_probabilities):
        assert report["overall"][key] is None
    assert report["segments"]["country"]["a"]["calibration_ratio"] == approx(0.9)
    assert report["segments"]["country"]["b"]["calibration_ratio"] is None


@pytest.mark.parametrize("binning", ["quantile", "uniform"])
def test_logits_give_the_measures_of_their_probabilities(binning):
    table, settings = random_rows(1), {"extras": ["ece"], "calibration_binning": binning}
    logits = table.with_columns(score=logit(table["score"].to_numpy()))
    expected, found = overall_of(table, **settings), overall_of(logits, "logit", **settings)
    for key in expected.keys() - {"mean_score"}:
        assert found[key] == approx(expected[key])


def test_without_a_score_type_the_probability_measures_are_undefined():
    report = report_of(random_rows(1), None, **EVERYTHING)
    assert report["overall"]["log_loss"] is report["overall"]["ece"] is None
    assert report["curves"]["reliability"] is None


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "change",
    [
        pl.lit(0).alias("label"),
        pl.lit(1).alias("label"),
        pl.lit(0).alias("weight"),
        pl.col("label").alias("weight"),
    ],
    ids=["no positives", "no negatives", "no weight", "weightless negatives"],
)
@pytest.mark.parametrize("count", [1, 300])
def test_with_one_class_rank_measures_are_null_and_nothing_is_nan(change, count):
    report = report_of(random_rows(2).head(count).with_columns(change, user_weight=1), **EVERYTHING)
    json.dumps(report, allow_nan=False)
    for key in (
        "auc",
        "auc_ci",
        "gauc",
        "ks",
        "auc_se_delong",
        "auc_se_hanley_mcneil",
        "pairwise_hinge_loss",
    ):
        assert report["overall"][key] is None
    assert report["curves"]["roc"] is None


@pytest.mark.filterwarnings("error")
def test_the_largest_scores_and_gains_keep_their_rank_measures():
    rows = {"score": [-1.7e308, 5e-324, 0.0, 1.7e308], "label": [0, 1, 0, 5000], "request": [1] * 4}
    report = report_of(rows, gain="exponential", **EVERYTHING)
    json.dumps(report, allow_nan=False)
    assert (report["overall"]["auc"], report["overall"]["ndcg"]) == (1, 1)


def test_extras_are_absent_until_asked_for_and_change_nothing_else():
    table = random_rows(3).with_columns(user_weight=1)
    plain, full = report_of(table.drop("user_weight")), report_of(table, **EVERYTHING)
    assert list(plain["overall"]) == [key for key, of in MEASURES.items() if not of.needs]
    assert list(full["overall"]) == list(MEASURES)
    assert "curves" not in plain
    assert plain["overall"].items() <= full["overall"].items()


def test_the_order_of_tied_and_weighted_rows_changes_nothing():
    table = random_rows(4, weights=True, decimals=1, graded=True)
    expected, found = overall_of(table, **EVERYTHING), overall_of(table.reverse(), **EVERYTHING)
    for key, value in expected.items():
        assert found[key] == approx(value), key


@pytest.mark.parametrize("dropped", [[], ["user"]])
@pytest.mark.parametrize("decimals", [-1, 1, 9])
def test_the_helper_thread_and_its_half_of_the_sweep_change_nothing(monkeypatch, dropped, decimals):
    table = random_rows(5, weights=True).with_columns(score=pl.col("score") // 10.0**-decimals)
    table = table.with_columns(score=pl.col("score") * 10.0**-decimals).drop(dropped)
    alone = report_of(table)
    monkeypatch.setattr(worker_thread, "_WORTH_A_THREAD", 0)
    monkeypatch.setattr("monitor.measures.pairs._ROWS_A_CELL_TO_HALVE", 0)
    for (_, found), (_, expected) in zip(
        *map(scoped_entries, (report_of(table), alone)), strict=True
    ):
        for key, value in expected.items():
            assert found[key] == approx(value), key


@pytest.mark.parametrize("score_type", ["probability", "logit"])
@pytest.mark.parametrize("weights", [False, True])
def test_rows_summed_by_cell_give_what_rows_summed_by_scope_do(monkeypatch, weights, score_type):
    table = random_rows(3, 2000, weights=weights)
    by_cell = report_of(table, score_type)
    monkeypatch.setattr("monitor.measures.pointwise._FEW_CELLS", 0)
    by_scope = report_of(table, score_type)
    for (_, found), (_, expected) in zip(*map(scoped_entries, (by_cell, by_scope)), strict=True):
        for key, value in expected.items():
            assert found[key] == approx(value), key


@pytest.mark.parametrize("weights", [False, True])
def test_a_negative_sample_rate_gives_the_measures_of_the_whole_log(weights):
    kept = random_rows(6, weights=weights)
    whole = pl.concat([kept, *[kept.filter(label=0)] * 3])
    settings = {
        "extras": ["ece", "within_segments"],
        "thresholds": [0.4],
        "calibration_binning": "uniform",
    }
    expected = overall_of(whole, **settings)
    found = overall_of(kept, negative_sample_rate=0.25, **settings)
    uncorrected = {"impressions", "tie_ratio", "ndcg"}
    for key in (key for key in expected.keys() - uncorrected if not MEASURES[key].interval):
        assert found[key] == approx(expected[key]), key
    assert found["impressions"] == len(kept)


@pytest.mark.parametrize("seed", range(5))
def test_weighted_rows_of_one_score_give_an_interval_without_width(seed):
    table = random_rows(seed, weights=True).drop("user").with_columns(score=0.3)
    assert overall_of(table)["auc_ci"] == approx([0.5, 0.5], abs=1e-12)


def test_lists_in_a_cell_without_weight_make_up_their_own_segments_ndcg():
    table = random_rows(0).with_columns(weight=(pl.col("country") != "BR").cast(pl.Float64))
    measured = measured_of(table)
    [by_cell] = measured.makeup["ndcg"]
    sums = [np.bincount(measured.cells.ravel(), by_cell[..., at].ravel()) for at in (TOTAL, WEIGHT)]
    with np.errstate(invalid="ignore"):
        assert sums[0] / sums[1] == approx(measured.values["ndcg"], nan_ok=True)


@pytest.mark.parametrize("seed", range(3))
def test_a_window_and_a_pane_with_spare_cells_give_the_alerts_what_the_rows_alone_do(seed):
    few = events_of(table := random_rows(seed, weights=True).head(40))
    many = events_of(pl.concat([table] * 5).with_columns(country=pl.int_range(200).cast(str)))
    window, sparse = (Store(2, list(few.segments), 250) for _ in range(2))
    window.add(few, 0)
    sparse.add(many, -1)
    sparse.add(few, 0)
    assert len(sparse.window(1, {}).cells) <= len(table)
    for ranked, by_segment in (window.window(2, {}), False), (sparse.window(1, {}), True):
        found = observe(measure(ranked, MeasureSettings()), by_segment=by_segment)
        expected = observe(measured_of(table), by_segment=by_segment)
        np.testing.assert_allclose(found.table.values, expected.table.values, 1e-6, 1e-9)
        np.testing.assert_allclose(found.sums.values, expected.sums.values, 1e-6, 1e-9)
