"""Values that are read as the rules say, but may not mean what the rules take them for."""

import re
from collections import Counter
from collections.abc import Mapping

import numpy as np
import polars as pl

from monitor.columns.events import Events
from monitor.columns.keys import NO_KEY
from monitor.decode import values
from monitor.decode.layout import Layout

_SAMPLED_ROWS = 1000
_LARGE_SHARE, _ENOUGH_ROWS = 0.1, 1000

_YEAR, _MONTH, _DAY = "(19[89]|20[0-9])[0-9]", "(0[1-9]|1[0-2])", "(0[1-9]|[12][0-9]|3[01])"
_CLOCK = "(([01][0-9]|2[0-3])([0-5][0-9]([0-5][0-9]([0-9]{3})?)?)?)?"
_PACKED_DATES = {
    "YYYYMMDD or YYYYMMDDHHMM": f"{_YEAR}{_MONTH}({_DAY}({_CLOCK}|\\.[0-9]+))?",
    "YYYY or YYYYDDD": f"{_YEAR}([0-3][0-9]{{2}})?",
    "YYMMDD or YYMMDDHH": f"[0-9]{{2}}{_MONTH}{_DAY}{_CLOCK}",
    "DDMMYYYY or MMDDYYYY": f"([12]?[0-9]|3[01]|0[1-9]){_DAY}{_YEAR}",
}
_SERIAL_DATE = r"[3-6][0-9]{4}(\.[0-9]+)?"
_ROUNDED_ID = r"^[0-9][.,][0-9]+[eE]\+(1[1-9]|[2-9][0-9])$"


def misreading(cells: Mapping[str, pl.Series], layout: Layout, typed: bool) -> str | None:
    """Why a batch's times or ids cannot be taken as they are written, if so."""
    ids = [*layout.id_parts, *map(layout.fields.get, ("user", "request"))]
    for name, column in cells.items():
        if name in ids and (example := _rounded_id(_sampled(column))):
            return (
                f"the ids in {name!r} were rounded, as to {example}, which merges different ones; "
                "export them again as text or as integers"
            )
        if name == layout.fields.get("time") and (form := _date_form(_sampled(column), typed)):
            return f"the times in {name!r} look like {form}, not epoch times; write ISO 8601"
    return None


def _sampled(column: pl.Series) -> pl.Series:
    return column.gather_every(len(column) // _SAMPLED_ROWS + 1).drop_nulls()


def _rounded_id(ids: pl.Series) -> str | None:
    """By a spreadsheet, or by pandas, which makes floats of integers if one is null."""
    if ids.dtype.is_float():
        rounded = ids.filter(
            ids.is_finite() & (ids.abs() > 2.0 ** (53 if ids.dtype == pl.Float64 else 24))
        )
    else:
        rounded = ids.filter(ids.str.contains(_ROUNDED_ID)) if ids.dtype == pl.String else ids[:0]
    return str(rounded[0]) if 100 * len(rounded) > len(ids) else None


def _date_form(times: pl.Series, typed: bool) -> str | None:
    if not (times.dtype.is_numeric() or times.dtype == pl.String):
        return None
    if re.fullmatch(r"(\d{13} )*", "".join(f"{time} " for time in times.to_list())):
        return None  # epoch milliseconds, as nearly always; no packed date has 13 digits
    texts = values.without_zero_fractions(values.texts(times)).drop_nulls().unique()
    # Ten digits that start with 1 are today's epoch seconds, which spell dates for a minute on end.
    if len(texts) < 100 and texts.str.contains("^1[0-9]{9}$").any():
        return None
    forms = {f"dates as {form}": pattern for form, pattern in _PACKED_DATES.items()}
    forms |= {} if typed else {"spreadsheet serial dates": _SERIAL_DATE}
    numbers = texts.filter(texts.str.contains("^[1-9]|^0[0-9]"))  # not 0, nor a word for none
    for form, pattern in forms.items():
        if numbers.str.contains(f"^({pattern})$").sum() > 0.9 * len(numbers):
            return form
    return None


def signs_of_negatives(events: Events) -> set[int]:
    """Which of -1 and 0 are among the labels' signs."""
    labels = events["label"] if "label" in events else np.empty(0)
    return {sign for sign, rows in ((-1, labels < 0), (0, labels == 0)) if rows.any()}


def mixed_negatives(signs: set[int]) -> str | None:
    if len(signs) < 2:
        return None
    return (
        "labels hold both values below 0 and 0, and all of these count as negatives; "
        "if one stands for an unknown outcome, leave it out with `where`"
    )


def commonest_user(events: Events) -> Counter[int]:
    """Its key and its rows. A sample finds it, as only a user with a large share matters."""
    if "user" not in events or not len(users := events["user"]):
        return Counter()
    sample = np.random.default_rng(0).choice(users, _SAMPLED_ROWS)
    keys, counts = np.unique(sample[sample != NO_KEY], return_counts=True)
    if not len(keys):
        return Counter()
    key = keys[counts.argmax()]
    return Counter({int(key): int(np.count_nonzero(users == key))})


def heavy_user(rows_by_user: Counter[int], rows: int) -> str | None:
    share = max(rows_by_user.values(), default=0) / max(rows, 1)
    if rows < _ENOUGH_ROWS or share <= _LARGE_SHARE:
        return None
    return (
        f"one user holds {share:.0%} of the rows, and weighs heavily in GAUC; "
        "if that id stands for the anonymous, leave it empty"
    )
