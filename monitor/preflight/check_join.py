"""What two samples say of the join: which labels find their impression, and how late."""

import numpy as np

from monitor.columns.compiled import Flags, Ints
from monitor.columns.keys import KeyIndex
from monitor.config.streams import Labels
from monitor.preflight.report import Report, duration, example, percent
from monitor.preflight.samples import Sample
from monitor.times import LONG_AGO, parse_duration

_QUANTILES = {"median": 0.5, "90%": 0.9, "99%": 0.99, "longest": 1.0}
_ENOUGH_LABELS = 30
_MANY_ORPHANS, _MANY_LATE = 0.2, 0.02


class Join:
    """Both samples have events."""

    def __init__(self, shown: Sample, labelled: Sample, section: Labels) -> None:
        assert shown.events and labelled.events
        self._shown, self._labelled, self._section = shown, labelled, section
        self._noun = labelled.layout.stream.noun
        in_order = shown.events.take(np.argsort(shown.events["time"], kind="stable"))
        ids = KeyIndex(in_order["id"])
        self._impressions, self._labels = in_order.take(ids.first), labelled.events
        owners = ids.find(self._labels["id"])
        self._found: Flags = owners >= 0
        self._shown_at: Ints = self._impressions["time"][owners[self._found]]
        self._delays: Ints = self._labels["time"][self._found] - self._shown_at

    def describe(self, report: Report) -> bool:
        """Returns whether any finds its impression in time."""
        report.heading(f"Join with the {self._noun}s")
        if not self._found.any():
            self._explain_no_match(report)
            return False
        share, how = self._share_found()
        report.say(f"{how}{percent(share)} of {self._noun}s find their impression")
        if share < 1 - _MANY_ORPHANS:
            report.warnings.append(f"{how}{percent(1 - share)} of {self._noun}s find no impression")
        self._describe_delays(report)
        return bool((np.abs(self._delays) <= self._section.wait).any())

    def _explain_no_match(self, report: Report) -> None:
        report.say(f"no {self._noun} finds its impression")
        (start, end), labels = self._shown.span, self._labelled
        if labels.since > end + self._section.wait or labels.until < start:
            report.warnings.append("the samples are of different times; try more --records")
        else:
            ids = f"impressions have {_an_id(self._shown)!r}, {self._noun}s {_an_id(labels)!r}"
            report.problems.append(f"no {self._noun} has the id of an impression: {ids}")

    def _share_found(self) -> tuple[float, str]:
        """The share of labels that find an impression, and "about " if it is estimated from rates.

        Only labels whose impression would be in the sample count, if there are enough of those.
        """
        shown, times = self._shown, self._labels["time"]
        start, end = shown.span
        margin = self._section.wait if shown.since > LONG_AGO else 0
        judged = (times >= start + margin) & (times <= shown.until)
        if judged.sum() >= _ENOUGH_LABELS:
            return float(self._found[judged].mean()), ""
        expected = (self._labelled.rate or 0) * (end - start)
        if not margin or expected < _ENOUGH_LABELS:
            return float(self._found.mean()), ""
        found = ((self._shown_at >= start) & (self._shown_at <= end)).sum()
        return min(1.0, float(found / expected)), "about "

    def _describe_delays(self, report: Report) -> None:
        """Young impressions have had only their quick labels, so the older half is judged."""
        wait, (start, end) = self._section.wait, self._shown.span
        older = self._shown_at <= max((start + end) // 2, self._shown_at.min())
        judged = older if older.sum() >= _ENOUGH_LABELS else np.ones_like(older)
        delays = np.abs(self._delays[judged])
        quantiles = np.quantile(delays, list(_QUANTILES.values()), method="inverted_cdf")
        named = zip(_QUANTILES, quantiles, strict=True)
        report.say("delay: " + ", ".join(f"{name} {duration(value)}" for name, value in named))
        for one in self._section.waits:
            lost = float((delays > parse_duration(one)).mean())
            report.say(f"a wait of {duration(parse_duration(one))} loses {percent(lost)} of them")
        horizon = self._labelled.span[1] - int(self._shown_at[judged].max())
        if horizon < 2 * wait:
            seen = duration(max(horizon, 0))
            report.say(f"the sample may miss delays over {seen}, so the loss may be greater")
        advice = f"99% come within {duration(quantiles[2])}"
        if lost == 1:
            report.problems.append(
                f"every {self._noun} is further than `wait` from its impression; {advice}"
            )
        elif lost > _MANY_LATE:
            report.warnings.append(f"`wait` loses {percent(lost)} of {self._noun}s; {advice}")


def _an_id(sample: Sample) -> str:
    firsts = [next(iter(sample.fields[part].commonest)) for part in sample.layout.id_parts]
    return ", ".join(map(example, firsts))
