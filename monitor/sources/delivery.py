"""What a source hands to a monitor's engine."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from monitor.columns.compiled import Ints
from monitor.columns.events import Batch, Events
from monitor.columns.fates import Stream
from monitor.columns.progress import Gap, Watermarks
from monitor.columns.sample import Sample
from monitor.decode.extract import Extracted
from monitor.decode.reasons import Reason


@dataclass
class Delivery:
    """The watermarks hold once the events have been added. `samples` are of the impressions.

    `lost` has the `lost_times` of the rejected records. A replay gives the `newest` time that it
    has read and believes in each stream's files.
    """

    events: list[tuple[Stream, Batch]] = field(default_factory=list)
    rejected: Counter[tuple[Stream, Reason]] = field(default_factory=Counter)
    gaps: list[Gap] = field(default_factory=list)
    watermarks: Watermarks = field(default_factory=Watermarks)
    samples: list[Sample] = field(default_factory=list)
    lost: list[tuple[Stream, Ints]] = field(default_factory=list)
    newest: dict[Stream, int] = field(default_factory=dict)

    @property
    def rows(self) -> int:
        """How much memory it takes."""
        return self.sampled_rows + sum(len(events) for _, events in self.events)

    @property
    def sampled_rows(self) -> int:
        """Eight of a sample's cells count as a row."""
        return sum(len(sample) + sample.cells.size // 8 for sample in self.samples)

    def by_stream(self) -> dict[Stream, Events]:
        """Of a delivery whose events are all in this process."""
        batches = defaultdict(list)
        for stream, events in self.events:
            assert isinstance(events, Events)
            batches[stream].append(events)
        return {stream: Events.concat(parts) for stream, parts in batches.items()}

    def add(self, stream: Stream, found: Extracted, rejected: Counter[Reason]) -> None:
        if len(found.events):
            self.events.append((stream, found.events))
        if rejected:
            self.lost.append((stream, found.lost_times()))
        self.rejected.update({(stream, reason): count for reason, count in rejected.items()})
