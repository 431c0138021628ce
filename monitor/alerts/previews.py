"""Windows of impressions alone, which follow the impressions' watermark and wait for no label."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from monitor.alerts.estimate import as_probabilities
from monitor.alerts.kinds import Finding, Kind
from monitor.alerts.scores import ScoreTrack
from monitor.alerts.track import Lineage
from monitor.blocks import Block, OnDisk
from monitor.config.monitors import Monitor
from monitor.measures.sketch import PaneScores, Sketch
from monitor.times import LONG_AGO
from monitor.windows.rows import Scope

_SCORES_A_WINDOW, _PREVIEWED_SCORES = 50_000, 1024
_SATURATED = 1e-6

ByModel = dict[str, PaneScores]
Findings = dict[str, list[Finding]]  # by model
Sketcher = Callable[[int, list[str]], ByModel]  # given the size, and the models that hold a place


@dataclass(frozen=True)
class Preview:
    """A window before its labels. `values` has SCORE_MEASURES, but for the estimated AUC."""

    end: int
    values: dict[str, float | None]
    findings: list[Finding]
    sketch: Sketch


@dataclass
class Previews:
    """`panes` are those of the longest window. `latest` is by window length and then model, and
    `waiting` has the same for each end that is not sealed yet.
    """

    closed_until: int = LONG_AGO
    panes: dict[int, Block[ByModel]] = field(default_factory=dict)
    lineage: Lineage[ScoreTrack] = field(default_factory=Lineage)
    latest: dict[int, dict[str, Preview]] = field(default_factory=dict)
    waiting: dict[int, OnDisk[dict[int, dict[str, Preview]]]] = field(default_factory=dict)

    @np.errstate(all="ignore")
    def close(self, pane: int, sketch: Sketcher, monitor: Monitor, *, complete: bool) -> None:
        """Unless the windows are empty, `pane` is the next one."""
        step, end = monitor.step, (pane + 1) * monitor.step
        size = min(4096, max(32, _SCORES_A_WINDOW * step // monitor.shortest))
        if newest := sketch(size, list(self.latest.get(monitor.longest, ()))):
            self.panes[pane] = Block(newest)
        self.panes = {
            at: of for at, of in self.panes.items() if at > pane - monitor.longest // step
        }
        rows = {model: float(scores.counts[0, 0]) for model, scores in newest.items()}
        judged = self.lineage.advance(rows, end, monitor, ScoreTrack)
        self.closed_until, self.latest = end, {}
        for length in sorted(monitor.lengths.values()):
            windows: dict[str, list[PaneScores]] = defaultdict(list)
            for at, block in reversed(self.panes.items()):
                for model, scores in block.value.items() if at > pane - length // step else ():
                    windows[model].append(scores)
            sketches = {
                model: Sketch.merge([one.sketch for one in panes])
                for model, panes in sorted(windows.items())
            }
            for track in judged if complete and length == monitor.shortest else ():
                track.judge(end, monitor, windows[track.model], sketches[track.model])
            self.latest[length] = {
                model: self._preview(model, windows[model], merged, monitor)
                for model, merged in sketches.items()
            }
        self.waiting[end] = Block(self.latest)

    def onsets(self, model: str, end: int, monitor: Monitor) -> dict[Scope, int]:
        """Since when the spread of a model's scores was wrong, as it stood at a pane's `end`."""
        previews = self.waiting[end].value.get(monitor.shortest, {}) if end in self.waiting else {}
        found = previews[model].findings if model in previews else []
        return {one.scope: one.since for one in found if one.kind is Kind.SCORE_SPREAD}

    def amend(self, change: Callable[[Findings], Findings]) -> None:
        """Replace the findings of the pane just closed, which are the same in each window."""
        models = {model: of.findings for own in self.latest.values() for model, of in own.items()}
        changed = change(models)
        for own in self.latest.values():
            own.update({model: replace(of, findings=changed[model]) for model, of in own.items()})

    def take(self, end: int) -> dict[int, dict[str, Preview]]:
        """The previews of the windows being published. Older ones are forgotten."""
        found = self.waiting.get(end)
        while self.waiting and (oldest := next(iter(self.waiting))) <= end:
            del self.waiting[oldest]
        return found.value if found else {}

    def _preview(
        self, model: str, panes: list[PaneScores], sketch: Sketch, monitor: Monitor
    ) -> Preview:
        track = self.lineage.tracks.get(model) or ScoreTrack(model)
        usual, (_, pairs, tied) = track.usual(monitor), np.sum([one.counts[0] for one in panes], 0)
        saturation = None
        if chances := as_probabilities(sketch, logit=monitor.score_type == "logit"):
            extreme = np.minimum(chances.scores, 1 - chances.scores) <= _SATURATED
            saturation = float(np.average(extreme, weights=chances.weights))
        values = {
            "score_psi": usual.psi(sketch) if usual else None,
            "score_tie_chance": float(tied / pairs) if pairs else None,
            "score_saturation": saturation,
        }
        findings = [alarm.finding for alarm in track.alarms.values() if alarm.firing]
        return Preview(self.closed_until, values, findings, sketch.thinned(_PREVIEWED_SCORES))
