"""`aucmon evaluate`, `compare` and `explain`: reports on files of scored and labelled rows."""

import logging
import os
import sys
from argparse import Namespace
from collections.abc import Callable, Sequence
from typing import TypeVar

import msgspec

from monitor.commands.inputs import cluster_of, dataset_of, options_of
from monitor.commands.terminal import progress_bar
from monitor.evaluation.compare import Compared, Question, compare_sources
from monitor.evaluation.evaluate import Evaluation, evaluate_source, with_features
from monitor.evaluation.explain import Explained, explain_sources
from monitor.evaluation.options import monitor_of
from monitor.export.report_text import comparison_text, evaluation_text, explanation_text, gate_text
from monitor.export.spreadsheets import comparison_csv, evaluation_csv
from monitor.measures.bars import EXIT_STATUS
from monitor.page.document import check_destination, write_page
from monitor.page.report_pages import (
    comparison_contents,
    evaluation_contents,
    with_page_extras,
    without_page_extras,
)

log = logging.getLogger(__name__)

Report = TypeVar("Report", Evaluation, Compared, Explained)


def evaluate(arguments: Namespace) -> int:
    monitor, source = monitor_of(options_of(arguments)), dataset_of(arguments, arguments.files)
    page = arguments.html
    if page:
        check_destination(page, [*source.paths])
    wanted = with_page_extras(monitor) if page else monitor
    with cluster_of(arguments) as cluster, progress_bar(source.name) as progress:
        if cluster:
            from monitor.cluster.evaluation import evaluate_file

            found = with_features(
                evaluate_file(cluster, source, wanted, progress), source, wanted, {}
            )
        else:
            found = evaluate_source(source, wanted, progress)
    results = [without_page_extras(result, monitor) for result in found]
    _print(results, arguments.format, evaluation_text, evaluation_csv)
    for entry in results[0].left_out:
        log.warning("%s: %s", source.name, entry)
    if arguments.format == "csv":
        for note in dict.fromkeys(note for result in results for note in result.notes):
            log.warning("%s", note)
    if page:
        write_page(page, evaluation_contents(source.name, found))
    return 0


def compare(arguments: Namespace) -> int:
    monitor = monitor_of(options_of(arguments))
    sources = [dataset_of(arguments, files) for files in _sides(arguments)]
    question = Question(
        sources=list(sources),
        monitor=with_page_extras(monitor) if arguments.html else monitor,
        baseline=arguments.baseline,
        candidate=arguments.candidate,
        gate=dict(arguments.gate),
        trust_estimates=arguments.trust_estimates,
        candidate_negative_sample_rate=arguments.candidate_negative_sample_rate,
    )
    if arguments.html:
        check_destination(arguments.html, [path for one in sources for path in one.paths])
    with progress_bar("compare") as progress:
        result = compare_sources(question, progress)
    _print([result], arguments.format, comparison_text, comparison_csv)
    for entry in result.left_out:
        log.warning("%s: %s", entry.source, entry)
    if arguments.format == "csv":
        log.info("%s", gate_text(result.gate))
    if arguments.html:
        write_page(arguments.html, comparison_contents(question, result))
    return EXIT_STATUS[result.gate.verdict]


def _sides(arguments: Namespace) -> list[list[str]]:
    files = arguments.files
    if arguments.candidate_file:
        return [files, arguments.candidate_file]
    return [files[:1], files[1:]] if len(files) == 2 else [files]


def explain(arguments: Namespace) -> int:
    monitor = monitor_of({"features": ["*"]} | options_of(arguments))
    before, after = (dataset_of(arguments, [path]) for path in (arguments.before, arguments.after))
    result = explain_sources(before, after, monitor)
    _print([result], arguments.format, explanation_text, None)
    for entry in result.left_out:
        log.warning("%s: %s", entry.source, entry)
    return 0


def _print(
    results: Sequence[Report],
    form: str,
    as_text: Callable[[Report], str],
    as_csv: Callable[[Sequence[Report]], str] | None,
) -> None:
    """JSON and CSV are UTF-8 whatever the locale. A table escapes what the terminal lacks."""
    if form == "json":
        output = msgspec.json.Encoder().encode_lines([one.json for one in results])
    elif form == "csv" and as_csv:
        output = as_csv(results).encode(errors="backslashreplace")
    else:
        text = "\n\n".join(map(as_text, results)) + "\n"
        output = text.encode(sys.stdout.encoding, "backslashreplace")
    try:
        sys.stdout.buffer.write(output)
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        # Left to the caller, a reader such as `head` would turn a failed gate into status 0.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
