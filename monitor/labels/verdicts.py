"""Which panes lack their labels, judged from holes in label time and from the panes' own counts."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from monitor.columns.fates import Stream
from monitor.columns.progress import Gap, Watermarks
from monitor.config.alerts import Kind
from monitor.config.monitors import Monitor
from monitor.join.delays import Delays
from monitor.labels.counting import Tallies, bin_width
from monitor.labels.cusum import DISPERSION, YEAR, Count, Cusum, Design, Excursion
from monitor.labels.holes import Hole, LabelFlow, lost_shares
from monitor.labels.rates import LabelRates
from monitor.windows.rows import MODEL, OVERALL, Scope

Verdicts = dict[int, frozenset[Scope]]  # by pane

_TOLERANCE = 0.01  # of a pane's labels, which a complete window may lack
_DEFAULT_MIN_SIZE = 0.5
_SURELY_LOST = 0.25  # of the expected labels; a sale's end can leave less than a half
_SEGMENTS = 100  # that together raise as few false alarms as all traffic does
_RANK_Z, _RANK_SIZE = 2.33, 0.02  # one-sided at 1%; about as many points of AUC
_FEWEST_RANKED = 50  # labels, among which a fall of 0.1 in mean rank shows
_SELDOM_A_MODEL, _NEVER_A_MODEL = 0.1, 0.02  # of the expected labels
_DOUBTED = 0.25  # of the evidence that makes a shortage sure
_BLAMED_SHARE = 0.8  # of the missing labels


@dataclass(frozen=True)
class Loss:
    """The panes `first` to `last` lack labels, which went missing from `since` to `until`.

    `blamed` are the segments or models that account for a loss in all traffic, if some do.
    `expected` is 0 where no rate is known. A loss that is to raise no alert takes no time.
    """

    scope: Scope
    first: int
    last: int
    since: int
    until: int
    expected: float = 0.0
    observed: float = 0.0
    blamed: tuple[Scope, ...] = ()

    @property
    def share(self) -> float:
        return self.observed / self.expected if self.expected else 0.0

    @property
    def is_sure(self) -> bool:
        return self.share < _SURELY_LOST

    @property
    def scopes(self) -> tuple[Scope, ...]:
        return self.blamed or (self.scope,)


@dataclass
class LabelJudge:
    """Fed with counts alone. Its `losses` are worked out anew as each pane is sealed, so that one
    can reach back to earlier panes, and is gone once a backfill has mended them.

    `accepted` is when a model, or all of them under MODEL, was last accepted.
    """

    flow: LabelFlow = field(default_factory=LabelFlow)
    rates: LabelRates = field(default_factory=LabelRates)
    cusums: dict[Scope, Cusum] = field(default_factory=dict)
    losses: list[Loss] = field(default_factory=list)
    accepted: dict[str, int] = field(default_factory=dict)

    def observe(self, times: Mapping[Stream, Mapping[int, int]], monitor: Monitor) -> None:
        """Take each stream's `time_histogram` of the events that have just come."""
        if monitor.labels:
            self.flow.impressions.add(times.get(Stream.IMPRESSIONS, {}))
            self.flow.labels.add(times.get(Stream.LABELS, {}))

    def mend(self, mended: Mapping[int, Tallies], monitor: Monitor) -> None:
        """Take the new tallies of sealed panes. The verdicts follow when the next is sealed."""
        if not mended:
            return
        doubted = {pane for cusum in self.cusums.values() for pane in cusum.counts()}
        counts = {pane: self._counts(pane, mended[pane], monitor) for pane in doubted & {*mended}}
        for scope, cusum in self.cusums.items():
            own = {pane: of[scope] for pane, of in counts.items() if scope in of}
            cusum.correct(own, _design(scope, monitor))

    def seal(
        self,
        pane: int,
        tallies: Tallies,
        monitor: Monitor,
        delays: Delays,
        gaps: Sequence[Gap],
        watermarks: Watermarks,
    ) -> None:
        """Panes come in order. The watermarks matter only if the pane's labels are overdue."""
        panes = range(pane + 1 - monitor.longest // monitor.step, pane + 1)
        counts = self._counts(pane, tallies, monitor)
        for scope, count in counts.items():
            self.cusums.setdefault(scope, Cusum()).add(pane, count, _design(scope, monitor))
        for cusum in self.cusums.values():
            cusum.forget(ended_before=panes.start - 1, final_before=panes.start - 1)
        self.cusums = {scope: cusum for scope, cusum in self.cusums.items() if cusum}

        sure = [_of_gap(gap, monitor.step) for gap in gaps if gap.labels_lost]
        if monitor.labels:
            sure += self._holes(panes, counts.get(OVERALL), delays, watermarks, monitor)
        self.losses = [
            replace(loss, first=max(loss.first, panes.start), last=min(loss.last, pane))
            for loss in (*sure, *self._shortages(sure, monitor))
            if loss.first <= pane and loss.last >= panes.start
        ]
        if OVERALL in tallies:
            evidence = {
                scope: one.current.peak / _design(scope, monitor).limit
                for scope, one in self.cusums.items()
                if one.current
            }
            short = {scope for scope, share in evidence.items() if share >= 1}
            short |= {loss.scope for loss in self.losses if loss.last == pane}
            sound = {of: one for of, one in tallies.items() if short.isdisjoint((of, OVERALL))}
            doubted = {scope for scope, share in evidence.items() if share >= _DOUBTED}
            self.rates.learn(pane * monitor.step, tallies[OVERALL], sound, doubted, monitor.step)

    def lacking(self) -> Verdicts:
        """Where figures cannot be trusted."""
        return _by_pane(self.losses)

    def withheld(self, monitor: Monitor) -> Verdicts:
        """Where rows would be false negatives. A row with a label of its own never is."""
        if not monitor.labels or monitor.ignores_missing:
            return {}
        return _by_pane([one for one in self.losses if one.is_sure and not one.blamed])

    def affecting(self, model: str, start: int, end: int, step: int) -> list[Loss]:
        """The losses in a model's window."""
        return [
            loss
            for loss in self.losses
            if start <= loss.last * step and loss.first * step < end
            if any(scope.dimension != MODEL or scope.segment == model for scope in loss.scopes)
        ]

    def likely_missing(self, model: str, start: int, end: int, monitor: Monitor) -> float:
        """The labels that a model's newest window seems to lack, even if that is not yet sure.

        Withholding rows or raising an alert takes more evidence than denying `complete` does.
        """
        by_dimension: dict[str | None, float] = defaultdict(float)
        for scope, cusum in self.cusums.items():
            design = _design(scope, monitor)
            likely, low = design.likely, math.sqrt(design.share)
            if scope.dimension == MODEL and scope.segment != model:
                continue
            by_dimension[scope.dimension] += sum(
                count.conditional - count.observed
                for one in cusum.reaching(likely)
                if design.evidence(one.fall.conditional, one.fall.observed) >= likely
                if not _ranks_worse(one.fall)
                for pane, count in one.counts.items()
                if pane * monitor.step >= start and count.observed < low * count.conditional
            )
        return max([self.flow.likely_missing(start, end, monitor), *by_dimension.values()])

    def accept(self, model: str | None, sealed_until: int, monitor: Monitor) -> None:
        """Take the shortages that go on for the new normal: one model's own, or all of them."""
        self.accepted[model or MODEL] = sealed_until
        going_on = {
            scope: cusum.current.fall.share
            for scope, cusum in self.cusums.items()
            if cusum.current and cusum.is_alarmed(_design(scope, monitor))
            if model is None or scope == Scope(MODEL, model)
        }
        for scope, share in going_on.items():
            self.rates.accept(scope, share)
            self.cusums[scope].current = None
        if OVERALL in going_on and self.flow.cusum.current:
            self.flow.adopt(monitor)

    def _counts(self, pane: int, tallies: Tallies, monitor: Monitor) -> dict[Scope, Count]:
        """Of all traffic, and of the scopes that are short in this pane or have been lately."""
        if (
            monitor.window_by == "label_time"
            or not monitor.alerts.rule(Kind.LABELS_MISSING).enabled
        ):
            return {}
        if not (expected := self.rates.expected(pane * monitor.step, tallies, monitor)):
            return {}
        # A fall in all traffic excuses a segment's, once it is halfway to being a shortage.
        share = _design(OVERALL, monitor).share
        excused = expected[OVERALL] * math.sqrt(share)
        given = min(1, tallies[OVERALL].labels / excused) if excused else 1
        usual, counts = self.rates.usual, {}
        for scope, labels in expected.items():
            one = tallies[scope]
            if one.labels >= share * labels and scope not in self.cusums and scope != OVERALL:
                continue
            excess = one.ranks - one.labels * usual.get(scope, usual[OVERALL]).rank
            if monitor.ignores_missing or math.isnan(excess):
                excess = 0
            conditional = labels if scope == OVERALL else labels * given
            counts[scope] = Count(pane, labels, one.labels, conditional, excess)
        return counts

    def _holes(
        self,
        panes: range,
        newest: Count | None,
        delays: Delays,
        watermarks: Watermarks,
        monitor: Monitor,
    ) -> Iterator[Loss]:
        step, labelled_until = monitor.step, watermarks[Stream.LABELS].time
        oldest, due = panes.start * step, panes.stop * step + monitor.seal_delay
        self.flow.advance(max(oldest, min(due, labelled_until)), oldest, delays, monitor)
        holes = self.flow.holes(monitor)
        if labelled_until < due:
            holes += filter(
                None, [self.flow.stall(watermarks[Stream.IMPRESSIONS].time, delays, monitor)]
            )
        for hole in holes:
            # The pane that has just left still shows where a shortage ended.
            first = max(panes.start - 1, (hole.start - monitor.seal_delay) // step - 1)
            touched = np.arange(first, min(panes.stop, hole.end // step + 1))
            # The hole may have begun late in the bin before its first.
            start, spread = (
                hole.start - bin_width(monitor),
                delays if monitor.seal_delay else Delays(0),
            )
            lost = lost_shares(start, hole.end, touched, spread, step)
            if not len(spoilt := touched[lost > _TOLERANCE].tolist()):
                continue
            if spoilt[-1] == panes[-1] and self._refutes(hole, float(lost[-1]), newest):
                self.flow.adopt(monitor)
            else:
                times = hole.start, hole.end if hole.significant else hole.start
                yield Loss(OVERALL, spoilt[0], spoilt[-1], *times, hole.expected, hole.observed)

    def _refutes(self, hole: Hole, lost: float, newest: Count | None) -> bool:
        """Whether the newest pane, which should have `lost` this share, shows that it has not."""
        if not newest or lost < 0.5:
            return False
        current = self.cusums.get(OVERALL, Cusum()).current
        if current and hole.observed > _NEVER_A_MODEL * hole.expected:
            return _ranks_worse(current.fall)
        surplus = newest.observed - (1 - lost / 2) * newest.expected
        return bool(newest.expected and surplus > math.sqrt(DISPERSION * newest.expected))

    def _shortages(self, sure: list[Loss], monitor: Monitor) -> list[Loss]:
        found = [
            _of_excursion(scope, one, sure, monitor.step)
            for scope, cusum in self.cusums.items()
            for one in cusum.alarms(_design(scope, monitor))
            if _shows_a_loss(one.fall, _design(scope, monitor))
        ]
        return [_with_blame(loss, found) if loss.scope == OVERALL else loss for loss in found]


def _design(scope: Scope, monitor: Monitor) -> Design:
    share = 1 - monitor.alerts.min_size(Kind.LABELS_MISSING, _DEFAULT_MIN_SIZE)
    years = 1 if scope == OVERALL else _SEGMENTS
    return Design.of(min(max(share, 0.001), 0.99), monitor.step, years * YEAR)


def _shows_a_loss(fall: Count, design: Design) -> bool:
    """Lost labels leave the rest on the same scores as ever. A model that got worse does not."""
    return (
        design.evidence(fall.conditional, fall.observed) >= design.limit
        and (fall.observed >= _FEWEST_RANKED or fall.share < _SELDOM_A_MODEL)
        and not _ranks_worse(fall)
    )


def _ranks_worse(fall: Count) -> bool:
    """A z-test of the positives' mean rank, as in the Mann-Whitney test."""
    noise = math.sqrt(fall.observed / 12)
    is_lower = -fall.rank_excess > max(_RANK_Z * noise, _RANK_SIZE * fall.observed)
    return is_lower and fall.share >= _NEVER_A_MODEL


def _of_gap(gap: Gap, step: int) -> Loss:
    """It raises no alert, as the source reports it."""
    return Loss(OVERALL, gap.start // step, (gap.end - 1) // step, gap.start, gap.start)


def _of_excursion(scope: Scope, excursion: Excursion, sure: list[Loss], step: int) -> Loss:
    """The loss began and ended inside the panes on either side, unless a hole shows where."""
    fall, last = excursion.fall, excursion.last
    before, after = (
        not any(loss.first <= pane <= loss.last for loss in sure) for pane in (fall.first, last)
    )
    times = fall.first * step, (last + 1) * step
    return Loss(scope, fall.first - before, last + after, *times, fall.expected, fall.observed)


def _with_blame(overall: Loss, losses: list[Loss]) -> Loss:
    by_dimension = defaultdict(list)
    for loss in losses:
        if loss.scope != OVERALL and loss.since < overall.until and overall.since < loss.until:
            by_dimension[loss.scope.dimension].append(loss)

    def missing(loss: Loss) -> float:
        overlap = min(loss.until, overall.until) - max(loss.since, overall.since)
        return (loss.expected - loss.observed) * overlap / (loss.until - loss.since)

    for some in sorted(by_dimension.values(), key=lambda some: min(one.share for one in some)):
        if sum(map(missing, some)) >= _BLAMED_SHARE * missing(overall):
            return replace(overall, blamed=tuple(sorted({loss.scope for loss in some})))
    return overall


def _by_pane(losses: Sequence[Loss]) -> Verdicts:
    found: dict[int, set[Scope]] = defaultdict(set)
    for loss in losses:
        for pane in range(loss.first, loss.last + 1):
            found[pane].update(loss.scopes)
    return {pane: frozenset(scopes) for pane, scopes in found.items()}
