"""With labels: the slices that lost most against their past, and the features that lost power."""

import math
from collections.abc import Container
from typing import NamedTuple

import numpy as np

from monitor.alerts.cause import Cause, percent, spell_where
from monitor.causes.fields import Slice, Table
from monitor.causes.harm import auc_at, separation
from monitor.causes.ranks import RANK_VARIANCE, Estimate, auc_of, shares_below, sparsity, weights_of
from monitor.causes.slices import Search, steady_first
from monitor.columns.compiled import Flags, Floats, Ints
from monitor.columns.sample import Sample

# Evidence beyond the best that luck would give. It leaves under 1% of searches with a wrong cause.
LEAST_MERIT = 3.0
MOST_CAUSES = 3
_STRONG, _LARGE_PART, _NEARLY_ALL = 0.04, 0.2, 0.9
_FEWEST_POSITIVES, _SCORE_BINS = 10, 16
_NOW, _PAST_A, _PAST_B = range(3)  # a group is twice its period, and 1 more for a positive


class Loss(NamedTuple):
    """`cost` is the AUC that the rows of the slice lost by it, and `lost` the share of their skill,
    or of the feature's. `growth` is how the share of the slice, or of a large part of it, changed:
    infinite if that is new. `before` and `now` are the model's AUC there.
    """

    cause: Cause
    merit: float
    cost: float
    lost: float
    growth: float
    before: float
    now: float


@np.errstate(all="ignore")
def find_losses(before: Sample, now: Sample, features: Container[str]) -> list[Loss]:
    """The likeliest first. Both samples have labels. Only `features` are judged by their power."""
    if min((of["label"] > 0).sum() for of in (before, now)) < _FEWEST_POSITIVES:
        return []
    rows = Periods(before, now)
    everywhere, left = rows.weaker_features((), features), np.ones(len(rows.table), np.bool_)
    found: list[Loss] = []
    while len(found) < MOST_CAUSES and (best := rows.worst_slice(left)):
        where, loss = best
        left &= ~rows.table.rows(where)
        if any(one.cause.feature in loss.cause.where for one in everywhere):
            break  # a feature that means something else now does not locate its own fault
        within = rows.weaker_features(where, features)
        within = [one for one in within if one.cause.feature not in loss.cause.where]
        found.append(within[0]._replace(merit=loss.merit, cost=loss.cost) if within else loss)
    located = {loss.cause.feature for loss in found}
    found += [loss for loss in everywhere if loss.cause.feature not in located]
    return sorted(found, key=lambda loss: -loss.cost * loss.cause.share)[:MOST_CAUSES]


class Periods:
    """The rows of two periods. The earlier one is in two halves, so that each can test what the
    other has learned.
    """

    def __init__(self, before: Sample, now: Sample) -> None:
        sample = Sample.concat([before, now])
        self.table, self._positive = Table(sample, sample.names), sample["label"] > 0
        self._is_now = np.arange(len(sample)) >= len(before)
        self._half = (sample["cluster"] >> np.uint64(20) & np.uint64(1)).astype(np.int64)
        self._groups = 2 * np.where(self._is_now, _NOW, _PAST_A + self._half) + self._positive
        self._traffic, ranks = weights_of(sample), np.zeros(len(sample))
        self._weights = self._traffic.copy()
        for period in self._is_now, ~self._is_now:
            self._weights[period] *= _without_excess(
                self.table.clusters[period], self._positive[period]
            )
            for model in np.unique(sample["model"][period]):
                own = period & (sample["model"] == model)
                classes = (self._weights[own] * of[own] for of in (self._positive, ~self._positive))
                ranks[own] = np.mean(shares_below(sample["score"][own], *classes), 0)
        # Ranks within each model make the periods comparable, whatever the scale of its scores.
        self._ranks, self._moved = ranks, self.table.moved(self._is_now, self._traffic)
        self._values = np.column_stack([self._weights, self._weights * ranks, self._weights**2])

    def auc(self, rows: Flags, scores: Floats | None = None) -> tuple[Estimate, Estimate]:
        """Before and now. As in a score test, now's error is at least what the past would have in
        so few rows: a handful that are all ranked low by luck show too little scatter.
        """
        scores, clusters = self._ranks if scores is None else scores, self.table.clusters
        periods = [np.flatnonzero(rows & of) for of in (~self._is_now, self._is_now)]
        before, now = (
            auc_of(scores[of], self._positive[of], self._weights[of], clusters[of])
            for of in periods
        )
        usual, own = (sparsity(self._positive[of], self._weights[of]) for of in periods)
        if (expected := before.variance * own / usual) > now.variance:
            now = Estimate(now.value, expected)
        return before, now

    def worst_slice(self, among: Flags) -> tuple[Slice, Loss] | None:
        """The one that lost most surely more than the rest of these rows did."""
        values = self._values * among[:, None]
        whole = np.array([np.bincount(self._groups, of, 6) for of in values.T], np.float64).T

        def evidence(sums: Floats) -> Floats:
            own, rest = (_fall(of, whole) for of in (sums, whole - sums))
            contrast: Floats = (own[0] - rest[0]).clip(min=0) ** 2 / (own[1] + rest[1]) / 2
            return contrast

        if not whole[:, 0].all():
            return None
        search = Search(self.table, self._groups, values, evidence)
        candidates = [one for one in search.best() if self._needs_each(one.where, among)]
        for found in steady_first(candidates, self._moved):
            if loss := self._verified(found.where, found.penalty, among):
                where = self._trimmed(found.where, among, loss.cost)
                exact = where != found.where and self._verified(where, found.penalty, among)
                return (where, exact._replace(merit=loss.merit)) if exact else (found.where, loss)
        return None

    def _needs_each(self, where: Slice, among: Flags) -> bool:
        """A condition that nearly all of today's rows meet, such as a date, only picks a past."""
        now = among & self._is_now
        own = np.count_nonzero(self.table.rows(where) & now)
        wider = (self.table.rows(where[:at] + where[at + 1 :]) for at in range(len(where)))
        return all(own < _NEARLY_ALL * np.count_nonzero(rows & now) for rows in wider)

    def _trimmed(self, where: Slice, among: Flags, fall: float) -> Slice:
        """Without the values whose own AUC fell under half as far, which luck joined to it."""
        inside, table = self.table.rows(where) & among, self.table

        def lost(field: int, levels: tuple[int, ...]) -> tuple[int, ...]:
            if len(levels) == 1 or levels[0] >= table.fields[field].first_range:
                return levels
            falls = (Estimate.less(*self.auc(inside & (table.codes[field] == at))) for at in levels)
            kept = (at for at, own in zip(levels, falls, strict=True) if not own.value < fall / 2)
            return tuple(kept) or levels

        return tuple((field, lost(field, levels)) for field, levels in where)

    def _verified(self, where: Slice, penalty: float, among: Flags) -> Loss | None:
        """By the slice's own AUC. The search goes by mean ranks, which add up."""
        inside = self.table.rows(where) & among
        (before, now), (rest_before, rest_now) = self.auc(inside), self.auc(among & ~inside)
        share = self._shares(inside)[0]
        if is_new := math.isnan(before.value):
            before = self.auc(among)[0]
        fall = before.less(now)
        rest = (before if math.isnan(rest_before.value) else rest_before).less(rest_now)
        merit = min(fall.evidence, fall.less(rest).evidence) - penalty
        if not (merit >= LEAST_MERIT and rest.value < fall.value / 3):
            return None
        named = self.table.spell(where)
        text = f"AUC in {spell_where(named)} "
        if is_new:
            text += f"is {now.value:.3f}, against {before.value:.3f} for all traffic before"
        else:
            text += f"fell from {before.value:.3f} to {now.value:.3f}"
        text += f"; that is {percent(share)} of the traffic, and the rest has {rest_now.value:.3f}"
        cause = Cause(None, named, share, "auc", now.value, before.value, None, text)
        lost = fall.value / max(before.value - 0.5, 0.05)
        growth = math.inf if is_new else self._growth(where, inside)
        return Loss(cause, merit, fall.value, lost, growth, before.value, now.value)

    def _growth(self, where: Slice, inside: Flags) -> float:
        """Of the slice's share, or of a large part's: a value that surged may be joined to it."""
        parts = [self._shares(inside)]
        for field, levels in where:
            if levels[0] < self.table.fields[field].first_range:
                parts += [self._shares(inside & (self.table.codes[field] == at)) for at in levels]
        large = [(now, before) for now, before in parts if now >= _LARGE_PART * parts[0][0]]
        return max(now / before if before else math.inf for now, before in large)

    def _shares(self, rows: Flags) -> tuple[float, float]:
        """Of the traffic: now, and before."""
        now, before = (
            np.average(rows[of], weights=self._traffic[of]) for of in (self._is_now, ~self._is_now)
        )
        return float(now), float(before)

    def weaker_features(self, where: Slice, features: Container[str]) -> list[Loss]:
        """A feature's power is the AUC of its levels, in the order of their past positive rates."""
        table, inside = self.table, self.table.rows(where)
        if not Estimate.less(*self.auc(inside)).z > 1:
            return []
        weights = table.sums(self._groups, self._values[:, :1], inside)[:, :, 0]
        shares = (weights / weights[: table.starts[1]].sum(0)).reshape(-1, 3, 2)
        odds = np.log((shares[:, 1:, 1] + 0.002) / (shares[:, 1:, 0] + 0.002))  # [level, half]
        before = np.mean([self._powers(odds[:, 1 - at], shares[:, 1 + at]) for at in (0, 1)], 0)
        fall = before - self._powers(odds.mean(1), shares[:, _NOW])
        # One whose values moved, as a clock's do, cannot be held against its past.
        judged = np.array([field.name in features for field in table.fields])
        judged &= table.is_shared & ~self._moved
        found = []
        for at in np.argsort(-np.nan_to_num(fall * judged))[:MOST_CAUSES].tolist():
            if judged[at] and fall[at] > 0:
                levels = odds.take(table.starts[at] + table.codes[at], 0)
                peers = (before > 0.5 + _STRONG) & ~self._moved & (np.arange(len(fall)) != at)
                skills = np.array([before, before - fall])[:, peers] - 0.5
                found.append(self._lost_power(at, levels, skills, where, math.log(judged.sum())))
        return [loss for loss in found if loss]

    def _lost_power(
        self, field: int, odds: Floats, peers: Floats, where: Slice, penalty: float
    ) -> Loss | None:
        """`odds[row, half]` are those of the row's level in each half of the past. `peers` has
        the other strong fields' power above 0.5: before, and now.
        """
        inside, other_half = self.table.rows(where), np.where(self._half, odds[:, 0], odds[:, 1])
        both_halves = (odds[:, 0] + odds[:, 1]) / 2
        was, now = self.auc(inside, np.where(self._is_now, both_halves, other_half))
        # Power that the model never leaned on, such as a popular item lends, is no loss to it.
        foreseen = min(was.value, self._foreseen(both_halves, inside & self._is_now))
        unforeseen = Estimate(foreseen, was.variance).less(now)
        if not ((merit := unforeseen.evidence - penalty) >= LEAST_MERIT and was.value > 0.5):
            return None
        model_before, model_now = self.auc(inside)
        drop, fall = model_before.less(model_now), was.value - now.value
        whole, own = (max(separation(of.value), 1e-3) for of in (model_before, was))
        cost = model_before.value - auc_at(whole - own * (own - separation(now.value)) / whole)
        # Where the labels got noisier, every feature lost the same share of its skill as the model.
        lost = fall / (was.value - 0.5)
        beyond = fall - (was.value - 0.5) * drop.value / max(model_before.value - 0.5, 0.05)
        is_own = beyond > max(fall / 10, 2 * math.sqrt(was.less(now).variance))
        # A model is little more than its main feature, so that is held against the others.
        if weight := float(peers[0] @ peers[0]):
            ahead = (was.value - 0.5) * float(peers[0] @ peers[1]) / weight - (now.value - 0.5)
            variance = was.less(now).variance * (1 + (was.value - 0.5) ** 2 / weight)
            is_own |= ahead > max(fall / 2, 3 * math.sqrt(variance))
        if not is_own or lost < 0.25 or cost < drop.value / 6 or unforeseen.value < fall / 2:
            return None
        name, named = self.table.fields[field].name, self.table.spell(where)
        text = f"{name} ranks worse by itself{f' in {spell_where(named)}' if named else ''}"
        text += f": its own AUC fell from {was.value:.3f} to {now.value:.3f}"
        cause = Cause(
            name, named, self._shares(inside)[0], "power", now.value, was.value, None, text
        )
        cost = min(cost, drop.value + 2 * math.sqrt(drop.variance))
        return Loss(cause, merit, cost, lost, 1, model_before.value, model_now.value)

    def _foreseen(self, values: Floats, rows: Flags) -> float:
        """The AUC that `values` would have in these rows, if the scores meant what they used to."""
        bins = np.minimum(self._ranks * _SCORE_BINS, _SCORE_BINS - 1).astype(np.int64)
        past = self._weights * ~self._is_now
        hits, every = (np.bincount(bins, of) for of in (past * self._positive, past))
        positives = (self._weights * (hits / np.maximum(every, 1e-12))[bins])[rows]
        below = shares_below(values[rows], self._weights[rows] - positives)[0]
        return float(positives @ below / positives.sum())

    def _powers(self, odds: Floats, shares: Floats) -> Floats:
        """Each field's AUC. `shares[level, class]` add up to 1 in each field."""
        order = np.lexsort((odds, self.table.owners))
        negatives, positives = shares[order].T
        below = negatives.cumsum() - negatives / 2 - self.table.owners
        return self.table.by_field(positives * below)


def _without_excess(clusters: Ints, positive: Flags) -> Floats:
    """Factors that leave no user more positives than nearly all have, so that bots count little."""
    counts = np.bincount(clusters, positive)
    most = max(2.0, float(np.quantile(counts[counts > 0], 0.95)))
    return np.where(positive, most / np.maximum(counts[clusters], most), 1)


def _fall(sums: Floats, whole: Floats) -> tuple[Floats, Floats]:
    """How much less each slice's positives outrank its negatives than they did, and the variance
    of that. A slice without a past is held against the `whole` of it.
    """

    def gap(of: Floats) -> tuple[Floats, Floats]:
        weight, ranks, squares = of[..., 0], of[..., 1], of[..., 2]
        rows = np.where(squares > 1e-9, weight**2 / squares, 0)
        means = np.where(rows >= _FEWEST_POSITIVES / 2, ranks / weight, np.nan)
        return means[..., 1] - means[..., 0], RANK_VARIANCE * (1 / rows).sum(-1)

    now, past, usual = (
        gap(sums[:, :2]),
        gap(sums[:, 2:4] + sums[:, 4:]),
        gap(whole[2:4] + whole[4:]),
    )
    before = [np.where(np.isnan(past[0]), *of) for of in zip(usual, past, strict=True)]
    return before[0] - now[0], before[1] + now[1]
