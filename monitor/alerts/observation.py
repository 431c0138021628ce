"""The measures of a pane or a window, as sums for the detector."""

from dataclasses import dataclass

import numpy as np

from monitor.alerts.sums import (
    MOST_SCOPES,
    WEIGHT,
    Scopes,
    Sums,
    aligned,
    largest,
    zero_if_undefined,
)
from monitor.columns.compiled import Array, Floats
from monitor.config.alerts import AlertSettings
from monitor.measures.catalog import RANKING, WATCHED
from monitor.measures.measured import Measured

# Calibration is kept as observed over predicted positives, which is defined even with none.
KEYS = ("positive_rate", "log_loss", "repeats", *WATCHED)
RATE, LOG_LOSS, REPEATS = range(3)
AUC, GAUC, CALIBRATION = (KEYS.index(key) for key in ("auc", "gauc", "calibration_ratio"))
# AUC is a mean over the negatives and also over the positives, so it has two tallies.
MEASURE_OF_TALLY = np.array(sorted([RATE, AUC, *range(REPEATS + 1, len(KEYS))]))

GROUPS = 32  # of users, for the jackknife
MOST_TABLED = 96
_FEW_USERS, _ONE_USER = 16, 0.25  # the standard deviation of one user's measure


@dataclass(frozen=True)
class CrossTable:
    """`values[tally, (weight, total), line, part]` sums the rows that are in both of two scopes.

    The parts are `scopes`. So are the lines, or else there is just the line of all traffic.
    """

    scopes: Scopes
    values: Array

    @classmethod
    def pool(cls, tables: "list[CrossTable]") -> "CrossTable":
        sized = [(table.scopes, table.values[RATE, 0, 0]) for table in tables]
        scopes = largest(sized, MOST_TABLED)
        return cls(scopes, sum((table.on(scopes) for table in tables[1:]), tables[0].on(scopes)))

    def on(self, scopes: Scopes) -> Array:
        return aligned(aligned(self.values, self.scopes, scopes), self.scopes, scopes, axis=-2)


@dataclass(frozen=True)
class Observation:
    """`shifts[group, measure, scope]` is how far a mean moves without that group of users."""

    sums: Sums
    shifts: Floats
    table: CrossTable


@np.errstate(all="ignore")
def observe(measured: Measured, *, repeats: float = 0, by_segment: bool = True) -> Observation:
    """`repeats` is how many impressions were sent again, for each row.

    A pane's weight in a ranking measure is positives x negatives / rows, as in van Elteren's
    stratified Wilcoxon test. Without `by_segment` the table has only the line of all traffic,
    which is all that the measures of more than one pane allow.
    """
    rows, positives = measured.values["impressions"], measured.values["positives"]
    weights, means, errors = np.full((3, len(KEYS), len(rows)), np.nan)
    shifts = np.zeros((GROUPS, *weights.shape))
    weights[:], weights[: REPEATS + 1] = positives * (rows - positives) / rows, rows
    means[RATE], means[LOG_LOSS] = measured.values["positive_rate"], measured.values["log_loss"]
    errors[RATE], means[REPEATS] = np.sqrt(means[RATE] * (1 - means[RATE]) / rows), repeats
    for measure, key in enumerate(KEYS):
        if estimate := measured.estimates.get(key):
            means[measure], errors[measure] = estimate.value, estimate.error
            by_group = zero_if_undefined(estimate.shifts).reshape(len(rows), GROUPS, -1).sum(2)
            # The jackknife's (n - 1) / n, without which panes of few positives overstate the error.
            freedom = estimate.bucket_freedom
            shifts[:, measure] = by_group.T * np.sqrt(freedom / (freedom + 1))
            if key in RANKING:  # a few users can agree by chance, however many rows they have
                moved = np.count_nonzero(np.abs(estimate.shifts) > 1e-12, 1)
                users = np.maximum(moved, estimate.bucket_freedom + 1)
                few = users < _FEW_USERS
                errors[measure] = np.fmax(errors[measure], few * _ONE_USER / np.sqrt(users))
                if measure != AUC:
                    weights[measure, few] = np.minimum(weights[measure], users)[few]

    cells = measured.cells
    assert not by_segment or measured.makeup["auc"][0].shape[1] == cells.shape[1]
    lines = cells if by_segment else cells[:, :1]
    by_cell = np.zeros((len(MEASURE_OF_TALLY), *lines.shape, 2))
    for measure, key in enumerate(KEYS):
        tallies = np.flatnonzero(measure == MEASURE_OF_TALLY)
        for tally, makeup in zip(tallies, measured.makeup.get(key, ()), strict=False):
            by_cell[tally] = makeup[:, : lines.shape[1]]
    negatives, clicks = by_cell[MEASURE_OF_TALLY == AUC][..., 0]
    by_cell[RATE, ..., 0], by_cell[RATE, ..., 1] = negatives + clicks, clicks
    if "calibration_ratio" in measured.makeup:
        (tally,) = np.flatnonzero(MEASURE_OF_TALLY == CALIBRATION)
        by_cell[tally] = by_cell[tally, ..., ::-1].copy()
        observed, predicted = (
            np.bincount(cells.ravel(), by_cell[tally, :, 0, side].repeat(cells.shape[1]), len(rows))
            for side in (1, 0)
        )
        weights[CALIBRATION], means[CALIBRATION] = predicted, observed / predicted
        errors[CALIBRATION] *= means[CALIBRATION] ** 2
        shifts[:, CALIBRATION] *= -zero_if_undefined(means[CALIBRATION] ** 2)

    whole = Sums.of(measured.scopes, weights, means, errors)
    by_cell[..., 0] *= whole.values[WEIGHT][MEASURE_OF_TALLY][:, lines] > 0
    scopes = largest([(whole.scopes, rows)], MOST_SCOPES)
    table = _cross(measured, zero_if_undefined(by_cell), by_segment)
    return Observation(Sums(scopes, whole.on(scopes)), aligned(shifts, whole.scopes, scopes), table)


def _cross(measured: Measured, by_cell: Floats, by_segment: bool) -> CrossTable:
    scopes = largest([(measured.scopes, measured.values["impressions"])], MOST_TABLED)
    # The smaller scopes share a spare place, which is cut off.
    size, levels = len(scopes) + 1, slice(None if by_segment else 1)
    places = aligned(np.arange(len(scopes)), scopes, measured.scopes, len(scopes))[measured.cells]
    slots = (places[:, levels, None] * size + places[:, None, :]).ravel()
    addends = np.moveaxis(by_cell[:, :, levels], 3, 1).reshape(2 * len(by_cell), -1)
    sums = [np.bincount(slots, one.repeat(places.shape[1]), size * size) for one in addends]
    table = np.reshape(sums, (len(by_cell), 2, size, size))[..., :-1, :-1]
    return CrossTable(scopes, table[:, :, levels].astype(np.float32))


def has_enough(measured: Measured, settings: AlertSettings) -> bool:
    positives = measured.count("positives")
    return min(positives, measured.count("impressions") - positives) >= settings.min_positives
