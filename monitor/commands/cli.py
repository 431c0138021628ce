"""The arguments. A command's module is imported only to run it, so that --help is instant."""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from monitor.commands import (
    cluster_arguments,
    file_arguments,
    gate_arguments,
    report_arguments,
    setup_arguments,
)
from monitor.commands.file_arguments import FILES, KINDS
from monitor.commands.logs import start_logging
from monitor.commands.process import tune_process
from monitor.errors import UserError, printable

BAD_INPUT = 2
INTERRUPTED = 130


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(
        prog="aucmon",
        description="Exact windowed AUC per segment from Kafka, with drift alerts for Prometheus.",
    )
    commands = root.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary)

    run = command("run", "Run the daemon.")
    run.add_argument("--config", type=Path, required=True, metavar="FILE")
    run.add_argument(
        "--reset-state", action="store_true", help="set the saved state aside and start afresh"
    )
    cluster_arguments.declare(run)

    accept = command("accept", "Tell the running daemon that a change in a model is intended.")
    accept.add_argument("--config", type=Path, required=True, metavar="FILE")
    accept.add_argument("--monitor", metavar="NAME", help="required if the config has several")
    accept.add_argument("--model", metavar="NAME", help="default: every model of the monitor")
    accept.add_argument("--timeout", type=float, default=30, metavar="SECONDS")

    link = command("link", "Print the address of the page, with the token that shows rows and ids.")
    link.add_argument("--config", type=Path, required=True, metavar="FILE")
    link.add_argument("--url", help="where people reach the daemon, if not at `listen`")

    gate_arguments.declare(command)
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
    replay.add_argument("--config", type=Path, required=True, metavar="FILE")
    replay.add_argument("--impressions", required=True, help=KINDS, **FILES)
    replay.add_argument("--given", help="for a monitor that has `given`", **FILES)
    replay.add_argument("--labels", **FILES)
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
    file_arguments.declare(replay, with_labels=True)
    cluster_arguments.declare(replay)
    report_arguments.declare(command)
    setup_arguments.declare(command)
    return root


def main(words: Sequence[str] | None = None) -> None:
    arguments = parser().parse_args(words)
    start_logging()
    tune_process()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # What programs read is UTF-8 in any locale. A table spells out what the terminal lacks.
        for_people = getattr(arguments, "format", "table") == "table"
        sys.stdout.reconfigure(encoding=None if for_people else "utf-8", errors="backslashreplace")
    try:
        status = importlib.import_module(f"monitor.commands.{arguments.command}").main(arguments)
        sys.stdout.flush()
    except UserError as error:
        print(f"aucmon: {printable(str(error))}", file=sys.stderr)
        status = BAD_INPUT
    except KeyboardInterrupt:
        status = INTERRUPTED
    except BrokenPipeError:
        # The reader of our output has seen enough. Python would flush it again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 0
    sys.exit(status)
