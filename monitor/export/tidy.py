"""Results and episodes as tidy tables, for data frames and warehouses."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
import numpy as np
import polars as pl

from monitor.columns.compiled import Floats
from monitor.engine.results import Result
from monitor.errors import explained
from monitor.export.tables import inert
from monitor.measures.catalog import COUNTS, MEASURES, SCORE_MEASURES, WATCHED
from monitor.measures.measured import Document

TIME = pl.Datetime("ms", "UTC")
_NAMES = ["monitor", "model", "window", "wait"]  # attributes of a result, which are text or None
_KEYS = pl.Schema(
    {
        **dict.fromkeys(_NAMES, pl.String()),
        "end": TIME,
        **dict.fromkeys(["dimension", "segment"], pl.String()),
        "complete": pl.Boolean(),
        **dict.fromkeys(["incomplete", "alerting"], pl.String()),
        "sample_ratio": pl.Float64(),
    }
)
# Measures that are off have their columns too, so that tables of any config can be read together.
_NUMBERS = [
    *(
        key + suffix
        for key, measure in MEASURES.items()
        for suffix in (("_low", "_high") if measure.interval else ("",))
        if not measure.by
    ),
    *(f"{key}_baseline" for key in WATCHED),
    *(measure.key for measure in SCORE_MEASURES),
]
_EPISODE = [
    *("monitor", "model", "version", "wait", "kind", "severity", "dimension", "segment"),
    *("began_at", "raised_at", "ended_at", "summary", "causes"),
]
_NOT_JSON = ".parquet", ".csv"
_ROWS_IN_MEMORY = 100_000
_ROWS_FOR_TYPES = 100  # polars takes the types of JSON from so many lines


def results_table(results: Sequence[Result]) -> pl.DataFrame:
    """A row for each result and scope. What is undefined, or only of all traffic, is null."""
    sizes = [len(result.measures.scopes) for result in results]
    starts, each = np.cumsum([0, *sizes]), np.repeat(np.arange(len(results)), sizes)
    numbers = {name: np.full(starts[-1], np.nan) for name in _NUMBERS}
    for start, result in zip(starts, results, strict=False):
        for name, values in _numbers_of(result).items():
            if name not in numbers:
                numbers[name] = np.full(starts[-1], np.nan)
            numbers[name][start : start + len(values)] = values
    keys = pl.DataFrame(list(map(_keys_of, results)), _KEYS, orient="row")[each]
    scopes = [scope for result in results for scope in result.measures.scopes]
    return keys.with_columns(
        pl.Series("dimension", [scope.dimension for scope in scopes], pl.String),
        pl.Series("segment", [scope.segment for scope in scopes], pl.String),
        *(
            pl.Series(name, np.where(np.isfinite(values), values, np.nan), nan_to_null=True)
            for name, values in numbers.items()
        ),
    ).with_columns(pl.col(COUNTS).round().cast(pl.Int64))


def _keys_of(result: Result) -> tuple[object, ...]:
    names = (getattr(result, name) for name in _NAMES)
    state = result.complete, ",".join(result.incomplete) or None, result.assessment.alerting.value
    return *names, result.end, None, None, *state, result.sample_ratio


def _numbers_of(result: Result) -> dict[str, Floats]:
    table, baseline = result.measures, result.assessment.baseline
    numbers = {key: np.array([value], np.float64) for key, value in result.scores.items()}
    for key, measure in MEASURES.items():
        shown = slice(None if measure.per_segment else 1)
        numbers |= {f"{key}@{name}": of[shown] for name, of in table.keyed.get(key, {}).items()}
        if key in table.values and measure.interval:
            numbers[f"{key}_low"], numbers[f"{key}_high"] = table.values[key][shown].T
        elif key in table.values:
            numbers[key] = table.values[key][shown]
    if baseline:
        places = {scope: at for at, scope in enumerate(baseline.scopes)}
        lines = [places.get(scope, -1) for scope in table.scopes]
        for key in baseline.values.keys() & WATCHED:
            usual = np.full(len(places) + 1, np.nan)  # the last is for scopes without a baseline
            usual[: len(baseline.values[key])] = baseline.values[key]
            numbers[f"{key}_baseline"] = usual[lines]
    return numbers


def episodes_table(records: Sequence[Document]) -> pl.DataFrame:
    """A row for each `Episode.record`. What is nested, as the causes are, is JSON text."""
    names = dict.fromkeys([*_EPISODE, *(name for record in records for name in record)])
    cells = {name: [_text(record.get(name)) for record in records] for name in names}
    times = pl.col("^.*_at$").str.to_datetime("%Y-%m-%dT%H:%M:%SZ", time_unit="ms", time_zone="UTC")
    return pl.DataFrame(cells, dict.fromkeys(names, pl.String)).with_columns(times)


def _text(value: object) -> str | None:
    return value if value is None or isinstance(value, str) else msgspec.json.encode(value).decode()


class ResultsFile:
    """Gathers results on disk, so that a long replay needs no more memory than a short one."""

    def __init__(self, path: Path) -> None:
        self._path, self._folder = path, tempfile.TemporaryDirectory(prefix="aucmon-")
        self._pieces: list[pl.LazyFrame] = []
        self._results: list[Result] = []
        self._rows = 0

    def add(self, results: Sequence[Result]) -> None:
        self._results += results
        self._rows += sum(len(result.measures.scopes) for result in results)
        if self._rows > _ROWS_IN_MEMORY:
            with explained(piece := Path(self._folder.name, f"{len(self._pieces)}.parquet")):
                results_table(self._results).write_parquet(piece, compression="lz4")
            self._pieces.append(pl.scan_parquet(piece, glob=False))
            self._results, self._rows = [], 0

    def close(self) -> None:
        with self._folder:
            pieces = [*self._pieces, results_table(self._results).lazy()]
            write_table(pl.concat(pieces, how="diagonal"), self._path)


def write_episodes(records: list[Document], path: Path) -> None:
    """In JSON Lines the causes stay nested."""
    if path.suffix.lower() in _NOT_JSON:
        write_table(episodes_table(records).lazy(), path)
        return
    firsts = {leaf: at for at, one in reversed([*enumerate(records)]) for leaf in _leaves(one)}
    early = _lines_to_lead(set(firsts.values()))
    lines = [records[at] for at in sorted(range(len(records)), key=lambda at: at not in early)]
    with explained(path):
        path.write_bytes(msgspec.json.Encoder().encode_lines(lines))


def write_table(table: pl.LazyFrame, path: Path) -> None:
    """As Parquet or CSV by the suffix, and otherwise as JSON Lines."""
    suffix = path.suffix.lower()
    if suffix != ".parquet":
        table = table.with_columns(pl.col(TIME).dt.to_string("%Y-%m-%dT%H:%M:%SZ"))
    if suffix not in _NOT_JSON:
        firsts = table.select(pl.all().is_not_null().arg_true().first()).collect().row(0)
        early = pl.int_range(pl.len()).is_in(_lines_to_lead({at or 0 for at in firsts}))
        table = pl.concat([table.filter(early), table.filter(~early)])
    with explained(path), path.open("wb") as file:
        if suffix == ".parquet":
            table.sink_parquet(file)
        elif suffix == ".csv":
            texts = pl.col(pl.String).map_batches(_inert, pl.String, is_elementwise=True)
            table.with_columns(texts).sink_csv(file, quote_style="non_numeric")
        else:
            table.sink_ndjson(file)


def _inert(texts: pl.Series) -> pl.Series:
    distinct = texts.drop_nulls().unique()
    return texts.replace(distinct, pl.Series([inert(text) for text in distinct], dtype=pl.String))


def _lines_to_lead(firsts: set[int]) -> list[int]:
    """Of the lines in which some field first has a value, those that must move to the top.

    polars refuses a value in a field that its first lines left null, as they do a baseline.
    """
    return sorted(firsts) if max(firsts, default=0) >= _ROWS_FOR_TYPES else []


def _leaves(value: object, path: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(inner, (*path, key))
    elif isinstance(value, list):
        for inner in value:
            yield from _leaves(inner, (*path, "[]"))
    elif value is not None:
        yield path
