"""The measures that are computed only when the settings ask for them."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from monitor.columns.compiled import Floats
from monitor.config.measures import MeasureSettings
from monitor.measures.bins import Bins
from monitor.measures.catalog import MEASURES
from monitor.measures.curves import Curves, Histogram, Trace
from monitor.measures.estimates import Estimate
from monitor.measures.list_means import Requests, Users
from monitor.measures.pairs import Pairs
from monitor.measures.pairwise_losses import pairwise_losses
from monitor.measures.placements import hanley_mcneil_error, within_segments
from monitor.measures.pointwise import Pointwise, ScoreType
from monitor.measures.window_scan import Scan
from monitor.windows.rows import ALL_TRAFFIC, Ranked

HISTOGRAM_BINS = 40
_TAIL = 0.001  # the share of rows at each end that may not stretch the histogram


class Basis(NamedTuple):
    """What the extras start from: the rows, and the sums that every window has."""

    scan: Scan
    settings: MeasureSettings
    score_type: ScoreType | None
    pairs: Pairs
    sums: Pointwise
    auc: Estimate
    users: Users | None
    requests: Requests | None


@dataclass
class Extras:
    """As in `Measured`, but with the scopes numbered as in `Ranked`."""

    values: dict[str, Floats] = field(default_factory=dict)
    keyed: dict[str, dict[str, Floats]] = field(default_factory=dict)
    curves: Curves | None = None


def compute_extras(basis: Basis) -> Extras:
    scan, settings, asked = basis.scan, basis.settings, basis.settings.extras
    found = _undefined(scan.ranked, settings)
    if basis.requests:
        found.values |= {key: tally.mean for key, tally in basis.requests.others.items()}
        if cutoffs := basis.requests.ndcg_at:
            found.keyed["ndcg_at"] = {k: tally.mean for k, tally in cutoffs.items()}
    if settings.thresholds:
        found.keyed |= _precision_and_recall(basis)
    if "standard_errors" in asked:
        found.values["auc_se"] = basis.auc.error
        found.values["auc_se_delong"] = basis.pairs.delong_error(basis.sums.class_rows)
        found.values["auc_se_hanley_mcneil"] = hanley_mcneil_error(scan, basis.pairs)
    if "within_segments" in asked:
        found.keyed |= within_segments(scan, basis.pairs)
    if "users" in asked and basis.users:
        found.keyed |= basis.users.spread()
    if "pairwise_losses" in asked:
        positives = int(basis.sums.positives[ALL_TRAFFIC])
        found.values |= pairwise_losses(scan, basis.pairs, positives, settings)
    if "ece" in asked or "curves" in asked:
        _add_bins_and_curves(basis, found)
    return found


def _undefined(ranked: Ranked, settings: MeasureSettings) -> Extras:
    """Every measure that is asked for, as undefined, so that none is missing from the result."""
    asked, found = [*settings.extras, *(["ndcg_at"] if settings.ndcg_at else [])], Extras()
    for key, measure in MEASURES.items():
        if measure.needs in asked and measure.by:
            found.keyed[key] = {}
        elif measure.needs in asked:
            found.values[key] = np.full(len(ranked.scopes), np.nan)
    return found


def _add_bins_and_curves(basis: Basis, found: Extras) -> None:
    bins = _calibration_bins(basis)
    if bins and "ece" in basis.settings.extras:
        found.values["ece"] = np.array([bins.calibration_error])
    if "curves" in basis.settings.extras:
        trace = basis.scan.traced(Trace(*basis.pairs.class_weights(ALL_TRAFFIC)))
        reliability = bins.reliability() if bins else None
        found.curves = Curves(*trace.curves(), reliability, _histogram(basis))


def _precision_and_recall(basis: Basis) -> dict[str, dict[str, Floats]]:
    precision, recall = {}, {}
    for threshold in sorted(basis.settings.thresholds):
        above = basis.scan.passing(threshold).finish()
        name = repr(threshold).removesuffix(".0")
        precision[name] = above.positive_rate
        recall[name] = above.positive_weight / basis.sums.positive_weight
    return {"precision": precision, "recall": recall}


def _calibration_bins(basis: Basis) -> Bins | None:
    """As scikit-learn's `calibration_curve` cuts them. None unless the scores are probabilities."""
    scan, count, logit = basis.scan, basis.settings.calibration_bins, basis.score_type == "logit"
    last = int(basis.sums.rows[ALL_TRAFFIC]) - 1
    quantiles = scan.scores_at(np.arange(count + 1) * last // count)
    if not basis.score_type or not (logit or (quantiles[0] >= 0 and quantiles[-1] <= 1)):
        return None
    if basis.settings.calibration_binning == "quantile":
        return scan.bins(quantiles[1:-1], logit=logit)
    cuts = np.linspace(0, 1, count + 1)[1:-1]
    return scan.bins(np.log(cuts / (1 - cuts)) if logit else cuts, logit=logit)


def _histogram(basis: Basis) -> Histogram:
    """Each class's shares, in bins of equal width. The end bins also take what lies beyond."""
    rows = int(basis.sums.rows[ALL_TRAFFIC])
    tail, steps = int(_TAIL * rows), np.linspace(0, 1, HISTOGRAM_BINS + 1)
    low, high = basis.scan.scores_at(np.array([tail, rows - 1 - tail]))
    edges = np.unique((low * (1 - steps) + high * steps).clip(low, high))
    edges = edges if len(edges) > 1 else edges.repeat(2)
    bins = basis.scan.bins(edges[1:-1], logit=False)
    positives, negatives = (
        (weights / weights.sum()).tolist() if weights.any() else None
        for weights in (bins.positive, bins.negative)
    )
    return Histogram(edges.tolist(), positives, negatives)
