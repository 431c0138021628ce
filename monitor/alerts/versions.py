"""When each version served, and its own measures. Impressions say the first before any label."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from monitor.alerts.kinds import Finding, Kind
from monitor.alerts.observation import CALIBRATION, KEYS, REPEATS, observe
from monitor.alerts.sums import TOTAL, WEIGHT
from monitor.measures.measured import Document, Measured
from monitor.times import format_time
from monitor.windows.rows import ALL_TRAFFIC
from monitor.windows.versions import Release, Served

MOST_VERSIONS = 512  # three weeks of hourly ones
_NOT_OF_A_VERSION = Kind.LABELS_MISSING, Kind.MIX_SHIFT, Kind.TRAFFIC_SHIFT, Kind.CHALLENGER_WORSE


@dataclass(frozen=True)
class Version:
    """`replaced` is the version that its model served most before it. `sums[key]` are the weight
    and the weighted total of a measure, over its labelled panes.
    """

    served: Served
    replaced: str | None
    sums: dict[str, tuple[float, float]] = field(default_factory=dict)

    def plus(self, pane: Measured) -> "Version":
        new = observe(pane, by_segment=False).sums.values[[WEIGHT, TOTAL], :, ALL_TRAFFIC]
        new[:, CALIBRATION] = new[::-1, CALIBRATION].copy()  # to predicted over observed
        sums = {
            key: (weight + self.sums.get(key, (0, 0))[0], total + self.sums.get(key, (0, 0))[1])
            for key, (weight, total) in zip(KEYS, new.T.tolist(), strict=True)
            if key != KEYS[REPEATS]
        }
        return replace(self, sums=sums)

    @property
    def measures(self) -> Document:
        rows, positives = self.sums.get("positive_rate", (0, 0))
        sums = {key: self.sums.get(key, (0, 0)) for key in KEYS if key != KEYS[REPEATS]}
        means = {key: total / weight if weight else None for key, (weight, total) in sums.items()}
        return {"impressions": round(rows), "positives": round(positives), **means}


@dataclass(frozen=True)
class Versions:
    """It never changes. `serving` have rows in the newest pane that has any, the largest first."""

    known: dict[Release, Version] = field(default_factory=dict)
    serving: list[Release] = field(default_factory=list)

    def with_impressions(self, pane: Mapping[Release, Served]) -> "Versions":
        known = dict(self.known)
        for release, served in sorted(pane.items(), key=lambda one: one[1].first):
            if old := known.get(release):
                known[release] = replace(old, served=old.served.plus(served))
                continue
            ended = [one for one in pane if pane[one].last < served.first][-1:]
            earlier = (one for one in (*ended, *self.serving) if one.model == release.model)
            known[release] = Version(served, next((one.version for one in earlier), None))
        newest = sorted(known, key=lambda one: known[one].served.last)[-MOST_VERSIONS:]
        return Versions({one: known[one] for one in newest}, list(pane) or self.serving)

    @np.errstate(all="ignore")
    def with_measures(self, pane: Mapping[Release, Measured]) -> "Versions":
        added = {one: self.known[one].plus(pane[one]) for one in pane.keys() & self.known.keys()}
        return replace(self, known=self.known | added)

    def blamed(
        self, finding: Finding, model: str, failed: Collection[Release], step: int
    ) -> Finding:
        """With the version that it began with, if any.

        That is one which came in the onset's pane or next to it, as the onset is an estimate. Or it
        has failed its gate and was serving then, as a canary shows only when its share grows.
        """
        if finding.kind in _NOT_OF_A_VERSION:
            return finding
        suspects = []
        for release, version in self.known.items():
            (_, first, last), onset = version.served, finding.since
            is_near = abs(first // step - onset // step) <= 1 or (
                release in failed and first < onset
            )
            if release.model == model and version.replaced and is_near and last > onset:
                suspects.append((release not in failed, abs(first - onset), release.version))
        if not suspects:
            return finding
        name = min(suspects)[-1]
        text = f"{finding.summary}. It began with version {name}"
        return replace(finding, version=name, summary=text)

    @property
    def json(self) -> list[Document]:
        """In the order of their launches."""
        return [
            {
                **release._asdict(),
                "replaced": version.replaced,
                "first": format_time(version.served.first),
                "last": format_time(version.served.last),
                "serving": release in self.serving,
                **version.measures,
            }
            for release, version in sorted(self.known.items(), key=lambda of: of[1].served.first)
        ]
