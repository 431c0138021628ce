"""What a sample says of scores, outcomes and segments."""

from collections import Counter

import numpy as np

from monitor.columns.events import MISSING, Events
from monitor.columns.keys import mix
from monitor.config.monitors import Monitor
from monitor.join.repeats import Repeats
from monitor.preflight.report import Report, example, percent
from monitor.times import FAR_AHEAD

_ENOUGH_ROWS = 100
_MANY_TIES, _MANY_REPEATS = 0.05, 0.1
_CLEARLY = 4  # standard errors


def describe_scores(monitor: Monitor, impressions: Events, report: Report) -> None:
    report.heading("Scores")
    sign = -1 if monitor.impressions.score_direction == "lower_is_positive" else 1
    rows = []
    for model, own in sorted(impressions.by_model().items())[: monitor.limits.models]:
        scores, counts = np.unique(sign * own["score"] + 0.0, return_counts=True)
        ties = float((counts * (counts - 1)).sum() / max(1, len(own) * (len(own) - 1)))
        span = f"{scores[0]:.6g} to {scores[-1]:.6g}"
        rows.append([example(model), len(own), span, len(scores), percent(ties)])
        if len(own) >= _ENOUGH_ROWS and ties > _MANY_TIES:
            report.warnings.append(f"model {model!r}: {percent(ties)} of pairs of scores tie")
    report.table(["model", "rows", "range", "distinct", "pairs that tie"], rows)
    scores = impressions["score"]
    if len(scores) >= _ENOUGH_ROWS and scores.min() == scores.max():
        report.problems.append("every score is the same, so AUC is always 0.5")
    elif monitor.score_type != "logit" and not 0 <= scores.min() <= scores.max() <= 1:
        report.say("these are no probabilities of a positive: no calibration, and no log loss")
    _judge_identities(monitor, impressions, report)


def _judge_identities(monitor: Monitor, impressions: Events, report: Report) -> None:
    models = impressions.texts["model"]
    if (count := len(models.counts())) > monitor.limits.models:
        report.warnings.append(f"{count:,} models, and limits.models is {monitor.limits.models}")
    if "id" in impressions:
        repeats, rescored = _shares_repeated(impressions, (monitor.given or monitor).wait)
        if repeats > _MANY_REPEATS:
            # A retry has the same score, and loses nothing by being dropped.
            (report.problems if rescored > _MANY_REPEATS else report.warnings).append(
                f"{percent(repeats)} of impressions repeat an id within `wait`, and would be "
                "dropped; an id may have parts, as in [request_id, item_id]"
            )


def _shares_repeated(impressions: Events, wait: int) -> tuple[float, float]:
    """The share of impressions that are repeats, and the share that repeat with a new score."""
    with_score = mix(impressions["id"], impressions["score"].view(np.uint64))
    repeats, retries = (
        float(Repeats(FAR_AHEAD, wait).find(0, rows).mean())
        for rows in (impressions, impressions.with_numbers(id=with_score))
    )
    return repeats, repeats - retries


def describe_outcomes(rows: Events, report: Report, prefix: str, *, is_last: bool) -> None:
    """A shorter wait with one class only is no problem while the last has both."""
    positive = rows["label"] > 0
    rate = float(positive.mean())
    report.say(f"{prefix}positive rate: {percent(rate)} ({positive.sum():,} of {len(rows):,})")
    if rate in (0, 1):
        findings = report.problems if is_last and len(rows) >= _ENOUGH_ROWS else report.warnings
        findings.append(
            f"{prefix}no row is a {'negative' if rate else 'positive'}, so AUC is undefined"
        )
        return
    # Were the scores noise, the positives' mean place among them would be the middle.
    ordered, scores = np.sort(rows["score"]), rows["score"][positive]
    places = np.searchsorted(ordered, scores) + np.searchsorted(ordered, scores, "right")
    error = np.sqrt((1 - rate) / (12 * len(scores)))
    if is_last and places.mean() / (2 * len(rows)) < 0.5 - _CLEARLY * error:
        report.warnings.append("positives rank below negatives: see `score_direction` and `values`")


def describe_dimensions(monitor: Monitor, impressions: Events, report: Report) -> None:
    rows = []
    for name, column in impressions.segments.items():
        counts = Counter(column.counts())
        missing = counts.pop(MISSING, 0) / len(impressions)
        largest = ", ".join(example(value) for value, _ in counts.most_common(3))
        rows.append([name, len(counts), percent(missing), largest])
        if len(counts) > monitor.limits.segments:
            report.warnings.append(
                f"{name} has {len(counts):,} values; all but {monitor.limits.segments} would "
                "share (other): use `bins`, or raise limits.segments"
            )
    if rows:
        report.heading("Segments")
        report.table(["dimension", "values", "missing", "largest"], rows)
