"""Reads and decodes on a thread of its own, so that this overlaps with measuring."""

import threading
from collections import deque
from contextlib import closing

from monitor.sources.feed import Feed, Polled

# It may always be a few polls ahead. Small ones it gathers for a quarter of a minute, or up to
# some 64 MiB, so that it reads on while the engine searches for a cause.
_FEWEST_AHEAD, _MOST_AHEAD, _ROWS_AHEAD = 4, 64, 1 << 20


class Reader:
    def __init__(self, feed: Feed) -> None:
        self._feed = feed
        self._polled: deque[tuple[Polled | BaseException, int]] = deque()  # each with its rows
        self._changed, self._is_stopping = threading.Condition(), False
        self._thread = threading.Thread(target=self._run, name="reader", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def next(self, timeout_seconds: float) -> Polled | None:
        """Raises what the thread died of."""
        with self._changed:
            if not self._changed.wait_for(lambda: self._polled, timeout_seconds):
                return None
            polled, _ = self._polled.popleft()
            self._changed.notify_all()
        if isinstance(polled, BaseException):
            raise polled
        return polled

    def stop(self) -> None:
        """What has been read and not taken is dropped."""
        with self._changed:
            self._is_stopping = True
            self._polled.clear()
            self._changed.notify_all()
        if self._thread.is_alive():
            self._thread.join(timeout=2)

    def _run(self) -> None:
        try:
            with closing(self._feed.polls()) as polls:
                for polled in polls:
                    if self._is_stopping:
                        break
                    self._put(polled, sum(one.rows for one in polled.deliveries.values()))
        except BaseException as error:
            self._put(error, 0)

    def _put(self, polled: Polled | BaseException, rows: int) -> None:
        def has_room() -> bool:
            is_small = rows + sum(own for _, own in self._polled) <= _ROWS_AHEAD
            return len(self._polled) < (_MOST_AHEAD if is_small else _FEWEST_AHEAD)

        with self._changed:
            self._changed.wait_for(has_room)
            self._polled.append((polled, rows))
            self._changed.notify_all()
