"""A sample of one stream, read as the daemon would read it."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
import polars as pl

from monitor.columns.events import Events
from monitor.columns.sample import Sample as FeatureSample
from monitor.config.kafka import Kafka
from monitor.decode import values
from monitor.decode.doubts import misreading
from monitor.decode.extract import Extracted, Layout, extract
from monitor.decode.reasons import Reason
from monitor.decode.sampler import Sampler, records_in
from monitor.decode.topic import TopicDecoder
from monitor.preflight.documents import Document, TopicDocuments
from monitor.sources.files.chunks import Wanted, find_columns, fitted
from monitor.sources.files.dataset import Dataset
from monitor.sources.files.spans import Span, times_of_chunks
from monitor.sources.live import stretch_of
from monitor.times import FAR_AHEAD, LONG_AGO, now_ms

_DOCUMENTS = 1000
_EXAMPLES = 5
_FEATURE_ROWS = 5000


@dataclass
class Seen:
    """One field: in how many records or elements it was looked for, and found."""

    looked: int = 0
    found: int = 0
    commonest: Counter[str] = field(default_factory=Counter)


@dataclass
class Sample:
    """It has every event of the times from `since` to `until`, and may have others.

    `whole_file` has the times of all of a file, and `misreading` says why times or ids are wrong.
    """

    source: str
    layout: Layout
    records: int = 0
    since: int = LONG_AGO
    until: int = FAR_AHEAD
    first_stamp: int = FAR_AHEAD
    fields: dict[str, Seen] = field(default_factory=dict)
    rejected: Counter[Reason] = field(default_factory=Counter)
    places: dict[Reason, str] = field(default_factory=dict)
    documents: list[Document] = field(default_factory=list)
    pieces: list[Events] = field(default_factory=list)
    whole_file: Span | None = None
    misreading: str | None = None
    empty_topics: list[str] = field(default_factory=list)
    with_features: FeatureSample | None = None

    @cached_property
    def events(self) -> Events | None:
        return Events.concat(self.pieces) or None if self.pieces else None

    @property
    def span(self) -> tuple[int, int]:
        """The times in which it has every event. It has events."""
        assert self.events
        times = self.events["time"]
        return max(self.since, int(times.min())), min(self.until, int(times.max()))

    @property
    def rate(self) -> float | None:
        """Events a millisecond."""
        if not self.events or self.span[1] <= self.span[0]:
            return None
        (start, end), times = self.span, self.events["time"]
        return float(((times >= start) & (times <= end)).sum() / (end - start))

    def add(self, found: Extracted, place: Callable[[int], str], *, typed: bool = True) -> None:
        for cells in found.seen:
            self.misreading = self.misreading or misreading(cells, self.layout, typed)
        self.records += len(found.reasons)
        self.pieces.append(found.events)
        for more in found.samples:
            if len(known := self.with_features or ()) < _FEATURE_ROWS:
                rows = np.arange(min(len(more), _FEATURE_ROWS - len(known)))
                parts = [self.with_features, more.take(rows)]
                self.with_features = FeatureSample.concat([part for part in parts if part])
        for reason, rows in found.rejected().items():
            self.rejected[reason] += len(rows)
            self.places.setdefault(reason, place(int(rows[0])))
        for name, column in (item for piece in found.seen for item in piece.items()):
            seen, texts = self.fields.setdefault(name, Seen()), values.texts(column).drop_nulls()
            seen.looked += len(column)
            seen.found += column.count() if column.dtype.is_nested() else len(texts)
            counts = texts.alias("text").value_counts(sort=True).head(_EXAMPLES)
            seen.commonest.update(dict(counts.iter_rows()))


def sample_topics(
    settings: Kafka, topics: Sequence[str], layout: Layout, records: int, since: int
) -> Sample:
    """Reads about `records` records of each topic."""
    sample = Sample(f"topic{'s' * (len(topics) > 1)} {', '.join(topics)}", layout)
    for topic in topics:
        before = sample.records
        _add_topic(sample, settings, topic, records, since)
        if len(topics) > 1 and sample.records == before:
            sample.empty_topics.append(topic)
    return sample


def _add_topic(sample: Sample, settings: Kafka, topic: str, records: int, since: int) -> None:
    layout = sample.layout.for_topic(topic)
    decoder, documents = TopicDecoder([layout]), TopicDocuments(layout.format, layout.schema)
    spans: dict[int, tuple[int, int]] = {}
    with stretch_of(settings, topic, records, since) as stretch:
        for piece in stretch:
            [(_, found)] = decoder.decode(piece.messages, piece.keys, piece.timestamps, now_ms())
            sample.add(found, piece.place)
            sample.first_stamp = min(sample.first_stamp, int(piece.timestamps.min()))
            sample.documents += documents.of(piece, max(0, _DOCUMENTS - len(sample.documents)))
            timed = found.times > LONG_AGO
            for partition in np.unique(piece.partitions[timed]).tolist():
                times = found.times[timed & (piece.partitions == partition)]
                spans[partition] = spans.get(partition, (int(times[0]),))[0], int(times[-1])
    starts = [span[0] for number, span in spans.items() if number in stretch.skipped_start]
    ends = [span[1] for number, span in spans.items() if number in stretch.skipped_end]
    sample.since, sample.until = max([sample.since, *starts]), min([sample.until, *ends])


def sample_file(source: Dataset, layout: Layout, records: int) -> Sample:
    """Reads about `records` records from the start of the file."""
    layout, names = fitted(layout, source), source.names(layout.names)
    sample = Sample(source.name, layout, documents=source.documents(_DOCUMENTS))
    # A column that a table lacks is to be reported with the others, not raised.
    present = find_columns(layout.columns, names) if source.fixed_columns else layout.columns
    columns = {name: layout.columns[name] for name in present}
    columns = columns or dict.fromkeys(names[:1], pl.String())
    wanted = Wanted.of(layout)._replace(columns=columns).with_features(layout, source, strict=False)
    sampler = Sampler(layout) if layout.plan else None
    for chunk in source.chunks(wanted):
        table, reasons, typed = chunk.table, chunk.reasons, chunk.typed
        draw = partial(sampler.draw, partial(records_in, table, typed=typed)) if sampler else None
        found = extract(table, layout, reasons=reasons, now=now_ms(), typed=typed, draw=draw)
        sample.add(found, chunk.place, typed=chunk.typed)
        if sample.records >= records and chunk.done < 1:
            sample.until = int(found.times.max())
            break
    if sample.events:
        chunks = times_of_chunks(source, layout, now_ms())
        sample.whole_file = Span.merge([Span.of(times) for times, _ in chunks])
    return sample
