"""Times counted in bins, and the few at one end that lie far from all the others."""

import numpy as np

from monitor.columns.compiled import Ints

# Strays are within the 1% that a complete window may be out by.
OUTNUMBERED = 100
FEW_STRAYS = 5
_ENOUGH_FOR_A_RATE = 10  # later rows for each of those few


def bin_counts(times: Ints, width: int) -> tuple[Ints, Ints]:
    """The numbers of the bins that have times, in order, and how many each has."""
    bins = times // width
    # A stray time would make the dense count huge.
    if not len(bins) or int(bins.max()) - (first := int(bins.min())) > len(bins):
        return np.unique(bins, return_counts=True)
    dense = np.bincount(bins - first)
    return np.flatnonzero(dense) + first, dense[dense > 0]


def bins_of_strays(bins: Ints, rows: Ints) -> int:
    """The fewest leading bins that hold only strays, or 0. A rate may stand in for rows to come.

    Leading rows are strays if a hundred times as many follow in less time than they lead by.
    """
    totals = np.cumsum(rows)
    leading = totals[:-1]
    following = np.minimum(OUTNUMBERED * leading, totals[-1] - leading)
    took = bins[np.searchsorted(totals, leading + following)] + 1 - bins[1:]
    enough = leading * np.where(leading <= FEW_STRAYS, _ENOUGH_FOR_A_RATE, OUTNUMBERED)
    found = (following >= enough) & (
        took * (OUTNUMBERED * leading / following) < bins[1:] - bins[0]
    )
    return int(found.argmax()) + 1 if found.any() else 0
