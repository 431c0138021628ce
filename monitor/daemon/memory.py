"""Sharing out the memory limit."""

from collections.abc import Sequence
from dataclasses import dataclass

from monitor.backend import Backend
from monitor.config.file import Config
from monitor.rows.row_store import Allowance, RowStore

# The interpreter, the libraries, and Kafka's and the decoder's buffers.
_FIXED_BYTES = 640 << 20
_FIXED_THREADS, _BYTES_A_THREAD = 2, 128 << 20  # of those that decode
_FOR_WINDOWS, _FOR_JOINING, _FOR_UNSAVED = 0.6, 0.15, 0.15
_BYTES_A_JOINING_ROW, _BYTES_AN_UNSAVED_ROW = 300, 64
_MOST_UNSAVED_ROWS, _WORTH_A_CHECKPOINT = 8_000_000, 500_000


@dataclass(frozen=True)
class Budget:
    """`limit` and `cores` are for each process that holds rows."""

    limit: int
    cores: int = 1

    @classmethod
    def of(cls, config: Config, backend: Backend) -> "Budget":
        return cls(config.memory_limit or backend.memory_limit(), backend.cores())

    @property
    def decoding_threads(self) -> int:
        """One a core, as far as an eighth of the limit has room for their buffers."""
        return min(self.cores, max(_FIXED_THREADS, self.limit // 8 // _BYTES_A_THREAD))

    @property
    def for_windows(self) -> int:
        return round(_FOR_WINDOWS * self._usable)

    @property
    def unsaved_rows(self) -> int:
        """Rows that may be in memory only. Past this, reading waits for the disk."""
        return min(_MOST_UNSAVED_ROWS, round(_FOR_UNSAVED * self._usable / _BYTES_AN_UNSAVED_ROW))

    def wants_a_checkpoint(self, new_rows: int, held_rows: int, engines: int = 1) -> bool:
        """To free memory, given the rows that have come since the last one, and all still held.

        While all fit, what a backlog would write is dropped seconds later. Once they do not, they
        must be written anyway, and the sooner that is, the less memory they take.
        """
        enough = self.unsaved_rows / 2
        return held_rows > enough and new_rows > min(enough, engines * _WORTH_A_CHECKPOINT)

    def is_nearly_used(self, resident_bytes: int) -> bool:
        return resident_bytes > (1 - _FOR_JOINING) * self.limit

    def share_out(self, stores: Sequence[RowStore]) -> None:
        """A store may have what the others leave, and an equal share at least."""
        statuses = [store.status for store in stores]
        wants = [max(status.bytes) / status.sample_ratio for status in statuses]
        left, level = float(self.for_windows), 0.0
        for served, want in enumerate(sorted(wants)):
            level = left / (len(stores) - served)
            left -= min(want, level)
        for store, want in zip(stores, wants, strict=True):
            store.allowance = Allowance(
                round(max(min(want, level) + left, self.for_windows / len(stores))),
                round(_FOR_JOINING * self._usable / _BYTES_A_JOINING_ROW),
            )

    @property
    def _usable(self) -> int:
        buffers = max(self.decoding_threads - _FIXED_THREADS, 0) * _BYTES_A_THREAD
        return max(self.limit - _FIXED_BYTES - buffers, self.limit // 8)
