"""Results, alerts and episodes: of the scores as they come, and of each sealed pane."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from monitor.alerts.kinds import Alert, alerts_for, by_urgency
from monitor.alerts.labels_missing import label_findings
from monitor.alerts.previews import Preview
from monitor.config.measures import MeasureSettings
from monitor.engine.engine_state import EngineState
from monitor.engine.episodes import advance, without_repeats
from monitor.engine.results import Result
from monitor.labels.verdicts import Verdicts
from monitor.measures.measured import Measured, MeasuredWindow, MeasureTable
from monitor.windows.rows import MODEL, OVERALL, Scope
from monitor.windows.versions import Release


def publish(engine: EngineState, end: int, repeats: float) -> None:
    """Measure and judge the windows that end with the pane just sealed.

    `repeats` is how many impressions were dropped as duplicates, for each of its rows.
    """
    engine.latest = list(_results(engine, end, repeats))
    engine.history = engine.history.with_results(engine.latest, engine.monitor.windows)
    if engine.latest:  # a night without traffic ends no episode
        _note_episodes(engine, [(of.model, of.alerts) for of in engine.latest], end, labelled=True)


def preview_until(engine: EngineState, time: int) -> None:
    """Judge the scores of the panes that end by `time`, which need not be sealed."""
    detector, previews, monitor = engine.detector, engine.detector.previews, engine.monitor
    time = min(time, engine.given.sealed_until) if engine.given else time
    while True:
        following = previews.closed_until // monitor.step
        pane = following if previews.panes else _first_impressions(engine, following)
        if pane is None or (end := (pane + 1) * monitor.step) > time:
            return
        complete = engine.coverage.is_complete(end - monitor.step, end)
        if monitor.has_versions and pane in engine.rows.status.waiting:
            detector.versions = detector.versions.with_impressions(engine.rows.versions(pane))
        previews.close(pane, partial(engine.rows.sketch, pane), monitor, complete=complete)
        previews.amend(partial(engine.investigator.close, pane, monitor=monitor))
        previews.amend(
            lambda found: {
                model: [detector.blamed(monitor, model, one) for one in own]
                for model, own in found.items()
            }
        )
        if latest := previews.latest[monitor.longest].items():
            alerts = [(model, alerts_for(of.findings, monitor.alerts)) for model, of in latest]
            _note_episodes(engine, alerts, end, labelled=False)


def _note_episodes(
    engine: EngineState, alerts: list[tuple[str, list[Alert]]], end: int, *, labelled: bool
) -> None:
    """The alerts that need labels, and those that need none, each keep their own time."""
    monitor, history = engine.monitor, engine.history

    def is_due(alert: Alert) -> bool:
        return alert.finding.kind.needs_labels == labelled

    lateness = max([monitor.least_lateness, *(of.lateness for of in engine.watermarks.values())])
    delay = monitor.seal_delay if labelled else engine.given.monitor.wait if engine.given else 0
    now = end + delay + lateness
    changed = advance(
        [episode for episode in history.firing if is_due(episode.alert)],
        [(model, alert) for model, own in alerts for alert in own if is_due(alert)],
        [*monitor.lengths][-1],
        end,
        now,
        monitor.wait_name,
    )
    engine.history = history.with_episodes(changed, labelled=labelled, most=engine.most_episodes)


def _first_impressions(engine: EngineState, since: int) -> int | None:
    return next((pane for pane in engine.rows.status.waiting if pane >= since), None)


def _results(engine: EngineState, end: int, repeats: float) -> Iterator[Result]:
    if end <= engine.coverage.first.silent_until:
        return
    monitor, withheld = engine.monitor, engine.labels.withheld(engine.monitor)
    settings = dict.fromkeys(monitor.lengths.values(), monitor.measures)
    plain = monitor.measures.model_copy(update={"extras": [], "ndcg_at": []})
    if monitor.step not in settings:  # the pane by itself, for the detector
        settings = {monitor.step: plain} | settings
    found = {length: engine.rows.measure(length, of, withheld) for length, of in settings.items()}
    versions = _versions(engine, end, found[monitor.step], plain, withheld)
    lacking, onsets = partial(_lacking, engine, end), engine.investigator.onsets
    engine.detector.judge(end, monitor, found, versions, lacking, repeats, onsets)
    previews, models = engine.detector.previews.take(end), engine.rows.status.models
    if any(lacking(model, monitor.step) for model in found[monitor.step]):
        engine.investigator.archive.mark(end - monitor.step, end, short=True)
    alerts = {model: engine.detector.alerts(model, monitor) for model in models}
    blamed = partial(engine.detector.blamed, monitor)
    alerts = {
        model: [replace(one, finding=blamed(model, one.finding)) for one in own]
        for model, own in engine.investigator.judge(end, alerts, monitor).items()
    }
    for window, length in monitor.lengths.items():
        own = found[length], previews.get(length, {})
        yield from _results_of(engine, window, end, *own, alerts, withheld)


def _versions(
    engine: EngineState,
    end: int,
    models: dict[str, MeasuredWindow],
    settings: MeasureSettings,
    withheld: Verdicts,
) -> dict[Release, Measured]:
    """Each one's rows of the pane. A model's only version needs no measuring of its own."""
    step, found = engine.monitor.step, {}
    served = engine.rows.versions(end // step - 1) if engine.monitor.has_versions else {}
    counts = Counter(release.model for release in served)
    for release in served:
        is_alone = counts[release.model] == 1
        own = models if is_alone else engine.rows.measure(step, settings, withheld, release)
        if release.model in own:
            found[release] = own[release.model].measured
    return found


def _lacking(engine: EngineState, end: int, model: str, length: int) -> set[Scope]:
    """The scopes that lack records. Records that are only late leave a fair sample."""
    start, step = end - length, engine.monitor.step
    losses = engine.labels.affecting(model, start, end, step)
    scopes = {scope for loss in losses for scope in loss.scopes}
    scopes |= engine.coverage.without_given(model, start, end, step)
    is_refused = start < engine.coverage.refused_until.get(model, start)
    is_short = is_refused or not engine.coverage.is_complete(start, end)
    return {OVERALL} if is_short or Scope(MODEL, model) in scopes else scopes


def _results_of(
    engine: EngineState,
    window: str,
    end: int,
    found: dict[str, MeasuredWindow],
    previews: dict[str, Preview],
    judged: dict[str, list[Alert]],
    withheld: Verdicts,
) -> Iterator[Result]:
    monitor, coverage, step = engine.monitor, engine.coverage, engine.monitor.step
    length, detector = monitor.lengths[window], engine.detector
    given = engine.given.coverage if engine.given else None
    status, start = engine.rows.status, end - length
    is_withheld = any(pane * step >= start for pane in withheld)
    for model, newest_pane in status.models.items():
        if model not in found and not (is_withheld and newest_pane * step >= start):
            continue
        preview, pairs = previews.get(model), monitor.measures.worst_pairs
        findings = label_findings(engine.labels, model, start, end, monitor)
        alerts = alerts_for([*findings, *(preview.findings if preview else ())], monitor.alerts)
        reasons = coverage.reasons(model, start, end, monitor, engine.labels, given)
        losses = engine.labels.affecting(model, start, end, step)
        lacks_all = any({OVERALL, Scope(MODEL, model)} & {*loss.scopes} for loss in losses)
        if not reasons:
            coverage.late.serve_as_complete(length, step)
        yield Result(
            monitor.name,
            model,
            window,
            end,
            reasons,
            coverage.late.share(length, step),
            status.sample_ratio,
            found[model].measured.table()
            if model in found
            else MeasureTable.of_no_rows(monitor.dimensions),
            detector.assess(model, length, found, monitor, lacks_labels=lacks_all),
            detector.scores(model, preview, monitor),
            engine.extremes.pairs(model, pairs, start // step, withheld) if pairs else None,
            by_urgency(_told_once(engine, [*alerts, *judged[model]], model, end)),
            monitor.wait_name,
            monitor.horizon,
        )


def _told_once(engine: EngineState, alerts: list[Alert], model: str, end: int) -> list[Alert]:
    others = (one for one in engine.horizons if alerts and one is not engine)
    known = [episode for one in others for episode in one.history.episodes()]
    return without_repeats(alerts, model, end, known) if known else alerts
