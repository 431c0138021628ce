"""What a sample says of a stream's fields, and of the records that would be left out."""

from monitor.config.paths import INDEX, SQL
from monitor.decode.doubts import commonest_user, heavy_user, mixed_negatives, signs_of_negatives
from monitor.decode.expressions import inputs_of
from monitor.decode.reasons import Reason
from monitor.errors import did_you_mean
from monitor.preflight.documents import spelled, walk
from monitor.preflight.report import Report, duration, example, percent
from monitor.preflight.samples import Sample, Seen
from monitor.times import format_time

_OPTIONAL = ("user", "request", "model", "version", "segment", "feature", "input")
_MANY_LEFT_OUT = 0.01


def describe_stream(sample: Sample, report: Report) -> None:
    stream, events = sample.layout.stream, sample.events
    report.heading(f"{stream.title()}, from {sample.source}")
    if not sample.records:
        report.problems.append(f"{stream}: {sample.source} has no records")
        return
    counts = f"{sample.records:,} records give {len(events or ()):,} {stream.noun}s"
    if events:
        start, end = int(events["time"].min()), int(events["time"].max())
        counts += f", over {duration(end - start)} up to {format_time(end)}"
    report.say(counts)
    report.warnings += [f"{stream}: topic {one} has no records" for one in sample.empty_topics]
    _describe_fields(sample, report)
    _describe_rejects(sample, report)
    if sample.misreading:
        report.problems.append(f"{stream}: {sample.misreading}")
    if events:
        doubts = (
            heavy_user(commonest_user(events), len(events)),
            mixed_negatives(signs_of_negatives(events)),
        )
        report.warnings += [f"{stream}: {doubt}" for doubt in doubts if doubt]


def _roles(sample: Sample) -> dict[str, list[str]]:
    layout = sample.layout
    uses = [("explode", name) for name in layout.explode]
    uses += [("where", name) for name in layout.where]
    uses += [("id", name) for name in layout.id_parts]
    uses += [(role, name) for role, name in layout.fields.items() if role != "id"]
    roles: dict[str, list[str]] = {}
    for role, name in uses:
        roles.setdefault(name, []).append(role)
    roles |= {name: ["feature"] for name in layout.computed_features if name not in roles}
    roles |= {name: ["segment"] for name in layout.values if name not in roles}
    return roles | {name: ["input"] for name in layout.names if name not in roles}


def _describe_fields(sample: Sample, report: Report) -> None:
    rows = []
    for name, roles in _roles(sample).items():
        seen = sample.fields.get(name, Seen())
        present = percent(seen.found / seen.looked) if seen.looked else None
        shown, commonest = name.removeprefix(SQL), next(iter(seen.commonest), "")
        rows.append([shown, ", ".join(roles), present, example(commonest)])
        if seen.looked and not seen.found:
            needed = not set(roles) <= set(_OPTIONAL)
            (report.problems if needed else report.warnings).append(
                f"{sample.layout.stream}: {shown!r} is null for every record"
                if inputs_of(name)
                else f"{sample.layout.stream}: no record has {name!r}{_nearest(sample, name)}"
            )
    report.table(["field", "as", "present", "example"], rows)


def _nearest(sample: Sample, name: str) -> str:
    """By the whole path, or else by its last name: the field may be nested elsewhere."""
    layout = sample.layout
    exploded = [layout.steps(one) for one in layout.explode]
    known = {
        spelled(steps, exploded): str(steps[-1])
        for document in sample.documents
        for steps, value in walk(document)
        if isinstance(value, list) == (name in layout.explode)
    }
    known.pop(name, None)
    same_end = [path for path, last in known.items() if last == str(layout.steps(name)[-1])]
    hint = f" (did you mean {same_end[0]!r}?)" if same_end else did_you_mean(name, [*known, INDEX])
    return hint or (f"; there are {', '.join(list(known)[:20])}" if known else "")


def _describe_rejects(sample: Sample, report: Report) -> None:
    stream, rejected = sample.layout.stream, sample.rejected
    for reason, count in rejected.most_common():
        report.say(f"left out {count:,}, as at {sample.places[reason]}: {reason.explanation}")
    bad = [(reason, count) for reason, count in rejected.most_common() if reason != Reason.FILTERED]
    lost, kept = sum(count for _, count in bad), len(sample.events or ())
    cause = bad[0][0] if bad else Reason.FILTERED
    why = f"{cause.explanation}{_hint(sample, cause)}"
    if not kept:
        report.problems.append(f"{stream}: every record is left out, most for: {why}")
    elif lost > _MANY_LEFT_OUT * (lost + kept):
        share = percent(lost / (lost + kept))
        report.warnings.append(f"{stream}: {share} are left out, most for: {why}")


def _hint(sample: Sample, cause: Reason) -> str:
    layout = sample.layout
    if cause is Reason.NOT_JSON and not sample.documents:
        return " (for Avro or Protobuf, set `format` and `schema`)"
    if cause is Reason.UNKNOWN_OUTCOME:
        return _values_of(sample, layout.fields["label"])
    if cause is Reason.BAD_LABEL and (found := _values_of(sample, layout.fields["label"])):
        return f"{found}; map text with `values`"
    if cause is Reason.FILTERED:
        return "".join(_values_of(sample, name) for name in layout.where)
    return ""


def _values_of(sample: Sample, name: str) -> str:
    texts = [repr(example(text)) for text, _ in sample.fields[name].commonest.most_common(5)]
    return f"; {name} holds {', '.join(texts)}" if texts else ""
