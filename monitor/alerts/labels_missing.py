"""`labels_missing` and `given_missing`, which put the verdicts of `monitor.labels` into words."""

from monitor.alerts.kinds import Finding, Kind, in_scope
from monitor.columns.fates import Stream
from monitor.columns.progress import Watermarks
from monitor.config.monitors import Monitor
from monitor.join.delays import Delays
from monitor.labels.verdicts import LabelJudge, Loss
from monitor.times import FAR_AHEAD, LONG_AGO, MINUTE, format_duration, format_time
from monitor.windows.rows import MODEL, OVERALL, Scope

_DEFAULT_FOR = 10 * MINUTE


def label_findings(
    judge: LabelJudge, model: str, start: int, end: int, monitor: Monitor
) -> list[Finding]:
    """Of a model's newest window: one for all its traffic, or else one for each segment of the
    dimension that is worst. Each lasts until the window is clear of its loss.
    """
    accepted = max(judge.accepted.get(name, LONG_AGO) for name in (MODEL, model))
    losses = sorted(judge.affecting(model, start, end, monitor.step), key=lambda one: one.since)
    earliest: dict[Scope, Loss] = {}
    for loss in losses:
        if loss.until - loss.since >= max(_duration(monitor), 1) and loss.until > accepted:
            earliest.setdefault(_named(loss), loss)
    if OVERALL in earliest:
        earliest = {OVERALL: earliest[OVERALL]}
    worst = min(sorted(earliest), key=lambda scope: earliest[scope].share, default=OVERALL)
    return [
        _finding(loss, _came_back(judge, losses, scope, end), monitor)
        for scope, loss in earliest.items()
        if scope.dimension == worst.dimension
    ]


def silence_finding(
    judge: LabelJudge, watermarks: Watermarks, delays: Delays, monitor: Monitor
) -> Finding | None:
    """If the labels have stopped, and the impressions since should have had some.

    No pane is sealed meanwhile, so no result can say it.
    """
    stopped_at, until = watermarks[Stream.LABELS].stopped_at, watermarks[Stream.IMPRESSIONS].time
    if not monitor.labels or stopped_at == FAR_AHEAD:
        return None
    if not (hole := judge.flow.stall(until, delays, monitor)) or not hole.significant:
        return None
    since = stopped_at if stopped_at > LONG_AGO else hole.start
    pause = monitor.labels.expected_every + (0 if hole.expected else monitor.wait)
    if until - since < pause + _duration(monitor):
        return None
    silent = format_duration((until - since) // MINUTE * MINUTE)
    summary = (
        f"No {_noun(monitor)} has come for {silent}, since "
        f"{format_time(since)}, while {judge.flow.rows_since(since, monitor):,} impressions did. "
        "The windows are stalled"
    )
    return Finding(_kind(monitor), OVERALL, 0.0, round(hole.expected) or None, since, summary)


def _kind(monitor: Monitor) -> Kind:
    return Kind.GIVEN_MISSING if monitor.awaits_given else Kind.LABELS_MISSING


def _noun(monitor: Monitor) -> str:
    return (Stream.GIVEN if monitor.awaits_given else Stream.LABELS).noun


def _duration(monitor: Monitor) -> int:
    given = monitor.alerts.rule(Kind.LABELS_MISSING).duration
    return _DEFAULT_FOR if given is None else given


def _named(loss: Loss) -> Scope:
    """A model's own loss is of all its traffic."""
    return loss.scope if loss.scope.dimension else OVERALL


def _came_back(judge: LabelJudge, losses: list[Loss], scope: Scope, end: int) -> int | None:
    """When the last of a scope's losses ended, or None if one may still go on at `end`.

    A loss's `until` is only its likeliest end so far, for as long as its CUSUM is still up.
    """
    own = [loss for loss in losses if _named(loss) in (scope, OVERALL)]
    cusums = (judge.cusums.get(loss.scope) for loss in own)
    until = max(loss.until for loss in own)
    return None if until >= end or any(one and one.current for one in cusums) else until


def _finding(loss: Loss, came_back: int | None, monitor: Monitor) -> Finding:
    scope = _named(loss)
    noun = f"{_noun(monitor).capitalize()}s" if monitor.labels else "Positives"
    blame = next((one for one in loss.blamed if one.dimension), None)
    summary = f"{noun}{in_scope(scope)} fell to {loss.share:.0%} of those expected"
    if not loss.expected:
        summary = f"No {_noun(monitor)} has come yet"
    summary += f", most of all in {blame}" if blame else ""
    if loss.expected and came_back:
        summary += f". They came back at {format_time(came_back)}, but the window still lacks some"
    observed, expected = round(loss.observed), round(loss.expected) or None
    return Finding(_kind(monitor), scope, observed, expected, loss.since, summary, blame)
