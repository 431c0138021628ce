"""Metrics about versions and the release gate."""

from collections.abc import Iterator, Sequence

from prometheus_client.core import Metric

from monitor.alerts.gate import Gate
from monitor.engine.snapshot import MonitorSnapshot
from monitor.export.families import Family
from monitor.measures.bars import FAIL, PASS, UNDECIDED

_RELEASE = ("monitor", "model", "version")
_GATE = (*_RELEASE, "wait")
_VALUES = {PASS: 1, UNDECIDED: 0, FAIL: -1}

LAUNCHED = Family(
    "version_start_timestamp_seconds", "The first impression of each version that serves.", _RELEASE
)
VERDICT = Family("gate_verdict", "The release gate: 1 pass, 0 undecided, -1 fail.", _GATE)
LEFT = Family("gate_remaining_seconds", "Roughly how much more traffic a decision takes.", _GATE)


def release_metrics(
    monitors: Sequence[MonitorSnapshot], gates: Sequence[tuple[MonitorSnapshot, Gate]]
) -> Iterator[Metric]:
    """A gate depends on the clock, so these are made for each scrape."""
    launches = {
        (one.monitor.name, model, version or ""): versions.known[release].served.first / 1000
        for one in monitors
        for versions in [one.releases.versions]
        for release in versions.serving
        for model, version in [release]
    }
    yield from LAUNCHED.of(launches.items())
    labelled = [
        ((one.monitor.name, of.model, of.version or "", one.monitor.horizon), of)
        for one, of in gates
    ]
    yield from VERDICT.of((labels, _VALUES[gate.verdict]) for labels, gate in labelled)
    yield from LEFT.of((labels, gate.seconds_left) for labels, gate in labelled)
