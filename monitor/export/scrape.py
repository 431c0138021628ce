"""The text of /metrics."""

import logging
import threading
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from monitor.engine.results import Result
from monitor.engine.snapshot import Snapshot
from monitor.export.alert_metrics import baseline_metrics, status_metrics
from monitor.export.feature_metrics import FeatureMetrics
from monitor.export.model_metrics import model_metrics
from monitor.export.pipeline_metrics import pipeline_metrics
from monitor.export.series_budget import left_out_metrics, within_budget

log = logging.getLogger(__name__)

_QUICK_SEGMENTS = 300
_STILL_RECENT_SECONDS = 90


class Collected(Collector):
    def __init__(self, *sources: Iterable[Metric]) -> None:
        self._sources = sources

    def collect(self) -> Iterable[Metric]:
        return chain(*self._sources)


class Scraper:
    """The models' metrics are the bulk, and change once a step, so their text is kept.

    With thousands of segments, writing the text takes longer than a scrape should. It is then
    finished in the background, and the previous windows are served until it is ready.
    """

    def __init__(self) -> None:
        self._process = CollectorRegistry()
        ProcessCollector(registry=self._process)
        self._features = FeatureMetrics()
        self._lock = threading.Lock()
        self._writer = ThreadPoolExecutor(1, "scrape")
        self._results: list[Result] = []
        self._most_series, self._has_warned = 0, False
        self._finished, self._newest = b"", self._writer.submit(lambda: b"")
        self._scraped_at = time.monotonic()

    def scrape(self, snapshot: Snapshot, releases: Iterable[Metric] = ()) -> bytes:
        changing = Collected(
            status_metrics(snapshot.horizons),
            pipeline_metrics(snapshot),
            self._features.of(snapshot.monitors),
            releases,
        )
        models = self._models(snapshot.results, snapshot.segment_series_limit)
        return b"".join([models, generate_latest(changing), generate_latest(self._process)])

    def _text(self, results: list[Result], most_series: int) -> bytes:
        served = within_budget(results, most_series)
        left_out = _segments(results) - _segments(served)
        if left_out and not self._has_warned:
            self._has_warned = True
            text = "/metrics leaves out the %d smallest segments, as segment_series_limit is %d"
            log.warning(text, left_out, most_series)
        sources = model_metrics(served), baseline_metrics(served), left_out_metrics(results, served)
        return generate_latest(Collected(*sources))

    def _models(self, results: list[Result], most_series: int) -> bytes:
        with self._lock:
            is_same = list(map(id, results)) == list(map(id, self._results))
            if self._newest.done() and not (is_same and most_series == self._most_series):
                self._most_series = most_series
                self._finished, self._results = self._newest.result(), results
                self._newest = self._writer.submit(self._text, results, most_series)
            if time.monotonic() - self._scraped_at > _STILL_RECENT_SECONDS:
                self._finished = b""
            finished, newest, self._scraped_at = self._finished, self._newest, time.monotonic()
        if finished and _segments(results) > _QUICK_SEGMENTS and not newest.done():
            return finished
        return newest.result()


def _segments(results: list[Result]) -> int:
    return sum(len(one.measures.scopes) - 1 for one in results)
