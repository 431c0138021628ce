"""An engine to its saved form and back, under a config that may have changed."""

import logging
from copy import deepcopy
from dataclasses import replace

from monitor.alerts.track import Lineage
from monitor.alerts.versions import Versions
from monitor.columns.progress import Gap, Watermark, Watermarks
from monitor.decode.reasons import Reason
from monitor.engine.engine import Engine
from monitor.engine.late_records import LateRecords
from monitor.engine.shortfall import Shortfall
from monitor.rows.row_store import SavedRows
from monitor.state.changes import refuse_new_meaning, settings_of
from monitor.state.saved import SavedMonitor
from monitor.times import LONG_AGO

log = logging.getLogger(__name__)


def save(engine: Engine) -> SavedMonitor:
    """It shares the engine's changing parts, so encode it before the engine goes on."""
    return SavedMonitor(
        settings=settings_of(engine.monitor),
        fates=dict(engine.fates),
        rejected={(stream, why.name): count for (stream, why), count in engine.rejected.items()},
        watermarks={stream: mark.time for stream, mark in engine.watermarks.items()},
        known_until=engine.known_until,
        coverage=engine.coverage,
        rows=engine.rows.save(),
        delays=engine.delays,
        extremes=engine.extremes,
        labels=engine.labels,
        detector=engine.detector,
        investigator=engine.investigator,
        latest=engine.latest,
        history=engine.history,
    )


def restore(engine: Engine, saved: SavedMonitor) -> None:
    """Restore into a new engine; then call `load_windows` on its row store. Raises UserError if
    the config has changed in a way that the state cannot survive.
    """
    monitor = engine.monitor
    refuse_new_meaning(monitor, saved.settings)
    engine.counted.update(saved.fates)
    engine.rejected.update(
        {(stream, Reason[why]): n for (stream, why), n in saved.rejected.items()}
    )
    engine.watermarks = Watermarks({of: Watermark(time) for of, time in saved.watermarks.items()})
    engine.known_until, engine.coverage = saved.known_until, saved.coverage
    engine.labels, engine.detector, engine.history = saved.labels, saved.detector, saved.history
    engine.latest = [
        replace(result, wait=monitor.wait_name, horizon=monitor.horizon)
        for result in saved.latest
        if result.window in monitor.windows
    ]
    engine.earlier_delays = saved.delays
    engine.rows.restore(saved.rows)
    _adapt(engine, saved)


def add_horizon(engine: Engine, longest: SavedMonitor) -> None:
    """Start a new, shorter wait from the impressions and labels that the longest still holds."""
    rows, coverage = longest.rows, longest.coverage
    labels = {"labels": rows.panes.get("labels", {})}
    engine.rows.restore(SavedRows(rows.sealed_until, rows.sealed_until, labels, shards=rows.shards))
    engine.known_until = longest.known_until
    engine.coverage = replace(deepcopy(coverage), late=LateRecords(), shortfall=Shortfall())
    engine.coverage.add_gap(Gap(LONG_AGO, rows.sealed_until))


def _adapt(engine: Engine, saved: SavedMonitor) -> None:
    monitor, before, now = engine.monitor, saved.settings, settings_of(engine.monitor)
    if now["watched"] != before["watched"]:
        log.warning("%s: the measures have changed, so their baselines start again", monitor.name)
        engine.detector.rankings = Lineage()
        engine.detector.challengers.accept(None)
    if now["version"] != before.get("version"):
        engine.detector.versions = Versions()
        engine.detector.challengers.forget_versions()
    elif all(now[key] == before[key] for key in ("segments", "worst_pairs")):
        engine.extremes = saved.extremes
    if monitor.features:
        engine.investigator = saved.investigator
    if now["longest"] > before["longest"]:
        engine.coverage.add_gap(Gap(LONG_AGO, saved.rows.sealed_until - before["longest"]))
    if now["segments"].keys() - before["segments"].keys():
        pending = saved.rows.panes.get("impressions")
        read_until = (max(pending) + 1) * monitor.step if pending else saved.rows.sealed_until
        engine.coverage.add_gap(Gap(LONG_AGO, read_until))
