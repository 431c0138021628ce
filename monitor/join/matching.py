"""Pairing impressions with labels."""

from typing import NamedTuple

import numpy as np

from monitor.columns.compiled import Ints
from monitor.columns.events import Events
from monitor.columns.keys import KeyIndex


class Matches(NamedTuple):
    """Row `impressions[i]` and row `labels[i]` belong together.

    An impression's pairs are next to each other.
    """

    impressions: Ints
    labels: Ints

    def best(self, labels: Events, *, latest: bool = False) -> "Matches":
        """For each impression, the label that counts: the greatest, and of those the earliest.

        With `latest` it is the latest, and of those the greatest.
        """
        if (self.impressions[1:] != self.impressions[:-1]).all():
            return self
        times, values = labels["time"][self.labels], labels["label"][self.labels]
        tie_break, preference = (-values, -times) if latest else (times, -values)
        order = np.lexsort((tie_break, preference, self.impressions))
        first = order[np.diff(self.impressions[order], prepend=-1) != 0]
        return Matches(self.impressions[first], self.labels[first])


def match(impressions: Events, labels: Events, wait: int) -> Matches:
    """Every pair with the same id and times at most `wait` apart.

    The impressions have no repeats, so each label has at most two for each model, and the pairs
    grow no faster than the labels.
    """
    ids = KeyIndex(labels["id"])
    numbers = ids.find(impressions["id"])
    rows = np.flatnonzero(numbers >= 0)
    if not len(rows):
        return Matches(rows, rows)

    # Lay the ids end to end on one time line, so that an impression's labels are one range of it.
    times = impressions["time"][rows]
    origin = min(times.min(), labels["time"].min()) - wait
    span = max(times.max(), labels["time"].max()) + wait - origin + 1
    places = ids.numbers.astype(np.int64) * span + (labels["time"] - origin)
    order = np.argsort(places, kind="stable")  # so that of equal labels, all pick the same
    centres = numbers[rows].astype(np.int64) * span + (times - origin)
    by_centre = np.argsort(centres)
    rows, centres, places = rows[by_centre], centres[by_centre], places[order]
    first = np.searchsorted(places, centres - wait, "left")
    counts = np.searchsorted(places, centres + wait, "right") - first
    within = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    return Matches(np.repeat(rows, counts), order[np.repeat(first, counts) + within])
