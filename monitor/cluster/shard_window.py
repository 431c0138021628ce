"""A shard's side of measuring a window: the sums over its own rows, users and requests."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from monitor.cluster.band_holder import BandHolder
from monitor.cluster.bands import sample_of
from monitor.cluster.numbering import Renumbered, header
from monitor.cluster.split_requests import SplitRequests
from monitor.columns.compiled import Keys
from monitor.config.measures import MeasureSettings
from monitor.measures.compute import has_a_user
from monitor.measures.groups import groups_with_a_positive
from monitor.measures.list_means import Requests, Users, measure_requests, measure_users
from monitor.measures.pointwise import RowSums, sum_rows
from monitor.measures.sketch import Sketch
from monitor.measures.weights import with_sampling_undone
from monitor.windows.rows import Ranked


class Outline(NamedTuple):
    """What the driver needs to know of a shard's rows before it measures them."""

    header: Ranked
    sample: Sketch
    has_a_user: bool
    negative_weight: float


class Window:
    """The shard's rows of one window. It may have none."""

    def __init__(
        self, ranked: Ranked | None, request_keys: Keys | None, settings: MeasureSettings
    ) -> None:
        self._given = None
        if ranked and len(ranked.rows):
            self._given = with_sampling_undone(ranked, settings.negative_sample_rate)
        self._request_keys, self._settings = request_keys, settings

    def __len__(self) -> int:
        """Its rows, or its requests' keys if those are more: they are of the longest window."""
        keys = 0 if self._request_keys is None else len(self._request_keys)
        return max(len(self._given.rows) if self._given else 0, keys)

    def outline(self) -> Outline | None:
        if not (own := self._given):
            return None
        negative, column = own.rows["positive"] == 0, own.side_column("weight")
        weight = own.side[:, column] @ negative if column >= 0 else np.count_nonzero(negative)
        return Outline(header(own), sample_of(own.rows["score"]), has_a_user(own), float(weight))

    def sum_own(self, common: Ranked, *, logit: bool) -> tuple[RowSums, Users | None]:
        """Call this before the other steps: it adopts the numbering of the `common` header."""
        self._own = own = Renumbered(self._given or common, common)
        self.bands = BandHolder(own)
        self.split_requests = SplitRequests(own, self._request_keys if self._given else None)
        users = None
        if self._given and common.users:
            by_user, _ = groups_with_a_positive(replace(own.ranked, requests=0))
            users = measure_users(own.ranked, by_user, self._settings)
            users = replace(users, gauc=own.tally(users.gauc))
        return own.row_sums(sum_rows(own.ranked, logit=logit)), users

    def measure_requests(self) -> list[Requests]:
        """Of the requests that only this shard has, and of the split ones gathered here."""
        own, split = self._own, self.split_requests
        found = [self._requests_of(one) for one in split.gathered()]
        if self._given and (local := self._requests_of(split.staying())):
            ndcg_at, others = (
                {key: own.tally(tally) for key, tally in tallies.items()}
                for tallies in (local.ndcg_at, local.others)
            )
            found.append(Requests(own.tally(local.ndcg), ndcg_at, others))
        return [one for one in found if one]

    def _requests_of(self, ranked: Ranked) -> Requests | None:
        if not ranked.requests:
            return None
        _, by_request = groups_with_a_positive(replace(ranked, users=0))
        return measure_requests(ranked, by_request, self._settings)
