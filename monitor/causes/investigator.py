"""All that a monitor does with its sample. The engine talks to this alone."""

import math
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from monitor.alerts.cause import Cause, Where
from monitor.alerts.kinds import Alert, Finding, Kind, Size, alerts_for
from monitor.blocks import Block
from monitor.causes import shifts
from monitor.causes.archive import Archive, for_search, gathered
from monitor.causes.breaks import Break
from monitor.causes.feature_watch import FeatureWatch
from monitor.causes.fields import public_names, rows_where
from monitor.causes.losses import MOST_CAUSES, find_losses
from monitor.causes.ranks import UNKNOWN_AUC, weights_of
from monitor.causes.slice_watch import SliceWatch, paging_loss
from monitor.columns.events import Events
from monitor.columns.sample import Sample, cell_of_text
from monitor.config.monitors import Monitor
from monitor.decode.layout import plan_of
from monitor.times import DAY, FAR_AHEAD, HOUR, LONG_AGO, format_time
from monitor.windows.rows import OVERALL, Scope

_RANKING = {
    *(kind for kind in Kind if kind.traits.measure in ("auc", "gauc", "ndcg")),
    Kind.CHALLENGER_WORSE,
} - {Kind.SLICE_DROP}
_LEAST_PART = 1 / 6  # of an alert's drop, that a cause must account for
_ONE_INCIDENT = 12  # panes between two alerts' onsets
_MOST_BETWEEN_SEARCHES, _MOST_SEARCHED = 12, 48  # panes

Weighed = tuple[Cause, float]  # with the AUC that its own rows lost


@dataclass
class Inquiry:
    """The last search for the causes of alerts that began at `since`, and when the next is due."""

    since: int
    due: int
    causes: list[Weighed] = field(default_factory=list)


class FeatureStatus(NamedTuple):
    """A copy, which other threads may read while the engine goes on."""

    archive: Archive
    reference: list[Block[Sample]]
    recent: list[Block[Sample]]
    broken: list[Cause]
    judged_until: int

    def public_names(self, monitor: Monitor) -> set[str]:
        """The fields that may be named to anyone, whichever time is asked about."""
        blocks = *self.reference, *self.recent, *(of.sample for of in self.archive.sealed[-1:])
        listed = *monitor.feature_names.listed, *monitor.dimensions
        return public_names((block.value for block in blocks), listed)


@dataclass
class Investigator:
    """`inquiries` are by model, and by kind of alert. All that are about ranking share one."""

    archive: Archive = field(default_factory=Archive)
    features: FeatureWatch = field(default_factory=FeatureWatch)
    slices: SliceWatch = field(default_factory=SliceWatch)
    inquiries: dict[tuple[str, Kind], Inquiry] = field(default_factory=dict)

    def status(self, closed_until: int) -> FeatureStatus:
        archive, watch = self.archive, self.features
        copy = Archive(dict(archive.waiting), list(archive.sealed), archive.open_from)
        broken = [of.found.cause for of in watch.on.values()]
        return FeatureStatus(copy, watch.reference, watch.recent[-1:], broken, closed_until)

    @property
    def onsets(self) -> dict[Scope, int]:
        """Since when a feature has surely been weaker in all traffic. What that costs, and when
        the loss is over, the exact AUC tells better than the sample.
        """
        drop = self.slices.drop
        return {OVERALL: drop.since} if drop and not drop.losses[0].cause.where else {}

    def add(self, samples: Iterable[Sample], monitor: Monitor) -> None:
        for sample in samples if monitor.features else ():
            self.archive.add(sample, plan_of(monitor))

    def close(
        self, pane: int, findings: Mapping[str, list[Finding]], monitor: Monitor
    ) -> dict[str, list[Finding]]:
        """Judges a pane's impressions. Gives each live model's `findings`, which need no labels,
        with their causes, and with its broken features.
        """
        end, watch = (pane + 1) * monitor.step, self.features
        sample = self.archive.pane(pane, plan_of(monitor)) if monitor.features else None
        if sample:
            watch.judge(
                sample,
                end,
                monitor.step,
                monitor.feature_names,
                self._usual_auc(),
                lambda found: self._is_routine(found, monitor),
            )
        live = _by_rows(sample) if sample else []
        explained = {
            model: [self._explained(one, model, live, sample, end, monitor) for one in own]
            for model, own in findings.items()
        }
        self._close_inquiries(findings, labelled=False)
        for model in explained:
            # A break passes to a model's successor.
            heir = next((of for of in (*live, *findings) if of in findings), None)
            own = [
                one
                for one in watch.on.values()
                if model == (one.found.model if one.found.model in live else heir)
            ]
            duration = monitor.alerts.rule(Kind.FEATURE_BROKEN).duration or 0
            if own and max(one.seen - one.detected for one in own) >= duration:
                breaks = sorted((one.found for one in own), key=lambda one: one.rank)
                explained[model].append(self._broken(breaks, max(of.worst for of in own), monitor))
        return explained

    def seal(self, pane: int, joined: Sequence[Events], monitor: Monitor) -> None:
        """`joined` are the labels of the pane's sample."""
        if monitor.features:
            open_from = (pane + 1) * monitor.step - (monitor.wait - monitor.seal_delay)
            rows = Events.concat(joined) if joined else None
            self.archive.seal(pane, rows, plan_of(monitor), open_from)

    def judge(
        self, end: int, alerts: Mapping[str, list[Alert]], monitor: Monitor
    ) -> dict[str, list[Alert]]:
        """Gives each live model's `alerts`, which rest on labels, with their causes, and with a
        drop that only the sample shows.
        """
        archive, watch = self.archive, self.slices
        newest = next(archive.between(end - monitor.step, end), None) if monitor.features else None
        sample = newest.sample.value if newest else None
        live = _by_rows(sample) if sample else []
        explained = {
            model: [
                replace(
                    one, finding=self._explained(one.finding, model, live, sample, end, monitor)
                )
                for one in own
            ]
            for model, own in alerts.items()
        }
        drops = [of.finding for own in alerts.values() for of in own if of.finding.kind in _RANKING]
        drops = [one for one in drops if one.kind is not Kind.CHALLENGER_WORSE]
        breaks = [of for of in self.features.during(end - monitor.step, end) if of.found.moved]
        is_overall = any(one.scope == OVERALL for one in drops)
        has_an_alert = (is_overall and self.onsets) if watch.drop else (is_overall or breaks)
        if not monitor.features or not monitor.alerts.rule(Kind.SLICE_DROP).enabled:
            watch.drop = None
        elif sample and not has_an_alert:
            watch.judge(archive, monitor.step, monitor.feature_names, monitor.dimensions)
        elif sample and not watch.drop:
            watch.spent_until = end
        onsets = [of.since for of in drops] + [of.found.cause.since or end for of in breaks]
        if drop := watch.drop:
            onsets.append(drop.since)
            first, causes = (
                drop.losses[0],
                [replace(of.cause, since=drop.since) for of in drop.losses],
            )
            text = f"The model ranks worse since {format_time(drop.since)}, by a sample of its rows"
            finding = Finding(Kind.SLICE_DROP, OVERALL, first.now, first.before, drop.since, text)
            model = next((of for of in (*live, *alerts) if of in alerts), None)
            duration = monitor.alerts.rule(Kind.SLICE_DROP).duration or 0
            if model and end - drop.detected >= duration:
                explained[model] += alerts_for([_with_causes(finding, causes)], monitor.alerts)
        if onsets:
            archive.mark(min(onsets), end)
        findings = {model: [one.finding for one in own] for model, own in alerts.items()}
        self._close_inquiries(findings, labelled=True)
        return explained

    def accept(
        self, model: str | None, on: Set[tuple[str, Kind]], closed_until: int, sealed_until: int
    ) -> None:
        """What is happening is the new normal, and nothing is held against the time before it.

        `on` has each model's alerts. If a `model` is named, the others keep theirs.
        """
        broken = {name for name, kind in on if kind is Kind.FEATURE_BROKEN}
        if model is None or model in broken:
            self.features.start_again(closed_until, broken - {model} if model else ())
        is_own = model is None or (model, Kind.SLICE_DROP) in on
        self.slices = SliceWatch(None if is_own else self.slices.drop, sealed_until)
        self.inquiries = {
            key: one for key, one in self.inquiries.items() if model not in (None, key[0])
        }
        self.archive.mark(LONG_AGO, FAR_AHEAD)

    def _close_inquiries(self, findings: Mapping[str, list[Finding]], *, labelled: bool) -> None:
        """Those whose alerts have ended, so that the next alert does not inherit their causes."""
        on = {(model, _family(one.kind)) for model, own in findings.items() for one in own}
        self.inquiries = {
            key: one
            for key, one in self.inquiries.items()
            if key in on or key[1].needs_labels != labelled
        }

    def _usual_auc(self) -> float:
        """Of the healthy past. An `accept` leaves none, and then it is of all the past."""
        past = self.archive.past(FAR_AHEAD) or self.archive.sealed
        known = [of.auc for of in past if not math.isnan(of.auc)]
        return max(float(np.mean(known)), 0.5) if known else UNKNOWN_AUC

    def _paging_loss(self, monitor: Monitor) -> float:
        least = monitor.alerts.min_size(Kind.AUC_DROP, 0)
        return monitor.alerts.min_size(
            Kind.FEATURE_BROKEN, max(least, paging_loss(self._usual_auc()))
        )

    def _broken(self, breaks: Sequence[Break], worst: float, monitor: Monitor) -> Finding:
        first, size = breaks[0], Size.HARMLESS
        text = f"{first.cause.summary}, since {format_time(first.cause.since or 0)}"
        text += f". {first.harm}"
        if first.moved:
            size = Size.USUAL if worst >= self._paging_loss(monitor) else Size.SMALL
        if others := [one.symptom.feature for one in breaks[1:]]:
            more = f" and {len(others) - MOST_CAUSES} more" if others[MOST_CAUSES:] else ""
            text += f". Also broken: {', '.join(others[:MOST_CAUSES])}{more}"
        since = min(one.cause.since or 0 for one in breaks)
        causes = tuple(one.cause for one in breaks[: 4 * MOST_CAUSES])
        value, usual = first.cause.value, first.cause.baseline
        return Finding(
            Kind.FEATURE_BROKEN, OVERALL, value, usual, since, text, size=size, causes=causes
        )

    def _is_routine(self, found: Break, monitor: Monitor) -> bool:
        """Whether the same began at this time yesterday, as when a counter starts again each night.
        One that would page must have done so the day before too.
        """
        cause, span = found.cause, max(monitor.step, HOUR // 4)
        assert cause.since is not None
        middle = ((cause.value or 0) + (cause.baseline or 0)) / 2

        def shown(start: int, end: int) -> float:
            flags = [
                found.symptom.shown_by(one.field(found.symptom.feature))[
                    rows_where(one, cause.where)
                ]
                for one in self.archive.samples(start, end, plan_of(monitor))
            ]
            return float(np.concatenate(flags).mean()) if any(map(len, flags)) else math.nan

        days = (1, 2) if found.loss >= self._paging_loss(monitor) else (1,)
        onsets = [cause.since - day * DAY for day in days]
        return monitor.step < DAY and all(
            shown(at - 3 * span, at - span) < middle < shown(at, at + span) for at in onsets
        )

    def _explained(
        self,
        finding: Finding,
        model: str,
        live: list[str],
        sample: Sample | None,
        end: int,
        monitor: Monitor,
    ) -> Finding:
        """`sample` is the newest pane's, and `live` are its models."""
        kind = finding.kind
        if not sample or (kind not in _RANKING and kind not in shifts.MEASURES):
            return finding
        own = sample.where(sample["model"] == cell_of_text(model, {})) or sample
        if finding.scope.dimension:
            own = own.where(rows_where(own, _as_where(finding.scope))) or own
        drop = abs((finding.baseline or 0) - (finding.value or 0)) * (kind in _RANKING)

        def relevant(causes: Iterable[Weighed]) -> list[Cause]:
            weights = weights_of(own) + 1e-12
            shares = [
                (of, np.average(rows_where(own, of[0].where), weights=weights)) for of in causes
            ]
            costs = [
                (cause, share * cost) for (cause, cost), share in shares if share > cause.share / 4
            ]
            costs.sort(key=lambda one: -one[1])
            return [cause for cause, cost in costs if cost >= _LEAST_PART * drop]

        breaks = sorted(
            (of.found for of in self.features.during(finding.since, end)), key=lambda of: of.rank
        )
        # One that had long been there when the alert began did not set it off.
        causes = relevant(
            (one.cause, one.loss / max(one.cause.share, 1e-3))
            for one in breaks
            if one.moved and (drop or (one.cause.since or 0) > finding.since - monitor.longest)
        )
        others = [name for name in live if name != model]
        causes = causes or relevant(self._inquire(finding, model, others, end, monitor))
        return _with_causes(finding, causes[:MOST_CAUSES])

    def _inquire(
        self, finding: Finding, model: str, others: list[str], end: int, monitor: Monitor
    ) -> list[Weighed]:
        """Searches in each of an alert's first panes, and then ever less often."""
        family, step = _family(finding.kind), monitor.step
        last = self.inquiries.get((model, family))
        if not last or finding.since > last.since + _ONE_INCIDENT * step:
            last = self.inquiries[model, family] = Inquiry(finding.since, end)
        if end >= last.due:
            found = self._search(family, last.since, others, end, monitor)
            last.causes = [
                (replace(of, since=last.since), cost) for of, cost in found
            ] or last.causes
            age = (end - last.since) // step
            panes = min(_MOST_BETWEEN_SEARCHES, max(1, age // (1 if last.causes else 6)))
            last.due = end + panes * step
        return last.causes

    def _search(
        self, kind: Kind, since: int, others: list[str], end: int, monitor: Monitor
    ) -> list[Weighed]:
        """A model's past includes its predecessors'. A challenger is held against the `others`."""
        archive, step = self.archive, monitor.step
        start, past = max(since, end - _MOST_SEARCHED * step), archive.past(since)
        if kind.needs_labels:
            stretches = [one for one in archive.between(start, end) if not one.short]
            now = for_search(stretches) if stretches else None
        else:
            samples = archive.samples(start, end, plan_of(monitor))
            now = gathered(samples, (end - start) // step)
        is_challenger = kind is Kind.CHALLENGER_WORSE
        if not now or not (before := now if is_challenger else past and for_search(past)):
            return []
        cells = np.array([cell_of_text(name, {}) for name in others], np.uint64)
        theirs = np.isin(before["model"], cells)
        before = before.where(theirs if is_challenger else ~theirs) or before
        if not (now := now.where(~np.isin(now["model"], cells))) or not now.names:
            return []
        if kind in shifts.MEASURES:
            cause = shifts.find_shift(kind, before, now, logit=monitor.score_type == "logit")
            return [(cause, 1.0)] if cause else []
        return [(of.cause, of.cost) for of in find_losses(before, now, monitor.feature_names)]


def _family(kind: Kind) -> Kind:
    return Kind.AUC_DROP if kind in _RANKING and kind is not Kind.CHALLENGER_WORSE else kind


def _by_rows(sample: Sample) -> list[str]:
    """Its models, the largest first."""
    cells, counts = np.unique(sample["model"], return_counts=True)
    return [sample.spell(cell) for cell in cells[np.argsort(-counts, kind="stable")]]


def _as_where(scope: Scope) -> Where:
    return {str(scope.dimension): str(scope.segment)}


def _with_causes(finding: Finding, causes: Sequence[Cause]) -> Finding:
    """The first goes into the summary, unless it is only the alert's own segment."""
    summary = finding.summary
    if causes and (causes[0].feature or causes[0].where != _as_where(finding.scope)):
        summary += f". Likely cause: {causes[0].summary}"
    return replace(finding, summary=summary, causes=tuple(causes))
