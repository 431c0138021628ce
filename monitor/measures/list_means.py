"""The means over lists: NDCG, MRR and MAP of each request's, and AUC of each user's."""

from dataclasses import dataclass

import numpy as np

from monitor.columns.compiled import Floats
from monitor.config.measures import MeasureSettings
from monitor.measures.estimates import TOTAL, WEIGHT, Tally
from monitor.measures.groups import Groups
from monitor.measures.lists import (
    AUC,
    AVERAGE_PRECISION,
    NDCG,
    RECIPROCAL_RANK,
    ListMeasure,
    measure_lists,
)
from monitor.windows.rows import ALL_TRAFFIC, Ranked

BANDS = ("low", "middle", "high")
PERCENTILES = (10, 25, 50, 75, 90)


@dataclass(frozen=True)
class Requests:
    """`ndcg_at` and `others` hold what the settings ask for."""

    ndcg: Tally
    ndcg_at: dict[str, Tally]
    others: dict[str, Tally]


def measure_requests(ranked: Ranked, groups: Groups, settings: MeasureSettings) -> Requests:
    def tally(kind: int, k: int = 1) -> Tally:
        return measure_lists(ranked, groups, ListMeasure(kind, k, settings.gain == "exponential"))[
            0
        ]

    kinds = {"mrr": RECIPROCAL_RANK, "map": AVERAGE_PRECISION} if "lists" in settings.extras else {}
    return Requests(
        ndcg=tally(NDCG, settings.ndcg_k),
        ndcg_at={str(k): tally(NDCG, k) for k in sorted(set(settings.ndcg_at))},
        others={key: tally(kind) for key, kind in kinds.items()},
    )


@dataclass(frozen=True)
class Users:
    """The users that GAUC counts. `others` has the [WEIGHT, TOTAL] of its other weightings.

    `each` has a line for each user, with its AUC, weight and rows, if the settings need them.
    """

    gauc: Tally
    others: dict[str, Floats]
    each: Floats

    def other_gaucs(self, weight_of_all_rows: float) -> dict[str, Floats]:
        found = {key: sums[[TOTAL]] / sums[WEIGHT] for key, sums in self.others.items()}
        covered = self.gauc.by_bucket[ALL_TRAFFIC, :, WEIGHT].sum(keepdims=True)
        return found | {"gauc_coverage": covered / weight_of_all_rows}

    def spread(self) -> dict[str, dict[str, Floats]]:
        """Bands are thirds of the users by their rows. Users with as many rows share a band."""
        if not len(self.each):
            return {}
        value, weight, rows = self.each.T
        band = np.searchsorted(np.quantile(rows, [1 / 3, 2 / 3], method="inverted_cdf"), rows)
        most = np.full(len(BANDS), np.nan)
        np.fmax.at(most, band, rows)
        totals, weights, users = (
            np.bincount(band, column, len(BANDS)) for column in (value * weight, weight, None)
        )
        return {
            "gauc_by_activity": _named(BANDS, totals / weights),
            "activity_users": _named(BANDS, users.astype(np.float64)),
            "activity_max_impressions": _named(BANDS, most),
            "user_auc": _named(PERCENTILES, np.percentile(value, PERCENTILES)),
        }


def measure_users(ranked: Ranked, groups: Groups, settings: MeasureSettings) -> Users:
    rule = ListMeasure(
        AUC, min_positives=settings.gauc_min_positives, min_negatives=settings.gauc_min_negatives
    )
    tally, found = measure_lists(ranked, groups, rule)
    counted = np.flatnonzero(~np.isnan(found[:, 0]))
    value, weight, positive_weight = found.take(counted, 0).T
    weightings = {"gauc_by_positives": positive_weight, "gauc_uniform": np.ones(len(value))}
    if (column := ranked.side_column("user_weight")) >= 0:
        weightings["gauc_by_user_weight"] = groups.means(ranked.side[:, column])[counted]
    others = {key: np.array([of.sum(), (value * of).sum()]) for key, of in weightings.items()}
    each = np.empty((0, 3))
    if "users" in settings.extras:
        each = np.column_stack([value, weight, groups.sizes[counted]])
    return Users(tally, others, each)


def _named(names: tuple[object, ...], values: Floats) -> dict[str, Floats]:
    return dict(zip(map(str, names), values[:, None], strict=True))
