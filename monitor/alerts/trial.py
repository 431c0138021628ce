"""A candidate less its baseline since its launch, with bounds that hold at every look.

Panes are not independent, as users recur. A user is always in the same bucket, so the jackknife's
shifts are added up by bucket before they are squared. That also pairs the rows that both sides
scored, and counts the noise of a past baseline once, however many panes are held against it.
"""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from monitor.alerts.observation import KEYS, MOST_TABLED, RATE, CrossTable, observe
from monitor.alerts.sequential import mixture_threshold
from monitor.alerts.standardization import mix_effect
from monitor.alerts.sums import WEIGHT, Scopes, aligned, largest, membership, zero_if_undefined
from monitor.columns.compiled import Array, Floats
from monitor.config.gate import MARGINS
from monitor.config.monitors import Monitor
from monitor.measures.measured import Measured
from monitor.windows.rows import ALL_TRAFFIC, BUCKETS
from monitor.windows.versions import Release

GATED = tuple(MARGINS)
_PLACES = [KEYS.index(key) for key in GATED]

# The chance that a bound is ever wrong. Any one measure can fail a candidate, so the upper bounds
# share 5% between them. A pass needs every measure, so each lower bound has it all.
_WRONG_ABOVE, _WRONG_BELOW = {"auc": 0.045, "gauc": 0.0025, "ndcg": 0.0025}, 0.05
_LIKELY = 8  # a likelihood ratio. With a look a pane, about one equal candidate in ten reaches it
_TUNED_FOR = 0.03  # the difference that is found soonest
_OVERSHOOT = 0.583  # of a random walk past a bound, in its steps' standard deviations
_DRIFT = 0.01  # of a measure's value: what may differ between two times with no change of model
_FEWEST_BUCKETS = 16  # a few users can agree by chance, however many rows they have
_LEAST_OVERLAP = 0.2  # of the two sides' rows, in every dimension

_OWN, _BEFORE = 0, 2
_ROWS, _POSITIVES, _COVERED = range(3)


@dataclass(frozen=True)
class Mean:
    """For each GATED measure. `shifts[bucket]` is how far it moves without that bucket of users.

    A shift is NaN where one bucket holds a whole class. `seen[bucket]` says which had a part.
    """

    weight: Floats = field(default_factory=lambda: np.zeros(len(GATED)))
    value: Floats = field(default_factory=lambda: np.zeros(len(GATED)))
    shifts: Floats = field(default_factory=lambda: np.zeros((BUCKETS, len(GATED))))
    seen: Array = field(default_factory=lambda: np.zeros((BUCKETS, len(GATED)), np.bool_))

    def plus(self, other: "Mean") -> "Mean":
        weight = self.weight + other.weight
        shares = [(zero_if_undefined(one.weight / weight), one) for one in (self, other)]
        value = np.sum([share * one.value for share, one in shares], 0)
        shifts = np.sum([share * one._shifts_within(value) for share, one in shares], 0)
        return Mean(weight, value, shifts, self.seen | other.seen)

    def _shifts_within(self, pooled: Floats) -> Floats:
        """Without a bucket that holds a whole class, this part would drop out of the pool."""
        lone = np.isnan(self.shifts)
        return np.where(lone, (pooled - self.value) / np.sqrt(lone.sum(0)), self.shifts)


@dataclass(frozen=True)
class Sample:
    """One side's pane, or several. `counts` are its rows, positives, and rows that GAUC covers."""

    mean: Mean
    counts: Floats
    table: CrossTable

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, measured: Measured) -> "Sample":
        pane = observe(measured, by_segment=False)
        rows, positives = measured.count("impressions"), measured.count("positives")
        weight = pane.sums.values[WEIGHT, _PLACES, ALL_TRAFFIC]
        shifts, spread = np.zeros((BUCKETS, len(GATED))), np.zeros(len(GATED), np.bool_)
        for at in np.flatnonzero(weight).tolist():
            estimate = measured.estimates[GATED[at]]
            shifts[:, at] = estimate.shifts[ALL_TRAFFIC]
            spread[at] = estimate.bucket_freedom[ALL_TRAFFIC] >= _FEWEST_BUCKETS - 1
        value = zero_if_undefined(pane.sums.means[_PLACES, ALL_TRAFFIC])
        counts = [rows, positives, rows * (measured.overall("gauc_coverage") or 0)]
        return cls(
            Mean(weight, value, shifts, spread | (shifts != 0)), np.array(counts), pane.table
        )

    def plus(self, other: "Sample") -> "Sample":
        tables = self.table, other.table
        scopes = largest([(one.scopes, one.values[RATE, 0, 0]) for one in tables], MOST_TABLED)
        table = CrossTable(scopes, _line(self.table, scopes) + _line(other.table, scopes))
        return Sample(self.mean.plus(other.mean), self.counts + other.counts, table)


def _line(table: CrossTable, scopes: Scopes) -> Array:
    """A sample's table has only the line of all traffic."""
    return aligned(table.values, table.scopes, scopes)


class Reading(NamedTuple):
    """One measure's evidence. `difference` is `candidate - baseline - mix`.

    `error` is infinite until there is enough to judge by. `before` is the share of the evidence
    that has a past baseline, and `past_error` the part of the error that comes from that.
    `newest` is the share of the evidence that the newest pane brought.
    """

    measure: str
    candidate: float
    baseline: float
    difference: float
    mix: float
    error: float
    freedom: float
    before: float
    past_error: float
    newest: float

    def interval(self, horizons: int) -> tuple[float, float]:
        """A confidence sequence. Any of the `horizons` can fail a release; only one can pass it."""
        if math.isinf(self.error):
            return -math.inf, math.inf
        chances = _WRONG_BELOW, _WRONG_ABOVE[self.measure] / horizons
        normal = [mixture_threshold(self.error, _TUNED_FOR, chance) for chance in chances]
        # The thresholds allow a look after every row, and there is one a pane (Siegmund, 1979).
        # That correction is for long walks, so it is phased in from nothing at the first look.
        # The lower end keeps that reserve, as a measure that is high by luck has a low error.
        normal[1] -= _OVERSHOOT * math.sqrt(self.newest * max(0, 1 - self.newest))
        # The error is estimated, so they become Student's, by Wallace's bound (1959).
        freedom = self.freedom
        below, above = (math.sqrt(freedom * math.expm1(z**2 / (freedom - 0.5))) for z in normal)
        slack = abs(self.mix) / 2  # what the mix explains is known only to first order
        below, above = below * self.error + slack, above * self.error + slack
        return self.difference - below, self.difference + above

    def is_likely_worse(self, margin: float) -> bool:
        """Wald's sequential probability ratio test: a loss of twice the `margin`, or none."""
        loss = -self.difference - abs(self.mix) / 2
        variance = self.error**2 * (1 + 3 / self.freedom)  # as Student's t widens near its bound
        return 2 * margin * (loss - margin) > math.log(_LIKELY) * variance

    def is_surely_worse(self, horizons: int) -> bool:
        return self.interval(horizons)[1] < -self.before * _DRIFT * self.baseline


@dataclass(frozen=True)
class Trial:
    """It has had rows from `since` to `until`.

    `against` is the newest baseline. `own` pools a version's panes, for its successors to be held
    against. `sums[(own, theirs, before, past_error), measure]` have the weights of `difference`.
    `newest` is the newest pane's weight, and `counts` are those of both sides' samples.
    `worse` are the measures that have been surely worse. `led` says whether it has had most of the
    traffic, and `apart` whether its newest pane was of other traffic than the baseline's.
    """

    since: int
    until: int
    against: Release | None = None
    own: Sample | None = None
    difference: Mean = field(default_factory=Mean)
    sums: Floats = field(default_factory=lambda: np.zeros((4, len(GATED))))
    newest: Floats = field(default_factory=lambda: np.zeros(len(GATED)))
    counts: Floats = field(default_factory=lambda: np.zeros((2, 3)))
    worse: tuple[str, ...] = ()
    led: bool = False
    apart: bool = False

    @np.errstate(all="ignore")
    def plus(self, own: Sample, theirs: Sample, monitor: Monitor, *, before: bool) -> "Trial":
        """With one more pane. `theirs` is of the same pane, unless it is from `before`."""
        scopes = own.table.scopes
        other = CrossTable(scopes, _line(theirs.table, scopes))
        ours, others = own.table.values[RATE, 0, 0], other.values[RATE, 0, 0]
        overlap = np.minimum(ours / ours[0], others / others[0]) @ membership(scopes)
        if (overlap < _LEAST_OVERLAP).any():
            return replace(self, apart=True)
        mix = mix_effect(other, own.table, (others > 0).astype(np.float64)).effect
        new, old = own.mean, theirs.mean
        weight = 1 / (1 / new.weight + 1 / old.weight)
        change = new.value - old.value - mix[_PLACES, ALL_TRAFFIC]
        smaller = np.where(new.seen.sum(0) < old.seen.sum(0), new.seen, old.seen)
        pane = Mean(weight, change, new.shifts - old.shifts, smaller & (weight > 0))
        past = before * np.array([np.ones(len(GATED)), np.sqrt(np.nansum(old.shifts**2, 0))])
        trial = replace(
            self,
            difference=self.difference.plus(pane),
            sums=self.sums + weight * [new.value, old.value, *past],
            newest=weight,
            counts=self.counts + np.array([own.counts, theirs.counts]),
            apart=False,
        )
        readings, horizons = trial.readings(monitor).values(), monitor.horizons
        worse = {one.measure for one in readings if one.is_surely_worse(horizons)}
        return replace(trial, worse=tuple(sorted({*self.worse, *worse})))

    @property
    def impressions(self) -> int:
        return int(self.counts[_OWN, _ROWS])

    @property
    def positives(self) -> int:
        return int(self.counts[_OWN, _POSITIVES])

    @property
    def before(self) -> float:
        """The share of the evidence on AUC that has a past baseline."""
        weight = self.difference.weight[0]
        return float(self.sums[_BEFORE, 0] / weight) if weight else 0.0

    @property
    def splits_users(self) -> bool:
        """Whether GAUC covers unequal shares of the two sides' rows.

        So it does where requests are routed one by one: the smaller side then sees a part of each
        user's rows, and its GAUC is of other pairs.
        """
        shares = self.counts[:, _COVERED] / self.counts[:, _ROWS].clip(min=1)
        return bool(shares.min() < 0.8 * shares.max())

    def readings(self, monitor: Monitor) -> dict[str, Reading]:
        """Of the measures that both sides have had, and that mean the same on both."""
        mean, found = self.difference, {}
        for at in np.flatnonzero(mean.weight).tolist():
            sums = np.append(self.sums[:, at], self.newest[at])
            own, theirs, *others = (sums / mean.weight[at]).tolist()
            # The floor is for identical scores, whose shifts all cancel.
            squares = mean.shifts[:, at] ** 2 + 1e-20
            error = math.sqrt(squares.sum())
            # Satterthwaite's degrees of freedom, which are few where a few users dominate.
            freedom = min(BUCKETS - 1, max(2, 3 * error**4 / float(squares @ squares) - 2))
            enough = mean.weight[at] >= monitor.alerts.min_positives / 2  # it is of a difference
            if not enough or mean.seen[:, at].sum() < _FEWEST_BUCKETS:
                error = math.inf
            key, change = GATED[at], float(mean.value[at])
            if key != "gauc" or not self.splits_users:
                found[key] = Reading(
                    key, own, theirs, change, own - theirs - change, error, freedom, *others
                )
        return found
