"""Sealing a pane: joining it, mending earlier ones, and marking the windows that prove short."""

from collections import Counter
from collections.abc import Callable, Iterable

from monitor.alerts.baseline import period_length
from monitor.columns.fates import Outcome, Stream
from monitor.engine.coverage import Incomplete
from monitor.engine.engine_state import EngineState
from monitor.engine.history import Point
from monitor.engine.shortfall import PAST_PERIODS
from monitor.join.delays import Delays
from monitor.labels.counting import Tally
from monitor.rows.row_store import SealedPane
from monitor.windows.rows import OVERALL


def seal(engine: EngineState, pane: int) -> None:
    monitor, coverage, labels = engine.monitor, engine.coverage, engine.labels
    end = (pane + 1) * monitor.step
    coverage.forget_before(end - monitor.longest - monitor.step)  # the judge looks a pane back
    coverage.first.seal(end, monitor)
    if engine.given:  # it would pass late rows on only with its next pane
        engine.given.rows.mend(engine.between_parts)
    mended = engine.rows.mend(engine.between_parts)
    for number, one in mended.items():
        coverage.late.mend(number, one.tallies)
    _note_late(engine)
    sealed = engine.rows.seal(pane, engine.between_parts)
    for number, one in (mended | {pane: sealed}).items():
        coverage.refused_until |= dict.fromkeys(one.refused, end)
        _keep_extremes(engine, number, one, pane)
    engine.investigator.seal(pane, sealed.sampled, monitor)

    status, known = engine.rows.status, labels.lacking()
    delays = engine.earlier_delays.plus(status.delays)
    seen = *status.newest_labels, labels.flow.share_without_impressions(pane, monitor)
    labels.mend({number: one.tallies for number, one in mended.items()}, monitor)
    labels.seal(pane, sealed.tallies, monitor, delays, coverage.gaps, engine.watermarks)
    lacking, before = labels.lacking(), coverage.late.newest
    if earlier := [at for at in lacking.keys() - known if at < pane]:
        _mark(engine, Incomplete.LABELS_MISSING, earlier, labels.affecting)
    unlabelled = {at for at, scopes in lacking.items() if OVERALL in scopes}
    coverage.late.seal(pane, sealed.tallies, unlabelled, monitor)
    _note_losses(engine, before, seen, delays)
    _count_withheld(engine, pane, sealed, status.newest_rows)


def note_missing_given(engine: EngineState) -> None:
    """Take over the verdicts of `given`, which forgets them long before these windows do."""
    assert engine.given
    monitor, coverage, step = engine.monitor, engine.coverage, engine.monitor.step
    before, verdicts = coverage.lacking_given, engine.given.labels.lacking()
    oldest, final = (
        (until - monitor.longest) // step
        for until in (engine.sealed_until, engine.given.sealed_until)
    )
    coverage.lacking_given = {at: of for at, of in before.items() if oldest <= at < final}
    coverage.lacking_given |= verdicts
    if sealed := [at for at in verdicts.keys() - before if at * step < engine.sealed_until]:
        _mark(engine, Incomplete.GIVEN_MISSING, sealed, coverage.without_given)


def _note_late(engine: EngineState) -> None:
    late, step = engine.coverage.late, engine.monitor.step
    lengths = engine.monitor.lengths.values()
    if short := {(end - of, end) for of in lengths for end in late.short_windows(of, step)}:
        _mark(engine, Incomplete.LATE, late.short_panes(), lambda _, *of: of[:2] in short)


def _note_losses(
    engine: EngineState, before: int, seen: tuple[int, int, float], delays: Delays
) -> None:
    """The alerts judge what is left of a pane, so that a loss hides no incident that came with it.
    But a period that lost more than is usual leaves the baselines as soon as it is over.
    """
    monitor, coverage, step = engine.monitor, engine.coverage, engine.monitor.step
    pane, period = coverage.late.newest, period_length(step) // step
    first = coverage.shortfall.seal(before, coverage.late, seen, delays, monitor)

    def has_lost(_: str, start: int, end: int, step: int) -> bool:
        return end > first * step and coverage.has_lost(start, end, step)

    for one in (engine, *engine.following) if first < pane else ():
        _mark(one, Incomplete.RECORDS_LOST, (), has_lost)
    if pane // period == before // period:
        return
    for one in filter(None, (engine, engine.given)):
        for at in one.coverage.shortfall.unusual(pane - pane % period, period, one.coverage.late):
            engine.detector.distrust(at * step, (at + period) * step)
            engine.investigator.archive.mark(at * step, (at + period) * step)
    slowest = min([pane, *(one.sealed_until // step for one in engine.following)])
    coverage.shortfall.forget_before(slowest - max(monitor.longest // step, PAST_PERIODS * period))


def _mark(
    engine: EngineState,
    reason: Incomplete,
    panes: Iterable[int],
    is_short: Callable[[str, int, int, int], object],
) -> None:
    """The detector forgets these panes, and the past windows that have proved short say why.

    `is_short` takes a window's model, start, end and step.
    """
    step = engine.monitor.step
    for pane in panes:
        engine.detector.forget(pane * step, (pane + 1) * step)
        engine.investigator.archive.mark(pane * step, (pane + 1) * step, short=True)
    for window, length in engine.monitor.lengths.items():

        def lacks(point: Point, length: int = length) -> bool:
            return bool(is_short(point.model, point.end - length, point.end, step))

        engine.history = engine.history.marked(window, reason, lacks)


def _keep_extremes(engine: EngineState, pane: int, sealed: SealedPane, newest_pane: int) -> None:
    if pairs := engine.monitor.measures.worst_pairs:
        if sealed.ids is not None:
            engine.extremes.remove(pane, sealed.ids)
        oldest = newest_pane + 1 - engine.monitor.longest // engine.monitor.step
        engine.extremes.add(pane, sealed.extremes, pairs, oldest)


def _count_withheld(engine: EngineState, pane: int, sealed: SealedPane, accepted: int) -> None:
    """Segments of different dimensions overlap, so the dimension with most rows counts."""
    rows: Counter[str | None] = Counter()
    for scope in engine.labels.withheld(engine.monitor).get(pane, ()):
        rows[scope.dimension] += round(sealed.tallies.get(scope, Tally()).rows)
    withheld = min(max(rows.values(), default=0), accepted)
    engine.counted[Stream.IMPRESSIONS, Outcome.ACCEPTED] -= withheld
    engine.counted[Stream.IMPRESSIONS, Outcome.UNLABELLED] += withheld
