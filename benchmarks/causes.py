"""The search for causes: how often it is wrong, how long it takes, and what a tree model shows."""

import argparse
import json
import time
from copy import deepcopy

import numpy as np
import polars as pl

from benchmarks.harness import scratch
from benchmarks.live import Live
from monitor.causes.archive import gathered
from monitor.causes.losses import find_losses
from monitor.causes.periods import causes_between
from monitor.demo.traffic import Traffic
from monitor.times import MINUTE
from tests.support.features import FEATURES, ON_H3, STEP, FeatureDriver, rows, section, whole_sample
from tests.support.programs import eventually

WIDE = [*FEATURES, "x*"]
USUAL_RATE = 4000  # rows a minute, which just fill a pane's sample


def searched(table):
    """As many rows as the daemon's search takes."""
    return gathered([whole_sample(table, WIDE)], 1)


def wrong(runs, seed):
    """400 features and no fault: AUC falls everywhere, as noise enters the scores or the labels."""
    pool = whole_sample(rows(0, 40, 1000, seed, unused=394), WIDE)
    random, named = np.random.default_rng(seed), 0
    for run in range(runs):
        order = random.permutation(len(pool))
        before, now = pool.take(order[:10_000]), pool.take(order[10_000:16_000])
        column, noisy = ("score", "label")[run % 2], random.random(len(now)) < 0.2
        now = now.with_columns(
            **{column: np.where(noisy, random.permutation(now[column]), now[column])}
        )
        named += bool(find_losses(before, now, pool.names))
    print(f"{named} of {runs} drops without a fault were given a cause")


def speed(runs, seed):
    """420 features, and a fault, which makes for the longest search."""
    after = rows(12, 12, 1000, seed, unused=414)
    after = after.with_columns(
        score=pl.when(ON_H3).then(pl.col("score").shuffle(1)).otherwise("score")
    )
    before, now = searched(rows(0, 12, 1000, seed, unused=414)), searched(after)
    broken = searched(after.with_columns(affinity=pl.when(~ON_H3).then("affinity")))
    searches = {
        "with labels": lambda: find_losses(before, now, before.names),
        "with labels and for breaks": lambda: causes_between(before, broken, before.names, STEP),
    }
    for name, search in searches.items():
        seconds = []
        for _ in range(1 + min(runs, 3)):  # the first compiles
            began = time.process_time()
            assert search()
            seconds.append(time.process_time() - began)
        print(f"{name}: {max(seconds[1:]):.2f} s of CPU for {len(before):,} and {len(now):,} rows")


def memory(_, seed):
    """The real daemon under `memory_limit: 1GiB`, with 420 features and 0.3% positives.

    At each rate a feature breaks on one host, and the API is asked for its search too.
    """
    traffic = Traffic(seed, click_rate=0.003, users=200_000, logs_features=True)
    unused = rows(0, 1, 20_000, seed, unused=417).select(pl.col("^x.*$").round(2))
    random = np.random.default_rng(seed)

    def widened(impressions):
        table = impressions.hstack(unused[random.integers(len(unused), size=len(impressions))])
        is_broken = (pl.col("host") == "h3") & (pl.col("ts") >= broken_from)
        return table.with_columns(affinity=pl.when(~is_broken).then("affinity"))

    features = ["host", "affinity", "user_taste", "x*"]
    with scratch() as folder:
        live = Live(folder, traffic, {"memory_limit": "1GiB"}, step="5m", features=features)
        live.change = widened
        with live, live.daemon:
            for rate, minutes in (USUAL_RATE, 80), (10 * USUAL_RATE, 40):
                traffic.rows_per_minute, broken_from = rate, live.now + (minutes - 20) * MINUTE
                for _ in range(minutes):
                    live.send(1)
                live.newest_result(STEP)
                read = live.memory()
                eventually(lambda: live.daemon.get("/api/causes"))
                causes = [one["summary"] for one in json.loads(live.daemon.get("/api/alerts"))]
                print(
                    f"{5 * rate:,} rows a pane: at most {read / 2**20:.0f} MiB so far,",
                    f"and {live.memory() / 2**20:.0f} MiB after /api/causes. Alerts: {causes}",
                    flush=True,
                )


def trees(_, seed):
    """scikit-learn's gradient boosting, with its inputs broken in the fourth hour."""
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.metrics import roc_auc_score

    inputs, tier = ["affinity", "price", "battery", "code", "x1", "x2"], pl.col("tier")
    affinity, price, code = pl.col("affinity"), pl.col("price"), pl.col("code")

    def traffic(first, panes):
        table = rows(first, panes, 3000, seed, unused=4).with_columns(code=tier.rank("dense") * 1.0)
        bent = (
            affinity.abs() * (code - 1.5) + (price > 30) * pl.col("x1") - 1.5 * (pl.col("x2") > 1)
        )
        chance = table.select(1 / (1 + (2.2 - bent).exp())).to_series().to_numpy()
        luck = np.random.default_rng([seed, first, 1]).random(len(table))
        return table.with_columns(label=(luck < chance).astype(int))

    training = traffic(1000, 15)
    model = HistGradientBoostingClassifier(max_iter=60, random_state=seed)
    model.fit(training[inputs].to_numpy(), training["label"])

    def scored(table):
        return table.with_columns(score=model.predict_proba(table[inputs].to_numpy())[:, 1])

    everywhere, on_an_app = pl.lit(True), pl.col("app") == "9.0"
    faults = {
        "none": (everywhere, {}),
        "price in cents": (everywhere, {"price": price * 100}),
        "affinity -999 on a host": (ON_H3, {"affinity": pl.lit(-999.0)}),
        "affinity missing on an app version": (on_an_app, {"affinity": pl.lit(None)}),
        "codes renumbered": (everywhere, {"code": code + 10}),
        "codes swapped": (everywhere, {"code": 4 - code}),
        "x1 filled with its mean on a host": (ON_H3, {"x1": pl.lit(0.0137)}),
        "x1 and x2 swapped": (everywhere, {"x1": pl.col("x2"), "x2": pl.col("x1")}),
        "sign of x2 flipped": (everywhere, {"x2": -pl.col("x2")}),
        "unused x3 missing": (everywhere, {"x3": pl.lit(None)}),
    }
    healthy, later = scored(traffic(0, 40)), traffic(40, 7)
    driver = FeatureDriver(section(features=[*inputs, "x3", "host", "app"])).play(healthy)
    usual = roc_auc_score(later["label"], scored(later)["score"])
    for name, (where, changes) in faults.items():
        changed = (pl.when(where).then(of).otherwise(key).alias(key) for key, of in changes.items())
        table = scored(later.with_columns(changed))
        print(f"{name}, which costs {usual - roc_auc_score(table['label'], table['score']):.3f}:")
        for one in deepcopy(driver).play(table).episodes():
            if one["kind"] == "feature_broken" or one["severity"] != "info":
                cause = (
                    one["summary"]
                    if one["kind"] == "feature_broken"
                    else [(of["feature"], of["where"]) for of in one["causes"]]
                )
                print(f"  {one['raised_at'][11:16]} {one['kind']} {one['severity']}: {cause}")


def main():
    parts = {part.__name__: part for part in (wrong, speed, memory, trees)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts, help="all of them if left out")
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    for name in [options.part] if options.part else parts:
        parts[name](options.runs, options.seed)


if __name__ == "__main__":
    main()
