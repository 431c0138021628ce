"""`lateness: auto`: how long to wait for a stream, from how late its records have been coming."""

import numpy as np

from monitor.columns.compiled import Ints
from monitor.sources.kafka.cursor import Disorder
from monitor.sources.kafka.partition_time import DELAY_BINS
from monitor.times import HOUR, MINUTE

# A positive needs its impression and its label, and a complete window may lack 1% of them.
_SHARE_LEFT_LATE = 0.005
_FEW = 5  # records, which are no reason to wait
_MEMORY = 5 * MINUTE
_LEAST_MEMORY = 500  # records, for a thin stream
_HOLD = HOUR + _MEMORY  # so that an hourly flush finds it still raised


class Lateness:
    """The whole minutes within which 99.5% of the recent records came, between `least` and `most`.

    It rises at once, and stays up until the stream's time has run for about an hour without need.
    """

    def __init__(self, least: int, most: int, saved: Disorder | None) -> None:
        self.least, self.most = least, most
        self._delays = np.array(saved.delays if saved else [0] * DELAY_BINS, np.float64)
        self._held = np.array(saved.held if saved else [0] * DELAY_BINS, np.int64)

    @property
    def value(self) -> int:
        minutes = int(np.flatnonzero(self._held).max(initial=0))
        return min(max(minutes * MINUTE, self.least), self.most)

    @property
    def cursor(self) -> Disorder:
        return Disorder(self._delays.tolist(), self._held.tolist())

    def observe(self, delays: Ints) -> None:
        """`delays` counts records by minutes, as in a `Reading`. Call `update` afterwards."""
        self._delays += delays

    def update(self, elapsed: int) -> None:
        """The stream's time has moved on by `elapsed`. A jump, as over a night, ages it little."""
        elapsed, total = min(elapsed, _MEMORY), self._delays.sum()
        later = total - np.cumsum(self._delays)
        self._held = np.maximum(self._held - elapsed, 0)
        self._held[np.argmax(later < max(_SHARE_LEFT_LATE * total, _FEW))] = _HOLD
        self._delays *= max(np.exp(-elapsed / _MEMORY), _LEAST_MEMORY / max(total, _LEAST_MEMORY))
