"""How many labels to expect of a pane's rows. Every doubt lowers the estimate."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import chain, count
from typing import NamedTuple

import numpy as np

from monitor.blocks import Block
from monitor.columns.compiled import Floats
from monitor.config.monitors import Monitor
from monitor.labels.counting import Tallies, Tally, add_up
from monitor.times import DAY, HOUR, MINUTE, WEEK
from monitor.windows.rows import MODEL, OVERALL, Scope

_MOST_HOURS, _RESTING_HOURS = 8 * 24, 24
_MOST_SCOPES = 20_000
_FEWEST_LABELS = 100  # for a rate that is known to within a seventh
_MEMORY = 200  # labels, for one known to within a tenth
_LATELY = 30 * MINUTE  # at least
_SWINGS, _LEAST_AFTER_SWINGS = 1.5, 0.3  # standard deviations of the hourly rate; a share of it
_LEAST_FORESEEN = 0.1  # scores and seasons never excuse an outage
_NEW_SEGMENT = 0.25  # of the usual rate: it may well be a harder audience
_SURGE = 1.25  # times the rows that the recent labels account for


@dataclass
class MovingSums:
    """Exponentially weighted sums, which remember about `_MEMORY` labels."""

    labels: float = 0.0
    rows: float = 0.0
    periods: float = 0.0

    @property
    def ratio(self) -> float:
        return self.labels / self.rows if self.rows else 0.0

    def add(self, labels: float, rows: float, fewest_periods: float) -> None:
        kept = max(1 - 1 / fewest_periods, _MEMORY / max(self.labels, _MEMORY))
        self.labels = kept * self.labels + labels
        self.rows = kept * self.rows + rows
        self.periods = kept * self.periods + 1


class Period(NamedTuple):
    """The sound panes of one hour. `panes` is 0 where their number is not known."""

    hour: int
    panes: int
    tallies: Block[Tallies]


class Usual(NamedTuple):
    """Of one scope. `rank` and `predicted` are means, or NaN."""

    rate: float
    low_rate: float
    rank: float
    predicted: float


@dataclass
class LabelRates:
    """Learned from up to eight days of sound panes.

    The rates leave out the newest day (or half), so that a loss cannot pull them down with it.
    `hourly` has all traffic's rows and labels, sound or not, to show the dips that recur.
    """

    periods: list[Period] = field(default_factory=list)
    recent: dict[Scope, MovingSums] = field(default_factory=dict)
    hourly: dict[int, tuple[float, float]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._usual: dict[Scope, Usual] | None = None

    def learn(
        self, start: int, overall: Tally, sound: Tallies, doubted: set[Scope], step: int
    ) -> None:
        """Take in the pane from `start`: all its traffic, and the scopes that lack no labels.

        In the `doubted` ones a loss may be starting. If it lowered what is expected it would hide
        itself, so there only a fall in the rows does that.
        """
        hour = start // HOUR
        if hour not in self.hourly:
            self.hourly = {at: of for at, of in self.hourly.items() if at > hour - 3 * WEEK / HOUR}
        rows, labels = self.hourly.get(hour, (0, 0))
        self.hourly[hour] = rows + overall.rows, labels + overall.labels
        if not sound:
            return
        panes, summed = 1, sound
        if self.periods and self.periods[-1].hour == hour:
            _, before, block = self.periods.pop()
            panes += before
            summed = add_up([block.value, sound if len(block.value) < _MOST_SCOPES else {}])
        self.periods = [*self.periods, Period(hour, panes, Block(summed))][-_MOST_HOURS:]
        if panes == 1 or len(self.periods) == 1:
            self._usual = None
        if self.recent.keys() != self.usual.keys():
            self.recent = {scope: self.recent.get(scope) or MovingSums() for scope in self.usual}
        for scope in sound.keys() & self.recent.keys():
            recent, (rows, labels, *_) = self.recent[scope], sound[scope]
            if recent.periods and (scope in doubted or OVERALL in doubted):
                labels = max(labels, min(recent.ratio * rows, recent.labels / recent.periods))
            recent.add(labels, rows, max(2, _LATELY / step))

    def accept(self, scope: Scope, share: float) -> None:
        """Rewrite the past as if `scope` had always got this share of its usual labels."""
        rate = share * self.usual.get(scope, self.usual[OVERALL]).rate

        def rewritten(tallies: Tallies) -> Block[Tallies]:
            rows = tallies.get(scope, tallies[OVERALL]).rows
            return Block(tallies | {scope: Tally(rows, rate * rows, math.nan, math.nan)})

        self.periods = [one._replace(tallies=rewritten(one.tallies.value)) for one in self.periods]
        self._usual = None

    @property
    def usual(self) -> dict[Scope, Usual]:
        """Of the scopes that have been seen enough. After the first hour, it changes hourly."""
        if self._usual is None:
            self._usual = _usual_by_scope(self.periods[:-1] or self.periods)
        return self._usual

    def expected(self, start: int, tallies: Tallies, monitor: Monitor) -> dict[Scope, float]:
        """The usual rate times the rows, or fewer where the traffic gives a reason."""
        usual = self.usual
        if OVERALL not in usual or OVERALL not in tallies:
            return {}
        excuse = min(1, self._mix(tallies), self._season(start // HOUR, tallies[OVERALL]))
        hour = start // HOUR % 24
        earlier_days = [one for one in self.periods[:-1] if one.hour % 24 == hour and one.panes][
            -7:
        ]

        def without_surge(scope: Scope) -> float:
            """Rows that come on top of the usual ones, as a scraper's do, need bring no labels."""
            recent, rate = self.recent.get(scope), usual[scope].low_rate
            lately = recent.labels / recent.periods if recent and recent.periods else math.inf
            if (labels := rate * tallies[scope].rows) <= lately:
                return labels
            rows = (of.tallies.value.get(scope, Tally()).rows / of.panes for of in earlier_days)
            return min(labels, max(lately, rate * min(rows, default=0)))

        per_row = without_surge(OVERALL) / tallies[OVERALL].rows
        is_surge = _SURGE * per_row < usual[OVERALL].low_rate
        found = {}
        for scope, one in tallies.items():
            own = usual.get(scope, usual[OVERALL])
            share = excuse
            if own.predicted > 0 and not monitor.ignores_missing:
                share = min(share, max(one.predicted / one.rows / own.predicted, _LEAST_FORESEEN))
            if scope in usual:
                found[scope] = min(share * own.low_rate * one.rows, without_surge(scope))
            elif scope.dimension == MODEL:
                found[scope] = one.rows * min(share * own.low_rate, per_row)
            elif not is_surge:
                found[scope] = one.rows * share * own.low_rate * _NEW_SEGMENT
        return found

    def _mix(self, tallies: Tallies) -> float:
        """Indirect standardisation, by the dimension that foresees the fewest labels."""
        usual = self.usual
        labels: dict[str | None, float] = defaultdict(float)
        for scope, one in tallies.items():
            if scope.dimension != MODEL:
                rate = usual[scope].rate if scope in usual else _NEW_SEGMENT * usual[OVERALL].rate
                labels[scope.dimension] += rate * one.rows
        return max(min(labels.values()) / labels[None], _LEAST_FORESEEN)

    def _season(self, hour: int, now: Tally) -> float:
        """The share of the rate that was left at this time in both of the last two days, or weeks.

        It is a share of the rate around that time, so that a lasting loss is never a season.
        """
        if now.labels >= now.rows * self.usual[OVERALL].low_rate / _SURGE:
            return 1

        def share(then: int, cycle: int) -> float:
            near = [self.hourly[at] for at in range(then - 1, then + 2) if at in self.hourly]
            if not near:
                return 1
            around = filter(None, map(self.hourly.get, range(then - cycle // 2, then + cycle // 2)))
            rates = sorted(labels / rows for rows, labels in around)
            # A weekend is too short to reach the upper quartile. The square root allows for chance.
            lowest = min((labels + math.sqrt(labels) + 1) / rows for rows, labels in near)
            return lowest / high if (high := rates[3 * len(rates) // 4]) else 1

        cycles = DAY // HOUR, WEEK // HOUR
        least = min(max(share(hour - back * cycle, cycle) for back in (1, 2)) for cycle in cycles)
        return max(least, _LEAST_FORESEEN)


def _usual_by_scope(periods: list[Period]) -> dict[Scope, Usual]:
    """All scopes at once. Each array has a value for each scope of each period, or each scope."""
    past = [period.tallies.value for period in periods]
    scopes = list(dict.fromkeys(chain([OVERALL], *past)))
    numbers = dict(zip(scopes, count()))
    of = np.fromiter(map(numbers.__getitem__, chain(*past)), np.intp)
    values = chain.from_iterable(chain.from_iterable(one.values() for one in past))
    rows, labels, ranks, predicted = np.fromiter(values, np.float64).reshape(-1, 4).T
    resting = min(_RESTING_HOURS, len(past) // 2)
    rested = np.arange(len(of)) < sum(map(len, past[: len(past) - resting]))

    def total(values: Floats) -> Floats:
        return np.bincount(of, values, len(scopes)).astype(np.float64)

    def ratio(parts: Floats, wholes: Floats) -> Floats:
        """Over the periods whose part is known."""
        known = ~np.isnan(parts)
        whole = total(wholes * known)
        return total(np.where(known, parts, 0)) / np.where(whole, whole, np.nan)

    used = rested | (total(labels * rested) < _FEWEST_LABELS)[of]
    all_rows, all_labels = total(rows * used), total(labels * used)
    if all_labels[0] < _FEWEST_LABELS:
        return {}
    rates, is_known = all_labels / all_rows, all_labels >= _FEWEST_LABELS
    # Pearson's chi-square beyond chance gives the variance of the hourly rate.
    expected = np.where(is_known[of], rates[of] * rows, 1)
    excess = total(((labels - expected) ** 2 / expected - 1) * used)
    swings = np.sqrt(excess.clip(min=0) / all_labels.clip(min=1))
    low_rates = rates * np.maximum(_LEAST_AFTER_SWINGS, 1 - _SWINGS * swings) * is_known
    gets_few = _NEW_SEGMENT * rates[0] * all_rows >= _FEWEST_LABELS
    lines = np.column_stack([rates, low_rates, ratio(ranks, labels), ratio(predicted, rows)])
    return {scopes[at]: Usual(*lines[at].tolist()) for at in np.flatnonzero(is_known | gets_few)}
