"""Guessing the shape of a stream from its records: the score, the lists, and which events count."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import polars as pl

from monitor.config.features import MOST_FEATURES
from monitor.config.paths import INDEX, Steps
from monitor.decode import values
from monitor.errors import UserError
from monitor.preflight.documents import Document, spelled, walk

_SCORE = re.compile(r"score|prob|pred|ctr|cvr|relevan|logit|(^|[._])(p|pd)([._]|$)", re.I)
_KIND = re.compile(r"(^|[._])(event|type|kind|action|event_?(type|name))$", re.I)
_MOST_KINDS = 20
_MOST_FIELDS, _MOST_ROWS = 2 * MOST_FEATURES, 100_000


def find_scores(documents: Sequence[Document]) -> list[Steps]:
    """Numbers that vary, the likeliest first: by name, or else by looking like a probability."""
    found = defaultdict(list)
    for document in documents:
        for steps, value in walk(document):
            if not isinstance(value, list | bool):
                found[steps].append(str(value))
    merits = {}
    for steps, texts in found.items():
        numbers = pl.Series(values.numbers(pl.Series(texts))).drop_nans()
        named = bool(_SCORE.search(spelled(steps, [])))
        unit = numbers.is_between(0, 1).all() and numbers.n_unique() > 2
        if len(numbers) > len(texts) / 2 and (named or unit) and _is_safe(spelled(steps, [])):
            exact = [step for step in steps if isinstance(step, str)][-1].lower() in (
                "score",
                "scores",
            )
            merits[steps] = named, numbers.n_unique() > 2, exact, unit, numbers.n_unique()
    return sorted(merits, key=merits.__getitem__, reverse=True)


def find_lists(documents: Sequence[Document], score: Steps) -> list[Steps]:
    """The outermost list that holds several scores, and those that are always as long."""
    lengths = [
        {steps: len(value) for steps, value in walk(document) if isinstance(value, list)}
        for document in documents
    ]
    for start in (score[:at] for at, step in enumerate(score) if step == 0):
        if any(found[start] > 1 for found in lengths):
            return [start] + [
                other
                for other in lengths[0]
                if other[:-1] == start[:-1]
                and other != start
                and all(found.get(other) == found[start] for found in lengths)
                and _is_safe(spelled(other, []))
            ]
    return []


def as_table(documents: Sequence[Document], lists: list[Steps]) -> pl.DataFrame:
    """A column of text for each path, and a row for each document or element.

    Of too many paths, such as the keys of a map, the rare ones are left out.
    """
    rows: list[dict[str, str]] = []
    for document in documents:
        own = _texts(document, (), lists)
        arrays = [_at(document, steps) for steps in lists]
        for index, elements in enumerate(zip(*arrays, strict=False) if lists else [()]):
            rows.append(dict(own))
            for steps, element in zip(lists, elements, strict=True):
                rows[-1] |= _texts(element, (*steps, 0), lists) | {INDEX: str(index)}
        if len(rows) >= _MOST_ROWS:
            break
    counts = Counter(name for row in rows for name in row)
    safe = [name for name, _ in counts.most_common() if _is_safe(name)]
    if len(safe) > _MOST_FIELDS and counts[safe[_MOST_FIELDS]] > len(rows) / 2:
        raise UserError(
            f"most records have over {_MOST_FIELDS:,} fields, which is too many to draft from;"
            " start from config/minimal.yaml"
        )
    kept = set(safe[:_MOST_FIELDS])
    columns = {name: [row.get(name) for row in rows] for name in counts if name in kept}
    return pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))


def _at(value: Any, steps: Steps) -> Any:
    return _at(value[steps[0]], steps[1:]) if steps else value


def _texts(value: Any, start: Steps, lists: list[Steps]) -> dict[str, str]:
    """Those of a record's own fields, or with a `start`, those of an element."""
    return {
        spelled(steps, lists): _text(inner)
        for steps, inner in walk(value, start)
        if not isinstance(inner, list)
        and inner != ""
        and (start or not any(steps[: len(one)] == one for one in lists))
    }


def _text(value: object) -> str:
    if isinstance(value, bytes):
        return values.text_of_bytes(value)
    return str(value).lower() if isinstance(value, bool) else str(value)


def kinds_of(table: pl.DataFrame) -> dict[str, list[str]]:
    """The fields that seem to say what kind of event a record is, with their values."""
    kinds = {
        name: sorted(filter(_is_safe, table[name].drop_nulls().unique()))
        for name in table.columns
        if _KIND.search(name)
    }
    return {name: found for name, found in kinds.items() if 0 < len(found) <= _MOST_KINDS}


def telling_apart(wanted: pl.DataFrame, others: pl.DataFrame) -> dict[str, list[str]]:
    """A `where` that picks the wanted rows and few of the others, if there is one."""
    for name, found in kinds_of(wanted).items() if others.height else ():
        alike = others[name].is_in(found).sum() if name in others.columns else 0
        if not wanted[name].has_nulls() and alike < others.height / 2:
            return {name: found}
    return {}


def _is_safe(text: str) -> bool:
    """In a config, ${...} would be replaced by a variable or a file; ^...$ is polars' pattern."""
    return "${" not in text and not text.startswith("^") and 0 < len(text) < 250
