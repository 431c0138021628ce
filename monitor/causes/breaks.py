"""From a suspicious symptom to a broken feature: since when, where, and whether it is a fault."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import filterfalse

import numpy as np

from monitor.alerts.cause import Cause, percent, spell_where
from monitor.causes.fields import FEWEST_USERS, Slice, Table
from monitor.causes.harm import Compared, harm
from monitor.causes.slices import Found, Search
from monitor.causes.symptoms import (
    FEWEST_ROWS,
    Fault,
    Reference,
    Symptom,
    agreement,
    divergence,
    is_default,
    rise,
)
from monitor.columns.compiled import Flags, Floats, Keys
from monitor.columns.sample import NULL, Sample, numbers_of
from monitor.times import MINUTE

_PANES_A_FALSE_ALARM = 1e5  # about a year of five-minute panes
_MOST_SEARCHES = 4  # for one pane; features that broke together share one
_NEW, _OLDEST, _OTHER = range(3)  # the rows to judge; the reference's first third; its rest
_RECENT_ROWS = 512
_LEAST_SHARE = 0.05  # of a slice's rows
_LEAST_RECODING = 0.002  # the AUC that new codes must cost their own rows
_LEAST_FACTOR = 3  # of a share's rise, and of a change of unit


@dataclass(frozen=True)
class Break:
    """`loss` is the AUC that all traffic should lose by it and those that broke with it, and
    `part` the share of the scores' variance that went with the feature. Most of the rows are of
    `model`.
    """

    symptom: Symptom
    cause: Cause
    model: str
    moved: bool = False
    loss: float = 0.0
    part: float = 0.0

    @property
    def harm(self) -> str:
        if not self.moved:
            return "The scores have not moved"
        cost = f"about {self.loss:.3f}" if self.loss >= 0.001 else "under 0.001"
        return f"The scores have moved, which should cost all traffic {cost} of AUC"

    @property
    def rank(self) -> tuple[float, ...]:
        """The likeliest cause has the least."""
        return -self.moved, -self.loss, -self.part, -self.cause.share


def find_breaks(
    reference: Reference,
    now: Sample,
    symptoms: Sequence[Symptom],
    auc: float,
    is_settled: Callable[[Symptom], bool] = lambda _: False,
    most_searches: int = _MOST_SEARCHES,
) -> tuple[list[Break], list[Symptom]]:
    """The breaks, the likeliest cause first, and the symptoms that are sure but no faults.

    `symptoms` are what the reference's screen found in `now`. `auc` is the model's usual one.
    """
    by_feature = defaultdict(list)
    for symptom in filterfalse(is_settled, symptoms):
        by_feature[symptom.feature].append(symptom)
    if not by_feature:
        return [], []
    rows, searches, sure = _Rows(reference, now, symptoms), 0, []
    together: dict[Found, list[_Case]] = {}
    for own in by_feature.values():
        for symptom in sorted(own, key=lambda one: list(Fault).index(one.fault)):
            case = _Case(rows, symptom)
            place = next((of for of in together if case.is_all_in(of) and case.holds(of)), None)
            if not place and searches < most_searches:
                searches += 1
                place = found if case.holds(found := case.locate()) else None
            sure += [symptom] * case.is_sure
            if place:
                same = next((of for of in together if {*of.where} == {*place.where}), place)
                together.setdefault(same, []).append(case)
                break
    found_breaks = [one for cases in together.values() for one in _weighed(rows, cases, auc)]
    broken = {one.symptom for one in found_breaks}
    return sorted(found_breaks, key=lambda one: one.rank), [of for of in sure if of not in broken]


class _Rows:
    """The reference and then the new rows, each in order of time."""

    def __init__(self, reference: Reference, now: Sample, symptoms: Sequence[Symptom]) -> None:
        past, now = reference.sample, now.take(np.argsort(now["time"], kind="stable"))
        self.sample, self.slots = Sample.concat([past, now]), reference.slots
        self.table = Table(self.sample)
        self.numbers = {field.name: at for at, field in enumerate(self.table.fields)}
        places = np.arange(len(self.sample))
        self.is_past = places < len(past)
        self.is_recent = self.is_past & (places >= len(past) - _RECENT_ROWS)
        self.groups = np.select([~self.is_past, places < len(past) // 3], [_NEW, _OLDEST], _OTHER)
        # Features that break together would each seem to locate the other. A new value among few
        # is how a bad release looks, so that field may still locate.
        self.unsound = {
            at
            for one in symptoms
            if len(self.table.fields[at := self.numbers[one.feature]].edges)
            or one.fault in (Fault.MISSING, Fault.TEXT, Fault.NUMBER)
            or (one.fault is Fault.STUCK and is_default(now.value(one.cells[0])))
        }


class _Case:
    """One symptom. After `holds`, `now` and `before` are the rows that were compared."""

    def __init__(self, rows: _Rows, symptom: Symptom) -> None:
        self._rows, self.symptom, self.field = rows, symptom, rows.numbers[symptom.feature]
        self._cells: Keys = rows.sample.cells[self.field]
        self.shown = symptom.shown_by(self._cells)
        self._usual = float(self.shown[rows.is_past].mean())
        self._usable = ~np.isin(rows.table.owners, [*rows.unsound, self.field])
        self._values = np.column_stack([np.ones(len(self.shown)), self.shown])
        self.where: Slice = ()
        self.since_onset = self._from_onset(~rows.is_past, self._usual)
        self.in_slice = self.now = self.before = self.since_onset
        self.words, self.is_sure, self.is_respelled = "", False, False

    def _from_onset(self, among: Flags, usual: float) -> Flags:
        """The new rows from the likeliest onset on, as those `among` them tell it."""
        places = np.flatnonzero(among & ~self._rows.is_past)[::-1]
        counts = np.arange(1, len(places) + 1)
        shares, usual = self.shown[places].cumsum() / counts, min(max(usual, 1e-3), 0.999)
        evidence = counts * divergence(shares, np.array(usual)) * (shares > usual)
        times = self._rows.sample["time"]
        evidence[:-1] *= np.diff(times[places]) != 0  # rows of one time go together
        onset = times[places[len(places) - 1 - evidence[::-1].argmax()]]
        found: Flags = ~self._rows.is_past & (times >= onset)
        return found

    def _rates(self, sums: Floats, otherwise: float) -> Floats:
        """Each slice's usual share. One that is new has no past of its own to excuse it."""
        rows, shown = (sums[:, _OLDEST] + sums[:, _OTHER]).T
        own = (shown + 2 * otherwise) / (rows + 2)
        return np.where(sums[:, _OLDEST, 0] >= 3, own, otherwise).clip(1e-3, 0.999)

    def locate(self) -> Found:
        rows = self._rows

        def evidence(sums: Floats) -> Floats:
            count, shown = sums[:, _NEW].T
            share, usual = shown / count, self._rates(sums, self._usual)
            found: Floats = count * divergence(share, usual) * (share > usual)
            return found

        values = self._values * (rows.is_past | self.since_onset)[:, None]
        found = Search(rows.table, rows.groups, values, evidence, self._usable).best()[0]
        # Rows that always showed the symptom add no evidence, but they are no exception to it.
        for condition in found.where:
            wider = tuple(one for one in found.where if one != condition)
            inside = rows.table.rows(found.where) & self.since_onset
            beside = rows.table.rows(wider) & self.since_onset & ~inside
            if not beside.any() or self.shown[beside].mean() > 0.9 * self.shown[inside].mean():
                found = found._replace(where=wider)
        return found

    def is_all_in(self, place: Found) -> bool:
        """Whether the slice has nearly all of the rise, and the symptom fills it."""
        inside = self._rows.table.rows(place.where) & self.since_onset
        excess = self.shown - self._usual
        is_full = inside.any() and excess[inside].mean() > 0.9 * (1 - self._usual)
        return bool(is_full and excess[inside].sum() > 0.8 * excess[self.since_onset].sum())

    def holds(self, place: Found) -> bool:
        """Whether the rise in this slice is sure, large, and like no healthy change."""
        rows, shown = self._rows, self.shown
        self.where, self.in_slice = place.where, rows.table.rows(place.where)
        self._by_luck = place.penalty + math.log(_PANES_A_FALSE_ALARM)
        if not (self.in_slice & ~rows.is_past).any():
            return False
        self._has_past = (self.in_slice & (rows.groups == _OLDEST)).sum() >= 3
        self.before = rows.is_past & self.in_slice if self._has_past else rows.is_past
        self.since_onset = self._from_onset(self.in_slice, float(shown[self.before].mean()))
        self.now = self.in_slice & self.since_onset
        counts = (shown & self.now).sum(), self.now.sum(), shown[self.before].sum()
        evidence = rise(*map(np.array, (*counts, self.before.sum()))) * (counts[0] >= FEWEST_ROWS)
        self.is_sure = bool(evidence > self._by_luck + math.log(len(rows.numbers) * len(Fault)))
        if not self.is_sure or self._is_mix():
            return False
        share, usual = self.shares
        is_large = share - usual >= max(_LEAST_SHARE, min((1 - usual) / 2, 2 * usual))
        match self.symptom.fault:
            case Fault.STUCK:
                return self._is_stuck(share, usual, is_large=is_large)
            case Fault.LARGER | Fault.SMALLER:
                return self._is_rescaled(share)
            case Fault.CODES:
                return is_large and self._is_recoded(share)
        self.words = {
            Fault.MISSING: "is missing",
            Fault.TEXT: "is text instead of a number",
            Fault.NUMBER: "is a number instead of text",
        }[self.symptom.fault]
        return is_large or (share == 1 and usual < 0.95)

    @property
    def shares(self) -> tuple[float, float]:
        """Of the slice's rows that show the symptom: now, and before."""
        return float(self.shown[self.now].mean()), float(self.shown[self.before].mean())

    def _is_mix(self) -> bool:
        """Whether more of the traffic is simply of a kind that always showed the symptom."""
        rows, (share, usual) = self._rows, self.shares
        # Much of a range may be one popular item, which brings what it lacks, and whose numbers
        # drift for all who see it.
        may_drift = self.symptom.fault in (Fault.LARGER, Fault.SMALLER)
        is_ranged = any(of[0] >= rows.table.fields[at].first_range for at, of in self.where)
        if is_ranged and share < 0.9 and (may_drift or not self._took_the_place_of_others()):
            return True
        sums = rows.table.sums(rows.groups, self._values, self.now | self.before)
        expected = rows.table.by_field(sums[:, _NEW, 0] * self._rates(sums, usual) * self._usable)
        return bool(expected.max() / self.now.sum() > (share + usual) / 2)

    def _took_the_place_of_others(self) -> bool:
        """A popular item adds its values to a slice. A fault replaces those that were there."""
        rows = self._rows
        sound = self.in_slice & ~self.shown
        was = max(self.in_slice[of].mean() for of in (rows.is_past, rows.is_recent))
        is_steady = self.in_slice[self.since_onset].mean() < 1.6 * was
        before, now = sound[rows.is_past], sound[self.since_onset]
        has_lost = now.mean() < 0.6 * before.mean()
        # Of many small slices, one holds nothing but the popular item by luck.
        evidence = rise(*map(np.array, (before.sum(), len(before), now.sum(), len(now))))
        return bool(self._has_past and is_steady and has_lost and evidence > self._by_luck)

    def _varied_before(self, most: float) -> bool:
        """At any one time. The hour of the day did not, in one country."""
        cells, slots = self._cells[self.before], self._rows.slots[self.before[self._rows.is_past]]
        return not agreement(cells, slots) > most

    def _is_stuck(self, share: float, usual: float, *, is_large: bool) -> bool:
        rows, value = self._rows, self.symptom.cells[0]
        is_common = rows.table.users(self.shown) >= FEWEST_USERS
        self.words = f"is {rows.sample.spell(value) if is_common else 'stuck at one value'}"
        if not is_default(rows.sample.value(value)):
            lately = self.shown[self.before & rows.is_recent]
            is_sudden = not lately.sum() > 0.7 * len(lately)  # unlike a version that spreads
            is_all = share >= 0.95 and is_sudden and self._varied_before(0.7)
            return is_all and self._took_the_place_of_others()
        if share >= 0.99:
            by_slot = rows.slots[self.before[rows.is_past]]
            count, shown = np.bincount(by_slot), np.bincount(by_slot, self.shown[self.before])
            was_so = ((count == shown) & (count * (1 - usual) > 7)).any()
            return not was_so and self._varied_before(0.9)
        return is_large and self._varied_before(max(share**2 / 4, usual**2 + 0.05))

    def _is_rescaled(self, share: float) -> bool:
        rows, sizes = self._rows, np.abs(numbers_of(self._cells))
        known = sizes > 0
        recent = self.before & rows.is_recent
        parts = self.now, self.before, recent if (recent & known).sum() >= 5 else self.before
        if not all((known & of).any() for of in parts):
            return False
        now, *before = (float(np.median(sizes[known & of])) for of in parts)
        factor = min((max(now / of, of / now) for of in before), default=1)
        size = f"{float(f'{max(now / before[0], before[0] / now):.2g}'):,g}"
        self.words = f"is about {size} times {'larger' if now > before[0] else 'smaller'}"
        share /= known[self.now].mean()
        if factor < _LEAST_FACTOR or share < 0.4 or not self._varied_before(0.7):
            return False
        if agreement(self._cells[self.now & known], np.zeros((self.now & known).sum(), int)) > 0.7:
            return False
        # A counter that starts again each day is much the same for all at one time.
        ranks = np.argsort(np.argsort(sizes[self.before & known])) / (self.before & known).sum()
        slots = rows.slots[(self.before & known)[rows.is_past]]
        means = np.bincount(slots, ranks) / np.maximum(np.bincount(slots), 1)
        by_luck = len(np.unique(slots)) / len(slots)
        if means[slots].var() > (0.3 + by_luck) * ranks.var():
            return False
        return self._took_the_place_of_others() or (share >= 0.95 and factor >= 10)

    def _is_recoded(self, share: float) -> bool:
        """New codes came, and as many rows' old ones went. A new country takes nothing away."""
        sample, now = self._rows.sample, self._cells[self.now]
        recent = self.before & self._rows.is_recent
        old, counts = np.unique(
            self._cells[recent if recent.any() else self.before], return_counts=True
        )
        usual, left = counts / counts.sum(), (now[:, None] == old).mean(0)
        gone = (left < usual / 10) & (old != NULL) & (usual * len(now) > 3)

        def plain(cells: Keys) -> list[str]:
            return ["".join(filter(str.isalnum, sample.spell(of))).lower() for of in cells.tolist()]

        # By rows, as most codes of a long tail are too rare to be seen going.
        new, sizes = np.unique(now[self.shown[self.now]], return_counts=True)
        self.is_respelled = bool(2 * sizes @ np.isin(plain(new), plain(old[gone])) > sizes.sum())
        self.words = "has codes that are spelled anew" if self.is_respelled else "has new codes"
        if self.where and share < 0.9 and not self.is_respelled:
            return False  # in some slice or other, a few codes always come and go
        return bool(usual[gone].sum() >= share / 2) and self._varied_before(0.9)


def _weighed(rows: _Rows, cases: Sequence[_Case], auc: float) -> list[Break]:
    """Of the features that broke in one slice."""
    first, sample = cases[0], rows.sample
    compared = Compared(rows.is_past, first.since_onset, first.in_slice, first.now & first.shown)
    fields, scaled = [of.field for of in cases], first.symptom.fault is Fault.LARGER
    found = harm(rows.table, fields, list(rows.unsound), compared, auc, scaled=scaled)
    breaks = []
    for case, part in zip(cases, found.parts, strict=True):
        # Hosts are replaced and versions follow each other, and the model does not care.
        is_used = found.moved and part > 0
        is_costly = is_used and found.loss > _LEAST_RECODING * case.shown[case.since_onset].mean()
        if case.symptom.fault is Fault.CODES and not (is_costly or case.is_respelled):
            continue
        affected, where = case.now & case.shown, rows.table.spell(case.where)
        models, counts = np.unique(sample["model"][affected], return_counts=True)
        (value, usual), share = case.shares, float(affected[case.since_onset].mean())
        text = f"{case.symptom.feature} {case.words} in {percent(value)} of the rows"
        text += f" of {spell_where(where)}" if where else ""
        text += f", against {percent(usual)} before"
        text += f"; that is {percent(share)} of the traffic" if where else ""
        since = int(sample["time"][case.since_onset].min()) // MINUTE * MINUTE
        feature, fault, _ = case.symptom
        cause = Cause(feature, where, share, fault.value, value, usual, since, text)
        one = Break(case.symptom, cause, sample.spell(models[counts.argmax()]), part=part)
        if is_used or not any(found.parts):
            one = replace(one, moved=found.moved, loss=found.loss)
        breaks.append(one)
    return breaks
