"""`aucmon check`."""

from argparse import Namespace
from typing import TYPE_CHECKING

from monitor.columns.fates import Stream
from monitor.commands.inputs import datasets_of
from monitor.config.file import Config, load_config
from monitor.config.monitors import Monitor
from monitor.errors import UserError, printable
from monitor.times import MINUTE, now_ms

if TYPE_CHECKING:
    from monitor.sources.files.dataset import Dataset

USELESS = 1

_LABEL_RECORDS = 5  # for each record of impressions: labels are to be followed for longer


def check(arguments: Namespace) -> int:
    config = load_config(arguments.config)
    monitors = [config.monitor(arguments.monitor)] if arguments.monitor else config.monitors
    print(printable(f"{arguments.config} is valid: {', '.join(one.name for one in monitors)}"))
    if arguments.offline:
        return 0
    files = datasets_of(arguments)
    sound = [_check(config, monitor, files, arguments) for monitor in monitors]
    return 0 if all(sound) else USELESS


def _check(
    config: Config, monitor: Monitor, files: "dict[Stream, Dataset]", arguments: Namespace
) -> bool:
    # Imported here, so that --offline is instant.
    from monitor.decode.layout import Layout
    from monitor.preflight.diagnosis import diagnose
    from monitor.preflight.samples import sample_file, sample_topics

    if files:
        _require_files(monitor, files)
    elif not config.kafka:
        raise UserError("kafka.bootstrap_servers: required, unless --offline or files are given")
    # Only impressions older than the wait can show the labels that it loses.
    samples, since = {}, now_ms() - 3 * monitor.wait - MINUTE
    for stream, section in monitor.streams.items():
        layout = Layout.of(monitor, stream)
        records = arguments.records * (1 if stream is Stream.IMPRESSIONS else _LABEL_RECORDS)
        if config.kafka and not files:
            samples[stream] = sample_topics(config.kafka, section.topics, layout, records, since)
            since = min(samples[Stream.IMPRESSIONS].first_stamp, now_ms())
        else:
            samples[stream] = sample_file(files[stream], layout, records)
    report = diagnose(monitor, samples)
    print(f"\n{report}", flush=True)
    return not report.problems


def _require_files(monitor: Monitor, files: "dict[Stream, Dataset]") -> None:
    if files.keys() != monitor.streams.keys():
        needed = " and ".join(f"--{stream}" for stream in monitor.streams)
        raise UserError(f"the monitor {monitor.name!r} takes {needed}, and no other files")
    for stream, section in monitor.streams.items():
        if not section.fields.time:
            raise UserError(f"{stream}.fields.time: required to read a file")
