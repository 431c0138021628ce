"""Files as a source for the engine, with watermarks that make no event late."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate
from typing import Protocol

from monitor.columns.fates import Stream
from monitor.columns.progress import Watermark, Watermarks
from monitor.config.monitors import Monitor
from monitor.decode.doubts import misreading, mixed_negatives, signs_of_negatives
from monitor.decode.extract import Extracted, Layout, extract
from monitor.decode.reasons import Reason
from monitor.decode.rejects import RejectLog
from monitor.decode.sampler import Sampler, records_in
from monitor.errors import UserError
from monitor.sources.delivery import Delivery
from monitor.sources.files.chunks import Chunk, Source, Wanted, fitted
from monitor.sources.files.spans import Span, Tail, times_of_chunks
from monitor.times import FAR_AHEAD, LONG_AGO, format_time

log = logging.getLogger(__name__)

_SURVEY_SHARE = 0.2  # of the progress bar
_GLANCE = 2000  # rows, among which one is nearly always usable


@dataclass
class Place:
    """How far a file has been read.

    `to_come` has, for each stretch of rows, where it ends and the earliest time from its start on.
    The next stretch is the last. Only a few rows have times in `strays`, and none has a later one.
    `before_strays` is the newest of the other times that have been read.
    """

    size: int
    newest: int = LONG_AGO
    strays: range = range(FAR_AHEAD, FAR_AHEAD)
    before_strays: int = LONG_AGO
    done: float = 0.0
    to_come: list[tuple[int, int]] = field(default_factory=list)
    signs_of_negatives: set[int] = field(default_factory=set)

    @property
    def watermark(self) -> int:
        return self.to_come[-1][1] if self.to_come else FAR_AHEAD


class Readable(Protocol):
    place: Place

    def survey(self) -> Iterator[None]: ...

    def read_into(self, delivery: Delivery) -> None: ...


class File:
    """A first reading of the times tells, after each chunk, the earliest time still to come."""

    def __init__(self, source: Source, layout: Layout, now: int) -> None:
        if "time" not in layout.fields:
            raise UserError(f"{layout.stream}.fields.time: required to replay a file")
        layout = fitted(layout, source)
        self._source, self._layout, self._now = source, layout, now
        self._log = RejectLog(source.name, layout)
        self._chunks, self._rows = source.chunks(Wanted.of(layout).with_features(layout, source)), 0
        self._sampler = Sampler(layout) if layout.plan else None
        self.place = Place(source.size)

    def require_a_usable_row(self) -> None:
        """Reads up to the first, so the file cannot be replayed afterwards."""
        rejected: Counter[Reason] = Counter()
        for chunk in self._chunks:
            top = replace(chunk, table=chunk.table[:_GLANCE], reasons=chunk.reasons[:_GLANCE])
            if len(self._extract(top).events) or len((found := self._extract(chunk)).events):
                return
            rejected += self._note(chunk, found)
        why = "".join(
            f"; most are left out for: {of.explanation}" for of, _ in rejected.most_common(1)
        )
        raise UserError(f"{self._source.name}: no row counts{why}")

    def survey(self) -> Iterator[None]:
        spans, ends, tail = [], [0], Tail()
        for times, chunk in times_of_chunks(self._source, self._layout, self._now):
            spans.append(Span.of(times))
            tail.add(times)
            ends.append(ends[-1] + chunk.table.height)
            self.place.done = _SURVEY_SHARE * chunk.done
            yield
        earliest = accumulate((span.first for span in reversed(spans)), min)
        self.place.to_come = list(zip(reversed(ends), earliest, strict=False))
        self.place.strays = tail.strays()

    def read_into(self, delivery: Delivery) -> None:
        if (chunk := next(self._chunks, None)) is None:
            raise UserError(f"{self._source.name}: lost rows while it was being read")
        found = self._extract(chunk, self._sampler)
        delivery.samples += found.samples
        delivery.add(self._layout.stream, found, self._note(chunk, found))
        self.place.signs_of_negatives |= signs_of_negatives(found.events)
        self.place.newest = max(self.place.newest, int(found.times.max(initial=LONG_AGO)))
        if strays := self.place.strays:
            newest = int(found.times.max(initial=LONG_AGO, where=found.times < strays.start))
            self.place.before_strays = max(self.place.before_strays, newest)
        self.place.done = _SURVEY_SHARE + (1 - _SURVEY_SHARE) * chunk.done
        self._rows += chunk.table.height
        while self.place.to_come and self.place.to_come[-1][0] <= self._rows:
            self.place.to_come.pop()

    def _extract(self, chunk: Chunk, sampler: Sampler | None = None) -> Extracted:
        records = partial(records_in, chunk.table, typed=chunk.typed)
        draw = partial(sampler.draw, records) if sampler else None
        found = extract(
            chunk.table,
            self._layout,
            reasons=chunk.reasons,
            now=self._now,
            typed=chunk.typed,
            draw=draw,
        )
        if problem := misreading(found.seen[0], self._layout, chunk.typed):
            raise UserError(f"{self._source.name}: {problem}")
        return found

    def _note(self, chunk: Chunk, found: Extracted) -> Counter[Reason]:
        return self._log.note(chunk.table, found, chunk.place, self._now)


def replay_files(
    monitor: Monitor,
    sources: Mapping[Stream, Source],
    now: int,
    progress: Callable[[float], None],
    open_file: Callable[[Source, Layout, int], Readable] = File,
) -> Iterator[Delivery]:
    """Surveys the files at once. Iterating then reads them."""
    files = {name: open_file(of, Layout.of(monitor, name), now) for name, of in sources.items()}

    def report() -> None:
        places = [file.place for file in files.values()]
        progress(sum(at.done * at.size for at in places) / max(1, sum(at.size for at in places)))

    for file in files.values():
        for _ in file.survey():
            report()
    return _deliveries(monitor, files, report)


def _deliveries(
    monitor: Monitor, by_stream: Mapping[Stream, Readable], report: Callable[[], None]
) -> Iterator[Delivery]:
    """Always reads the file that is behind, so files in time order keep little pending."""
    files = list(by_stream.values())
    doubted = {name for name, file in by_stream.items() if _ends_astray(name, file.place, monitor)}
    while unfinished := [file for file in files if file.place.to_come]:
        delivery = Delivery()
        # The first labels show whether the silence before them is a loss.
        unread = [file for file in unfinished if file.place.newest == LONG_AGO]
        for file in unread or [min(unfinished, key=lambda file: file.place.watermark)]:
            file.read_into(delivery)
        delivery.newest = {
            name: file.place.before_strays if name in doubted else file.place.newest
            for name, file in by_stream.items()
        }
        newest = max(delivery.newest.values())
        if not monitor.labels and newest > LONG_AGO:  # then the last pane has nothing to wait for
            newest += monitor.step - newest % monitor.step
        reached = min(newest, *(file.place.watermark for file in files))
        delivery.watermarks = Watermarks.at(reached)
        if monitor.labels:  # as in the daemon, other events do not show that labels reach as far
            labelled = max(delivery.newest[Stream.LABELS], newest - monitor.labels.max_stall)
            delivery.watermarks[Stream.LABELS] = Watermark(min(reached, labelled))
        report()
        yield delivery
    for file in files:
        if doubt := mixed_negatives(file.place.signs_of_negatives):
            log.warning("%s: %s", monitor.name, doubt)
    for name in sorted(doubted):
        place = by_stream[name].place
        log.warning(
            "%s, %s: taken to end at %s, as the few times from there to %s seem to be wrong",
            *(monitor.name, name, format_time(place.before_strays), format_time(place.newest)),
        )


def _ends_astray(stream: Stream, place: Place, monitor: Monitor) -> bool:
    """The last outcomes are few too, but they come within the wait."""
    wait = 0 if stream is Stream.IMPRESSIONS else monitor.wait
    return len(place.strays) > monitor.step + wait
