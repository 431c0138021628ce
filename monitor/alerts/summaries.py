"""What a paged person reads about a model's ranking, and the explanation that goes with it."""

from dataclasses import replace

import numpy as np

from monitor.alerts.assessment import Contribution, Explanation
from monitor.alerts.cause import Cause, percent
from monitor.alerts.kinds import Finding, Kind, in_scope
from monitor.alerts.observation import AUC, CALIBRATION, GAUC, KEYS, LOG_LOSS, RATE, REPEATS
from monitor.alerts.scan import Scan
from monitor.alerts.sums import Scopes, membership, zero_if_undefined
from monitor.columns.compiled import Floats
from monitor.columns.events import OTHER
from monitor.measures.measured import finite
from monitor.times import format_duration
from monitor.windows.rows import ALL_TRAFFIC, OVERALL, Scope

_MOST_NAMED = 3


def explain(scopes: Scopes, shares: Floats, residuals: Floats, mix: float) -> Explanation:
    """The change of all traffic as `mix + within + between`, by the dimension that localises it.

    `within` is the sum of each segment's own change times its share of the rows. `between` is
    the rest: segments moving against each other.
    """
    residual, changes = float(residuals[ALL_TRAFFIC]), zero_if_undefined(residuals)
    parts = shares * changes

    def localises(of: Floats) -> float:
        within = float(parts @ of)
        return float(np.abs(of * shares * (changes - within)).max()) + abs(residual - within)

    dimensions = [of for of in membership(scopes).T if shares @ (of * np.isfinite(residuals)) > 0.5]
    if not dimensions:
        return Explanation(mix + residual, mix, residual, 0.0, None, [])
    of = max(dimensions, key=localises)
    named = [
        Contribution(scopes[at].segment, float(shares[at]), float(changes[at]), float(parts[at]))
        for at in np.argsort(of * parts)[:_MOST_NAMED]
        if of[at] * parts[at] < 0
    ]
    within, dimension = float(parts @ of), scopes[int(of.argmax())].dimension
    return Explanation(mix + residual, mix, within, residual - within, dimension, named)


def dropped(kind: Kind, measure: int, scan: Scan, span: int, at: int) -> Finding:
    scope, name = scan.scopes[at], measure_name(measure, scan.step) + in_scope(scan.scopes[at])
    value, centre, mix = (
        float(of[span, measure, at]) for of in (scan.value, scan.centre, scan.mix)
    )
    text = f"{name} fell from {centre:.3f} to {value:.3f}"
    is_unknown = np.isnan(scan.baseline.on(scan.baseline.centre[measure], scan.scopes)[at])
    if is_unknown and scan.excused[span, measure, at]:
        text = f"{name}, which is new, is {value:.3f} against the usual {centre:.3f}"
    elif value >= centre:
        text = f"{name} is {value:.3f}, where this traffic should give {centre + mix:.3f}"
    text += f" {scan.when(span)}"
    blame, residual = None, value - centre - mix
    why = Explanation(value - centre, mix, residual, 0.0, None, [])
    if at == ALL_TRAFFIC:
        residuals = scan.residual[span, measure] * (1 - scan.excused[span, measure])
        # Only all traffic is held against the anchor. What it lost since, its segments lost too.
        residuals[1:] -= max(0, centre - scan.baseline.centre[measure, ALL_TRAFFIC])
        why = explain(scan.scopes, scan.share[span], residuals, mix)
        blame, words = _cause(why, measure, scan, span)
        text += words
    text += mix_clause(mix, residual)
    if at == ALL_TRAFFIC and measure == AUC:
        why.log_loss_improved = _log_loss_improved(scan, span)
        if why.log_loss_improved:
            text += "; log loss improved meanwhile, so a check on loss alone would miss this"
    finding = Finding(kind, scope, value, centre, int(scan.starts[span]), text, blame, why)
    return replace(finding, causes=_segment_as_cause(blame or scope, measure, scan, span))


def _segment_as_cause(scope: Scope, measure: int, scan: Scan, span: int) -> tuple[Cause, ...]:
    if scope.dimension is None or scope.segment is None:
        return ()
    at, where = scan.scopes.index(scope), {scope.dimension: scope.segment}
    value, usual = (finite(of[span, measure, at]) for of in (scan.value, scan.centre))
    share, since = float(scan.share[span, at]), int(scan.starts[span])
    text = f"The loss is in {scope}, which is {percent(share)} of the traffic"
    return (Cause(None, {**where}, share, KEYS[measure], value, usual, since, text, False),)


def _cause(why: Explanation, measure: int, scan: Scan, span: int) -> tuple[Scope | None, str]:
    """The segment to blame, if the drop is mostly one's, and the words for it."""
    residual, blame, words = why.within + why.between, None, ""
    sure = 3 * scan.sampling[span, measure, ALL_TRAFFIC]
    if measure == AUC and -why.between > max(-2 * why.within, sure):
        moved = np.abs(np.log(scan.value[span, CALIBRATION] / scan.centre[span, CALIBRATION]))
        own = np.array([scope.dimension == why.dimension for scope in scan.scopes])
        moved = zero_if_undefined(moved * own * np.sqrt(scan.share[span]))
        blame = scan.scopes[int(moved.argmax())] if moved.any() else None
        words = f": most of it is between the segments of {why.dimension}, not within them"
        words += f", and calibration moved most in {blame}" if blame else ""
    elif (
        why.segments and (first := why.segments[0]).contribution < residual * (1 + first.share) / 2
    ):
        at = scan.scopes.index(Scope(why.dimension, first.segment))
        if scan.stands_out(measure, span, at, 3 * scan.error[span, measure, at]):
            blame = scan.scopes[at]
            words = f", mostly in {blame}, which has {first.share:.1%} of the rows"
    return (None, "") if blame and blame.segment == OTHER else (blame, words)


def _log_loss_improved(scan: Scan, span: int) -> bool:
    """Beyond what a change in the positive rate alone would do to it."""
    loss, rate = (
        np.array([scan.value[span, of, 0], scan.centre[span, of, 0]]) for of in (LOG_LOSS, RATE)
    )
    normalized = loss / -(rate * np.log(rate) + (1 - rate) * np.log1p(-rate))
    sure = loss[1] - loss[0] > 3 * scan.error[span, LOG_LOSS, 0]
    return bool(sure and normalized[0] < 0.98 * normalized[1])


def inverted(scan: Scan, span: int, at: int) -> Finding:
    scope, value = scan.scopes[at], float(scan.value[span, AUC, at])
    text = f"AUC{in_scope(scope)} is {value:.3f} {scan.when(span)}, clearly below 0.5"
    text += ": labels or scores may be flipped"
    return Finding(Kind.AUC_INVERTED, scope, value, 0.5, int(scan.starts[span]), text)


def miscalibrated(scan: Scan, span: int, at: int) -> Finding:
    scope, kind = scan.scopes[at], Kind.CALIBRATION_DRIFT
    value, centre = (float(1 / of[span, CALIBRATION, at]) for of in (scan.value, scan.centre))
    text = f"The calibration ratio{in_scope(scope)} {'fell' if value < centre else 'rose'}"
    text += f" from {centre:.3f} to {value:.3f} {scan.when(span)}"
    return Finding(kind, scope, value, centre, int(scan.starts[span]), text)


def diverged(scan: Scan, span: int) -> Finding:
    value, centre = (float(of[span, GAUC, 0]) for of in (scan.value, scan.centre))
    text = (
        f"{measure_name(GAUC, scan.step)} fell from {centre:.3f} to {value:.3f} "
        f"{scan.when(span)}, while AUC is {scan.value[span, AUC, 0]:.3f} against "
        f"{scan.centre[span, AUC, 0]:.3f}: each user's own list is ranked worse, and AUC hides it"
    )
    return Finding(Kind.GAUC_DIVERGENCE, OVERALL, value, centre, int(scan.starts[span]), text)


def mix_shifted(scan: Scan, span: int, dimension: str) -> Finding:
    before, now = scan.baseline.on(scan.baseline.share, scan.scopes, 0), scan.share[span]
    own = np.array([scope.dimension == dimension for scope in scan.scopes])
    # Of two segments that trade places, the one that grew.
    at = int((own * (np.abs(now - before) + 0.1 * (now - before))).argmax())
    value, centre, mix = (float(of[span, AUC, 0]) for of in (scan.value, scan.centre, scan.mix))
    text = (
        f"The traffic changed: {scan.scopes[at]} went from {before[at]:.1%} to {now[at]:.1%} of "
        f"the rows {scan.when(span)}. AUC is {value:.3f} against a baseline of {centre:.3f}, and "
        f"the mix accounts for {mix:+.3f}"
    )
    why = explain(scan.scopes, now, scan.residual[span, AUC] * (1 - scan.excused[span, AUC]), mix)
    since = int(scan.starts[span])
    return Finding(Kind.MIX_SHIFT, OVERALL, value, centre, since, text, scan.scopes[at], why)


def repeated(scan: Scan, span: int) -> Finding:
    value, centre = (float(of[span, REPEATS, 0]) for of in (scan.value, scan.centre))
    text = f"Impressions are being sent again: there were {value:.2f} repeats a row"
    text += f" {scan.when(span)}, against the usual {centre:.2f}. Each impression counts once"
    return Finding(Kind.TRAFFIC_SHIFT, OVERALL, value, centre, int(scan.starts[span]), text)


def rate_moved(scan: Scan, span: int, busy: float | None, *, is_of_few: bool) -> Finding:
    value, centre = (float(of[span, RATE, 0]) for of in (scan.value, scan.centre))
    text = f"The positive rate {'fell' if value < centre else 'rose'} from {100 * centre:.3g}% to "
    text += f"{100 * value:.3g}% {scan.when(span)}"
    text += f", on {busy:.1f} times the usual peak of rows" if busy else ""
    if value < centre:
        text += ", as with a scraper or a batch job"
    elif is_of_few:
        text += ", and the positives crowd on a few users, as with click bots"
    else:
        text += ", as with a sale or click bots"
    return Finding(Kind.TRAFFIC_SHIFT, OVERALL, value, centre, int(scan.starts[span]), text)


def mix_clause(mix: float, residual: float) -> str:
    """Nothing, unless the mix is a notable part of a difference of `mix + residual`."""
    is_notable = abs(mix) > max(0.2 * abs(residual), 0.001)
    return f"; the traffic mix accounts for {mix:+.3f}" if is_notable else ""


def measure_name(measure: int, step: int) -> str:
    """A user's list in one pane is shorter than in a window, so the two GAUCs differ."""
    return f"GAUC by {format_duration(step)}" if measure == GAUC else KEYS[measure].upper()
