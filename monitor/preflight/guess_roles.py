"""Guessing what the columns of a sample are for, by their names and their values."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from difflib import SequenceMatcher
from itertools import combinations

import polars as pl

from monitor.causes.fields import FEWEST_USERS
from monitor.config.features import MOST_FEATURES
from monitor.config.paths import INDEX, is_outside_the_value
from monitor.decode import values
from monitor.times import DAY, now_ms

EVENTS = (  # that models predict
    r"click|conver[st]|attribut|purchas|bought|install|cancel|churn|fraud|charge(d_?off|_?back)"
    r"|default|spam"
)
_NAMES = {
    "time": r"time|date|^ts$|_ts$|_at$",
    "user": r"^(user|uid|visitor|customer|member|account|applicant)_?(id)?$|^user\.id$",
    "request": r"^(request|req|query|ranking|slate|auction|search)_?(id)?$",
    "model": r"^(model|ranker|variant|arm)[_.]?(id|name)?$|inferenceservicename$",
    "version": r"^(model|ranker|variant)[_.]?(version|build|revision)(_?id)?$",
    "label": rf"label|outcome|^y(_true)?$|target|{EVENTS}|repaid",
    "status": r"status|result|^value$",
    "id": r"(^|_)id$",
}
_YEAR_2000 = 946_684_800_000
_MOST_VALUES, _MOST_SEGMENTS, _MOST_PAIRS = 50, 5, 12
_NEARLY_ALL = 0.9
_BEYOND_CHANCE = 3  # times the matches that shuffling leaves
_FOR_A_PATTERN = 5  # fields with one stem
_MOMENT = r"^\d{8}|\d[-/:]\d|\d\.\d+\.\d"  # a count from the epoch, a date, or a time of day
_PERSONAL = re.compile(
    r"e_?mail|phone|address|passw|secret|token|ssn|(first|last|full)_?name|(^|[_.])ip$", re.I
)

IdParts = list[tuple[str, str]]  # each the impressions' column, and the labels'


def named(table: pl.DataFrame, role: str, taken: Collection[str] = ()) -> list[str]:
    """The columns whose path, or its last name, is one that is usual for the role."""
    return [
        name
        for name in table.columns
        if name not in taken
        and any(re.search(_NAMES[role], text, re.I) for text in (name, name.rpartition(".")[2]))
    ]


def find_time(table: pl.DataFrame) -> str | None:
    """A column of recent times; of several, one that is named so, and then the latest."""
    merits = {}
    for name in table.columns:
        times = values.times(table[name].head(1000))
        if times.is_between(_YEAR_2000, now_ms() + DAY).sum() > _NEARLY_ALL * len(times):
            merits[name] = name in named(table, "time"), times.median()
    return max(merits, key=merits.__getitem__, default=None)


def find_ids(
    shown: pl.DataFrame, labels: pl.DataFrame, taken: Collection[str], lists: Sequence[str]
) -> IdParts:
    """The one or two pairs of columns that tell impressions apart, and that labels share.

    The fields of the exploded `lists` are always tried, though they may have few values.
    """
    ours, theirs = (
        {name: set(table[name].drop_nulls()) for name in table.columns if name not in taken}
        for table in (shown, labels)
    )
    overlaps = {
        (one, other): (len(ours[one] & theirs[other]) / len(theirs[other]), len(ours[one]))
        for one in ours
        for other in theirs
        if len(ours[one]) > 1 and ours[one] & theirs[other]
    }
    ranked = sorted(overlaps, key=lambda pair: -overlaps[pair][0] * overlaps[pair][1])
    of_elements = [pair for pair in ranked if pair[0].startswith((INDEX, *lists))]
    pairs = list(dict.fromkeys([*ranked[:_MOST_PAIRS], *of_elements[:_MOST_PAIRS]]))
    choices = [[pair] for pair in pairs]
    choices += [[a, b] for a, b in combinations(pairs, 2) if a[0] != b[0] and a[1] != b[1]]

    def keys(parts: IdParts) -> int:
        return shown.select(one for one, _ in parts).drop_nulls().n_unique()

    def merit(parts: IdParts) -> tuple[float, ...]:
        found = matched(shown, labels, parts).height / labels.height
        alike = sum(SequenceMatcher(None, *pair).ratio() for pair in parts)
        return round(keys(parts) / shown.height * found, 2), -len(parts), alike

    def is_no_chance(parts: IdParts) -> bool:
        shuffled = labels.with_columns(labels[parts[-1][1]].shuffle(seed=0))
        real, by_chance = (matched(shown, of, parts).height for of in (labels, shuffled))
        return real > _BEYOND_CHANCE * (by_chance + 1)

    best = max(choices, key=merit, default=[])
    # An item's id alone finds more labels than the true key, as it finds other requests' too.
    finer = [one for one in choices if set(best) < set(one) and keys(one) > keys(best)]
    return max(filter(is_no_chance, finer), key=merit, default=best)


def matched(shown: pl.DataFrame, labels: pl.DataFrame, parts: IdParts) -> pl.DataFrame:
    """The labels that have an impression."""
    ours, theirs = [one for one, _ in parts], [other for _, other in parts]
    return labels.join(shown, left_on=theirs, right_on=ours, how="semi")


def delays(shown: pl.DataFrame, labels: pl.DataFrame, parts: IdParts, *times: str) -> pl.Series:
    """`times` are the two tables' columns."""
    keys = [f"part{number}" for number in range(len(parts))]
    ours, theirs = (
        pl.DataFrame({key: table[pair[side]] for key, pair in zip(keys, parts, strict=True)})
        .with_columns(time=values.times(table[times[side]]))
        .unique(keys, keep="first")
        for side, table in enumerate((shown, labels))
    )
    joined = ours.join(theirs, on=keys)
    return (joined["time_right"] - joined["time"]).abs().drop_nulls()


def find_segments(table: pl.DataFrame, taken: Collection[str]) -> list[str]:
    """Text with a few values, each of them common."""
    few = [
        name
        for name in table.columns
        if name not in {*taken, INDEX}
        and 1 < table[name].drop_nulls().n_unique() <= min(_MOST_VALUES, table.height / 10)
        and table[name].cast(pl.Float64, strict=False).count() == 0
    ]
    return few[:_MOST_SEGMENTS]


def find_features(table: pl.DataFrame, taken: Collection[str]) -> list[str]:
    """Numbers, and text whose values recur. Fields with one stem become a pattern, unless that
    would take in one that was passed over.
    """
    unfit = {name for role in ("id", "user", "request") for name in named(table, role)}
    unfit |= {name for name in named(table, "time") if _holds_moments(table[name])}
    unfit |= {name for name in table.columns if _PERSONAL.search(name) or "[" in name}
    free = [name for name in table.columns if name not in {*taken, INDEX}]
    fit = [
        name
        for name in free
        if name not in unfit and not is_outside_the_value(name) and _is_a_feature(table[name])
    ]
    stems = {name: found[0] if (found := re.match(r".*\.|[^_]+_", name)) else None for name in fit}
    counts, passed_over = Counter(stems.values()), set(free) - set(fit)
    common = {
        stem
        for stem, count in counts.items()
        if stem and count >= _FOR_A_PATTERN and not any(of.startswith(stem) for of in passed_over)
    }
    entries = (f"{stem}*" if stem in common else name for name, stem in stems.items())
    return list(dict.fromkeys(entries))[:MOST_FEATURES]


def _holds_moments(column: pl.Series) -> bool:
    """A name does not tell: `lead_time` and `candidate_rank` are a model's inputs."""
    texts = column.drop_nulls().cast(pl.String)
    return texts.str.contains(_MOMENT).sum() > len(texts) / 2


def _is_a_feature(column: pl.Series) -> bool:
    known = column.drop_nulls()
    is_numeric = known.cast(pl.Float64, strict=False).count() == len(known)
    return len(known) > 0 and (is_numeric or known.n_unique() <= len(known) / FEWEST_USERS)
