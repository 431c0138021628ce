"""Every measure of one model's rows, for the daemon, files and Python alike."""

from typing import NamedTuple

import numpy as np

from monitor.columns.compiled import Floats
from monitor.config.measures import MeasureSettings
from monitor.measures.catalog import MEASURES
from monitor.measures.estimates import WEIGHT, Estimate, Tally
from monitor.measures.extras import Basis, Extras, compute_extras
from monitor.measures.groups import groups_with_a_positive
from monitor.measures.list_means import Requests, Users, measure_requests, measure_users
from monitor.measures.measured import Measured
from monitor.measures.pairs import ROUNDING, Pairs, count_pairs
from monitor.measures.pointwise import Pointwise, ScoreType, sum_rows
from monitor.measures.thresholds import ThresholdMeasures, sweep_thresholds
from monitor.measures.weights import with_sampling_undone
from monitor.measures.window_scan import LocalScan, Scan
from monitor.measures.worker_thread import BackgroundJob
from monitor.windows.rows import ALL_TRAFFIC, Ranked


class Sums(NamedTuple):
    """All that the usual measures need of the rows. `clustered` is whether any has a user."""

    rows: Pointwise
    pairs: Pairs
    descent: ThresholdMeasures
    users: Users | None
    requests: Requests | None
    clustered: bool


def measure(
    ranked: Ranked, settings: MeasureSettings, score_type: ScoreType | None = "probability"
) -> Measured:
    """`ranked` is not empty. Without a `score_type`, the probability measures are undefined."""
    ranked = with_sampling_undone(ranked, settings.negative_sample_rate)
    logit, clustered = score_type == "logit", has_a_user(ranked)
    grouping = BackgroundJob(groups_with_a_positive, ranked)
    summing = BackgroundJob(sum_rows, ranked, logit=logit)
    with np.errstate(all="ignore"):
        pairs = count_pairs(ranked, delong=not clustered or "standard_errors" in settings.extras)
        rows = summing.result().finish()
        by_user, by_request = grouping.result()
        users = None
        if ranked.users:
            users = BackgroundJob(measure_users, ranked, groups=by_user, settings=settings)
        requests = measure_requests(ranked, by_request, settings) if ranked.requests else None
        descent = sweep_thresholds(ranked, pairs.class_weights(ALL_TRAFFIC))
    sums = Sums(rows, pairs, descent, users.result() if users else None, requests, clustered)
    return finish(sums, LocalScan(ranked), settings, score_type)


@np.errstate(all="ignore")
def finish(
    sums: Sums, scan: Scan, settings: MeasureSettings, score_type: ScoreType | None
) -> Measured:
    rows, pairs, descent, users, requests, clustered = sums
    values = _from_sums(rows, pairs, descent)
    tallies = {"auc": [pairs.negatives, pairs.positives]}
    if score_type:
        tallies["calibration_ratio"] = [rows.calibration]
    if requests:
        tallies["ndcg"] = [requests.ndcg]
    if users:
        tallies["gauc"] = [users.gauc]
        values |= users.other_gaucs(rows.weight[ALL_TRAFFIC])

    estimates = {key: Estimate.of(*parts) for key, parts in tallies.items()}
    if not clustered:
        estimates["auc"] = estimates["auc"].with_error(pairs.delong_error(rows.class_rows))
    values |= _from_estimates(estimates)
    values["misordered_pairs"] = _misordered_pairs(scan.ranked, pairs, values["auc"])
    basis = Basis(scan, settings, score_type, pairs, rows, estimates["auc"], users, requests)
    extras = compute_extras(basis)
    return _arrange(basis, values | extras.values, extras, estimates, tallies)


def has_a_user(ranked: Ranked) -> bool:
    users = ranked.rows["user"]
    return bool(ranked.users and (users[:1000].any() or users.any()))


def _from_sums(sums: Pointwise, pairs: Pairs, descent: ThresholdMeasures) -> dict[str, Floats]:
    rate = sums.positive_rate[:1]
    entropy = -rate * np.log(rate) - (1 - rate) * np.log1p(-rate)
    return {
        "impressions": sums.rows,
        "positives": sums.positives,
        "positive_rate": sums.positive_rate,
        "mean_score": sums.mean_score,
        "tie_ratio": pairs.repeated_scores / sums.rows,
        "tied_pair_ratio": pairs.tied_pair_ratio,
        "log_loss": sums.log_loss,
        "brier": sums.brier,
        "normalized_entropy": sums.log_loss[:1] / entropy,
        "average_precision": np.array([descent.average_precision]),
        "ks": np.array([descent.ks]),
    }


def _misordered_pairs(ranked: Ranked, pairs: Pairs, auc: Floats) -> Floats:
    share = 1 - auc - pairs.tied_pair_ratio / 2
    count: Floats = np.fmax(share * pairs.pair_weight, 0)
    return count * (share > ROUNDING) if "weight" in ranked.side_names else count.round()


def _from_estimates(estimates: dict[str, Estimate]) -> dict[str, Floats]:
    auc = estimates["auc"].value
    values = {"rank_loss": 1 - auc, "gini": 2 * auc - 1}
    for key, estimate in estimates.items():
        ratio = key == "calibration_ratio"
        values[key] = estimate.value
        values[f"{key}_ci"] = estimate.ratio_interval() if ratio else estimate.interval()
    return values


def _arrange(
    basis: Basis,
    values: dict[str, Floats],
    extras: Extras,
    estimates: dict[str, Estimate],
    tallies: dict[str, list[Tally]],
) -> Measured:
    """Leave out the scopes without rows, and put the others in order."""
    ranked, probabilities = basis.scan.ranked, basis.score_type is not None
    levels = {dimension: level for level, dimension in enumerate([None, *ranked.dimensions])}
    order = np.array(
        sorted(
            np.flatnonzero(values["impressions"]).tolist(),
            key=lambda at: (levels[ranked.scopes[at].dimension], ranked.scopes[at].segment),
        )
    )
    places = np.zeros(len(ranked.scopes), np.int64)
    places[order] = np.arange(len(order))
    cells = places.take(ranked.cells)
    weights = sum(tally.by_cell[:, 0, WEIGHT] for parts in tallies.values() for tally in parts)
    cells[weights == 0] = cells[np.argmax(weights)]

    arranged, keyed = {}, {}
    for key, declared in MEASURES.items():
        scopes = order if declared.per_segment else order[:1]
        if key in extras.keyed:
            keyed[key] = {name: column[scopes] for name, column in extras.keyed[key].items()}
        elif key in values and (probabilities or not declared.from_probabilities):
            arranged[key] = values[key][scopes]
        elif key in values or not declared.needs:
            arranged[key] = np.full((len(scopes), 2) if declared.interval else len(scopes), np.nan)
    return Measured(
        scopes=tuple(ranked.scopes[at] for at in order),
        dimensions=ranked.dimensions,
        values=arranged,
        estimates={key: estimate.take(order) for key, estimate in estimates.items()},
        cells=cells,
        makeup={key: [tally.by_cell for tally in parts] for key, parts in tallies.items()},
        keyed=keyed,
        curves=extras.curves,
    )
