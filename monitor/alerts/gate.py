"""The live release gate: a trial held against the bars, with the reason in words."""

import math
from collections.abc import Mapping

import numpy as np
from msgspec import Struct, structs, to_builtins

from monitor.alerts.trial import Reading, Trial
from monitor.config.gate import MARGINS
from monitor.config.monitors import Monitor
from monitor.measures.bars import FAIL, PASS, SKIPPED, UNDECIDED, requirements, worst_of
from monitor.measures.catalog import title
from monitor.measures.measured import Document
from monitor.times import DAY, HOUR, MINUTE, format_duration, format_time
from monitor.windows.versions import Release

_COARSE = 3  # times AUC's error: with its wider margin, such a measure would double the wait
_GROWTH: list[float] = np.geomspace(1.05, 1000, 72).tolist()  # of the evidence, to look ahead


class Check(Struct, frozen=True):
    """`required` is a share of `baseline`. `interval` is of `difference`, and always valid."""

    measure: str
    required: float | None
    verdict: str
    baseline: float | None = None
    candidate: float | None = None
    difference: float | None = None
    interval: tuple[float, float] | None = None


class Baseline(Struct, frozen=True):
    """`before` is the share of the evidence for which it no longer served, so its past stood in."""

    model: str
    version: str | None
    before: float


class Gate(Struct, frozen=True):
    """`seconds_left` is a rough forecast of the further traffic that a decision takes."""

    model: str
    version: str | None
    verdict: str
    reason: str
    baseline: Baseline | None = None
    since: str | None = None
    until: str | None = None
    impressions: int = 0
    positives: int = 0
    seconds_left: float | None = None
    checks: list[Check] = []

    def json(self, monitor: Monitor) -> Document:
        return {"monitor": monitor.name, "wait": monitor.wait_name, **to_builtins(self)}

    def withheld(self, why: str) -> "Gate":
        """For a monitor that cannot see. What has failed stays failed."""
        if self.verdict == FAIL:
            return self
        return structs.replace(self, verdict=UNDECIDED, reason=why, seconds_left=None)


def checks_of(trial: Trial, monitor: Monitor, changes: Mapping[str, float | None]) -> list[Check]:
    """`changes` replace the config's bars. A default bar on GAUC or NDCG holds up no release
    where that measure is undefined or far noisier than AUC, but it can still fail one.
    """
    given, readings, checks = {**monitor.gate.changes, **changes}, trial.readings(monitor), []
    auc_error = readings["auc"].error if "auc" in readings else math.inf
    for key, required in requirements(MARGINS, given, monitor).items():
        reading = readings.get(key)
        check = Check(key, required, SKIPPED if required is None else UNDECIDED)
        if reading and required is not None:
            low, high = reading.interval(monitor.horizons)
            verdict = _verdict(reading, required, key in trial.worse, monitor)
            figures = reading.baseline, reading.candidate, reading.difference
            check = Check(
                key, required, verdict, *figures, (low, high) if low > -math.inf else None
            )
        is_coarse = (reading.error if reading else math.inf) > _COARSE * auc_error + 1e-6
        if check.verdict == UNDECIDED and key not in given and is_coarse:
            check = structs.replace(check, verdict=SKIPPED)
        checks.append(check)
    return checks


def verdict_of(trial: Trial, monitor: Monitor) -> str:
    return worst_of(check.verdict for check in checks_of(trial, monitor, {}))


def _verdict(reading: Reading, required: float, was_worse: bool, monitor: Monitor) -> str:
    """It passes if it is surely above its bar. It fails if it is measured below the bar, and is
    surely below the bar or the baseline.
    """
    bar, horizons = required * reading.baseline, monitor.horizons
    low, high = reading.interval(horizons)
    if low >= bar - 1e-9:
        return PASS
    is_worse = was_worse or reading.is_surely_worse(horizons)
    return FAIL if high < bar or (reading.difference < bar and is_worse) else UNDECIDED


def judge(
    release: Release, trial: Trial, monitor: Monitor, changes: Mapping[str, float | None]
) -> Gate:
    checks = checks_of(trial, monitor, changes)
    verdict, against = worst_of(check.verdict for check in checks), trial.against
    left = _time_left(trial, checks, monitor) if verdict == UNDECIDED else None
    if not against:
        reason = "No earlier version has been measured, so there is nothing to compare it with."
    elif trial.apart and verdict == UNDECIDED:
        reason = f"It serves other segments than {against}, so the two cannot be compared."
    else:
        reason = _reason(trial, checks, verdict, left)
    return Gate(
        *release,
        verdict,
        reason,
        against and Baseline(*against, trial.before),
        format_time(trial.since),
        format_time(trial.until),
        trial.impressions,
        trial.positives,
        left and left / 1000,
        checks,
    )


def _time_left(trial: Trial, checks: list[Check], monitor: Monitor) -> int | None:
    """If evidence comes as fast as so far. A difference that may be chance is taken to be 0."""
    readings = trial.readings(monitor)
    open_checks = [one for one in checks if one.verdict == UNDECIDED]
    if trial.apart or not open_checks or not all(check.interval for check in open_checks):
        return None
    for growth in _GROWTH:
        verdicts = []
        for check in open_checks:
            now = readings[check.measure]
            lasting = now.difference if abs(now.difference) > 2 * now.error else 0.0
            kept = min(1, now.past_error / now.error) ** 2  # a past baseline gains no more rows
            error = now.error * math.sqrt(kept + (1 - kept) / growth)
            mix = now.mix if abs(now.mix) > now.error else 0.0
            later = now._replace(
                difference=lasting, mix=mix, error=error, newest=now.newest / growth
            )
            verdicts.append(_verdict(later, check.required or 0, False, monitor))
        if worst_of(verdicts) != UNDECIDED:
            steps = (growth - 1) * (trial.until - trial.since) / monitor.step
            return math.ceil(steps) * monitor.step
    return None


def _reason(trial: Trial, checks: list[Check], verdict: str, left: int | None) -> str:
    check = next((one for one in checks if one.verdict == verdict), checks[0])
    name = title(check.measure)
    if not check.interval or not check.baseline or check.required is None:
        if check.measure == "gauc" and trial.splits_users:
            return (
                "GAUC cannot be compared, as the two sides see unequal parts of each user's rows."
            )
        rows = f"{trial.impressions:,} rows with {trial.positives:,} positives"
        return f"There is too little to judge {name} by: {rows}, beside {trial.against}."
    figures = check.difference or 0, *check.interval
    change, low, high = (f"{one / check.baseline:+.1%}" for one in figures)
    outcome = {PASS: "meets", FAIL: "misses", UNDECIDED: "may or may not meet"}[verdict]
    words = [
        f"{name} is {check.candidate:.3f} against {check.baseline:.3f} for {trial.against}.",
        f"The change of {change} ({low} to {high})",
        f"{outcome} the bar of {100 * check.required:+g}%.",
    ]
    if trial.before > 0.5:
        words.append("The two served at different times.")
    skipped = [title(one.measure) for one in checks if one.verdict == SKIPPED and one.required]
    if skipped and verdict == PASS:
        words.append(f"{' and '.join(skipped)} could not be judged on this traffic.")
    if verdict == UNDECIDED:
        more = f"A decision should take about {_roughly(left)} more of its traffic." if left else ""
        words.append(more or "No decision is in sight at this traffic.")
    return " ".join(words)


def _roughly(duration: int) -> str:
    unit = next((unit for unit in (DAY, HOUR, MINUTE) if duration >= 2 * unit), 1000)
    return format_duration(round(duration / unit) * unit)
