"""Small summaries of the distribution of scores: of a pane, and of a window's two classes."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from monitor.columns.compiled import Array, Floats, Ints, Keys, compiled
from monitor.columns.events import Events
from monitor.columns.keys import KeyIndex, mix
from monitor.config.monitors import Limits
from monitor.windows.rows import OVERALL, Ranked, Scope
from monitor.windows.segments import admit

ROWS, PAIRS, TIED = range(3)
KEPT_SCORES = 128

_GOLDEN = (math.sqrt(5) - 1) / 2
_PSI_BINS = 10
_SMALLEST, _LARGEST = 1e-6, 1e9  # they keep logits and squares finite


@dataclass(frozen=True)
class Sketch:
    """Scores in ascending order, each standing for `weights` of the rows."""

    scores: Floats
    weights: Floats

    @classmethod
    def of(cls, score_at: Callable[[Ints], Floats], rows: int, size: int, number: int) -> "Sketch":
        return cls.standing_for(rows, score_at(cls.places(rows, size, number)))

    @staticmethod
    def places(rows: int, size: int, number: int) -> Ints:
        """Every nth. The offset varies with `number`, so that merging evens out the tails."""
        size = min(size, rows)
        picked = ((np.arange(size) + number * _GOLDEN % 1) * rows / size).astype(np.int64)
        return np.minimum(picked, rows - 1)

    @classmethod
    def standing_for(cls, rows: int, scores: Floats) -> "Sketch":
        return cls(scores, np.full(len(scores), rows / len(scores)))

    @classmethod
    def merge(cls, sketches: Sequence["Sketch"]) -> "Sketch":
        scores = np.concatenate([sketch.scores for sketch in sketches])
        order = np.argsort(scores, kind="stable")
        return cls(scores[order], np.concatenate([sketch.weights for sketch in sketches])[order])

    def quantiles(self, shares: Floats) -> Floats:
        totals = np.cumsum(self.weights)
        found: Floats = self.scores.take(np.searchsorted(totals, shares * totals[-1]), mode="clip")
        return found

    def thinned(self, size: int) -> "Sketch":
        if len(self.scores) <= size:
            return self
        scores = self.quantiles((np.arange(size) + 0.5) / size)
        return Sketch(scores, np.full(size, self.weights.sum() / size))

    def deciles(self) -> Floats:
        """A score that many rows share has a bin of its own."""
        edges, counts = np.unique(
            self.quantiles(np.arange(1, _PSI_BINS) / _PSI_BINS), return_counts=True
        )
        return np.union1d(edges, np.nextafter(edges[counts > 1], -np.inf))

    def shares(self, edges: Floats) -> Floats:
        counts = np.bincount(np.searchsorted(edges, self.scores), self.weights, len(edges) + 1)
        shares: Floats = counts / counts.sum()
        return shares


@dataclass(frozen=True)
class PaneScores:
    """One model's impressions in a pane. `counts[scope]` are its ROWS, PAIRS and TIED pairs,
    and `moments[scope]` its `score_moments`.
    """

    sketch: Sketch
    scopes: list[Scope]
    counts: Ints
    moments: Floats

    @classmethod
    def of(cls, impressions: Events, pane: int, size: int, segment_cap: int) -> "PaneScores":
        scores, rows = np.sort(impressions["score"]), len(impressions)
        repeated, pairs = _ties(scores)
        ties = _ties_by_segment(_with_scores(impressions, repeated)) if len(repeated) else {}
        scopes, counts = [OVERALL], [(rows, int(pairs.sum()))]
        for dimension, column in impressions.segments.items():
            sizes = column.counts()
            for name in sorted(admit(sizes, [], segment_cap)):
                scopes.append(Scope(dimension, name))
                counts.append((sizes[name], ties.get(scopes[-1], 0)))
        table = [(rows, rows * (rows - 1) // 2, tied) for rows, tied in counts]
        sketch, sums = Sketch.of(scores.take, rows, size, pane), score_moments(impressions)
        return cls(sketch, scopes, np.array(table, np.int64), np.array([sums[of] for of in scopes]))

    @classmethod
    def merge(cls, parts: Sequence["PaneScores"]) -> "PaneScores":
        """Pairs are then those within each part, which are a fair sample of all."""
        if len(parts) == 1:
            return parts[0]
        places = {scope: 0 for part in parts for scope in part.scopes}
        places = {scope: at for at, scope in enumerate(places)}
        counts, moments = np.zeros((len(places), 3), np.int64), np.zeros((len(places), 4))
        for part in parts:
            lines = [places[scope] for scope in part.scopes]
            counts[lines] += part.counts
            moments[lines] += part.moments
        return cls(Sketch.merge([part.sketch for part in parts]), list(places), counts, moments)


def _with_scores(impressions: Events, scores: Floats) -> Events:
    found = KeyIndex(_keys(scores)).find(_keys(impressions["score"]))
    return Events({"score": impressions["score"]}, {}, impressions.segments).where(found >= 0)


def _keys(scores: Floats) -> Keys:
    return mix(np.zeros(len(scores), np.uint64), (scores + 0.0).view(np.uint64))  # -0.0 becomes 0.0


def _ties_by_segment(impressions: Events) -> dict[Scope, int]:
    """The pairs of rows with equal scores."""
    score_keys, found = _keys(impressions["score"]), {}
    for dimension, column in impressions.segments.items():
        # The code in the high bits keeps each segment's scores together.
        bits = np.uint64(len(column.names).bit_length())
        keys = np.sort(column.codes.astype(np.uint64) << (64 - bits) | score_keys >> bits)
        repeated, pairs = _ties(keys)
        tied = np.bincount((repeated >> (64 - bits)).astype(np.int64), pairs, len(column.names))
        for name, count in zip(column.names, tied.tolist(), strict=True):
            found[Scope(dimension, name)] = int(count)
    return found


def _ties(ordered: Array) -> tuple[Array, Ints]:
    """The values that repeat, and the pairs that each makes."""
    if not len(later := ordered[1:][ordered[1:] == ordered[:-1]]):
        return later, np.empty(0, np.int64)
    repeated, repeats = np.unique(later, return_counts=True)
    return repeated, repeats * (repeats + 1) // 2


@dataclass(frozen=True)
class Classes:
    """The scores of a window's negatives and positives."""

    negatives: Sketch
    positives: Sketch

    @classmethod
    def of(cls, ranked: Ranked, number: int) -> "Classes":
        """The window has both classes. `number` differs from one window to the next."""
        own, rows = ClassScores(ranked), len(ranked.rows)
        return cls(
            Sketch.of(own.of_negatives, rows - own.positives, KEPT_SCORES, number),
            Sketch.of(own.of_positives, own.positives, KEPT_SCORES, number),
        )


class ClassScores:
    """Finds scores by their place within a class, without a copy of all the negatives'."""

    def __init__(self, ranked: Ranked) -> None:
        self._scores: Floats = ranked.rows["score"]
        self._positives = np.flatnonzero(ranked.rows["positive"] > 0)
        self.positives = len(self._positives)

    def of_negatives(self, places: Ints) -> Floats:
        negatives_below = self._positives - np.arange(self.positives)
        rows: Ints = places + np.searchsorted(negatives_below, places, "right")
        return self._scores[rows]

    def of_positives(self, places: Ints) -> Floats:
        return self._scores[self._positives[places]]


def sketch_pane(
    pane: int, parts: Iterable[Events], limits: Limits, size: int, residents: list[str]
) -> dict[str, PaneScores]:
    admitted, found = set[str](), defaultdict(list)
    for part in parts:
        models = part.texts["model"]
        counts = models.counts()
        admitted = admit(counts, [*admitted | counts.keys() & residents], limits.models)
        for model, own in part.where(models.is_in(admitted)).by_model().items():
            found[model].append(PaneScores.of(own, pane, size, limits.segments))
    return {model: PaneScores.merge(sketched) for model, sketched in found.items()}


def score_moments(impressions: Events) -> dict[Scope, Floats]:
    """For each scope, the sums of the scores' logits, of their squares, and the same for the
    scores themselves. They add up over any split of the rows.
    """
    scores = impressions["score"].clip(-_LARGEST, _LARGEST)
    chances = scores.clip(_SMALLEST, 1 - _SMALLEST)
    logits = np.log(chances / (1 - chances))
    whole = np.array([logits.sum(), np.square(logits).sum(), scores.sum(), np.square(scores).sum()])
    found = {OVERALL: whole}
    for dimension, column in impressions.segments.items():
        sums = np.zeros((len(column.names), 4))
        _add_moments(column.codes.astype(np.uint32), logits, scores, sums)
        found |= {Scope(dimension, name): of for name, of in zip(column.names, sums, strict=True)}
    return found


@compiled
def _add_moments(codes: Array, logits: Floats, scores: Floats, sums: Floats) -> None:
    for row in range(len(codes)):
        own, logit, score = sums[codes[row]], logits[row], scores[row]
        own[0] += logit
        own[1] += logit * logit
        own[2] += score
        own[3] += score * score
