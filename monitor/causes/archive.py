"""The samples of a monitor's panes: those that wait for their labels, and the past ones."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, groupby

import numpy as np

from monitor.blocks import Block, OnDisk
from monitor.causes.ranks import sample_auc
from monitor.columns.events import Events
from monitor.columns.keys import KeyIndex
from monitor.columns.sample import NULL, Plan, Sample, Size, as_share
from monitor.times import HOUR, LONG_AGO, WEEK

_WHOLE_FOR, _WHOLE_PANES = 6 * HOUR, 12  # older panes are merged into hours
_PAST = 36  # stretches
_SEARCHED_CELLS, _FEWEST_SEARCHED, _MOST_SEARCHED = 1 << 22, 4096, 16_384
_FEWEST_PANES = 48  # kept, however long a step is
_COPIED_FIELDS = 16  # at a time


@dataclass(frozen=True)
class Stretch:
    """The sample from `start` until `end`. `auc` and its `variance` are NaN without both classes.

    Unless it is `healthy` it is nobody's past. Its labels are not to be trusted if it is `short`.
    """

    start: int
    end: int
    rows: int
    sample: OnDisk[Sample]
    auc: float = np.nan
    variance: float = np.nan
    healthy: bool = True
    short: bool = False


@dataclass
class Archive:
    """`waiting` has each pane's pieces, which may hold more rows than its sample."""

    waiting: dict[int, list[Stretch]] = field(default_factory=dict)
    sealed: list[Stretch] = field(default_factory=list)
    open_from: int = LONG_AGO

    def add(self, sample: Sample, plan: Plan) -> None:
        numbers = Events({"row": np.argsort(sample["key"])})
        for pane, own in numbers.split(sample["time"][numbers["row"]] // plan.step):
            if pane * plan.step < self.open_from:
                continue
            piece, pieces = sample.take(own["row"]), list(self.waiting.get(pane, ()))
            # As in a binary counter, so a trickle makes few pieces, at little cost.
            while pieces and pieces[-1].rows <= 2 * len(piece):
                piece = _trimmed([pieces.pop().sample.value, piece], plan)
            start = pane * plan.step
            newest = Stretch(start, start + plan.step, len(piece), Block(piece.compact()))
            self.waiting[pane] = [*pieces, newest]

    def pane(self, pane: int, plan: Plan) -> Sample | None:
        """In order of key, so that it is the same however its rows came."""
        if not (pieces := self.waiting.get(pane)):
            return None
        sample = _trimmed([piece.sample.value for piece in pieces], plan)
        if len(sample) < sum(piece.rows for piece in pieces) / 2:
            self.waiting[pane] = [replace(pieces[0], rows=len(sample), sample=Block(sample))]
        return sample

    def seal(self, pane: int, joined: Events | None, plan: Plan, open_from: int) -> None:
        """`joined` has the `key`, `time` and `label` of the pane's rows, or of enough of them.

        One row stands for all that have its key. Impressions before `open_from` can get no label
        any more.
        """
        parts = []
        for number, own in joined.split(joined["time"] // plan.step) if joined else ():
            if sample := self.pane(number, plan):
                index = KeyIndex(own["key"])
                theirs = index.find(sample["key"])
                sample = sample.with_columns(
                    label=own["label"][index.first[theirs]],
                    weight=sample["weight"] * np.bincount(index.numbers)[theirs],
                )
                parts.append(sample.where(theirs >= 0))
        self.open_from, end = open_from, (pane + 1) * plan.step
        self.waiting = {at: of for at, of in self.waiting.items() if of and of[0].end > open_from}
        if parts and (sample := Sample.concat(parts)):
            rows = _size(sample, plan).rows
            sample = sample.balanced(rows // 4, rows // 2).compact()
            self.sealed.append(
                Stretch(end - plan.step, end, len(sample), Block(sample), *sample_auc(sample))
            )
        self._age(end, plan)

    def _age(self, now: int, plan: Plan) -> None:
        whole_from = (now - max(_WHOLE_FOR, _WHOLE_PANES * plan.step)) // HOUR * HOUR
        oldest = now - max(WEEK, _FEWEST_PANES * plan.step)
        kept = (one for one in self.sealed if one.end > oldest)

        def hour(one: Stretch) -> tuple[int, bool, bool]:
            is_old = one.end <= whole_from
            return one.start // HOUR * HOUR if is_old else one.start, one.healthy, one.short

        groups = (list(same) for _, same in groupby(kept, hour))
        self.sealed = [_merged(same, plan) if same[1:] else same[0] for same in groups]

    def mark(self, start: int, end: int, *, short: bool = False) -> None:
        """Something was wrong in this time: with the model, or else its labels were `short`."""
        for at, one in enumerate(self.sealed):
            if one.end > start and one.start < end and (one.healthy or short > one.short):
                self.sealed[at] = replace(one, healthy=False, short=one.short or short)

    def between(self, start: int, end: int) -> Iterator[Stretch]:
        """The sealed ones that touch this time."""
        return (one for one in self.sealed if one.end > start and one.start < end)

    def past(self, until: int) -> list[Stretch]:
        """The newest healthy ones before this time."""
        return [one for one in self.sealed if one.healthy and one.end <= until][-_PAST:]

    def _pieces(self, start: int, end: int) -> list[list[Stretch]]:
        """Of each stretch or pane that touches this time, labelled or not yet."""
        unsealed = max(start, self.sealed[-1].end) if self.sealed else start
        panes = (of for _, of in sorted(self.waiting.items()) if of and of[0].end > unsealed)
        return [[one] for one in self.between(start, end)] + [
            of for of in panes if of[0].start < end
        ]

    def count(self, start: int, end: int) -> int:
        """Of the `samples`."""
        return len(self._pieces(start, end))

    def spans(self, start: int, end: int, most: int) -> list[tuple[int, int]]:
        """The times that there are samples of, joined until there are `most` or fewer."""
        found = [pieces[0] for pieces in self._pieces(start, end)]
        size = -(-len(found) // most) or 1
        return [
            (found[at].start, found[at : at + size][-1].end) for at in range(0, len(found), size)
        ]

    def samples(
        self, start: int, end: int, plan: Plan, enough: int | None = None
    ) -> Iterator[Sample]:
        """Of the panes that touch this time. It reads them one at a time.

        A pane that waits for its labels is large. It is thinned as it is read, to `enough` rows
        or more.
        """
        first, last = start // plan.step * plan.step, -(-end // plan.step) * plan.step
        for pieces in self._pieces(start, end):
            one = pieces[0]
            if not self.sealed or one.end > self.sealed[-1].end:
                yield _trimmed([_first(piece.sample.value, enough) for piece in pieces], plan)
            elif first <= one.start and one.end <= last:
                yield one.sample.value
            else:  # a part of an hour
                sample = one.sample.value
                yield sample.where((sample["time"] >= first) & (sample["time"] < last))


def gathered(samples: Iterable[Sample], count: int, most: int | None = None) -> Sample | None:
    """`count` samples as one of about `most` rows or fewer, with as many positives as may be.

    By default it has as many as a search takes.
    """

    def part(sample: Sample) -> Sample:
        each = max(16, (most or _rows_to_search(len(sample.names))) // max(count, 1))
        positives = min(each // 2, int((sample.rows.get("label", np.zeros(0)) > 0).sum()))
        return sample.balanced(positives, each - positives)

    parts = list(map(part, filter(len, samples)))  # a loop would hold one while it reads the next
    return Sample.concat(parts) if any(parts) else None


def _rows_to_search(fields: int) -> int:
    """In each of two periods. It bounds the time of a search."""
    return min(max(_SEARCHED_CELLS // max(fields, 1), _FEWEST_SEARCHED), _MOST_SEARCHED)


def for_search(stretches: Sequence[Stretch]) -> Sample:
    """Of one or more."""
    last = stretches[-1].sample.value
    samples = chain((one.sample.value for one in stretches[:-1]), [last])
    return gathered(samples, len(stretches)) or last


def _size(sample: Sample, plan: Plan) -> Size:
    return plan.size(len(sample.names))


def _trimmed(pieces: list[Sample], plan: Plan) -> Sample:
    """Each row once, in order of key. Only the cells that stay are copied, as panes are large."""
    names = tuple(dict.fromkeys(name for piece in pieces for name in piece.names))
    sample = Sample.concat([piece.with_fields([]) for piece in pieces])
    order = np.argsort(sample["key"])
    if not (is_new := np.diff(sample["key"][order], prepend=np.uint64(0)) != 0).all():
        # So that the order of arrival never decides.
        contents = np.concatenate([(piece.cells ^ NULL).sum(0) for piece in pieces])
        order = np.lexsort((contents, sample["score"], sample["time"], sample["key"]))[is_new]
    rate = plan.size(len(names)).rate(sample["key"][order], plan.chances(sample.rows)[order])
    rate = float(sample["rate"].min(initial=rate))
    order = order[as_share(sample["key"][order]) < rate]
    rates = np.full(len(order), rate)
    if len(order) == len(sample) == len(pieces[0]) and (order[1:] > order[:-1]).all():
        return pieces[0].with_fields(names).with_columns(rate=rates)
    parts = [piece.with_fields(names).cells for piece in pieces]
    cells = np.empty((len(names), len(order)), np.uint64)
    for first in range(0, len(names), _COPIED_FIELDS):
        lines = slice(first, first + _COPIED_FIELDS)
        cells[lines] = np.concatenate([part[lines] for part in parts], axis=1).take(order, 1)
    return replace(sample.take(order).with_columns(rate=rates), names=names, cells=cells)


def _first(piece: Sample, most: int | None) -> Sample:
    """The rows of its `most` least keys."""
    if not most or len(keys := np.unique(piece["key"])) <= most:
        return piece
    return piece.thinned(as_share(keys)[most])


def _merged(panes: list[Stretch], plan: Plan) -> Stretch:
    """In twice the room of one of them."""
    first = panes[0].sample.value
    most = _size(first, plan._replace(step=max(plan.step, HOUR // 12))).rows * 3 // 2
    sample = gathered((one.sample.value for one in panes), len(panes), most) or first
    auc, variance = sample_auc(sample)
    block = Block(sample.compact())
    return replace(
        panes[0], end=panes[-1].end, rows=len(sample), sample=block, auc=auc, variance=variance
    )
