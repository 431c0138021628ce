"""A pane's scores before any label has come, with every tie counted, as in one process."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from monitor.cluster.actors import ActorGroup
from monitor.cluster.bands import Picker, Round, plan, sample_of
from monitor.cluster.partitioning import by_number
from monitor.cluster.worker import Scatter
from monitor.columns.compiled import Floats, Ints
from monitor.columns.events import Events
from monitor.config.monitors import Limits
from monitor.measures.sketch import TIED, PaneScores, Sketch, score_moments
from monitor.rows.census import Census, whole_census
from monitor.times import FAR_AHEAD
from monitor.windows.rows import OVERALL, Scope
from monitor.windows.segments import admit

Outlines = tuple[dict[str, Census], dict[str, Sketch], dict[str, dict[Scope, Floats]]]


class PaneShare:
    """One shard's impressions of a pane, and one band of everybody's at a time."""

    def __init__(self, impressions: Iterable[Events] = ()) -> None:
        parts = defaultdict(list)
        for model, own in (one for events in impressions for one in events.by_model().items()):
            parts[model].append(Events({"score": own["score"]}, segments=own.segments))
        self._by_model = {model: Events.concat(own) for model, own in parts.items()}
        self._band = np.empty(0)

    def __len__(self) -> int:
        return sum(map(len, self._by_model.values()))

    def outlines(self) -> Outlines:
        return (
            {model: Census.of(own) for model, own in self._by_model.items()},
            {model: sample_of(own["score"]) for model, own in self._by_model.items()},
            {model: score_moments(own) for model, own in self._by_model.items()},
        )

    def send_bands(self, model: str, turn: Round, shards: int) -> Scatter:
        if not (own := self._within(model, turn)):
            return Scatter(None, [None] * shards)
        bands = turn.bands - np.searchsorted(turn.edges[::-1], own["score"], "right")
        return Scatter(None, by_number(own, bands, shards))

    def take_band(self, parts: Sequence[Events | None]) -> tuple[int, Counter[Scope]]:
        """Its rows, and its tied pairs."""
        if not any(parts):
            return 0, Counter()
        band = Events.concat([part for part in parts if part])
        whole = PaneScores.of(band, 0, len(band), FAR_AHEAD)
        self._band = whole.sketch.scores
        tied = zip(whole.scopes, whole.counts[:, TIED].tolist(), strict=True)
        return len(band), +Counter(dict(tied))

    def scores_at(self, places: Ints) -> Floats:
        return self._band[places]

    def count_tie(self, model: str, turn: Round) -> dict[str, Census]:
        own = self._within(model, turn)
        return {model: Census.of(own)} if own else {}

    def _within(self, model: str, turn: Round) -> Events | None:
        if not (own := self._by_model.get(model)):
            return None
        return own.where((own["score"] < turn.edges[0]) & (own["score"] >= turn.edges[-1]))


def sketch_shards(
    group: ActorGroup[PaneShare],
    outlines: Sequence[Outlines],
    pane: int,
    limits: Limits,
    size: int,
    residents: list[str],
) -> dict[str, PaneScores]:
    """What `sketch_pane` gives for all the impressions."""
    censuses = whole_census(census for census, *_ in outlines)
    rows = {model: census.rows for model, census in censuses.items()}
    sketched = {}
    for model in sorted(admit(rows, [*rows.keys() & residents], limits.models) & rows.keys()):
        picker = Picker(rows[model], Sketch.places(rows[model], size, pane))
        tied: Counter[Scope] = Counter()
        for turn in plan([of[model] for _, of, _ in outlines if model in of], len(group)):
            tied.update((_count_tie if turn.is_tie else _count_bands)(group, model, turn, picker))
        sizes = _sizes(censuses[model], limits.segments)
        table = [(count, math.comb(count, 2), tied[scope]) for scope, count in sizes.items()]
        shards = [of[model] for *_, of in outlines if model in of]
        moments = np.array([sum(of[scope] for of in shards if scope in of) for scope in sizes])
        sketched[model] = PaneScores(picker.sketch, list(sizes), np.array(table, np.int64), moments)
    return sketched


def _count_bands(
    group: ActorGroup[PaneShare], model: str, turn: Round, picker: Picker
) -> Counter[Scope]:
    send = partial(PaneShare.send_bands, model=model, turn=turn, shards=len(group))
    tied: Counter[Scope] = Counter()
    jobs, wanted = {}, []
    for shard, (rows, ties) in enumerate(group.exchange(send, PaneShare.take_band)):
        tied.update(ties)
        own, within = picker.next_band(rows)
        if len(own):
            jobs[shard] = partial(PaneShare.scores_at, places=within)
            wanted.append(own)
    for own, scores in zip(wanted, group.apart(jobs), strict=True):
        picker.scores[own] = scores
    return tied


def _count_tie(
    group: ActorGroup[PaneShare], model: str, turn: Round, picker: Picker
) -> Counter[Scope]:
    census = whole_census(group.each(partial(PaneShare.count_tie, model=model, turn=turn)))[model]
    picker.scores[picker.next_band(census.rows)[0]] = turn.edges[-1]
    return Counter({scope: math.comb(rows, 2) for scope, rows in _sizes(census, FAR_AHEAD).items()})


def _sizes(census: Census, cap: int) -> dict[Scope, int]:
    return {OVERALL: census.rows} | {
        Scope(dimension, name): counts[name]
        for dimension, counts in census.segments.items()
        for name in sorted(admit(counts, [], cap))
    }
