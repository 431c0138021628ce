"""Weighted means with standard errors that allow for one user's rows being alike."""

import math
from dataclasses import dataclass, replace
from functools import cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from monitor.columns.compiled import Floats, Ints, compiled
from monitor.windows.rows import BUCKETS, Ranked

WEIGHT, TOTAL = 0, 1
NORMAL = 0  # in place of degrees of freedom: the limit of many
_SIDES = np.array([-1.0, 1.0])


class Tally(NamedTuple):
    """A mean for each scope, as [WEIGHT, TOTAL] pairs summed in two ways.

    `by_bucket[scope, bucket]` gives the errors. `by_cell[cell, level]`, which belongs to the scope
    `cells[cell, level]`, shows what traffic that scope's mean is made of. It has
    `tallied_levels`, or just one if all would be the same.
    """

    by_bucket: Floats
    by_cell: Floats

    @classmethod
    def zeros(cls, ranked: Ranked) -> "Tally":
        by_cell = np.zeros((len(ranked.cells), ranked.tallied_levels, 2))
        return cls(np.zeros((len(ranked.scopes), BUCKETS, 2)), by_cell)

    @property
    def mean(self) -> Floats:
        sums = self.by_bucket.sum(1)
        means: Floats = sums[:, TOTAL] / sums[:, WEIGHT]
        return means


@dataclass(frozen=True)
class Estimate:
    """A value for each scope, with its standard error and that error's degrees of `freedom`.

    `shifts[scope, bucket]` is how far the value moves when that bucket of users is left out.
    Subtracting two models' shifts gives the error of their difference, paired or not.
    """

    value: Floats
    error: Floats
    freedom: Ints
    shifts: Floats
    bucket_freedom: Ints  # `freedom`, unless the error is not from the buckets

    @classmethod
    def from_shifts(cls, value: Floats, shifts: Floats, freedom: Ints) -> "Estimate":
        """The delete-one-bucket jackknife."""
        variance = (shifts**2).sum(1) * freedom / (freedom + 1)
        error = np.where(freedom > 0, np.sqrt(variance), np.nan)
        return cls(value, error, freedom, shifts, freedom)

    @classmethod
    def of(cls, *tallies: Tally) -> "Estimate":
        """Several tallies are views of one mean, as AUC is seen from each class."""
        sums = np.array([tally.by_bucket for tally in tallies])
        scopes = sums.shape[1]
        value, error, shifts = np.empty(scopes), np.empty(scopes), np.zeros((scopes, BUCKETS))
        freedom = np.empty(scopes, np.int64)
        _jackknife(sums, value, error, freedom, shifts)
        return cls(value, error, freedom, shifts, freedom)

    def with_error(self, error: Floats) -> "Estimate":
        """With an error that comes from the rows themselves rather than from buckets."""
        return replace(self, error=error, freedom=np.full(len(error), NORMAL))

    def take(self, scopes: Ints) -> "Estimate":
        return Estimate(*(column[scopes] for column in vars(self).values()))

    @property
    def margin(self) -> Floats:
        """Half the width of the 95% interval."""
        return self.error * np.fromiter(map(critical_value, self.freedom.tolist()), np.float64)

    def interval(self, low: float = 0, high: float = 1) -> Floats:
        bounds: Floats = self.value[:, None] + self.margin[:, None] * _SIDES
        return bounds.clip(low, high)

    def ratio_interval(self) -> Floats:
        """Symmetric in the logarithm, so that it stays above 0."""
        bounds: Floats = self.value[:, None] * np.exp((self.margin / self.value)[:, None] * _SIDES)
        return bounds


@compiled
def _jackknife(sums: Floats, value: Floats, error: Floats, freedom: Ints, shifts: Floats) -> None:
    """`sums[tally]` is a `Tally.by_bucket`. The other arrays are filled in."""
    for scope in range(len(value)):
        buckets = float(BUCKETS)
        for tally in range(len(sums)):
            own, weights, totals, squares = sums[tally, scope], 0.0, 0.0, 0.0
            for bucket in range(BUCKETS):
                weights += own[bucket, WEIGHT]
                totals += own[bucket, TOTAL]
                squares += own[bucket, WEIGHT] ** 2
            value[scope] = mean = totals / weights
            for bucket in range(BUCKETS):
                rest = weights - own[bucket, WEIGHT]
                shift = (mean * own[bucket, WEIGHT] - own[bucket, TOTAL]) / rest
                shifts[scope, bucket] += shift if rest > 0 else math.nan
            # Unequal buckets hold less evidence than their number suggests.
            effective = weights**2 / squares
            buckets = min(buckets, effective) if effective > 0 else 0.0
        freedom[scope] = degrees = max(0, math.ceil(buckets - 1 - 1e-9))
        variance = 0.0
        for bucket in range(BUCKETS):
            variance += shifts[scope, bucket] ** 2
        error[scope] = math.sqrt(variance * degrees / (degrees + 1)) if degrees else math.nan


def two_sided_p(statistic: float, freedom: int) -> float:
    """The chance that Student's t is at least this far from 0, by its finite series in cos(angle).

    SciPy has this too, but would add a fifth to the start-up time.
    """
    if freedom == NORMAL:
        return math.erfc(abs(statistic) / math.sqrt(2))
    angle = math.atan(abs(statistic) / math.sqrt(freedom))
    odd = freedom % 2
    term, series = math.cos(angle) ** odd, 0.0
    for power in range(odd, freedom - 1, 2):
        series += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    inside = math.sin(angle) * series
    return max(0.0, 1 - ((angle + inside) * 2 / math.pi if odd else inside))


@cache
def critical_value(freedom: int) -> float:
    """How many standard errors a 95% interval reaches to each side."""
    low, high = NormalDist().inv_cdf(0.975), 13.0
    while freedom != NORMAL and high - low > 1e-10:
        middle = (low + high) / 2
        low, high = (middle, high) if two_sided_p(middle, freedom) > 0.05 else (low, middle)
    return low
