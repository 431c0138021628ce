"""The driver's side of measuring a window.

Each shard measures its own users and requests, and the sums are added. Ranks need all rows in one
order, so each shard sweeps a band of the scores, and the bands' sums are stacked.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from operator import attrgetter

import numpy as np

from monitor.cluster.actors import ActorGroup
from monitor.cluster.band_scan import BandScan, Shuffle, added
from monitor.cluster.numbering import common_header
from monitor.cluster.shard_window import Outline, Window
from monitor.cluster.split_requests import SplitRequests
from monitor.config.measures import MeasureSettings
from monitor.measures.compute import Sums, finish
from monitor.measures.estimates import Tally
from monitor.measures.list_means import Requests, Users
from monitor.measures.measured import Measured
from monitor.measures.pointwise import ScoreType
from monitor.measures.sketch import Classes
from monitor.windows.rows import ALL_TRAFFIC


@np.errstate(all="ignore")
def measure_shards(
    group: ActorGroup[Window],
    outlines: Sequence[Outline],
    settings: MeasureSettings,
    score_type: ScoreType | None,
    number: int = 0,
) -> tuple[Measured, Classes | None]:
    """What `measure` and `Classes.of` give for all the shards' rows together.

    There is an outline for each shard that has rows, and at least one.
    """
    common = common_header([outline.header for outline in outlines])
    clustered = any(outline.has_a_user for outline in outlines)
    own = group.each(partial(Window.sum_own, common=common, logit=score_type == "logit"))
    rows = added([sums for sums, _ in own]).finish()
    users = _all_users([users for _, users in own if users])
    requests = _measure_requests(group, may_be_split=clustered) if common.requests else None

    shuffle = Shuffle(group.part(attrgetter("bands")), common, [one.sample for one in outlines])
    counts = rows.class_rows[ALL_TRAFFIC].astype(np.int64).tolist()
    whole = rows.positive_weight[ALL_TRAFFIC], sum(one.negative_weight for one in outlines)
    delong = not clustered or "standard_errors" in settings.extras
    swept = shuffle.sweep(counts, whole, number, delong=delong)
    pairs = swept.ranks.finish(common.cells)
    sums = Sums(rows, pairs, swept.thresholds, users, requests, clustered)
    scan = BandScan(shuffle, sum(counts), pairs.weights)
    return finish(sums, scan, settings, score_type), swept.classes


def _measure_requests(group: ActorGroup[Window], *, may_be_split: bool) -> Requests | None:
    split: ActorGroup[SplitRequests] = group.part(attrgetter("split_requests"))
    shards = len(group)
    announce = partial(SplitRequests.announce, shards=shards)
    if may_be_split and shards > 1 and any(split.exchange(announce, SplitRequests.compare)):
        split.exchange(SplitRequests.reply, SplitRequests.mark)
        split.exchange(partial(SplitRequests.send, shards=shards), SplitRequests.take)
    if not (parts := [one for found in group.each(Window.measure_requests) for one in found]):
        return None
    return Requests(
        added([part.ndcg for part in parts]),
        _added_by_key([part.ndcg_at for part in parts]),
        _added_by_key([part.others for part in parts]),
    )


def _added_by_key(parts: Sequence[Mapping[str, Tally]]) -> dict[str, Tally]:
    return {key: added([part[key] for part in parts]) for key in parts[0]}


def _all_users(parts: Sequence[Users]) -> Users | None:
    if not parts:
        return None
    return Users(
        added([part.gauc for part in parts]),
        {key: np.sum([part.others[key] for part in parts], 0) for key in parts[0].others},
        np.concatenate([part.each for part in parts]),
    )
