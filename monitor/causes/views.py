"""What a person may ask of a sample: distributions, slices and rows.

No value is named, and no figure is given, for fewer than FEWEST_USERS, unless the rows themselves
are asked for.
"""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from monitor.alerts.cause import Where
from monitor.causes.fields import FEWEST_USERS, Table, rows_where
from monitor.causes.ranks import sample_auc, weights_of
from monitor.columns.compiled import Flags, Floats, Keys
from monitor.columns.sample import NULL, Sample, numbers_of
from monitor.measures.measured import finite
from monitor.measures.worst import misordered
from monitor.times import format_time

Value = str | float | None

_EMPTY_SHARE = 1e-3


@dataclass(frozen=True)
class Figures:
    """Of some of a sample's rows. `share` is of the traffic. The rest is None for too few users."""

    sampled_rows: int = 0
    share: float | None = None
    mean_score: float | None = None
    positive_rate: float | None = None
    auc: float | None = None
    auc_ci: tuple[float, float] | None = None

    @classmethod
    @np.errstate(over="ignore", invalid="ignore")
    def of(cls, sample: Sample, rows: Flags) -> "Figures":
        own = sample.with_fields([]).where(rows)
        if not is_shared(own) or not (weights := weights_of(own)).sum():
            return cls()
        share, score = (
            weights.sum() / weights_of(sample).sum(),
            np.average(own["score"], weights=weights),
        )
        if "label" not in own.rows:
            return cls(len(own), float(share), finite(score))
        auc, rate = sample_auc(own), float(np.average(own["label"] > 0, weights=weights))
        interval = None if finite(auc.value) is None else auc.interval
        return cls(len(own), float(share), finite(score), rate, finite(auc.value), interval)


@dataclass(frozen=True)
class Level:
    """`value` is a field's value or range, as `where` takes it. `(other)` has the rare values."""

    value: str
    before: Figures
    now: Figures


@dataclass(frozen=True)
class Summary:
    """Of one feature. `mean` is of its numbers, and `psi` is its drift from the time before."""

    feature: str
    missing: float
    mean: float | None
    psi: float | None


@dataclass(frozen=True)
class Example:
    id: str | None
    user: str | None
    time: str
    model: str
    score: float
    label: float | None
    features: dict[str, Value]


@dataclass(frozen=True)
class Pair:
    """`gap` is how far the negative outscores the positive."""

    gap: float | None
    positive: Example
    negative: Example


def is_shared(sample: Sample) -> bool:
    return len(np.unique(sample["cluster"])) >= FEWEST_USERS


def shared_rows(sample: Sample, where: Where) -> Flags:
    """A slice's rows, but for those of a listed value that too few users have there.

    Otherwise adding a person's value to a list would show whether it is present.
    """
    found = rows_where(sample, where)
    for name, choices in where.items():
        if not isinstance(choices, str):
            each = (found & rows_where(sample, {name: one}) for one in choices)
            shared = [rows for rows in each if is_shared(sample.with_fields([]).where(rows))]
            found = np.any([np.zeros_like(found), *shared], 0)
    return found


def _table_of(name: str, periods: Sequence[Sample]) -> Table:
    both = Sample.concat([of.with_fields({name} & {*of.names}) for of in periods])
    return Table(both if name == "model" else both.with_fields([name]), [name])


def as_levels(name: str, choices: Sequence[str], periods: Sequence[Sample]) -> str | list[str]:
    """With the ranges as `levels` has them. An edge that moved freely would find one person."""
    table = _table_of(name, periods) if periods else None
    found = (
        [of for one in choices for of in table.fields[0].nearest(one, table.sample)]
        if table
        else []
    )
    return found[0] if len(found) == 1 else list(dict.fromkeys(found))


def levels(name: str, before: Sample | None, now: Sample) -> list[Level]:
    """A field's values or ranges, in order, each with its figures in both periods."""
    table = _table_of(name, periods := [of for of in (before, now) if of])
    both = table.sample
    (field,), codes = table.fields, np.split(table.codes[0], [len(both) - len(now)])
    numbers = numbers_of(field.values)
    named = sorted(
        range(1, field.first_range),
        key=lambda at: (np.nan_to_num(numbers[at - 1], nan=np.inf), field.spell([at], both)),
    )
    return [
        Level(
            str(field.spell([at], both)),
            Figures.of(periods[0], codes[0] == at) if before else Figures(),
            Figures.of(periods[-1], codes[1] == at),
        )
        for at in (*range(field.first_range, field.levels), *named, 0)
        if (table.codes[0] == at).any()
    ]


def summaries(before: Sample | None, now: Sample, features: Container[str]) -> Iterator[Summary]:
    """PSI is the population stability index, over levels. An empty one counts as 0.1% full."""
    names, weights = [name for name in now.names if name in features], weights_of(now) + 1e-12
    drifts: Sequence[float | None] = [None] * len(names)
    if before and names:
        both = Sample.concat([before, now])
        table, is_now = Table(both, names), np.arange(len(both)) >= len(before)
        sums = table.sums(is_now.astype(np.int64), weights_of(both)[:, None] + 1e-12)[:, :, 0]
        old, new = (sums / sums[: table.starts[1]].sum(0)).clip(min=_EMPTY_SHARE).T
        drifts = table.by_field((new - old) * np.log(new / old)).tolist()
    for name, cells, psi in zip(names, now.with_fields(names).cells, drifts, strict=True):
        yield Summary(
            name, float(np.average(cells == NULL, weights=weights)), _mean(cells, now, weights), psi
        )


def _mean(cells: Keys, sample: Sample, weights: Floats) -> float | None:
    numbers = numbers_of(cells)
    known = np.isfinite(numbers)
    if len(np.unique(sample["cluster"][known])) < FEWEST_USERS:
        return None
    with np.errstate(over="ignore", invalid="ignore"):
        return finite(np.average(numbers[known], weights=weights[known]))


def examples(sample: Sample, rows: Sequence[int]) -> list[Example]:
    def text(column: str, row: int) -> str | None:
        return bytes(sample[column][row]).decode(errors="replace") or None

    return [
        Example(
            text("id", row),
            text("user", row),
            format_time(int(sample["time"][row])),
            sample.spell(sample["model"][row]),
            float(sample["score"][row]),
            float(sample["label"][row]) if "label" in sample.rows else None,
            sample.values(row),
        )
        for row in rows
    ]


def worst_pairs(sample: Sample, count: int) -> list[Pair]:
    """Of a labelled sample of one model. Each row is in one pair at most."""
    sample = sample.take(np.argsort(sample["key"]))
    positives, negatives = misordered(sample["score"], sample["label"] > 0, count)
    sides = (examples(sample, rows.tolist()) for rows in (positives, negatives))
    return [
        Pair(finite(high.score - low.score), low, high) for low, high in zip(*sides, strict=True)
    ]
