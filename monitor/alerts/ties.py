"""Scores that have lost resolution: the chance that two of them are equal, and their mode."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from monitor.alerts.kinds import Finding, Kind, in_scope
from monitor.alerts.scan import Scan
from monitor.alerts.sums import VOLUME
from monitor.columns.events import OTHER
from monitor.config.alerts import AlertSettings
from monitor.measures.sketch import ROWS, PaneScores, Sketch
from monitor.windows.rows import ALL_TRAFFIC, OVERALL, Scope

TIES = VOLUME + 1  # the measure
FEWEST_ROWS = 200

_COPIES = 4  # an impression that is sent again ties with itself, up to so many times
_RISE = 10  # times the usual chance
_LEAST_MODE, _FEWEST_EQUAL = 0.02, 50  # a share of the rows, and rows
_CONTRAST = 3  # times the chance in all traffic, for a segment to be named


class Mode(NamedTuple):
    """The commonest score of the newest panes."""

    score: float
    share: float
    rows: float

    @classmethod
    def of(cls, panes: Sequence[PaneScores]) -> "Mode":
        """`panes` are newest first. It takes as few as can show the least share."""
        rows = np.cumsum([pane.counts[ALL_TRAFFIC, ROWS] for pane in panes])
        needed = int(np.searchsorted(rows, _FEWEST_EQUAL / _LEAST_MODE)) + 1
        sketch = Sketch.merge([pane.sketch for pane in panes[:needed]])
        starts = np.flatnonzero(np.append(True, sketch.scores[1:] != sketch.scores[:-1]))
        weights = np.add.reduceat(sketch.weights, starts)
        score, most = sketch.scores[starts[weights.argmax()]], weights.max()
        return cls(float(score), float(most / weights.sum()), float(most))


class Ties:
    """Arrays by scope. Each is judged on `spans[scope]`, the shortest span that has rows enough.

    A scope that is neither `bad` nor `good` stays as it was.
    """

    def __init__(self, scan: Scan, panes: Sequence[PaneScores], settings: AlertSettings) -> None:
        self.scan, self.mode = scan, Mode.of(panes)
        self.spans = (scan.weight[:, VOLUME] >= FEWEST_ROWS).argmax(0)
        at = self.spans, np.arange(len(scan.scopes))
        rows, pairs = scan.weight[:, VOLUME][at], scan.weight[:, TIES][at]
        self.chance, self.usual = chance, usual = scan.value[:, TIES][at], scan.centre[:, TIES][at]

        risen = np.minimum(_RISE * usual, (1 + usual) / 2)
        bar = np.maximum(settings.min_size(Kind.SCORE_TIES, 0.01), risen)
        sure = (scan.thresholds(TIES) * scan.error[:, TIES])[at]
        of_repeats, enough = _COPIES * rows / (2 * pairs), rows >= FEWEST_ROWS
        self.bad = enough & (chance - of_repeats > bar) & (chance - usual > sure)
        self.good = ~(chance > (bar + usual) / 2) & (enough | ~(scan.share[0] > 0))

        # One value that many rows share shows long before the chance of a tie is large. It adds
        # the square of its share to that chance.
        bar = max(settings.min_size(Kind.SCORE_TIES, _LEAST_MODE**2), risen[ALL_TRAFFIC])
        level = min(self.mode.share**2, 2 * chance[ALL_TRAFFIC]) / bar
        is_sure = (chance - usual > sure)[ALL_TRAFFIC] and self.mode.rows >= _FEWEST_EQUAL
        self.bad[ALL_TRAFFIC] |= level > 1 and is_sure
        self.good[ALL_TRAFFIC] &= not level > 1 / 2

    def named(self, firing: list[Scope]) -> list[int]:
        """Segments are named in one dimension, and in place of all traffic if they explain it."""
        scopes, chance = self.scan.scopes, self.chance
        segments = [
            at
            for at in np.flatnonzero(self.bad & (chance > _CONTRAST * chance[ALL_TRAFFIC])).tolist()
            if scopes[at].segment != OTHER and OVERALL not in firing
        ]
        worst = max(segments, key=chance.__getitem__, default=ALL_TRAFFIC)
        segments = [at for at in segments if scopes[at].dimension == scopes[worst].dimension]
        explained = np.sum((self.scan.share[0] ** 2 * chance)[segments])
        is_overall = self.bad[ALL_TRAFFIC] and explained < chance[ALL_TRAFFIC] / 2
        return [ALL_TRAFFIC, *segments] if is_overall else segments

    def finding(self, at: int) -> Finding:
        scan, span, mode = self.scan, int(self.spans[at]), self.mode
        scope, now, before = scan.scopes[at], float(self.chance[at]), float(self.usual[at])
        text = f"The chance that two scores tie{in_scope(scope)} rose from {before:.2g} to "
        text += f"{now:.2g} {scan.when(span)}"
        if mode.share**2 > self.chance[ALL_TRAFFIC] / 2:
            text += f": about {mode.share:.0%} of all the newest scores"
            text += f" are exactly {mode.score:.6g}"
        elif at == ALL_TRAFFIC:
            text += ", as when scores are rounded"
        return Finding(Kind.SCORE_TIES, scope, now, before, int(scan.starts[span]), text)
