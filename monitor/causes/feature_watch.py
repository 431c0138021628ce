"""Follows a monitor's features pane by pane, without labels, and keeps the breaks that are on."""

from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from monitor.blocks import Block, OnDisk
from monitor.causes.breaks import Break, find_breaks
from monitor.causes.fields import public_names, rows_where
from monitor.causes.ranks import weights_of
from monitor.causes.symptoms import FEWEST_ROWS, Reference, Symptom
from monitor.columns.sample import NULL, Sample
from monitor.config.features import FeatureNames
from monitor.times import DAY, FAR_AHEAD, HOUR, WEEK

_SLOT_ROWS, _FEWEST_ROWS, _ENOUGH_ROWS, _MOST_ROWS = 256, 300, 2048, 6144  # of the reference
_FEWEST_SLOTS = 3
_PANE_ROWS, _POOLED_ROWS = 2048, 3000
_FEWEST_POOLED, _MOST_POOLED = 6, 12  # panes
_ENOUGH_ALONE = 400  # users in a pane, for it to be judged without the ones before
_LOOK_AGAIN = 6  # panes
_CALM_PANES = 2
_FEWEST_KEPT = 96  # panes in the reference, however long a step is
_MOST_KEPT = 100


@dataclass
class Watched:
    """A break, from the pane that `detected` it `until` it ended. It was last `seen` in the pane
    that ends then, and `worst` is the most that it has cost.
    """

    found: Break
    detected: int
    seen: int
    worst: float = 0.0
    calm: int = 0
    until: int = FAR_AHEAD


@dataclass
class FeatureWatch:
    """`recent` are the newest panes, with one row for each user. Those that leave it enter the
    `reference`, one an hour once that is large enough, unless a break is moving the scores.
    `examined` has when each symptom last was, and the share of all rows that showed it then.
    """

    recent: list[OnDisk[Sample]] = field(default_factory=list)
    reference: list[OnDisk[Sample]] = field(default_factory=list)  # a damaged one leaves it
    on: dict[str, Watched] = field(default_factory=dict)
    ended: list[Watched] = field(default_factory=list)
    examined: dict[Symptom, tuple[int, float]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._profile: Reference | None = None

    def start_again(self, end: int, spared: Container[str]) -> None:
        """What is happening is the new normal, but for the breaks of the `spared` models."""
        for name, one in list(self.on.items()):
            if one.found.model not in spared:
                self._end(name, end)
        self.recent, self.reference, self._profile = [], [], None

    def judge(
        self,
        pane: Sample,
        end: int,
        step: int,
        features: FeatureNames,
        auc: float,
        is_routine: Callable[[Break], bool],
    ) -> None:
        """`auc` is the model's usual one. A break that `is_routine` comes every day."""
        users = pane.one_a_cluster().balanced(_PANE_ROWS, _PANE_ROWS)
        self.recent.append(Block(users.compact()))
        for name, one in list(self.on.items()):
            if name not in features or self._is_over(one, users, end, step):
                self._end(name, end)
        known = self.reference[0].value if self.reference and not self._profile else None
        if known and _is_enough(known, step):
            watched = {of for of in public_names([known], features.listed) if of in features}
            self._profile = Reference(known, step, watched)
        if profile := self._profile:
            windows = [users]
            if self.recent[1:] and (len(users) < _ENOUGH_ALONE or end // step % 3 == 0):
                windows.append(Sample.concat([of.value for of in self.recent]).one_a_cluster())
            is_settled = partial(self._is_settled, users, end, step)
            for rows in windows:
                now = rows.with_fields(profile.sample.names)
                due = [of for of in self.on.values() if not is_settled(of.found.symptom)]
                breaks, healthy = find_breaks(profile, now, profile.screen(now), auc, is_settled)
                for found in breaks:
                    if found.symptom.feature in self.on or not is_routine(found):
                        self._note(found, pane, end)
                seen = (one.symptom for one in (*breaks, *(of.found for of in due)))
                for symptom in *healthy, *seen:
                    self.examined[symptom] = end, _overall(symptom, users)
            self.examined = {
                symptom: of
                for symptom, of in self.examined.items()
                if end - of[0] < _LOOK_AGAIN * step
            }
        self._learn(end, step, is_ready=profile is not None)

    def _is_settled(self, users: Sample, end: int, step: int, symptom: Symptom) -> bool:
        """Whether it was examined lately, and has neither spread nor shrunk since."""
        if one := self.on.get(symptom.feature):
            symptom = one.found.symptom
            if end - one.detected == step:  # the first pane may have held only its start
                return self.examined.get(symptom, (0, 0))[0] == end
        if symptom not in self.examined:
            return False
        before = self.examined[symptom][1]
        return abs(_overall(symptom, users) - before) < 0.03 + min(before, 1 - before) / 3

    def _note(self, found: Break, pane: Sample, end: int) -> None:
        """Its share is of the newest rows, where heavy users count for all of theirs."""
        name, cause, rows = found.symptom.feature, found.cause, pane["time"] >= found.cause.since
        shown = found.symptom.shown_by(pane.field(name)) & rows_where(pane, cause.where)
        if not shown.any():  # it is over already, or too rare to tell
            return
        cause = replace(
            cause, share=float(np.average(shown[rows], weights=weights_of(pane)[rows] + 1e-12))
        )
        one = self.on.setdefault(name, Watched(found, end, end))
        # A break that waxes and wanes keeps its onset and its severity.
        cause = replace(cause, since=one.found.cause.since)
        one.found = replace(found, cause=cause, moved=found.moved or one.found.moved)
        one.worst, one.calm = max(one.worst, found.loss), 0

    def _is_over(self, one: Watched, users: Sample, end: int, step: int) -> bool:
        """A harmless one becomes normal after a day."""
        symptom, cause = one.found.symptom, one.found.cause
        shown = symptom.shown_by(users.field(symptom.feature))[rows_where(users, cause.where)]
        assert cause.value is not None
        assert cause.baseline is not None
        if len(shown) and shown.mean() > (cause.value + 3 * cause.baseline) / 4:
            one.calm, one.seen = 0, end
        elif len(shown) * (cause.value - cause.baseline) >= FEWEST_ROWS / 2:
            one.calm += 1
        is_gone = end - one.seen > max(HOUR, _MOST_POOLED * step)
        is_normal = not one.found.moved and end - one.detected > max(DAY, _MOST_POOLED * step)
        return one.calm >= _CALM_PANES or is_gone or is_normal

    def _end(self, name: str, end: int) -> None:
        one = self.on.pop(name)
        self.ended = [*self.ended[1 - _MOST_KEPT :], replace(one, until=min(end, one.seen))]
        self.examined.pop(one.found.symptom, None)
        self.recent = self.recent[-1:]  # the panes before would raise it again

    def _learn(self, end: int, step: int, *, is_ready: bool) -> None:
        most = 0
        if is_ready:
            is_quiet = len(self.recent[-1].value) * _FEWEST_POOLED < _POOLED_ROWS / 2
            most = _MOST_POOLED if is_quiet else _FEWEST_POOLED
        while len(self.recent) > most:
            leaving = self.recent.pop(0)
            old = self._profile.sample if self._profile else None
            old = old or next((block.value for block in self.reference), None)
            if any(one.found.moved for one in self.on.values()):
                continue
            if old and len(old) >= _ENOUGH_ROWS and end - most * step - old["time"][-1] < HOUR:
                continue
            # By key, as the lowest clusters would be the same users each time.
            slot = leaving.value.take(np.argsort(leaving.value["key"])[:_SLOT_ROWS])
            slot = slot.take(np.argsort(slot["time"], kind="stable"))
            slot = replace(slot, rows={of: slot[of] for of in slot.rows.keys() - {"label"}})
            whole = Sample.concat([old.with_fields(_names(old, slot)), slot]) if old else slot
            fresh = np.flatnonzero(whole["time"] > end - max(WEEK, _FEWEST_KEPT * step))
            self.reference = [Block(whole.take(fresh[-_MOST_ROWS:]).compact())]
            self._profile = None

    def during(self, start: int, end: int) -> Iterable[Watched]:
        """The breaks that were on at some time between these."""
        for one in (*self.on.values(), *self.ended):
            if one.until > start and (one.found.cause.since or 0) < end:
                yield one


def _names(old: Sample, new: Sample) -> list[str]:
    """Without the fields that are gone from both."""
    has_values = (old.cells != NULL).any(1)
    return [of for of, kept in zip(old.names, has_values, strict=True) if kept or of in new.names]


def _is_enough(reference: Sample, step: int) -> bool:
    slots = len(np.unique(reference["time"] // step))
    return slots >= _FEWEST_SLOTS and (len(reference) >= _FEWEST_ROWS or slots >= _MOST_POOLED)


def _overall(symptom: Symptom, users: Sample) -> float:
    return float(symptom.shown_by(users.field(symptom.feature)).mean())
