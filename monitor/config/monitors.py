"""One entry of `monitors`."""

import math
from contextlib import suppress
from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from monitor.columns.fates import Stream
from monitor.config.alerts import AlertSettings, Kind
from monitor.config.base import MAX_DURATION, Duration, KeyProblem, Name, Section
from monitor.config.dimensions import DimensionOrField
from monitor.config.features import MOST_FEATURES, FeatureNames, FeatureOrField
from monitor.config.gate import GateSettings
from monitor.config.measures import MeasureSettings
from monitor.config.streams import Given, Impressions, Labels, Source
from monitor.times import MINUTE, SECOND, format_duration, parse_duration

MAX_PANES = 20_000
MAX_DIMENSIONS = 16
LEAST_AUTO_LATENESS, MOST_AUTO_LATENESS = MINUTE, 30 * MINUTE


def _window(text: str) -> str:
    if not 0 < parse_duration(text) <= MAX_DURATION:
        raise ValueError("should be between 1s and 732d")
    return text


def _lateness(given: object) -> object:
    with suppress(ValueError):
        if given == "auto" or (given := parse_duration(given)) <= MAX_DURATION:
            return given
    raise ValueError("should be 'auto', or a duration such as 30s or 10m, of at most 732d")


class Limits(Section):
    models: int = Field(8, ge=1, le=100)
    segments: int = Field(250, ge=1, le=10_000)
    sample_rows: int | None = Field(None, ge=256, le=100_000)


class Monitor(Section):
    name: Name
    impressions: Impressions
    given: Given | None = None
    labels: Labels | None = None
    segments: list[DimensionOrField] = Field([], max_length=MAX_DIMENSIONS)
    features: list[FeatureOrField] = Field([], max_length=MOST_FEATURES)
    windows: list[Annotated[str, AfterValidator(_window)]] = Field(["1h"], min_length=1)
    given_step: Duration | None = Field(None, alias="step", gt=0)
    window_by: Literal["impression_time", "label_time"] = "impression_time"
    lateness: Annotated[Literal["auto"] | int, BeforeValidator(_lateness)] = "auto"
    score_type: Literal["probability", "logit"] = "probability"
    limits: Limits = Limits()
    measures: MeasureSettings = MeasureSettings()
    alerts: AlertSettings = AlertSettings()
    gate: GateSettings = GateSettings()

    _key: str = ""
    _horizons: int = 1

    @property
    def stages(self) -> list[Self]:
        """A monitor for each engine: one whose labels are the given events, if there are such, and
        then one for each wait. The alerts that need no labels are the first wait's alone.
        """
        if not self.labels or (len(self.labels.waits) == 1 and not self.given):
            return [self]
        stages, later = [], self.alerts.without(kind for kind in Kind if not kind.needs_labels)
        if self.given:
            outage = {Kind.LABELS_MISSING.value: self.alerts.rule(Kind.GIVEN_MISSING)}
            stage = self.model_copy(
                update={
                    "labels": self.given.model_copy(update={"missing": "ignore"}),
                    "alerts": self.alerts.without(set(Kind) - {Kind.GIVEN_MISSING}).model_copy(
                        update=outage
                    ),
                    "measures": self.measures.model_copy(update={"extras": [], "ndcg_at": []}),
                    "features": [],
                }
            )
            stage._key = f"{self.name}\0given"
            stages.append(stage)
        gate = self.gate.model_copy(update={"wait": self.gate.wait or self.wait_name})
        for at, wait in enumerate(waits := self.labels.waits):
            labels = self.labels.model_copy(update={"waits": [wait]})
            stage = self.model_copy(
                update={"labels": labels, "alerts": later if at else self.alerts, "gate": gate}
            )
            stage._key = "" if wait == waits[-1] else f"{self.name}\0{labels.wait}"
            stage._horizons = len(waits)
            stages.append(stage)
        return stages

    @property
    def key(self) -> str:
        """Of a stage, in the saved state. The longest wait has the monitor's own name."""
        return self._key or self.name

    @property
    def horizon(self) -> str:
        """Of a stage: its wait as configured, if the monitor has several."""
        return str(self.wait_name) if self._horizons > 1 else ""

    @property
    def horizons(self) -> int:
        """How many waits it has or, if it is a stage, its monitor has."""
        return max(self._horizons, len(self.labels.waits)) if self.labels else 1

    @property
    def wait_name(self) -> str | None:
        """As configured."""
        return self.labels.waits[-1] if self.labels and not self.awaits_given else None

    @property
    def awaits_given(self) -> bool:
        """Whether it is the stage whose labels are the given events."""
        return isinstance(self.labels, Given)

    @property
    def roles(self) -> dict[Stream, Stream]:
        """The streams whose events a stage takes from the source, each with what it is there."""
        if self.awaits_given:
            return {Stream.IMPRESSIONS: Stream.IMPRESSIONS, Stream.GIVEN: Stream.LABELS}
        return {stream: stream for stream in ([Stream.LABELS] if self.given else self.streams)}

    @property
    def streams(self) -> dict[Stream, Source]:
        """The section of each stream that it reads, the impressions first."""
        sections = {
            Stream.IMPRESSIONS: self.impressions,
            Stream.GIVEN: self.given,
            Stream.LABELS: self.labels,
        }
        return {stream: section for stream, section in sections.items() if section}

    @property
    def dimensions(self) -> list[str]:
        """The names under which segments are reported."""
        return [dimension.name for dimension in self.segments]

    @cached_property
    def feature_names(self) -> FeatureNames:
        return FeatureNames(self.features, self.dimensions)

    @cached_property
    def lengths(self) -> dict[str, int]:
        """Each window's length by its name as configured, longest first."""
        lengths = {name: parse_duration(name) for name in self.windows}
        return dict(sorted(lengths.items(), key=lambda window: -window[1]))

    @cached_property
    def step(self) -> int:
        """By default a twelfth of the windows' common divisor, where that is whole seconds."""
        common = math.gcd(*self.lengths.values())
        return self.given_step or (common if common % (12 * SECOND) else common // 12)

    @property
    def longest(self) -> int:
        return max(self.lengths.values())

    @property
    def shortest(self) -> int:
        return min(self.lengths.values())

    @property
    def wait(self) -> int:
        return self.labels.wait if self.labels else 0

    @property
    def has_versions(self) -> bool:
        return self.impressions.fields.version is not None

    @property
    def ignores_missing(self) -> bool:
        """Whether an impression without a label has an unknown outcome, and is no negative."""
        return self.labels is not None and self.labels.missing == "ignore"

    @property
    def window_score_type(self) -> Literal["probability", "logit"] | None:
        """Windows by label time mix vintages, so their scores cannot be judged as probabilities."""
        return None if self.window_by == "label_time" else self.score_type

    @property
    def least_lateness(self) -> int:
        return LEAST_AUTO_LATENESS if self.lateness == "auto" else self.lateness

    @property
    def most_lateness(self) -> int:
        return MOST_AUTO_LATENESS if self.lateness == "auto" else self.lateness

    @property
    def seal_delay(self) -> int:
        """How far past a pane's end the watermark must be to seal it."""
        return 0 if self.window_by == "label_time" else self.wait

    @model_validator(mode="after")
    def _has_one_source_of_labels(self) -> Self:
        fields = self.impressions.fields
        if self.labels and fields.label:
            raise KeyProblem("labels", "leave it out, or leave out impressions.fields.label")
        if not self.labels and not fields.label:
            raise KeyProblem("labels", "required, unless rows carry an impressions.fields.label")
        if self.labels and not fields.id:
            raise KeyProblem("impressions.fields.id", "required, to find an impression's labels")
        if self.labels and len(self.labels.fields.id) != len(fields.id or ()):
            raise KeyProblem("labels.fields.id", "should have as many parts as the impressions' id")
        if self.window_by == "label_time" and not (self.labels and self.labels.missing == "ignore"):
            raise KeyProblem("window_by", "'label_time' needs labels.missing: ignore")
        return self

    @model_validator(mode="after")
    def _gate_can_be_checked(self) -> Self:
        fields, bars = self.impressions.fields, self.gate.model_dump(exclude={"wait"})
        for key, role in ("gauc", "user"), ("ndcg", "request"):
            if not getattr(fields, role):
                if self.gate.changes.get(key) is not None:
                    raise KeyProblem(f"gate.{key}", f"needs impressions.fields.{role}")
                del bars[key]
        if all(bar is None for bar in bars.values()):
            raise KeyProblem("gate", "has nothing left to check")
        if self.gate.wait not in (None, *(self.labels.waits if self.labels else ())):
            raise KeyProblem("gate.wait", "should be one of labels.wait, as it is written there")
        return self

    @model_validator(mode="after")
    def _stages_follow_each_other(self) -> Self:
        given, waits = self.given, self.labels.waits if self.labels else []
        if self.window_by == "label_time" and (given or len(waits) > 1):
            raise KeyProblem("window_by", "'label_time' takes one wait, and no `given`")
        if given and not waits:
            raise KeyProblem("given", "needs `labels`; pick joined rows with impressions.where")
        if given and len(given.fields.id) != len(self.impressions.fields.id or ()):
            raise KeyProblem("given.fields.id", "should have as many parts as the impressions' id")
        if given and given.wait > parse_duration(waits[0]):
            raise KeyProblem("given.wait", f"should be at most the labels' wait, {waits[0]}")
        return self

    @model_validator(mode="after")
    def _windows_are_whole_panes(self) -> Self:
        step = format_duration(self.step)
        for name, length in self.lengths.items():
            if length % self.step:
                raise KeyProblem("windows", f"{name} should be a multiple of the step, {step}")
        if max(self.longest, self.wait) > MAX_PANES * self.step:
            raise KeyProblem(
                "step", f"{step} is too short: a window or wait spans at most {MAX_PANES} steps"
            )
        return self

    @model_validator(mode="after")
    def _lists_have_no_repeats(self) -> Self:
        if len(set(self.lengths.values())) < len(self.windows):
            raise KeyProblem("windows", "should list each length once")
        if len(set(self.dimensions)) < len(self.segments):
            raise KeyProblem("segments", "should list each dimension once")
        if len({feature.name for feature in self.features}) < len(self.features):
            raise KeyProblem("features", "should list each feature once")
        return self

    @model_validator(mode="after")
    def _crosses_are_of_plain_dimensions(self) -> Self:
        crosses = {dimension.name for dimension in self.segments if dimension.cross}
        if any(crosses.intersection(dimension.cross or ()) for dimension in self.segments):
            raise KeyProblem("segments", "a cross cannot hold a cross: list all of its parts")
        return self
