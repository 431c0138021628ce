"""How long labels take."""

from dataclasses import dataclass, field

import numpy as np

from monitor.columns.compiled import Ints

_SHARES_OF_THE_WAIT = (0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.3, 0.5, 0.7, 0.8, 0.9, 1)


@dataclass
class Delays:
    """A histogram of label time less impression time. A label that came first counts as 0.

    The bounds are shares of the wait: weight in the last few means that it cuts labels off.
    """

    wait: int
    counts: list[int] = field(default_factory=lambda: [0] * len(_SHARES_OF_THE_WAIT))
    total_ms: int = 0

    @property
    def bounds(self) -> list[int]:
        return [round(share * self.wait) for share in _SHARES_OF_THE_WAIT]

    def plus(self, other: "Delays") -> "Delays":
        counts = np.add(self.counts, other.counts).tolist()
        return Delays(self.wait, counts, self.total_ms + other.total_ms)

    def observe(self, delays: Ints) -> None:
        added = np.bincount(np.searchsorted(self.bounds, delays), minlength=len(self.counts))
        self.counts = (added + self.counts).tolist()
        self.total_ms += int(np.maximum(delays, 0).sum())
