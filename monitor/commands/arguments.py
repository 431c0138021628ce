"""The arguments of every command. It imports nothing slow, so that --help is instant."""

import re
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from monitor.columns.roles import ROLES
from monitor.times import parse_duration

_Command = Callable[[str, str], ArgumentParser]  # adds one, given its name and its summary
_WITH_A_CONFIG = "run", "accept", "link", "replay", "check"
_MOST_RECORDS = 10_000_000
_EXIT_STATUSES = "Exit status: 0 pass, 1 fail, 2 bad input, 3 undecided."
EXTRAS = (
    "standard_errors",
    "within_segments",
    "users",
    "lists",
    "ece",
    "pairwise_losses",
    "curves",
)

MEASURE_PREFIX = "measures."
_FILES: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "FILE"}
_KINDS = "files, patterns or folders of CSV, JSON, Parquet or Excel; - for standard input"


def parser() -> ArgumentParser:
    root = ArgumentParser(
        prog="aucmon",
        description="Exact windowed AUC per segment from Kafka, with drift alerts for Prometheus.",
    )
    commands = root.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary)
        if name in _WITH_A_CONFIG:
            added.add_argument("--config", type=Path, required=True, metavar="FILE")
        return added

    run = command("run", "Run the daemon.")
    run.add_argument(
        "--reset-state", action="store_true", help="set the saved state aside and start afresh"
    )
    _declare_cluster(run)

    accept = command("accept", "Tell the running daemon that a change in a model is intended.")
    accept.add_argument("--monitor", metavar="NAME", help="required if the config has several")
    accept.add_argument("--model", metavar="NAME", help="default: every model of the monitor")
    accept.add_argument("--timeout", type=float, default=30, metavar="SECONDS")

    link = command("link", "Print the address of the page, with the token that shows rows and ids.")
    link.add_argument("--url", help="where people reach the daemon, if not at `listen`")

    _declare_live_gate(command)
    command("compile", "Compile the loops once after installing, so that no first start waits.")

    demo = command("demo", "Run the daemon on an embedded broker, with simulated traffic.")
    demo.add_argument("--listen", default="127.0.0.1:8642", metavar="HOST:PORT")
    demo.add_argument(
        "--speed", type=float, default=600, metavar="N", help="times faster than real time"
    )
    demo.add_argument(
        "--produce-to",
        metavar="HOST:PORT",
        help="only send the traffic, to the topics 'impressions' and 'clicks' of this broker",
    )

    replay = command("replay", "Compute the daemon's windows and alerts from files.")
    replay.add_argument("--impressions", required=True, help=_KINDS, **_FILES)
    replay.add_argument("--given", help="for a monitor that has `given`", **_FILES)
    replay.add_argument("--labels", **_FILES)
    replay.add_argument("--monitor", metavar="NAME", help="default: every monitor in the config")
    replay.add_argument("--format", choices=["table", "json", "openmetrics"], default="table")
    for label, default in ("job", "aucmon"), ("instance", "replay"):
        replay.add_argument(
            f"--{label}", default=default, help=f"this label's value in OpenMetrics ({default})"
        )
    replay.add_argument("--html", type=Path, metavar="FILE", help="also write the page as one file")
    for table, row in ("results", "window and segment"), ("episodes", "alert episode"):
        summary = f"write a row for each {row}: .parquet, .csv, or else JSON Lines"
        replay.add_argument(f"--{table}", type=Path, metavar="FILE", help=summary)
    replay.add_argument(
        "--save-state", type=Path, metavar="DIR", help="write state for the daemon to go on from"
    )
    _declare_files(replay, with_labels=True)
    _declare_cluster(replay)
    _declare_reports(command)
    _declare_setup(command)
    return root


def _declare_setup(command: _Command) -> None:
    check = command("check", "Validate a config, sample its topics, and say what would be read.")
    check.add_argument("--monitor", metavar="NAME", help="default: every monitor in the config")
    source = check.add_mutually_exclusive_group()
    source.add_argument("--offline", action="store_true", help="validate the file alone")
    source.add_argument("--impressions", help="instead of the topic", **_FILES)
    check.add_argument("--given", help="instead of the topic", **_FILES)
    check.add_argument("--labels", help="instead of the topic", **_FILES)
    _declare_files(check, with_labels=True)
    check.add_argument(
        "--records", type=_count, default=200_000, metavar="N", help="to sample (default: 200000)"
    )

    init = command("init", "Print a draft of a config, from sampled topics or files.")
    init.add_argument("--bootstrap-servers", metavar="HOST:PORT", help="without it, read files")
    named: dict[str, Any] = _FILES | {"metavar": "TOPIC_OR_FILE"}
    init.add_argument("--impressions", required=True, **named)
    init.add_argument("--labels", help="leave it out for joined rows", **named)
    _declare_files(init, with_labels=True)
    init.add_argument("--format", choices=["json", "avro", "protobuf"], default="json")
    sections = {"--schema": "schema", "--kafka-option": "kafka.options", "--oauth": "kafka.oauth"}
    for flag, section in sections.items():
        init.add_argument(
            flag,
            type=_setting,
            action="append",
            default=[],
            metavar="KEY=VALUE",
            help=f"a key of the config's `{section}`; may be repeated",
        )


def _count(text: str) -> int:
    if not (text.isdecimal() and 0 < int(text) <= _MOST_RECORDS):
        raise ArgumentTypeError(f"should be between 1 and {_MOST_RECORDS}")
    return int(text)


def _setting(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key and equals):
        raise ArgumentTypeError("should be KEY=VALUE")
    return key, value


def _declare_live_gate(command: _Command) -> None:
    gate = command("gate", "Ask the running daemon whether a challenger or version may go out.")
    gate.epilog = f"{_EXIT_STATUSES} For web.auth, set AUCMON_TOKEN, or AUCMON_USERNAME and "
    gate.epilog += "AUCMON_PASSWORD."
    option = gate.add_argument
    option("--url", default="http://127.0.0.1:8642", help="the daemon's (%(default)s)")
    option("--monitor", metavar="NAME", help="required if several have the candidate")
    option("--model", metavar="NAME", help="a challenger, or the model that --version is of")
    option("--version", metavar="NAME")
    option("--wait", type=_duration, default=0, metavar="DURATION", help="for a decision, as in 2h")
    _declare_bars(option, "the config's, or auc=-1%% gauc=-2%% ndcg=-2%%")
    option("--format", choices=["table", "json"], default="table")
    option("--ca-file", type=Path, metavar="FILE", help="that signed the daemon's certificate")
    option("--cert-file", type=Path, metavar="FILE", help="a client certificate, with its key")


def _declare_bars(option: Callable[..., object], defaults: str) -> None:
    option(
        "--gate",
        type=_requirement,
        action="append",
        default=[],
        metavar="MEASURE=CHANGE",
        help=f"the least relative change, or off; may be repeated ({defaults})",
    )


def _requirement(text: str) -> tuple[str, float | None]:
    from monitor.config.gate import parse_bar

    key, _, change = text.lower().partition("=")
    try:
        return key, parse_bar(change)
    except ValueError:
        raise ArgumentTypeError(
            f"{text!r} should be like auc=0.1%, ndcg=-0.5% or gauc=off"
        ) from None


def _duration(text: str) -> int:
    try:
        return parse_duration(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None


def _declare_reports(command: _Command) -> None:
    evaluate = command("evaluate", "Measure each model in a file of scored and labelled rows.")
    evaluate.add_argument("files", help=_KINDS, **_FILES)
    _declare_shared(evaluate)
    _declare_features(evaluate, "lists the weakest slices")
    _declare_extras(evaluate)
    _declare_cluster(evaluate)

    compare = command("compare", "Test a candidate against a baseline, as a release gate.")
    compare.epilog = _EXIT_STATUSES
    compare.add_argument(
        "files", help="both sides; if two, the baseline and the candidate", **_FILES
    )
    compare.add_argument("--candidate-file", help="with it, FILE is the baseline", **_FILES)
    _declare_gate(compare)
    _declare_shared(compare)

    explain = command(
        "explain", "Name the features and slices behind a change between two periods."
    )
    for period in "before", "after":
        explain.add_argument(period, help="a file, pattern or folder of scored and labelled rows")
    explain.add_argument("--format", choices=["table", "json"], default="table")
    _declare_features(explain, "by default, every other column")
    _declare_columns(explain, ("score", "label", "user", "request", "weight"))


def _declare_features(parser: ArgumentParser, remark: str) -> None:
    meaning = f"a column, or a pattern with *; may be repeated; {remark}"
    parser.add_argument(
        "--feature",
        dest="features",
        action="append",
        default=SUPPRESS,
        metavar="COLUMN",
        help=meaning,
    )


def _declare_columns(parser: ArgumentParser, roles: Iterable[str]) -> None:
    _declare_files(parser)
    columns = parser.add_argument_group("columns", argument_default=SUPPRESS).add_argument
    for role in roles:
        action = "append" if role == "id" else "store"  # an id may have several parts
        columns(f"--{role.replace('_', '-')}", action=action, metavar="COLUMN", help=ROLES[role])
    columns("--segment", dest="segments", action="append", metavar="COLUMN", help="may be repeated")
    columns("--score-type", choices=["probability", "logit"])
    columns("--score-direction", choices=["higher_is_positive", "lower_is_positive"])
    columns("--explode", action="append", metavar="LIST", help="gives a row for each element")
    columns(
        "--where",
        type=_condition,
        action="append",
        metavar="COLUMN=VALUE",
        help="picks rows; repeat it for further columns, or for a column's other values",
    )


def _declare_shared(parser: ArgumentParser) -> None:
    parser.add_argument("--format", choices=["table", "json", "csv"], default="table")
    parser.add_argument("--html", type=Path, metavar="FILE", help="also write the page as one file")
    most = "a dimension; the rest share (other) (250)"
    parser.add_argument("--max-segments", type=int, default=SUPPRESS, metavar="N", help=most)
    _declare_columns(parser, ROLES)

    setting = _settings(parser, "measures")
    setting("--ndcg-k", "NDCG's cutoff (10)", type=int, metavar="K")
    setting("--gain", "the label, or 2^label - 1 (linear)", choices=["linear", "exponential"])
    setting("--gauc-min-positives", "that a user needs to count (1)", type=int, metavar="N")
    setting("--gauc-min-negatives", "likewise (1)", type=int, metavar="N")
    setting("--negative-sample-rate", "share of negatives kept (1)", type=float, metavar="RATE")


def _declare_extras(parser: ArgumentParser) -> None:
    setting = _settings(parser, "extras")
    many = {"action": "append"}
    setting(
        "--extra",
        f"{', '.join(EXTRAS)} or all; may be repeated",
        "extras",
        choices=[*EXTRAS, "all"],
        metavar="NAME",
        **many,
    )
    setting("--ndcg-at", "a further cutoff; may be repeated", type=int, metavar="K", **many)
    setting(
        "--threshold",
        "for precision and recall; may be repeated",
        "thresholds",
        type=float,
        metavar="SCORE",
        **many,
    )
    setting("--worst-pairs", "list the most misordered pairs", type=int, metavar="N")
    setting("--calibration-bins", "for ece and curves (10)", type=int, metavar="N")
    setting("--calibration-binning", "likewise (quantile)", choices=["quantile", "uniform"])
    setting("--margin", "of the pairwise hinge loss (1)", type=float, metavar="X")
    setting("--temperature", "of the pairwise logistic loss (1)", type=float, metavar="X")
    setting("--negatives-per-positive", "drawn for these losses (10)", type=int, metavar="N")
    setting("--seed", "of those draws (0)", type=int, metavar="N")


def _declare_gate(parser: ArgumentParser) -> None:
    option = parser.add_argument_group("sides and gate").add_argument
    for side in "baseline", "candidate":
        option(
            f"--{side}", metavar="NAME", help=f"the {side}'s score column, or with --model its name"
        )
    _declare_bars(option, "auc=0.05%% gauc=0.2%% ndcg=0%%")
    option("--trust-estimates", action="store_true", help="decide on the measured changes alone")
    option(
        "--candidate-negative-sample-rate",
        type=float,
        metavar="RATE",
        help="where it differs from the baseline's",
    )


def _settings(parser: ArgumentParser, title: str) -> Callable[..., None]:
    """Declares options that set the key of the same name in `measures`."""
    group = parser.add_argument_group(title, argument_default=SUPPRESS)

    def setting(flag: str, meaning: str, key: str | None = None, **options: Any) -> None:
        key = key or flag.removeprefix("--").replace("-", "_")
        group.add_argument(flag, dest=MEASURE_PREFIX + key, help=meaning, **options)

    return setting


def _condition(text: str) -> tuple[str, str]:
    """A path may hold an equals sign in brackets, and a value anywhere."""
    if not (found := re.fullmatch(r"((?:\[[^\]]*\]|[^=\[])+)=(.*)", text, re.DOTALL)):
        raise ArgumentTypeError(f"{text!r} should be like country=BR")
    return found[1], found[2]


def _declare_files(parser: ArgumentParser, *, with_labels: bool = False) -> None:
    add = parser.add_argument_group("files").add_argument
    add("--encoding", metavar="NAME", help="of text, such as cp1252 or gbk (utf-8)")
    add("--columns", type=_names, default=(), metavar="A,B,C", help="of a file with no header")
    if with_labels:
        add(
            "--label-columns",
            type=_names,
            default=(),
            metavar="A,B,C",
            help="likewise, of labels and given events",
        )
    add(
        "--positive",
        action="append",
        default=[],
        metavar="VALUE",
        help="a label that is positive, which makes all others negative; may be repeated",
    )


def _names(text: str) -> list[str]:
    names = [name.strip() for name in text.split(",")]
    if not any(names):
        raise ValueError(text)
    return names


def _declare_cluster(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("several machines, with the extra `ray`").add_argument
    add("--cluster", metavar="ADDRESS", help="a Ray head's HOST:PORT, auto, or local to start one")
    add("--shards", type=int, metavar="N", help="how many workers share the rows")
