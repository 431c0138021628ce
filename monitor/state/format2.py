"""Format 2 of the stored state, which this version writes. What it shares with format 1 is there.

Each struct has the fields of the live type that it stores; `codec.schema_of` pairs them.
"""

from typing import Any, NamedTuple

from monitor.blocks import Block
from monitor.columns.compiled import Array
from monitor.state import format1 as v1
from monitor.state.format1 import Stored


class Roc(Stored):
    threshold: list[float | None]
    false_positive_rate: list[float]
    true_positive_rate: list[float]


class PrecisionRecall(Stored):
    threshold: list[float]
    recall: list[float]
    precision: list[float]


class Reliability(Stored):
    predicted: list[float]
    observed: list[float]
    share: list[float]


class Histogram(Stored):
    edges: list[float]
    positives: list[float] | None
    negatives: list[float] | None


class Curves(Stored):
    roc: Roc | None
    precision_recall: PrecisionRecall | None
    reliability: Reliability | None
    scores: Histogram


class MeasureTable(Stored):
    scopes: tuple[v1.Scope, ...]
    dimensions: tuple[str, ...]
    values: dict[str, Array]
    keyed: dict[str, dict[str, Array]]
    curves: Curves | None


class Contribution(Stored):
    segment: str | None
    share: float
    change: float
    contribution: float


class Explanation(Stored):
    change: float
    mix: float
    within: float
    between: float
    dimension: str | None
    segments: list[Contribution]
    log_loss_improved: bool | None


class Cause(Stored):
    feature: str | None
    where: dict[str, str | list[str]]
    share: float
    fault: str
    value: float | None
    baseline: float | None
    since: int | None
    summary: str
    sampled: bool


class Finding(Stored):
    kind: str
    scope: v1.Scope
    value: float | None
    baseline: float | None
    since: int
    summary: str
    blame: v1.Scope | None
    explanation: Explanation | None
    version: str | None
    causes: tuple[Cause, ...]
    size: int


class Alert(Stored):
    finding: Finding
    severity: str


class Comparison(Stored):
    incumbent: str
    differences: MeasureTable


class Assessment(Stored):
    alerting: str
    baseline: MeasureTable | None
    auc_change: Explanation | None
    comparison: Comparison | None


class ExampleRow(Stored):
    id: str | None
    user: str | None
    score: float
    segments: dict[str, str]


class WorstPair(Stored):
    gap: float | None
    positive: ExampleRow
    negative: ExampleRow


class LateShare(Stored):
    impressions: float
    positives: float


class Result(Stored):
    monitor: str
    model: str
    window: str
    end: int
    incomplete: tuple[str, ...]
    late_share: LateShare
    sample_ratio: float
    measures: MeasureTable
    assessment: Assessment
    scores: dict[str, float | None]
    worst_pairs: list[WorstPair] | None
    alerts: list[Alert]
    wait: str | None
    horizon: str


class Point(Stored):
    model: str
    end: int
    incomplete: tuple[str, ...]
    scopes: list[v1.Scope]
    keys: tuple[str, ...]
    values: Array
    assessment: Assessment
    alerts: list[Alert]
    has_more_alerts: bool
    sample_ratio: float


class Episode(Stored):
    models: tuple[str, ...]
    window: str
    first: int
    last: int
    raised_at: int
    ended_at: int | None
    alert: Alert
    worst: Alert
    worst_at: int
    wait: str | None


class History(Stored):
    pages: dict[str, list[Block[list[Point]]]]
    ended: list[Block[list[Episode]]]
    firing: list[Episode]


class Sealed(Stored):
    pane: int
    rows: int
    joined: Block[v1.Events] | None
    recalled: Block[v1.Events] | None


class LateRecords(Stored):
    newest: int
    counts: Array
    gained: Array
    served: dict[int, Array]
    owed: dict[int, Array]
    labels_read: float
    labels_counted: float
    unlabelled: list[int]
    lost: dict[int, float]


class FirstTraffic(Stored):
    time: int
    silent_until: int
    earliest: int
    counts: dict[int, int] | None


class TimeHistogram(Stored):
    numbers: Array
    counts: Array


class Shortfall(Stored):
    labels: TimeHistogram
    rejected: dict[tuple[int, int], float]
    silences: dict[tuple[int, int], tuple[int, int]]
    sound: Array
    expected: dict[tuple[int, int], tuple[float, float]]
    changed_from: int


class Coverage(Stored):
    first: FirstTraffic
    gaps: list[v1.Gap]
    refused_until: dict[str, int]
    late: LateRecords
    lacking_given: dict[int, frozenset[v1.Scope]]
    shortfall: Shortfall


class Rows(Stored):
    sealed_until: int
    open_from: int
    panes: dict[str, dict[int, list[v1.Piece]]]
    sealed: dict[str, list[Sealed]]
    halvings: int
    shards: list[list[str]]


class LabelCount(NamedTuple):
    first: int
    expected: float
    observed: float
    conditional: float
    rank_excess: float


class LabelExcursion(Stored):
    counts: dict[int, LabelCount]
    level: float
    peak: float
    last: int
    fall: LabelCount
    since_peak: LabelCount | None


class LabelCusum(Stored):
    ended: list[LabelExcursion]
    current: LabelExcursion | None


class MovingSums(Stored):
    labels: float
    rows: float
    periods: float


class LabelFlow(Stored):
    impressions: TimeHistogram
    labels: TimeHistogram
    judged_until: int
    lead: LabelCount | None
    first_label: int | None
    recent: MovingSums
    cusum: LabelCusum


class Tally(NamedTuple):
    rows: float
    labels: float
    ranks: float
    predicted: float


class LabelPeriod(Stored):
    hour: int
    panes: int
    tallies: Block[dict[v1.Scope, Tally]]


class LabelRates(Stored):
    periods: list[LabelPeriod]
    recent: dict[v1.Scope, MovingSums]
    hourly: dict[int, tuple[float, float]]


class LabelLoss(Stored):
    scope: v1.Scope
    first: int
    last: int
    since: int
    until: int
    expected: float
    observed: float
    blamed: tuple[v1.Scope, ...]


class LabelJudge(Stored):
    flow: LabelFlow
    rates: LabelRates
    cusums: dict[v1.Scope, LabelCusum]
    losses: list[LabelLoss]
    accepted: dict[str, int]


class Sums(Stored):
    scopes: tuple[v1.Scope, ...]
    values: Array


class CrossTable(Stored):
    scopes: tuple[v1.Scope, ...]
    values: Array


class PeriodSums(Stored):
    sums: Sums
    table: CrossTable | None
    windows: dict[int, Sums]
    sketches: list[v1.Sketch]


class Period(Stored):
    start: int
    end: int
    model: str
    panes: int
    healthy: bool
    alerting: tuple[tuple[int, v1.Scope], ...]
    data: Block[PeriodSums]


class Bucket(Stored):
    start: int
    end: int
    panes: int
    sums: Block[Sums]


class ExponentialHistogram(Stored):
    buckets: list[Bucket]


class Held(Stored):
    measure: int
    centre: float


class Alarm(Stored):
    finding: Finding
    detected: int
    checked: int
    size: int
    held: Held | None
    firing: bool
    calm: int
    at_least: float
    weight: float


class Alarms(Stored):
    on: dict[tuple[str, v1.Scope], Alarm]
    spent_until: dict[tuple[str, v1.Scope], int]


class Track(Stored):
    model: str
    parent: str | None
    last_seen: int
    accepted_at: int | None
    periods: list[Period]
    current: Period | None
    recent: ExponentialHistogram
    alarms: Alarms


class RankingTrack(Track):
    anchor: list[Period]
    floors: Alarms


class RankingLineage(Stored):
    tracks: dict[str, RankingTrack]


class ScoreLineage(Stored):
    tracks: dict[str, Track]


class PaneScores(Stored):
    sketch: v1.Sketch
    scopes: list[v1.Scope]
    counts: Array
    moments: Array


class Preview(Stored):
    end: int
    values: dict[str, float | None]
    findings: list[Finding]
    sketch: v1.Sketch


class Previews(Stored):
    closed_until: int
    panes: dict[int, Block[dict[str, PaneScores]]]
    lineage: ScoreLineage
    latest: dict[int, dict[str, Preview]]
    waiting: dict[int, Block[dict[int, dict[str, Preview]]]]


class Release(NamedTuple):
    model: str
    version: str | None


class TrialMean(Stored):
    weight: Array
    value: Array
    shifts: Array
    seen: Array


class TrialSample(Stored):
    mean: TrialMean
    counts: Array
    table: CrossTable


class Trial(Stored):
    since: int
    until: int
    against: Release | None
    own: TrialSample | None
    difference: TrialMean
    sums: Array
    newest: Array
    counts: Array
    worse: tuple[str, ...]
    led: bool
    apart: bool


class Incumbency(Stored):
    model: str | None
    rows: tuple[float, float]
    seen: int


class Challengers(Stored):
    incumbency: Incumbency
    leader: Release | None
    trials: dict[Release, Trial]
    failed: list[Release]
    blind: list[str]
    alarms: dict[str, Alarms]


class Served(NamedTuple):
    rows: int
    first: int
    last: int


class Version(Stored):
    served: Served
    replaced: str | None
    sums: dict[str, tuple[float, float]]


class Versions(Stored):
    known: dict[Release, Version]
    serving: list[Release]


class Detector(Stored):
    previews: Previews
    rankings: RankingLineage
    challengers: Challengers
    versions: Versions


class Sample(Stored):
    rows: dict[str, Array]
    names: tuple[str, ...]
    cells: Array
    words: dict[int, str]


class Stretch(Stored):
    start: int
    end: int
    rows: int
    sample: Block[Sample]
    auc: float
    variance: float
    healthy: bool
    short: bool


class Archive(Stored):
    waiting: dict[int, list[Stretch]]
    sealed: list[Stretch]
    open_from: int


class Symptom(NamedTuple):
    feature: str
    fault: str
    cells: tuple[int, ...]


class Break(Stored):
    symptom: Symptom
    cause: Cause
    model: str
    moved: bool
    loss: float
    part: float


class WatchedBreak(Stored):
    found: Break
    detected: int
    seen: int
    worst: float
    calm: int
    until: int


class FeatureWatch(Stored):
    recent: list[Block[Sample]]
    reference: list[Block[Sample]]
    on: dict[str, WatchedBreak]
    ended: list[WatchedBreak]
    examined: dict[Symptom, tuple[int, float]]


class SliceLoss(NamedTuple):
    cause: Cause
    merit: float
    cost: float
    lost: float
    growth: float
    before: float
    now: float


class SliceDrop(Stored):
    losses: list[SliceLoss]
    since: int
    detected: int
    panes: int


class SliceWatch(Stored):
    drop: SliceDrop | None
    spent_until: int


class Inquiry(Stored):
    since: int
    due: int
    causes: list[tuple[Cause, float]]


class Investigator(Stored):
    archive: Archive
    features: FeatureWatch
    slices: SliceWatch
    inquiries: dict[tuple[str, str], Inquiry]


class Monitor(Stored):
    settings: dict[str, Any]
    fates: dict[tuple[str, str], int]
    rejected: dict[tuple[str, str], int]
    watermarks: dict[str, int]
    known_until: dict[str, int]
    coverage: Coverage
    rows: Rows
    delays: v1.Delays
    extremes: v1.Extremes
    labels: LabelJudge
    detector: Detector
    investigator: Investigator
    latest: list[Result]
    history: History


class State(Stored):
    monitors: dict[str, Monitor]
    cursor: bytes
    published_at: dict[str, int]
