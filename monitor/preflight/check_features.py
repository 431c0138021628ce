"""What a sample says of a monitor's features."""

import numpy as np

from monitor.causes.fields import Table
from monitor.columns.sample import NULL, is_text, numbers_of
from monitor.config.features import MOST_FEATURES, FeatureNames
from monitor.config.monitors import Monitor
from monitor.decode.layout import plan_of
from monitor.preflight.report import Report, example, percent
from monitor.preflight.samples import Sample
from monitor.times import HOUR, WEEK

_LISTED = 30
_BYTES_A_ROW = 100  # beside its fields


def describe_features(monitor: Monitor, shown: Sample, report: Report) -> None:
    if not monitor.features or not (sample := shown.with_features):
        return
    names = [name for name in sample.names if name in monitor.feature_names]
    present = {name: float((sample.field(name) != NULL).mean()) for name in names}
    report.heading(f"Features, in {len(sample):,} sampled rows")
    listed, rows = sorted(names, key=present.__getitem__)[:_LISTED], []
    for field in Table(sample, listed).fields if listed else ():
        cells = sample.field(field.name)
        cells = cells[cells != NULL]
        kind = "number" if (~np.isnan(numbers_of(cells))).sum() > len(cells) / 2 else "text"
        kind = "text" if is_text(cells).all() and not len(field.edges) else kind
        values = int((field.values != NULL).sum())
        by = (
            "range"
            if len(field.edges)
            else f"{values} value{'s' * (values != 1)}"
            if values
            else "nothing"
        )
        shown_value = example(sample.spell(cells[0])) if len(cells) else ""
        rows.append(
            [
                field.name,
                kind if len(cells) else None,
                percent(present[field.name]),
                by,
                shown_value,
            ]
        )
    report.table(["feature", "type", "present", "sliced by", "example"], rows)
    if len(names) > _LISTED:
        report.say(f"and {len(names) - _LISTED:,} more, which are present at least as often")
    for feature in monitor.features:
        own = FeatureNames([feature])
        if not any(share and name in own for name, share in present.items()):
            report.warnings.append(f"features: no record has {feature.name!r}")
    if len(names) >= MOST_FEATURES:
        report.warnings.append(f"features: only the first {MOST_FEATURES:,} are read")
    size, hours = plan_of(monitor).size(len(sample.names)), WEEK // max(monitor.step, HOUR)
    panes = 1.5 * hours + 0.75 * 7 * HOUR / monitor.step  # as the archive thins them
    disk = panes * size.rows * (8 * len(sample.names) + _BYTES_A_ROW) / 2**20
    report.say(f"a pane's sample aims at {size.rows:,} rows; a week of them takes {disk:,.0f} MiB")
