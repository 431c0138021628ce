"""A draft of a monitor, in which every guess says so."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress
from operator import not_
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import yaml

from monitor.decode import values
from monitor.errors import UserError, printable
from monitor.preflight import guess_roles, guess_shapes
from monitor.preflight.documents import Document, spelled, walk
from monitor.preflight.report import duration
from monitor.times import DAY, HOUR, parse_duration

Tree = dict[str, Any]
FILL_IN = "FILL IN"
_POSITIVE = re.compile(rf"{guess_roles.EVENTS}|^(bad|yes|y$|true|pos)", re.I)
_NEGATED = re.compile(r"^(no[nt]?[\W_]|un|non)", re.I)
_TRUTHS = ({"0", "1"}, {"0.0", "1.0"}, {"true", "false"}, {"yes", "no"}, {"y", "n"})
_CLICK = re.compile(r"click|tap", re.I)
_WAITS = (
    *("1m", "5m", "10m", "30m", "1h", "2h", "3h", "6h", "12h"),
    *(f"{days}d" for days in (1, 2, 3, 5, 7, 10, 14, 21, 30, 45, 60, 90, 180, 365, 730)),
)
_MOST_OUTCOMES, _MOST_RUNNERS_UP = 10, 3
_MOST_OF_A_LOGIT = 50
_MOSTLY_DISTINCT = 0.75  # of the rows: fewer are not explained by retries
_BY_NAME, _UNLESS_A_VERSION = "by its name", "; if it changes at each retraining, it is `version`"


class Guess(NamedTuple):
    value: Any
    why: str


class Blank(NamedTuple):
    """What the sample cannot tell. It is written as null, which the config refuses."""

    what: str


def as_yaml(tree: Tree, indent: str = "") -> Iterator[str]:
    """Lines. PyYAML writes no comments."""
    for key, value in tree.items():
        if isinstance(value, dict):
            yield f"{indent}{_inline(key)}:"
            yield from as_yaml(value, f"{indent}  ")
        elif isinstance(value, Guess):
            yield f"{indent}{key}: {_inline(value.value)}  # guess: {value.why}"
        elif isinstance(value, Blank):
            yield f"{indent}{_inline(key)}:  # {FILL_IN}: {printable(value.what)}"
        else:
            yield f"{indent}{_inline(key)}: {_inline(value)}"


def _inline(value: object) -> str:
    text = yaml.safe_dump([value], default_flow_style=True, width=10**9, sort_keys=False).strip()
    return json.dumps(value) if "\n" in text else text[1:-1]


def draft_monitor(shown: Sequence[Document], labelled: Sequence[Document] | None) -> Tree:
    """The draft lacks topic names. Pass the same list twice if both streams share a source."""
    impressions, table, others = _draft_impressions(shown)
    monitor, fields = {"impressions": impressions}, impressions["fields"]
    wait = 0
    if labelled is not None:
        labels = others if labelled is shown else guess_shapes.as_table(labelled, [])
        monitor["labels"] = _draft_labels(table, labels, impressions, shared=labelled is shown)
        if isinstance(guess := monitor["labels"]["wait"], Guess):
            wait = parse_duration(guess.value)
    elif not _add_outcome(impressions, "label", table):
        found = _listing("two values are in", _binary(table.drop(_columns(fields))))
        fields["label"] = Blank(f"the outcome, unless it is in a stream of its own{found}")

    sparse = "time" in fields and _rows_an_hour(table, fields["time"].value) < 1000
    window = "30d" if wait > DAY else "1d" if sparse else "1h"
    rest = {"windows": Guess([window], "a window should hold some hundreds of positives")}
    if segments := guess_roles.find_segments(table, _columns(fields)):
        rest["segments"] = Guess(segments, "they have few values")
    taken = [*_columns(fields), *segments, *getattr(impressions.get("where"), "value", ())]
    if features := guess_roles.find_features(table, taken):
        rest["features"] = Guess(features, "the other fields; a sample of their values is kept")
    return monitor | rest


def _draft_impressions(shown: Sequence[Document]) -> tuple[Tree, pl.DataFrame, pl.DataFrame]:
    """Returns the section, the rows that have a score, and the records that have none."""
    if not (scores := guess_shapes.find_scores(shown)):
        table = guess_shapes.as_table(shown, [])
        fields: Tree = {"score": Blank("the model's score; no field looks like one")}
        return {"fields": fields | _time_field(table)}, table, table
    score, *runners_up = scores[: 1 + _MOST_RUNNERS_UP]
    scored = [any(steps == score for steps, _ in walk(document)) for document in shown]
    picked = list(compress(shown, scored))
    lists = guess_shapes.find_lists(picked, score)
    table = guess_shapes.as_table(picked, lists)
    others = guess_shapes.as_table(list(compress(shown, map(not_, scored))), [])

    impressions: Tree = {}
    if where := guess_shapes.telling_apart(table, others):
        impressions["where"] = Guess(where, "only these events have a score")
    if lists:
        exploded = _one_or_all([spelled(steps, []) for steps in lists])
        impressions["explode"] = Guess(exploded, "a record has several scores")
    rivals = printable(", ".join(spelled(steps, lists) for steps in runners_up))
    why = f"it looks like one; or else {rivals}" if rivals else "it looks like one"
    fields = impressions["fields"] = {"score": Guess(spelled(score, lists), why)}
    fields |= _time_field(table)
    for role in "user", "request", "model", "version":
        if names := guess_roles.named(table, role):
            fields[role] = Guess(names[0], _BY_NAME + _UNLESS_A_VERSION * (role == "model"))
    if np.nanmax(values.numbers(table[fields["score"].value])) > _MOST_OF_A_LOGIT:
        why = "a credit score is `lower_is_positive`, if a default is the positive"
        impressions["score_direction"] = Guess("higher_is_positive", why)
    return impressions, table, others


def _draft_labels(
    shown: pl.DataFrame, table: pl.DataFrame, impressions: Tree, *, shared: bool
) -> Tree:
    """Adds the id to the impressions' `fields`."""
    if table.is_empty():
        raise UserError("no record looks like a label")
    fields, time = impressions["fields"], _time_field(table)
    lists = _columns({key: of for key, of in impressions.items() if key == "explode"})
    others = {role: of for role, of in fields.items() if role not in ("user", "request")}
    parts = guess_roles.find_ids(shown, table, _columns(time) + _columns(others), lists)
    if parts and "model" not in fields and (version := fields.get("version")):
        ids = [name for name, _ in parts]
        if shown.select(*ids, version.value).n_unique() > shown.select(ids).n_unique():
            why = "several score one impression, which versions of one model cannot"
            fields["model"] = Guess(fields.pop("version").value, why)
    found = guess_roles.matched(shown, table, parts) if parts else table
    ours, theirs = _id_guesses(shown, table, parts, fields.get("model"))
    fields["id"] = ours
    if len(parts) > 1 and isinstance(ours, Guess) and "request" not in fields:
        first = min(ours.value, key=lambda name: shown[name].rle().len())
        fields["request"] = Guess(first, "the part of the id that neighbours share")

    where = _where_of_labels(table, found, shared=shared)
    labels: Tree = {"where": Guess(where, "which events are labels?")} if where else {}
    labels["fields"] = {"id": theirs} | time
    if _add_outcome(labels, "value", found.drop(where)):
        labels["missing"] = Guess("ignore", "or `negative`, if no label means nothing happened")
    elif flags := _listing("two values are in", _binary(found.drop(where))):
        labels["fields"]["value"] = Blank(f"the outcome, unless every label is a positive{flags}")
    delays = None
    if isinstance(ours, Guess) and parts and time and "time" in fields:
        delays = guess_roles.delays(shown, found, parts, fields["time"].value, time["time"].value)
    return labels | {"wait": _wait(delays)}


def _id_guesses(
    shown: pl.DataFrame, labels: pl.DataFrame, parts: guess_roles.IdParts, model: Guess | None
) -> list[Guess | Blank]:
    """An id may come again under another `model`."""
    if not parts:
        what = "an impression's id; no label in the sample shares a value with one"
        return [
            Blank(what + _listing("by name", guess_roles.named(of, "id"))) for of in (shown, labels)
        ]
    ours, theirs = map(list, zip(*parts, strict=True))
    models = [model.value] if model else []
    if shown.select(*ours, *models).n_unique() < _MOSTLY_DISTINCT * shown.height:
        what = "the fields that tell impressions apart; both streams have {}, which repeats"
        return [Blank(what.format(" and ".join(side))) for side in (ours, theirs)]
    return [Guess(_one_or_all(side), "both streams have these values") for side in (ours, theirs)]


def _where_of_labels(table: pl.DataFrame, found: pl.DataFrame, *, shared: bool) -> Tree:
    """The kinds of event that have an impression; of those the clicks, if there are any."""
    kinds = guess_shapes.kinds_of(found)
    where = {name: list(filter(_CLICK.search, among)) or among for name, among in kinds.items()}
    return {name: of for name, of in where.items() if shared or table[name].n_unique() > len(of)}


def _time_field(table: pl.DataFrame) -> Tree:
    name = guess_roles.find_time(table)
    return {"time": Guess(name, "it holds recent times")} if name else {}


def _add_outcome(stream: Tree, key: str, table: pl.DataFrame) -> bool:
    """Picks the outcome by its name, or as the only two-valued field. Returns whether it did."""
    table = table.drop(_columns(stream["fields"]), strict=False)
    binary, named = _binary(table), guess_roles.named(table, "label")
    flags = [name for name in named if name in binary]
    # A label's own fields describe it, as `is_mobile` does, more often than they judge it.
    unnamed = binary if len(binary) == 1 and key == "label" else []
    for name in [*flags, *named, *guess_roles.named(table, "status"), *unnamed]:
        outcomes = table[name].drop_nulls().unique().sort()
        if 1 < len(outcomes) <= _MOST_OUTCOMES and not outcomes.str.contains(r"\$\{").any():
            rivals = _listing("or else", [other for other in flags if other != name])
            stream["fields"][key] = Guess(name, printable(f"it looks like an outcome{rivals}"))
            if np.isnan(values.labels(outcomes)).any():
                stream["values"] = _meanings(outcomes.to_list())
            return True
    return False


def _binary(table: pl.DataFrame) -> list[str]:
    return [of.name for of in table if set(of.drop_nulls().str.to_lowercase()) in _TRUTHS]


def _meanings(outcomes: list[str]) -> Guess | Tree:
    what = "1 for what a high score predicts"
    found = {of: int(bool(_POSITIVE.search(of) and not _NEGATED.search(of))) for of in outcomes}
    if len(set(found.values())) > 1:
        return Guess(found, what)
    return dict.fromkeys(outcomes, Blank(f"{what}, else 0"))


def _listing(words: str, names: list[str]) -> str:
    return f"; {words} {', '.join(names[:_MOST_OUTCOMES])}" if names else ""


def _wait(delays: pl.Series | None) -> Guess | Blank:
    if delays is None or delays.is_empty():
        return Blank("how long a label may take, such as 10m; the sample shows no delays")
    most = float(np.quantile(delays.to_numpy(), 0.99))
    wait = next((one for one in _WAITS if parse_duration(one) >= 1.5 * most), _WAITS[-1])
    return Guess(wait, f"99% of the sample's labels came within {duration(most)}")


def _rows_an_hour(table: pl.DataFrame, time: str) -> float:
    times = values.times(table[time]).drop_nulls().to_numpy()
    return float(len(times) * HOUR / max(1, np.ptp(times)))


def _columns(fields: Mapping[str, Guess | Blank]) -> list[str]:
    guesses = (one.value for one in fields.values() if isinstance(one, Guess))
    listed = (value if isinstance(value, list) else [value] for value in guesses)
    return [name for names in listed for name in names]


def _one_or_all(names: list[str]) -> str | list[str]:
    return names[0] if len(names) == 1 else names
