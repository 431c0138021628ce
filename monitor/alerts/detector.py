"""All of one monitor's alerts about its models. The engine talks to this alone."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from monitor.alerts.assessment import AlertingState, Assessment, Comparison, Explanation
from monitor.alerts.baseline import PeriodSums
from monitor.alerts.challenger import Challengers
from monitor.alerts.drops import large_loss
from monitor.alerts.estimate import estimated_auc
from monitor.alerts.kinds import Alert, Finding, Kind, by_urgency
from monitor.alerts.observation import AUC, CALIBRATION, KEYS, REPEATS, has_enough, observe
from monitor.alerts.previews import Preview, Previews
from monitor.alerts.ranking import RankingTrack
from monitor.alerts.scan import Scan
from monitor.alerts.standardization import mix_of
from monitor.alerts.summaries import explain
from monitor.alerts.sums import WEIGHT
from monitor.alerts.track import Lineage
from monitor.alerts.versions import Versions
from monitor.config.monitors import Monitor
from monitor.measures.catalog import SCORE_MEASURES, WATCHED
from monitor.measures.difference import Difference
from monitor.measures.measured import Measured, MeasuredWindow, MeasureTable
from monitor.windows.rows import ALL_TRAFFIC, OVERALL, Scope
from monitor.windows.versions import Release

ByModel = Mapping[str, MeasuredWindow]
# For a model and a length that ends now: the scopes that lack records. OVERALL stands for all.
Lacking = Callable[[str, int], set[Scope]]


@dataclass
class Detector:
    previews: Previews = field(default_factory=Previews)
    rankings: Lineage[RankingTrack] = field(default_factory=Lineage)
    challengers: Challengers = field(default_factory=Challengers)
    versions: Versions = field(default_factory=Versions)

    @np.errstate(all="ignore")
    def judge(
        self,
        end: int,
        monitor: Monitor,
        windows: Mapping[int, ByModel],
        versions: Mapping[Release, Measured],
        lacking: Lacking,
        repeats: float,
        worse_since: Mapping[Scope, int],
    ) -> None:
        """Take in a sealed pane. `windows` are by length, and have the pane itself too.

        `versions` have their rows of the pane. `repeats` is how many impressions were dropped as
        duplicates, for each row of the pane. `worse_since` is what the sample has shown.
        """
        measured = {model: one.measured for model, one in windows[monitor.step].items()}
        rows = {model: float(of.count("impressions")) for model, of in measured.items()}
        tracks = self.rankings.advance(rows, end, monitor, RankingTrack)
        for track in tracks:
            model, short = track.model, lacking(track.model, monitor.step)
            if OVERALL in short:
                continue
            pane = observe(measured[model], repeats=repeats)
            if spoilt := [at for at, scope in enumerate(pane.sums.scopes) if scope in short]:
                pane.sums.values[:, REPEATS + 1 :, spoilt] = pane.sums.values[:, CALIBRATION] = 0
            whole = {
                length: windows[length][model]
                for length in monitor.lengths.values()
                if not lacking(model, length)
            }
            onsets = {**worse_since, **self.previews.onsets(model, end, monitor)}
            finish = partial(_with_windows, track, end, whole)
            scan = track.judge(end, monitor, pane, onsets, finish)
            if monitor.shortest in whole:
                track.follow_floors(end, monitor, whole[monitor.shortest].measured)
            self._let_labels_overrule(track, scan, monitor)

        live = {*measured, *windows[monitor.shortest]}
        known = live | self.challengers.models
        gaps = {model: scopes for model in known if (scopes := lacking(model, monitor.step))}
        sides = {Release(model): of for model, of in measured.items()} | dict(versions)
        self.challengers.judge(end, monitor, sides, gaps, live)
        self.versions = self.versions.with_measures(versions)

    def alerts(self, model: str, monitor: Monitor) -> list[Alert]:
        """Those that rest on labels. A floor speaks only if it is more urgent than the drop."""
        track, behind = self.rankings.tracks.get(model), self.challengers.alarms.get(model)
        holders = [*((track.alarms, track.floors) if track else ()), behind]
        found = by_urgency([alert for of in holders if of for alert in of.alerts(monitor.alerts)])
        distinct = {(one.finding.kind, one.finding.scope): one for one in found[::-1]}.values()
        return by_urgency(list(distinct))

    def blamed(self, monitor: Monitor, model: str, finding: Finding) -> Finding:
        """With the version that it began with, if any."""
        return self.versions.blamed(finding, model, self.challengers.failed_canaries, monitor.step)

    @np.errstate(all="ignore")
    def assess(
        self, model: str, length: int, window: ByModel, monitor: Monitor, *, lacks_labels: bool
    ) -> Assessment:
        """A model's newest window beside its baseline, and beside the incumbent."""
        state, comparison = AlertingState.LEARNING, None
        if model not in window:
            return Assessment(AlertingState.LABELS_MISSING)
        measured, incumbent = window[model].measured, self.challengers.incumbent
        if incumbent and incumbent != model and incumbent in window:
            difference = Difference.of(measured, window[incumbent].measured)
            comparison = Comparison(incumbent, difference.table())
        track = self.rankings.tracks.get(model)
        usual, change = _beside_baseline(track, length, measured, monitor)
        if lacks_labels:
            state, change = AlertingState.LABELS_MISSING, None
        elif not has_enough(measured, monitor.alerts):
            state, change = AlertingState.TOO_FEW_POSITIVES, None
        elif change:
            state = AlertingState.ACTIVE
        return Assessment(state, usual, change, comparison)

    def scores(
        self, model: str, preview: Preview | None, monitor: Monitor
    ) -> dict[str, float | None]:
        """SCORE_MEASURES. The estimate is calibrated on the panes that are sealed by now."""
        if not preview:
            return {measure.key: None for measure in SCORE_MEASURES}
        calibrator = track.calibrator() if (track := self.rankings.tracks.get(model)) else None
        estimate = estimated_auc(preview.sketch, calibrator, logit=monitor.score_type == "logit")
        return preview.values | {"estimated_auc": estimate}

    def forget(self, start: int, end: int) -> None:
        """The labelled panes of this time proved short: no baseline or alert may rest on them."""
        for track in self.rankings.tracks.values():
            track.forget(start, end)

    def distrust(self, start: int, end: int) -> None:
        """This time lost records: its alerts stand, but no baseline may rest on it."""
        for track in (*self.rankings.of(None), *self.previews.lineage.of(None)):
            track.distrust(start, end)

    def accept(self, model: str | None, sealed_until: int) -> None:
        """Adopt what is now happening, for one model or all, as the new normal."""
        previews = self.previews
        for ranking in self.rankings.of(model):
            ranking.accept(sealed_until)
        for scores in previews.lineage.of(model):
            scores.accept(previews.closed_until)
        self.challengers.accept(model)
        previews.latest = {
            length: {
                name: replace(one, findings=[]) if model in (None, name) else one
                for name, one in by_model.items()
            }
            for length, by_model in previews.latest.items()
        }

    def _let_labels_overrule(self, track: RankingTrack, scan: Scan, monitor: Monitor) -> None:
        """Scores on a new scale are no fault, once their labels show that they rank as before."""
        scores = self.previews.lineage.tracks.get(track.model)
        if not scores or track.alarms.scopes(Kind.AUC_DROP) or not track.baseline(monitor):
            return
        for scope in set(scores.alarms.scopes(Kind.SCORE_SPREAD)) & set(scan.scopes):
            since = scores.alarms.on[Kind.SCORE_SPREAD, scope].finding.since
            span, at = scan.within(scan.end - since), scan.scopes.index(scope)
            most = 3 * scan.error[span, AUC, at] - scan.residual[span, AUC, at]
            if scan.starts[span] >= since and most < large_loss(AUC, scan.centre[span, AUC, at]):
                scores.accept(self.previews.closed_until)
                return


def _with_windows(
    track: RankingTrack, end: int, windows: Mapping[int, MeasuredWindow], data: PeriodSums
) -> PeriodSums:
    """With the `windows` that hold no unhealthy period, and the scores of the shortest."""
    last = max((one.end for one in track.periods if not one.healthy), default=-np.inf)
    sums = {
        length: observe(window.measured, by_segment=False).sums
        for length, window in windows.items()
        if end - length >= last
    }
    if not sums or not sums[min(sums)].values[WEIGHT, AUC, ALL_TRAFFIC]:
        return data
    classes = windows[min(sums)].classes()
    return replace(data, windows=sums, sketches=[classes.negatives, classes.positives])


def _beside_baseline(
    track: RankingTrack | None, length: int, measured: Measured, monitor: Monitor
) -> tuple[MeasureTable | None, Explanation | None]:
    """The usual measures of a window of this length, and why its AUC differs."""
    if not track or not (baseline := track.baseline(monitor)):
        return None, None
    window, least = observe(measured, by_segment=False), monitor.alerts.min_positives
    scopes, usual = window.sums.scopes, baseline.of_windows(length, monitor.step)
    usual[:, baseline.weight[AUC] < least] = np.nan
    usual[AUC] += (track.centre(baseline) - baseline.centre)[AUC, ALL_TRAFFIC]
    usual = baseline.on(usual, scopes)
    kept, effect, *_ = mix_of(baseline, window)
    mix, residuals = float(effect[AUC, ALL_TRAFFIC]), (window.sums.means - usual)[AUC] * kept
    residuals[ALL_TRAFFIC] -= mix
    residuals[1:][window.sums.values[WEIGHT, AUC, 1:] < least] = np.nan
    change = explain(scopes, window.sums.rows / window.sums.rows[0], residuals, mix)
    usual[CALIBRATION] = 1 / usual[CALIBRATION]
    watched = {key: usual[KEYS.index(key)] for key in WATCHED}
    table = MeasureTable(scopes, measured.dimensions, watched)
    return table, change if np.isfinite(change.change) else None
