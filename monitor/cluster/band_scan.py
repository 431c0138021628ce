"""The driver's side of reading a window in order of score, while its rows stay on the shards."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import attrgetter
from typing import NamedTuple, TypeVar

import numpy as np

from monitor.cluster.actors import ActorGroup
from monitor.cluster.band_holder import BandHolder, BandSummary
from monitor.cluster.bands import Picker, plan
from monitor.columns.compiled import Floats, Ints
from monitor.measures.bins import Bins
from monitor.measures.curves import Trace
from monitor.measures.estimates import WEIGHT, Tally
from monitor.measures.pairs import NEGATIVE, POSITIVE, RankSums
from monitor.measures.pointwise import RowSums
from monitor.measures.sketch import KEPT_SCORES, Classes, Sketch
from monitor.measures.thresholds import ThresholdMeasures
from monitor.measures.window_scan import Band, Found, rescored
from monitor.windows.rows import ALL_TRAFFIC, ROW, Ranked

_Sums = TypeVar("_Sums", Bins, RowSums, Tally)


def added(parts: Sequence[_Sums]) -> _Sums:
    return type(parts[0])(*(reduce(np.add, sums) for sums in zip(*parts, strict=True)))


class Swept(NamedTuple):
    """`classes` is None unless the window has both."""

    ranks: RankSums
    thresholds: ThresholdMeasures
    classes: Classes | None


class Shuffle:
    """Moves a window's rows into bands. `samples` are of each shard's scores."""

    def __init__(
        self, group: ActorGroup[BandHolder], header: Ranked, samples: Sequence[Sketch]
    ) -> None:
        self.group, self.header, self._rounds = group, header, plan(samples, len(group))

    def rounds(self, *, delong: bool = False) -> Iterator[dict[int, BandSummary]]:
        """The bands that have rows, highest first, by the shard that holds each for this round."""
        group = self.group
        for round_ in self._rounds:
            if round_.is_tie:
                parts = group.each(partial(BandHolder.sum_tie, round_=round_, delong=delong))
                tie = reduce(self._tied, filter(None, parts))
                group.one(0, partial(BandHolder.hold, band=self._merged(round_.edges[-1], tie)))
                yield {0: tie}
            else:
                send = partial(BandHolder.send, round_=round_, shards=len(group))
                bands = group.exchange(send, partial(BandHolder.receive, delong=delong))
                yield {shard: band for shard, band in enumerate(bands) if band}

    def bands(self) -> Iterator[tuple[int, BandSummary]]:
        return (band for bands in self.rounds() for band in bands.items())

    def sweep(
        self, counts: Sequence[int], whole: tuple[float, float], number: int, *, delong: bool
    ) -> Swept:
        """Everything that every window needs of the rows' order, in one shuffle.

        `counts` are the rows by class, `whole` is as for `sweep_thresholds`, and `number` as for
        `Classes.of`.
        """
        pickers = [Picker(rows, Sketch.places(rows, KEPT_SCORES, number)) for rows in counts]
        total: RankSums | None = None
        thresholds = []
        for bands in self.rounds(delong=delong):
            jobs, wanted = {}, []
            for shard, band in bands.items():
                weights = total.weights[:, ALL_TRAFFIC] if total else np.zeros(2)
                total = self.stacked(total, band)
                owns, places = zip(*map(Picker.next_band, pickers, band.rows), strict=True)
                above = weights[POSITIVE], weights[NEGATIVE]
                jobs[shard] = partial(
                    BandHolder.sweep_thresholds, whole=whole, above=above, places=places
                )
                wanted.append(owns)
            for owns, (measures, found) in zip(wanted, self.group.apart(jobs), strict=True):
                for picker, own, scores in zip(pickers, owns, found, strict=True):
                    picker.scores[own] = scores
                thresholds.append(measures)
        assert total
        precisions, gaps = np.transpose(thresholds)
        classes = Classes(*(picker.sketch for picker in pickers)) if all(counts) else None
        return Swept(total, ThresholdMeasures(precisions.sum(), gaps.max()), classes)

    def stacked(self, higher: RankSums | None, band: BandSummary) -> RankSums:
        return higher.on_top_of(band.ranks, self.header.cells) if higher else band.ranks

    def _tied(self, one: BandSummary, other: BandSummary) -> BandSummary:
        """Joins two shards' parts of a tie. Each row outranks half of the other part."""
        assert one.scopes is not None and other.scopes is not None
        first, second, cells = one.ranks, other.ranks, self.header.cells
        both = first.lifted(second.weights / 2, cells).plus(second.lifted(first.weights / 2, cells))
        both = both._replace(
            repeats=both.repeats + (one.scopes & other.scopes),
            tied_pairs=both.tied_pairs + (first.weights * second.weights[::-1]).sum(0),
        )
        return BandSummary(one.rows + other.rows, both, one.scopes | other.scopes)

    def _merged(self, score: float, tie: BandSummary) -> Ranked:
        """A tie as one weighted row for each class and cell, which any shard has room for."""
        weights = tie.ranks.by_cell[:, :, 0, WEIGHT]
        used = weights.sum(0) > 0
        used[used.argmax()] = True  # the score is still needed where all the weights are 0
        labels, cells = np.nonzero([used, used])
        rows = np.zeros(len(cells), ROW)
        rows["score"], rows["positive"], rows["cell"] = score, labels, cells
        side = weights[labels, cells].reshape(-1, 1)
        return replace(self.header, rows=rows, side=side, side_names=("weight",))


@dataclass(frozen=True)
class BandScan:
    """A Scan of rows on shards. Each method that needs their order shuffles them again.

    `rows` and `weights[scope, class]` are the window's totals.
    """

    shuffle: Shuffle
    rows: int
    weights: Floats

    @property
    def ranked(self) -> Ranked:
        return self.shuffle.header

    def bins(self, cuts: Floats, *, logit: bool) -> Bins:
        return added(self.shuffle.group.each(partial(BandHolder.bins, cuts=cuts, logit=logit)))

    def passing(self, threshold: float) -> RowSums:
        return added(self.shuffle.group.each(partial(BandHolder.passing, threshold=threshold)))

    def scores_at(self, places: Ints) -> Floats:
        picker = Picker(self.rows, places)
        for shard, band in self.shuffle.bands():
            own, within = picker.next_band(band.rows.sum())
            if len(own):
                job = partial(BandHolder.scores_at, places=within)
                picker.scores[own] = self.shuffle.group.one(shard, job)
        return picker.scores

    def traced(self, trace: Trace) -> Trace:
        for shard, _ in self.shuffle.bands():
            trace = self.shuffle.group.one(shard, partial(BandHolder.traced, trace=trace))
        return trace

    def map_bands(self, job: Callable[[Band], Found]) -> list[Found]:
        return self._on_each_band(partial(BandHolder.apply, job=job))[::-1]

    def auc_by(self, rescore: Callable[[Band], Floats]) -> float:
        """The shards keep their bands' rows with the new scores, and then shuffle those."""
        group, header = self.shuffle.group, rescored(self.ranked, np.empty(0))
        samples = self._on_each_band(partial(BandHolder.rescore, job=rescore))
        group.each(partial(BandHolder.merge_rescored, header=header))
        shuffle = Shuffle(group.part(attrgetter("rescored")), header, samples)
        ranks = reduce(shuffle.stacked, (band for _, band in shuffle.bands()), None)
        assert ranks
        return float(ranks.finish(header.cells).positives.mean[ALL_TRAFFIC])

    def _on_each_band(self, method: Callable[..., Found]) -> list[Found]:
        """Calls the holder's `method` with the weights below and above its band, highest first."""
        found, above = [], np.zeros_like(self.weights)
        for bands in self.shuffle.rounds():
            jobs = {}
            for shard, band in bands.items():
                through = above + band.ranks.weights.T
                jobs[shard] = partial(method, below=self.weights - through, above=above)
                above = through
            found += self.shuffle.group.apart(jobs)
        return found
