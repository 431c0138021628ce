"""What a source tells the engine beside events: how far it has got, and what it has lost."""

from typing import NamedTuple

from monitor.columns.fates import Stream
from monitor.times import FAR_AHEAD, LONG_AGO


class Watermark(NamedTuple):
    """No more of a stream's events are expected before `time`, which allows for `lateness`.

    While a stream of labels is silent, `stopped_at` is its newest label's time. It is `overdue`
    once the silence has lasted `max_stall`. `silences` are the stretches, up to about `time`, in
    which a steady partition had no records while others went on.
    """

    time: int = LONG_AGO
    stopped_at: int = FAR_AHEAD
    overdue: bool = False
    lateness: int = 0
    silences: tuple[tuple[int, int], ...] = ()


class Watermarks(dict[Stream, Watermark]):
    """Of each of a monitor's streams, or of none while its source has nothing to say."""

    def __missing__(self, _: Stream) -> Watermark:
        return Watermark()

    @classmethod
    def at(cls, time: int) -> "Watermarks":
        return cls(dict.fromkeys(Stream, Watermark(time)))

    @property
    def least(self) -> int:
        return min((mark.time for mark in self.values()), default=LONG_AGO)

    def followed_by(self, new: "Watermarks") -> "Watermarks":
        """The new ones, except that no time goes back."""
        return Watermarks(
            (stream, new[stream]._replace(time=max(new[stream].time, self[stream].time)))
            for stream in new or self
        )


class Gap(NamedTuple):
    """Rows with `start <= time < end` may be missing or, with `labels_lost`, lack their labels."""

    start: int
    end: int
    labels_lost: bool = False
