"""Whether a window has all of its records, and if not, why."""

from dataclasses import dataclass, field
from enum import StrEnum

from monitor.columns.progress import Gap
from monitor.config.monitors import Monitor
from monitor.engine.first_traffic import FirstTraffic
from monitor.engine.late_records import TOLERANCE, LateRecords
from monitor.engine.shortfall import Shortfall
from monitor.labels.verdicts import LabelJudge, Verdicts
from monitor.windows.rows import MODEL, Scope

_MOST_REFUSED = 1000


class Incomplete(StrEnum):
    STARTING = "starting"
    RECORDS_LOST = "records_lost"
    LABELS_MISSING = "labels_missing"
    GIVEN_MISSING = "given_missing"
    LATE = "late"
    OVER_LIMIT = "over_limit"
    UNKNOWN = "unknown"

    @property
    def text(self) -> str:
        return _TEXTS[self]


_TEXTS = {
    Incomplete.STARTING: "It starts before the first impression",
    Incomplete.RECORDS_LOST: "Some of its records were lost, or could not be read",
    Incomplete.LABELS_MISSING: "Some of its impressions lack their labels",
    Incomplete.GIVEN_MISSING: "Some of its impressions lack their given events",
    Incomplete.LATE: "Over 1% of its records come after it is published",
    Incomplete.OVER_LIMIT: "For part of it, this model was beyond limits.models",
    Incomplete.UNKNOWN: "The version that published it gave no reason",
}


@dataclass
class Coverage:
    """Each model in `refused_until` lacks rows from before that time."""

    first: FirstTraffic = field(default_factory=FirstTraffic)
    gaps: list[Gap] = field(default_factory=list)
    refused_until: dict[str, int] = field(default_factory=dict)
    late: LateRecords = field(default_factory=LateRecords)
    lacking_given: Verdicts = field(default_factory=dict)
    shortfall: Shortfall = field(default_factory=Shortfall)

    def add_gap(self, gap: Gap) -> None:
        touching = [
            other
            for other in self.gaps
            if other.labels_lost == gap.labels_lost
            and other.start <= gap.end
            and gap.start <= other.end
        ]
        self.gaps = [other for other in self.gaps if other not in touching]
        touching.append(gap)
        start, end = min(one.start for one in touching), max(one.end for one in touching)
        self.gaps.append(Gap(start, end, gap.labels_lost))

    def forget_before(self, time: int) -> None:
        self.gaps = [gap for gap in self.gaps if gap.end > time]
        refused = [one for one in self.refused_until.items() if one[1] > time]
        self.refused_until = dict(sorted(refused, key=lambda one: one[1])[-_MOST_REFUSED:])

    def reasons(
        self,
        model: str,
        start: int,
        end: int,
        monitor: Monitor,
        labels: LabelJudge,
        given: "Coverage | None",
    ) -> tuple[Incomplete, ...]:
        """For the newest window of a length. What `given` has lost is missing here too."""
        step, length = monitor.step, end - start
        lost = any(not gap.labels_lost for gap in self._touching(start, end))
        lost |= any(one.has_lost(start, end, step) for one in (self, given) if one)
        missing = labels.likely_missing(model, start, end, monitor)
        found = {
            Incomplete.STARTING: start < self.first.time,
            Incomplete.RECORDS_LOST: lost,
            Incomplete.LABELS_MISSING: labels.affecting(model, start, end, step)
            or not self.late.tolerates(missing, length, step),
            Incomplete.GIVEN_MISSING: self.without_given(model, start, end, step),
            Incomplete.LATE: max(self.late.share(length, step)) > TOLERANCE,
            Incomplete.OVER_LIMIT: start < self.refused_until.get(model, start),
        }
        return tuple(reason for reason, holds in found.items() if holds)

    def has_lost(self, start: int, end: int, step: int) -> bool:
        return self.shortfall.share(start // step, end // step, self.late) > TOLERANCE

    def without_given(self, model: str, start: int, end: int, step: int) -> set[Scope]:
        """The scopes of a model's window whose given events were lost, and their rows with them."""
        return {
            scope
            for pane, scopes in self.lacking_given.items()
            if start <= pane * step < end
            for scope in scopes
            if scope.dimension != MODEL or scope.segment == model
        }

    def is_complete(self, start: int, end: int) -> bool:
        return start >= self.first.time and not self._touching(start, end)

    def _touching(self, start: int, end: int) -> list[Gap]:
        return [gap for gap in self.gaps if gap.start < end and start < gap.end]
