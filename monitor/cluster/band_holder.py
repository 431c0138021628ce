"""A shard's side of reading a window in order of score."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from monitor.cluster.bands import Round, sample_of
from monitor.cluster.numbering import Renumbered, merge_sorted
from monitor.cluster.worker import Scatter
from monitor.columns.compiled import Array, Flags, Floats, Ints
from monitor.measures.bins import Bins
from monitor.measures.curves import Trace
from monitor.measures.pairs import RankSums, sum_ranks
from monitor.measures.pointwise import RowSums
from monitor.measures.sketch import ClassScores, Sketch
from monitor.measures.thresholds import ThresholdMeasures, sweep_thresholds
from monitor.measures.window_scan import Band, Found, LocalScan, rescored
from monitor.windows.rows import Ranked


class BandSummary(NamedTuple):
    """`rows` are by class. Only a tie has `scopes`, which flags the scopes that have rows in it."""

    rows: Ints
    ranks: RankSums
    scopes: Flags | None = None


class BandHolder:
    """Has the shard's own rows, which may be none, and one band of the whole window at a time.

    A tie is held as a few merged rows. They all have its score, so places are clipped to them.
    """

    def __init__(self, own: Renumbered) -> None:
        self._own, self._band = own, own.common
        self._rescored_bands: list[tuple[Array, Floats]] = []
        self.rescored: BandHolder | None = None

    def bins(self, cuts: Floats, *, logit: bool) -> Bins:
        return LocalScan(self._own.ranked).bins(cuts, logit=logit)

    def passing(self, threshold: float) -> RowSums:
        return self._own.row_sums(LocalScan(self._own.ranked).passing(threshold))

    def send(self, round_: Round, shards: int) -> Scatter:
        return Scatter(None, [*self._cut(round_), *[None] * (shards - round_.bands)])

    def receive(
        self, parts: Sequence[tuple[Array, Floats] | None], *, delong: bool
    ) -> BandSummary | None:
        self.hold(merge_sorted([part for part in parts if part], self._own.common))
        return self._summary(delong=delong)

    def sum_tie(self, round_: Round, *, delong: bool) -> BandSummary | None:
        """Of the shard's own part of the tie."""
        common, ((rows, side),) = self._own.common, self._cut(round_)
        self.hold(replace(common, rows=rows, side=side))
        scopes = np.zeros(len(common.scopes), np.bool_)
        scopes[common.cells[np.flatnonzero(np.bincount(rows["cell"]))]] = True
        summary = self._summary(delong=delong)
        return summary and summary._replace(scopes=scopes)

    def hold(self, band: Ranked) -> None:
        self._band, self._classes = band, ClassScores(band)

    def sweep_thresholds(
        self, whole: tuple[float, float], above: tuple[float, float], places: Sequence[Ints]
    ) -> tuple[ThresholdMeasures, list[Floats]]:
        """Also returns the scores at `places[class]` among the band's rows of each class."""
        negatives, positives = map(np.minimum, places, self._class_rows() - 1)
        scores = [self._classes.of_negatives(negatives), self._classes.of_positives(positives)]
        return sweep_thresholds(self._band, whole, above), scores

    def scores_at(self, places: Ints) -> Floats:
        return LocalScan(self._band).scores_at(places.clip(max=len(self._band.rows) - 1))

    def traced(self, trace: Trace) -> Trace:
        return LocalScan(self._band).traced(trace)

    def apply(self, job: Callable[[Band], Found], below: Floats, above: Floats) -> Found:
        with np.errstate(all="ignore"):
            return job(Band(self._band, below, above))

    def rescore(self, job: Callable[[Band], Floats], below: Floats, above: Floats) -> Sketch:
        """Keeps the band with the job's scores, and returns a sample of those."""
        self.rescored, band = None, rescored(self._band, self.apply(job, below, above))
        self._rescored_bands.append((band.rows, band.side))
        return sample_of(band.rows["score"])

    def merge_rescored(self, header: Ranked) -> None:
        bands, self._rescored_bands = self._rescored_bands, []
        self.rescored = BandHolder(Renumbered(merge_sorted(bands, header), header))

    def _cut(self, round_: Round) -> list[tuple[Array, Floats]]:
        own = self._own
        places = [bisect_left(own.ranked.rows["score"], edge) for edge in round_.edges]
        bounds = zip(places[1:], places, strict=False)
        return [own.to_send(own.ranked.between(start, end)) for start, end in bounds]

    def _class_rows(self) -> Ints:
        return np.array([len(self._band.rows) - self._classes.positives, self._classes.positives])

    def _summary(self, *, delong: bool) -> BandSummary | None:
        if not len(self._band.rows):
            return None
        return BandSummary(self._class_rows(), sum_ranks(self._band, delong=delong))
