"""Awkward rows, and their measures by way of the daemon's own store."""

import numpy as np
import polars as pl

from monitor.columns.events import Events
from monitor.columns.fates import Stream
from monitor.config.measures import MeasureSettings
from monitor.decode.extract import Layout, extract
from monitor.measures.compute import measure
from monitor.windows.store import Store

ROLES = ("id", "score", "label", "user", "request", "weight", "user_weight")
DIMENSIONS = ("country", "device")


def random_rows(seed, count=300, *, weights=False, graded=False, decimals=None):
    """Some rows are anonymous, some weigh nothing, and one country has no positives."""
    random = np.random.default_rng(seed)
    score = random.beta(2, 3, count)
    country = random.choice(["BR", "US", "IS"], count, p=[0.45, 0.45, 0.1])
    label = (random.random(count) < score) * (country != "IS")
    table = pl.DataFrame(
        {
            "id": np.arange(count),
            "score": score if decimals is None else score.round(decimals),
            "label": label * (random.integers(1, 5, count) if graded else 1),
            "user": random.integers(0, count // 12, count),
            "request": random.integers(0, count // 5, count),
            "country": country,
            "device": random.choice(["phone", "desk"], count),
        }
    ).with_columns(pl.col("user", "request").replace(0, None))
    if weights:
        return table.with_columns(
            weight=random.exponential(size=count) * (random.random(count) > 0.1)
        )
    return table


def events_of(rows, keep_ids=False):
    table = pl.DataFrame(rows)
    fields = {role: role for role in ROLES if role in table.columns}
    segments = [name for name in DIMENSIONS if name in table.columns]
    return extract(table, Layout(Stream.IMPRESSIONS, fields, segments, keep_ids)).events


def ranked_of(rows):
    events = rows if isinstance(rows, Events) else events_of(rows)
    store = Store(1, list(events.segments), 250)
    store.add(events, 0)
    return store.window(1, {})


def measured_of(rows, score_type="probability", **settings):
    return measure(ranked_of(rows), MeasureSettings(**settings), score_type)


def report_of(rows, score_type="probability", **settings):
    return measured_of(rows, score_type, **settings).json


def overall_of(rows, score_type="probability", **settings):
    return report_of(rows, score_type, **settings)["overall"]


def scoped_entries(report):
    yield (None, None), report["overall"]
    for dimension, segments in report["segments"].items():
        yield from (((dimension, segment), entry) for segment, entry in segments.items())


def scopes_of(table, report):
    """Each scope's rows, with its entry in the report."""
    yield table, report["overall"]
    for dimension in DIMENSIONS:
        for (segment,), part in table.group_by(dimension):
            yield part, report["segments"][dimension][segment]


def columns_of(table):
    """Whether each row is positive, its score and its weight."""
    weight = table["weight"].to_numpy() if "weight" in table.columns else np.ones(table.height)
    return table["label"].to_numpy() > 0, table["score"].to_numpy(), weight


def groups_of(table, column):
    return table.drop_nulls(column).partition_by(column)


def hanley_mcneil_ratings():
    """Hanley and McNeil, Radiology 143:29-36 (1982), table I: 109 CT images rated from 1 to 5."""
    counts = [33, 6, 6, 11, 2, 3, 2, 2, 11, 33]
    return {"score": np.repeat([1, 2, 3, 4, 5] * 2, counts), "label": np.repeat([0, 1], [58, 51])}
