"""Decoding a topic's records once, for all the streams that read it."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import polars as pl

from monitor.columns.compiled import Ints
from monitor.config.paths import HEADERS, KEY, Steps, is_outside_the_value
from monitor.decode.batch import Decoded
from monitor.decode.errors import DecodeLater
from monitor.decode.extract import Draw, Extracted, Layout, extract
from monitor.decode.features import Top, fields_of
from monitor.decode.formats.schemas import SchemaDecoder
from monitor.decode.framing import header, name_other_framings, unframe
from monitor.decode.json import JsonDecoder
from monitor.decode.messages import Messages
from monitor.decode.paths import Columns, agree, columns_for
from monitor.decode.sampler import Sampler
from monitor.decode.unparsed import Unparsed

__all__ = ["DecodeLater", "TopicDecoder"]

_Decode = Callable[[Messages], list[tuple[Ints, Decoded]]]


class TopicDecoder:
    """Layouts share one decoding, unless they disagree on the format or on a field's type.
    Equal layouts share their events too.

    Several threads may decode at once.
    """

    def __init__(self, layouts: Sequence[Layout]) -> None:
        self._layouts = [one for at, one in enumerate(layouts) if one not in layouts[:at]]
        self._numbers, layouts = list(map(self._layouts.index, layouts)), self._layouts
        self._outside = {
            name for layout in layouts for name in layout.names if is_outside_the_value(name)
        }
        groups: list[list[Layout]] = []
        self._group_of = [_join_a_group(layout, groups) for layout in layouts]
        self._decoders = [_decoder(group) for group in groups]
        self._samplers = [_MessageSampler(layout) if layout.plan else None for layout in layouts]

    def decode(
        self, messages: Messages, keys: Messages, stamps: Ints, now: int
    ) -> list[tuple[pl.DataFrame, Extracted]]:
        """For each layout, a table with a row a message, and its events. May raise DecodeLater.

        The table has no columns where the messages are of several schemas.
        """
        outside = {
            name: (keys if name == KEY else header(messages, name.removeprefix(HEADERS))).column()
            for name in self._outside
        }
        decoded = [
            [
                (rows, _with(table, outside, rows), name_other_framings(messages, rows, why))
                for rows, (table, why) in decode(messages)
            ]
            for decode in self._decoders
        ]
        found = []
        for layout, group, sampler in zip(
            self._layouts, self._group_of, self._samplers, strict=True
        ):
            parts = []
            for rows, table, reasons in decoded[group]:
                draw = sampler.of(messages.take(rows)) if sampler else None
                own = extract(
                    table, layout, reasons=reasons, stamps=stamps[rows], now=now, draw=draw
                )
                parts.append((rows, own))
            whole = decoded[group][0][1] if len(parts) == 1 else pl.DataFrame(height=len(messages))
            found.append((whole, Extracted.merge(parts)))
        return [found[number] for number in self._numbers]


class _MessageSampler(Sampler):
    """The chosen messages are decoded again, whole."""

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self._whole = SchemaDecoder(layout.format, layout.schema, None) if layout.schema else None

    def of(self, messages: Messages) -> Draw:
        return partial(self.draw, partial(self._records, messages))

    def _records(self, messages: Messages, rows: Ints) -> tuple[Top, bool]:
        distinct, places = np.unique(rows, return_inverse=True)
        if not self._whole:
            texts = list(unframe(messages.take(distinct)).messages)
            return Unparsed([texts[at] for at in places.tolist()]), True
        records: list[object] = [None] * len(distinct)
        for numbers, (table, _) in self._whole.decode(messages.take(distinct)):
            wanted = table[:, [of for of in table.columns if self.finder.may_hold(of)]]
            for number, record in zip(numbers.tolist(), wanted.to_dicts(), strict=False):
                records[number] = record
        return fields_of([records[at] for at in places.tolist()]), True


def _with(table: pl.DataFrame, columns: dict[str, pl.Series], rows: Ints) -> pl.DataFrame:
    if not columns:
        return table
    return table.with_columns(**{name: column.gather(rows) for name, column in columns.items()})


def _join_a_group(layout: Layout, groups: list[list[Layout]]) -> int:
    for number, group in enumerate(groups):
        same_format = (group[0].format, group[0].schema) == (layout.format, layout.schema)
        if same_format and agree(_reaches(layout), _columns([*group, layout])):
            group.append(layout)
            return number
    groups.append([layout])
    return len(groups) - 1


def _reaches(layout: Layout) -> list[Steps]:
    """A path may also be the whole name of a top-level field."""
    whole = [(name,) for name in layout.names if layout.steps(name) != (name,)]
    reaches = [*layout.reaches, *(steps for steps in whole if not layout.list_of(steps[0]))]
    return [steps for steps in reaches if not is_outside_the_value(str(steps[0]))]


def _columns(group: Sequence[Layout]) -> Columns:
    return columns_for(steps for layout in group for steps in _reaches(layout))


def _free_to_be_numbers(role: str, group: Sequence[Layout]) -> set[str]:
    fields = {layout.fields[role] for layout in group if role in layout.fields}
    return fields.difference(*(layout.verbatim for layout in group))


def _decoder(group: Sequence[Layout]) -> _Decode:
    first, columns = group[0], _columns(group)
    if first.schema:
        return SchemaDecoder(first.format, first.schema, columns).decode
    scores, times = (_free_to_be_numbers(role, group) for role in ("score", "time"))
    json = JsonDecoder(columns, scores, times)
    return lambda messages: [(np.arange(len(messages)), json.decode(unframe(messages).messages))]
