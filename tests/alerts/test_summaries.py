"""Every number in an alert's summary, against the rows, under random incidents."""

import re
from datetime import datetime

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import ndcg_score, roc_auc_score

from monitor.demo.traffic import HEALTHY, Conditions, Traffic
from monitor.times import HOUR, MINUTE, parse_duration
from tests.alerts.test_labels import stall
from tests.alerts.test_traffic import BOT, extra
from tests.support import rollouts
from tests.support.engines import START
from tests.support.stories import Story, scores_where

STEP, HEALTHY_HOURS = 30 * MINUTE, 4
NUMBER = r"(-?\d+(?:\.\d+)?(?:e-?\d+)?)"
TIME = r"(\d{4}-\d\d-\d\dT[\d:]+Z)"


def auc(rows):
    return roc_auc_score(rows["label"], rows["score"])


def gauc(rows):
    """Each user's AUC within a pane, weighted by rows."""
    label, positives = pl.col("label"), pl.col("label").sum()
    pairs = (pl.col("score").rank() * label).sum() - positives * (positives + 1) / 2
    users = rows.group_by("user_id", pl.col("ts") // STEP).agg(
        pl.len(), value=pairs / (positives * (pl.len() - positives))
    )
    users = users.filter(pl.col("value").is_finite())
    return np.average(users["value"], weights=users["len"])


def ndcg(rows):
    lists = rows.group_by("request_id").agg("label", "score").filter(pl.col("label").list.sum() > 0)
    return ndcg_score(lists["label"].to_list(), lists["score"].to_list())


def tie_chance(rows):
    def pairs(*keys):
        counts = rows.group_by(pl.col("ts") // STEP, *keys).len()["len"].cast(pl.Float64)
        return (counts * (counts - 1)).sum()

    return pairs("score") / pairs()


def spread(rows):
    chances = rows["score"].clip(1e-6, 1 - 1e-6)
    return (chances / (1 - chances)).log().std()


def foreseen(rows):
    scores = rows["score"].to_numpy()
    labels, weights = np.repeat([1, 0], len(scores)), np.append(scores, 1 - scores)
    return roc_auc_score(labels, np.tile(scores, 2), sample_weight=weights)


def calibration(rows):
    return rows["score"].sum() / rows["label"].sum()


def within(rows, dimension, segment):
    return rows.filter(pl.col(dimension) == segment) if dimension else rows


CHANGES = {
    "^AUC(?: in \\S+)? fell": auc,
    "^GAUC by 30m(?: in \\S+)? fell": gauc,
    "^NDCG(?: in \\S+)? fell": ndcg,
    "ratio(?: in \\S+)? (?:fell|rose)": calibration,
    "spread(?: in \\S+)? (?:fell|rose)": spread,
    "tie(?: in \\S+)? rose": tie_chance,
    "foresee went": foreseen,
}


def millis(time):
    return round(datetime.fromisoformat(time).timestamp() * 1000)


class Claims:
    """Takes each claim out of a summary, to be verified. No number may be `left`."""

    def __init__(self, summary):
        self.text = summary

    def __call__(self, pattern):
        found, self.text = re.findall(pattern, self.text), re.sub(pattern, "", self.text)
        return found

    @property
    def left(self):
        return re.findall(r"\S*\d\S*", self.text)


def reweighted_auc(rows, like):
    """With the countries' shares that they have in other rows."""
    shares = [of["country"].value_counts(normalize=True, name="share") for of in (rows, like)]
    growth = shares[0].join(shares[1], "country").select("country", by=pl.nth(2) / pl.nth(1))
    rows = rows.join(growth, "country")
    return roc_auc_score(rows["label"], rows["score"], sample_weight=rows["by"])


def check(alert, rows, now):
    claims = Claims(alert["summary"])

    def close(said, true, scale=1):
        # A mean over panes is not quite the measure of their rows pooled.
        assert float(said) / scale == pytest.approx(true, rel=0.03, abs=1e-6), alert["summary"]

    ((length, time),) = claims(r"in the (\w+) to (\d\d:\d\d) UTC")
    end = now - (now - parse_duration(time.replace(":", "h") + "m")) % (24 * HOUR)
    span = rows.filter(pl.col("ts").is_between(end - parse_duration(length), end, closed="left"))
    past = rows.filter(pl.col("ts") < START + HEALTHY_HOURS * HOUR)
    before, after = (within(of, alert["dimension"], alert["segment"]) for of in (past, span))
    for words, measure in CHANGES.items():
        for old, new in claims(f"{words} from {NUMBER} to {NUMBER}"):
            close(old, measure(before))
            close(new, measure(after))
    for dimension, segment, share in claims(rf"in (\w+)=(\w+), which has {NUMBER}% of the rows"):
        close(share, len(within(span, dimension, segment)) / len(span), 100)
    for dimension, segment, *shares in claims(rf"(\w+)=(\w+) went from {NUMBER}% to {NUMBER}%"):
        for share, of in zip(shares, (past, span), strict=True):
            assert float(share) == pytest.approx(100 * (of[dimension] == segment).mean(), abs=0.5)
    for new, old in claims(f"AUC is {NUMBER} against (?:a baseline of )?{NUMBER}"):
        close(old, auc(before))
        close(new, auc(after))
    for (value,) in (
        re.findall(NUMBER, one)[:1] for one in claims(r"^AUC is \S+ , clearly below 0.5")
    ):
        close(value, auc(after))
    for old, new in claims(f"positive rate (?:fell|rose) from {NUMBER}% to {NUMBER}%"):
        close(old, before["label"].mean(), 100)
        close(new, after["label"].mean(), 100)
    for (times,) in zip(claims(f"on {NUMBER} times the usual peak of rows")):
        peak = (
            past.group_by(pl.col("ts") // HOUR).len()["len"].max() * parse_duration(length) / HOUR
        )
        assert float(times) == pytest.approx(len(span) / peak, abs=0.1)
    for new, old in claims(f"were {NUMBER} repeats a row , against the usual {NUMBER}"):
        assert (float(old), float(new)) == pytest.approx((0, span["copies"].mean() - 1), abs=0.01)
    for mix in claims(r"mix accounts for ([-+]\S+)"):
        assert float(mix) == pytest.approx(reweighted_auc(past, span) - auc(past), abs=0.012)
    for share, value in claims(f"about {NUMBER}% of all the newest scores are exactly {NUMBER}"):
        assert float(share) == pytest.approx(100 * (span["score"] == float(value)).mean(), abs=1.5)
    assert not claims.left
    if why := alert["explanation"]:
        assert why["mix"] + why["within"] + why["between"] == pytest.approx(why["change"])
        for part in why["segments"]:
            close(part["share"], (span[why["dimension"]] == part["segment"]).mean())


def random_incident(random, number):
    country = str(random.choice(["US", "BR", "GB"]))
    few = pl.col("request_id").hash(number) % 100 < random.integers(4, 20)
    return [
        (Conditions(skill=random.uniform(0.3, 0.7)), None),
        (Conditions(country, skill=random.uniform(0, 0.3)), None),
        (Conditions("NG", boost=random.uniform(15, 30)), None),
        (Conditions(bias=random.uniform(0.3, 0.5)), None),
        (Conditions(inverted=True), None),
        (HEALTHY, scores_where(few, round(random.uniform(0.05, 0.3), 3))),
        (HEALTHY, scores_where(True, 0.45 * (pl.col("score") * pl.col("score").shuffle(1)) ** 0.3)),
        (HEALTHY, lambda rows: pl.concat([rows] * int(random.integers(2, 4))).sort("ts")),
        (HEALTHY, lambda rows: extra(rows, random.uniform(0.8, 1), user_id=BOT)),
    ][number]


@pytest.fixture(scope="module")
def healthy():
    story, rows = Story(Traffic(11, 600, 0.2), step="30m"), []
    story.play(HEALTHY_HOURS, relabel=recorder(rows))
    return story, rows


def recorder(rows):
    def record(impressions, clicks):
        label = pl.col("impression_id").is_in(clicks["impression_id"].implode()).cast(pl.Int64)
        counted = impressions.with_columns(label=label, copies=pl.len().over("impression_id"))
        rows.append(counted.unique("impression_id"))
        return clicks

    return record


@pytest.mark.parametrize("number", range(9))
def test_every_number_in_a_summary_is_true_of_the_rows(healthy, number):
    story, rows = healthy[0].fork(), list(healthy[1])
    results = story.play(1, relabel=recorder(rows))
    results += story.play(
        2, *random_incident(np.random.default_rng(number), number), recorder(rows)
    )
    results += story.play(2, relabel=recorder(rows))  # what is said while it clears must hold too
    said = {
        alert["summary"]: (alert, millis(result["end"]))
        for result in results
        for alert in result["alerts"]
        if alert["kind"] != "score_drift"  # test_scores.py checks PSI
    }
    assert said
    for alert, now in said.values():
        check(alert, pl.concat(rows), now)


def each_of(kind, results):
    """Every result's alerts of a kind, with the result's end. There must be some."""
    found = [(one, millis(of["end"])) for of in results for one in of["alerts"]]
    found = [(alert, end) for alert, end in found if alert["kind"] == kind]
    assert found
    return found


def random_rollout(random, name):
    """The conditions, and who serves the rows."""
    noise, users = random.uniform(1, 1.5), rollouts.some_users("0123")
    if name == "easier traffic":  # it ranks worse in every country, yet has the higher AUC
        users = pl.when(pl.col("country") == "NG").then(rollouts.some_users("0")).otherwise(users)
        return Conditions("NG", boost=40), rollouts.serving((users, "new", "b2", 0.6))
    if name == "split":
        return HEALTHY, rollouts.serving((users, "new", "b2", noise))
    if name == "canary":
        return HEALTHY, rollouts.serving((users, "prod", "b2", noise))
    if name == "canary beside hourly versions":
        return HEALTHY, rollouts.serving((users, "prod", "b2", noise), build=rollouts.HOURLY)
    shadow = rollouts.serving((True, "new", "b2", noise))
    return HEALTHY, lambda rows: pl.concat([rollouts.serving()(rows), shadow(rows)]).sort("ts")


@pytest.mark.parametrize(
    "name", ["split", "shadow", "canary", "canary beside hourly versions", "easier traffic"]
)
def test_every_number_in_a_challengers_summary_is_true_of_the_rows(name):
    story, parts = rollouts.story(2000), []

    def record(impressions, clicks):
        label = pl.col("impression_id").is_in(clicks["impression_id"].implode()).cast(pl.Int64)
        parts.append(impressions.with_columns(label=label))
        return clicks

    story.play(1, change=rollouts.serving())
    results = story.play(3, *random_rollout(np.random.default_rng(len(name)), name), record)
    for alert, end in each_of("challenger_worse", results):
        claims, rows = Claims(alert["summary"]), pl.concat(parts).filter(pl.col("ts") < end)
        own, theirs = (rows.filter((pl.col("build") == "b2") == side) for side in (True, False))
        ((words, value, since),) = claims(f"^(.+?)(?: of version b2)? is {NUMBER} since {TIME}")
        ((baseline, version),) = claims(
            rf"against {NUMBER} for its baseline, now (?:version (\w+) of )?prod"
        )
        measure = {"AUC": auc, "GAUC by 30m": gauc, "NDCG": ndcg}[words]
        assert millis(since) == own["ts"].min() // STEP * STEP
        assert version == ("" if own["model"][0] == "new" else theirs["build"][-1])
        assert float(value) == pytest.approx(measure(own), abs=0.003)
        assert float(baseline) == pytest.approx(measure(theirs), abs=0.003)
        mix = sum(map(float, claims(r"mix accounts for ([-+]\S+)")))
        if measure is auc:
            assert mix == pytest.approx(reweighted_auc(theirs, own) - auc(theirs), abs=0.012)
        assert float(value) - mix < float(baseline)
        assert not claims.left


def random_outage(random, name):
    """Which clicks are lost: in which country, what share, and between which minutes."""
    first, country = int(random.integers(10, 40)), str(random.choice(["US", "BR", "GB"]))
    return {
        "all": (None, 1, [(first, first + 60)]),
        "most": (None, random.uniform(0.7, 0.9), [(first, first + 90)]),
        "one country": (country, random.uniform(0.85, 1), [(first, first + 90)]),
        "twice": (None, 1, [(first, first + 30), (first + 70, first + 170)]),
        "barely over half, for good": ("ES", 0.6, [(first, 300)]),
    }[name]


@pytest.fixture(scope="module")
def labelled():
    """Its window is long enough to hold two outages."""
    story = Story(Traffic(11, 600, 0.2), step="10m", windows=["2h"])
    story.play(HEALTHY_HOURS)
    return story


@pytest.mark.parametrize(
    "name", ["all", "most", "one country", "twice", "barely over half, for good"]
)
def test_every_number_in_a_summary_of_missing_labels_is_true_of_the_clicks(labelled, name):
    story, random, parts = labelled.fork(), np.random.default_rng(len(name)), []
    step, (country, share, minutes) = story.engine.monitor.step, random_outage(random, name)
    outages = (story.now + MINUTE * np.array(minutes)).tolist()

    def lose(impressions, clicks):
        clicks = clicks.join(impressions.select("impression_id", "country"), "impression_id")
        lost = pl.any_horizontal(pl.col("ts").is_between(*of, closed="left") for of in outages)
        lost &= pl.Series(random.random(len(clicks)) < share)
        lost &= pl.col("country") == (country or pl.col("country"))
        parts.append(clicks.with_columns(kept=~lost))
        return parts[-1].filter("kept").select("impression_id", "ts").sort("ts")

    said = each_of("labels_missing", story.play(5, relabel=lose))
    assert ("came back" in said[-1][0]["summary"]) == (outages[-1][1] < story.now)
    for alert, end in said:
        claims, since = Claims(alert["summary"]), millis(alert["since"])
        ((segment, left),) = claims(rf"^Labels(?: in country=(\w+))? fell to {NUMBER}% of those")
        start, stop = min(outages, key=lambda outage: abs(outage[0] - since))
        clicks = pl.concat(parts).filter(pl.col("ts").is_between(since, min(end + MINUTE, stop)))
        assert (segment or None) == country
        assert float(left) == pytest.approx(
            100 * within(clicks, country and "country", country)["kept"].mean(), abs=8
        )
        assert since > start - step
        for back in claims(f"came back at {TIME}"):
            newest = max(stop for start, stop in outages if start + step <= end)
            assert newest - step <= millis(back) <= newest + step, alert["summary"]
        assert not claims.left


@pytest.mark.parametrize("minutes", [25, 47, 180])
def test_every_number_in_a_summary_of_silent_labels_is_true_of_the_rows(labelled, minutes):
    story, twin = labelled.fork(), labelled.fork()
    (alert,) = stall(story, minutes / 60, HEALTHY)[0].alerts
    claims = Claims(alert.finding.summary)
    ((length, since, count),) = claims(rf"come for (\w+), since {TIME}, while ([\d,]+) impressions")
    assert (parse_duration(length), millis(since)) == (minutes * MINUTE, story.now)
    assert int(count.replace(",", "")) == len(twin.traffic.generate(twin.now, minutes)[0])
    assert not claims.left
