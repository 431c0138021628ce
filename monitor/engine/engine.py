"""Takes events in, and seals and publishes each pane as the watermarks make it due."""

from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np

from monitor.columns.fates import Outcome, Stream
from monitor.engine.engine_state import EngineState
from monitor.engine.publishing import preview_until, publish
from monitor.engine.results import Result
from monitor.engine.sealing import seal
from monitor.measures.measured import MeasureTable
from monitor.sources.delivery import Delivery
from monitor.times import LONG_AGO
from monitor.windows.versions import Release


class Engine(EngineState):
    """Its results depend on the events and the gaps alone, so long as no event is late."""

    def receive(self, delivery: Delivery) -> Iterator[list[Result]]:
        """Takes the delivery in at once. Iterating then seals each pane that is due, oldest
        first, and yields the results that end with it.
        """
        arrivals = self.rows.add(delivery.events, self.known_until)
        self.investigator.add(delivery.samples, self.monitor)
        coverage = self.coverage
        shown = arrivals.times.get(Stream.IMPRESSIONS, Counter())
        if self.given:
            coverage.first = self.given.coverage.first
        else:
            coverage.first.observe(arrivals.first_impression, shown, self.monitor)
        self._note_late(arrivals.times)
        self.labels.observe(arrivals.times, self.monitor)
        self.rejected.update(delivery.rejected)
        for (stream, reason), count in delivery.rejected.items():
            self.counted[stream, reason.outcome] += count
        for gap in delivery.gaps:
            self.coverage.add_gap(gap)
        self.watermarks = self.watermarks.followed_by(delivery.watermarks)
        for stream, mark in delivery.watermarks.items():
            coverage.shortfall.suspect(stream, mark.silences, self.monitor)
        for stream, times in delivery.lost:
            mark = self.watermarks[stream]  # for those that came with no time at all
            placed = np.where(times > LONG_AGO, times, mark.time + mark.lateness)
            coverage.shortfall.reject(stream, placed, self.monitor)
        return self._seal_what_is_due()

    def _note_late(self, times: Mapping[Stream, Mapping[int, int]]) -> None:
        """What is too late for `given` is missing from the following windows, however far off."""
        late, step = self.coverage.late, self.monitor.step
        own = {Stream.LABELS: times.get(Stream.LABELS, {})} if self.given else times
        too_late = late.observe(own, self.rows.status.open_from, self.monitor)
        if too_late and self.following:
            lost = late.rows_of(too_late, self.coverage.first.time // step, self.monitor)
            for one in self.following:
                one.coverage.late.lose(lost, one.rows.status.open_from // step)

    def accept(self, model: str | None) -> None:
        """Adopt what is happening, to one model or all, as the new normal. Its alerts end now."""
        is_alone = self.rows.status.models.keys() == {model}
        self.labels.accept(None if is_alone else model, self.sealed_until, self.monitor)
        previews = self.detector.previews
        on = {(one.model, of.finding.kind) for one in self.latest for of in one.alerts}
        for by_model in previews.latest.values():
            on |= {(name, of.kind) for name, one in by_model.items() for of in one.findings}
        self.detector.accept(model, self.sealed_until)
        self.investigator.accept(
            None if is_alone else model, on, previews.closed_until, self.sealed_until
        )
        self.latest = [
            result.without_alerts() if model in (None, result.model) else result
            for result in self.latest
        ]

    def details(self, model: str, window: str) -> MeasureTable | None:
        """The newest window measured again, with the extras that a person looking at it wants."""
        settings = self.monitor.measures
        extras = sorted({*settings.extras, "curves", "users"})
        settings = settings.model_copy(update={"extras": extras})
        length = self.monitor.lengths[window]
        found = self.rows.measure(
            length, settings, self.labels.withheld(self.monitor), Release(model)
        )
        return found[model].measured.table() if found else None

    @property
    def next_due(self) -> int | None:
        """If a pane can be sealed now, the time of the streams at which it became so."""
        if (pane := self._next_pane()) is None or (pane + 1) * self.monitor.step > self.due_until:
            return None
        return (pane + 1) * self.monitor.step + self.monitor.seal_delay

    @property
    def due_until(self) -> int:
        monitor, marks, step = self.monitor, self.watermarks, self.monitor.step
        due = (marks.least - monitor.seal_delay) // step * step
        if marks[Stream.LABELS].overdue and monitor.labels:
            overdue = marks[Stream.IMPRESSIONS].time - monitor.seal_delay - monitor.labels.max_stall
            due = max(due, overdue // step * step)
        return min(due, self.given.due_until) if self.given else due

    def _seal_what_is_due(self) -> Iterator[list[Result]]:
        monitor, marks, step = self.monitor, self.watermarks, self.monitor.step
        while (due := self.next_due) is not None:
            end = due - monitor.seal_delay
            pane = end // step - 1
            preview_until(self, due)
            before = self.rows.status.fates[Stream.IMPRESSIONS, Outcome.DUPLICATE]
            seal(self, pane)
            status = self.rows.status
            repeats = status.fates[Stream.IMPRESSIONS, Outcome.DUPLICATE] - before
            publish(self, end, repeats / max(1, status.newest_rows))
            yield self.latest
        preview_until(self, marks[Stream.IMPRESSIONS].time)
        self.rows.skip_to(self.due_until)

    def _next_pane(self) -> int | None:
        """While the windows are empty, time jumps to the next pane with rows."""
        status = self.rows.status
        return status.sealed_until // self.monitor.step if status.models else status.next_pane
