"""The join, with rows in the pane of their impression's time."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

import numpy as np

from monitor.columns.compiled import Flags, Keys
from monitor.columns.events import Events
from monitor.columns.fates import Fates, Outcome, Stream
from monitor.columns.keys import KeyIndex
from monitor.config.monitors import Monitor
from monitor.join.delays import Delays
from monitor.join.labels import ACCEPTED, DUPLICATE, PendingLabels
from monitor.join.matching import match
from monitor.join.panes import Panes, Piece
from monitor.join.repeats import COUNTED, Repeats, uncounted
from monitor.times import FAR_AHEAD, LONG_AGO

SavedPanes = Mapping[str, Mapping[int, Sequence[Piece]]]

# Why an impression is set aside, or that it no longer is.
_REPEAT, _UNLABELLED, _TAKEN_BACK = range(3)


class Joiner:
    """Holds events until their pane is sealed, and then gives the pane's labelled rows.

    Nothing is matched before that, so the order of arrival cannot matter. Every event that does
    not end in a row has its fate counted here.

    If it `mends`, the panes from `open_from` on still take events after they are sealed. The ids
    of such events are stale: their impressions are taken back and joined again.

    Of several waits, the longest holds the impressions. The others read their `unsealed` ones
    from it, and keep only those that come behind.
    """

    OF_IMPRESSIONS = ("impressions", "set_aside", "waiting")  # the `parts` with whole impressions

    def __init__(self, monitor: Monitor, fates: Fates, *, mends: bool = False) -> None:
        self._step, self._wait = monitor.step, monitor.wait
        self._monitor, self._fates = monitor, fates
        # The next window starts so long before `sealed_until`.
        self._open_for = monitor.longest - monitor.step if mends else 0
        self.sealed_until = self.open_from = LONG_AGO
        self.impressions = self.unsealed = Panes(self._step)
        self.labels = PendingLabels(self._step, fates)
        self.newest_labels = 0, 0
        self.repeats = Repeats(self._step, self._wait)
        self.delays = Delays(self._wait)
        self._stale = Panes(self._step)
        self._set_aside = Panes(self._step)  # impressions of open panes that gave no row

    @property
    def pending(self) -> dict[Stream, int]:
        """Events without a fate yet."""
        return {Stream.IMPRESSIONS: self.impressions.rows, Stream.LABELS: self.labels.undecided}

    @property
    def parts(self) -> dict[str, Panes]:
        """All that it holds, by the names under which that is stored."""
        return {
            "impressions": self.impressions,
            "labels": self.labels.panes,
            "seen": self.repeats.seen,
            "stale": self._stale,
            "set_aside": self._set_aside,
        }

    @property
    def rows(self) -> int:
        """How much it holds. Three entries that are little more than an id count as a row."""
        parts = self.parts.items()
        return sum(of.rows // (1 if kind in self.OF_IMPRESSIONS else 3) for kind, of in parts)

    def restore(self, sealed_until: int, open_from: int, saved: SavedPanes) -> None:
        self.sealed_until, self.open_from = sealed_until, open_from
        for kind, panes in self.parts.items():
            panes.restore(saved.get(kind, {}))
        self.labels.recount()
        if open_from < sealed_until - self._open_for:  # the longest window is shorter than it was
            self.pass_to(sealed_until)

    @property
    def _keeps_latest(self) -> bool:
        return self._monitor.labels is not None and self._monitor.labels.keep == "latest"

    def add_impressions(self, impressions: Events) -> int:
        """Returns the earliest time of those that are not late."""
        kept = impressions.where(impressions["time"] >= self.open_from)
        self._count(Outcome.LATE, len(impressions) - len(kept))
        is_behind = kept["time"] < self.sealed_until
        if self.unsealed is self.impressions:
            self.impressions.add(kept.where(~is_behind))
        if is_behind.any():
            self.impressions.add(_flagged(kept.where(is_behind), COUNTED, 0))
            self._mark_stale(kept, is_behind)
        return int(kept["time"].min(initial=FAR_AHEAD))

    def add_labels(self, labels: Events) -> None:
        delay, times = self._monitor.seal_delay, labels["time"]
        self.labels.add(labels, late_before=self.open_from + delay)
        if self.open_from < self.sealed_until:
            reaches = (times >= self.open_from - self._wait) & (times < self.sealed_until + delay)
            self._mark_stale(labels, reaches)

    def next_pane(self) -> int | None:
        """The first unsealed pane that may have rows, or whose window may after mending."""
        following, first = self.sealed_until // self._step, self.impressions.first()
        if self._stale.rows or (first is not None and first < following):
            return following
        return self.unsealed.first(following)

    def stale_panes(self) -> list[int]:
        """The sealed panes that events have come for since the last one was sealed."""
        first, until = self.open_from // self._step, self.sealed_until // self._step
        reach = -(-self._wait // self._step)
        panes = {pane for pane in self.impressions.numbers if pane < until}
        for pane in self._stale.numbers:
            panes.update(range(max(first, pane - reach), min(until, pane + reach + 1)))
        return sorted(panes)

    def stale_ids(self, pane: int) -> Keys:
        """Those whose rows in the pane may change."""
        found = self._stale.find(*self._reach(pane))
        return found["id"] if found else np.empty(0, np.uint64)

    def take_back(self, pane: int, recalled: Sequence[Events]) -> None:
        """Before a stale pane is sealed again. `recalled` are its rows with the `stale_ids`."""
        known = [rows.without("label") if self._monitor.labels else rows for rows in recalled]
        if aside := self._aside(pane, KeyIndex(self.stale_ids(pane))):
            self._set_aside.update(_flagged(aside, "reason", _TAKEN_BACK), "reason")
            known.append(aside.without("reason").without("row"))
        for rows in known:
            self.impressions.add(_flagged(rows, COUNTED, 1))

    def unlabelled_in(self, pane: int) -> Events | None:
        """Of an open pane, with the label NaN."""
        if not (aside := self._aside(pane)):
            return None
        rows = aside.where(aside["reason"] == _UNLABELLED)
        return rows.with_numbers(label=np.full(len(rows), np.nan))

    def seal(self, pane: int, most_rows: int) -> Iterator[Events]:
        """The rows of a pane that is stale, or else not after `next_pane`.

        Their `label` is the value, or NaN where the outcome is unknown. About `most_rows`
        impressions are joined at a time.
        """
        self.pass_to(pane * self._step)
        is_own = self.unsealed is self.impressions or pane * self._step < self.sealed_until
        parts = (self.impressions.pop_parts if is_own else self.unsealed.parts)(pane, most_rows)
        # A pane without impressions may still have labels to place.
        for impressions in chain([next(parts, None)], parts):
            if rows := self._label(pane, self._without_repeats(pane, impressions)):
                yield rows
        self.newest_labels = self.labels.standings(pane)
        self.pass_to((pane + 1) * self._step)

    def pass_to(self, time: int) -> None:
        """Seal the panes that end at or before `time`. None of them has rows, and none is stale."""
        before, self.sealed_until = self.sealed_until, max(self.sealed_until, time)
        self.open_from = max(self.open_from, self.sealed_until - self._open_for)
        for late in self.impressions.pop_before(self.open_from):
            self._count(Outcome.LATE, len(late))
        self._set_aside.pop_before(self.open_from)
        self.repeats.seen.pop_before(self.open_from - self._wait)
        self.labels.retire(before=self.open_from - self._wait)
        if time > before:
            self._stale.pop_before(FAR_AHEAD)
            self.labels.settle(before=time - self._wait)

    def _reach(self, pane: int) -> tuple[int, int]:
        """The times of the events that can bear on a pane."""
        return pane * self._step - self._wait, (pane + 1) * self._step + self._wait

    def _mark_stale(self, events: Events, which: Flags) -> None:
        if "id" in events and which.any():
            self._stale.add(Events({name: events[name][which] for name in ("id", "time")}))

    def _aside(self, pane: int, ids: KeyIndex | None = None) -> Events | None:
        found = self._set_aside.find(pane * self._step, (pane + 1) * self._step, ids)
        return found and found.where(found["reason"] != _TAKEN_BACK)

    def _give_no_row(self, impressions: Events, reason: int) -> None:
        outcome = Outcome.DUPLICATE if reason == _REPEAT else Outcome.UNLABELLED
        self._count(outcome, int(uncounted(impressions).sum()))
        if self._open_for:
            self._set_aside.add(_flagged(impressions.without(COUNTED), "reason", reason))

    def _without_repeats(self, pane: int, impressions: Events | None) -> Events | None:
        if not impressions or "id" not in impressions:
            return impressions
        if not (repeated := self._find_repeats(pane, impressions)).any():
            return impressions
        self._give_no_row(impressions.where(repeated), _REPEAT)
        return impressions.where(~repeated)

    def _find_repeats(self, pane: int, impressions: Events) -> Flags:
        return self.repeats.find(pane, impressions)

    def _label(self, pane: int, impressions: Events | None) -> Events | None:
        if not impressions or not self._monitor.labels:
            return impressions
        values = np.full(len(impressions), np.nan if self._monitor.ignores_missing else 0.0)
        if labels := self.labels.panes.find(*self._reach(pane), KeyIndex(impressions["id"])):
            matches = match(impressions, labels, self._wait)
            best = matches.best(labels, latest=self._keeps_latest)
            values[best.impressions] = labels["label"][best.labels]
            new = uncounted(impressions)[best.impressions]
            new |= labels["standing"][best.labels] < ACCEPTED
            delays = labels["time"][best.labels] - impressions["time"][best.impressions]
            self.delays.observe(delays[new])
            self.labels.raise_standing(labels, (matches.labels, DUPLICATE), (best.labels, ACCEPTED))
        if self._monitor.ignores_missing:
            self._give_no_row(impressions.where(np.isnan(values)), _UNLABELLED)
        return impressions.with_numbers(label=values)

    def _count(self, outcome: Outcome, count: int) -> None:
        self._fates[Stream.IMPRESSIONS, outcome] += count


def _flagged(events: Events, column: str, value: int) -> Events:
    return events.with_numbers(**{column: np.full(len(events), value, np.uint8)})
