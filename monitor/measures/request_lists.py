"""NDCG, MRR and MAP: the measures of each request's list."""

from dataclasses import dataclass

from monitor.config.measures import MeasureSettings
from monitor.measures.estimates import Tally
from monitor.measures.groups import Groups
from monitor.measures.lists import (
    AVERAGE_PRECISION,
    NDCG,
    RECIPROCAL_RANK,
    ListMeasure,
    measure_lists,
)
from monitor.windows.rows import Ranked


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
