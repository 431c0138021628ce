"""Do 95% intervals hold the truth 95% of the time, where users are unequal and correlated?"""

from collections import Counter

import numpy as np
from scipy.special import expit

from monitor.columns.events import Events
from monitor.columns.keys import mix
from monitor.measures.difference import Difference
from tests.measures.rows import measured_of, overall_of

KEYS = ("auc", "gauc", "ndcg", "calibration_ratio")
RUNS, USERS = 1000, 400


def traffic(random, users):
    """Users differ in activity, in how much they click, and in how well the model knows them."""
    requests = np.ceil(random.lognormal(0.3, 0.9, users)).clip(max=30).astype(int)
    user = np.arange(users).repeat(5 * requests)
    appetite, bias, skill = random.normal(0, [[0.8], [0.5], [0.5]], (3, users))[:, user]
    appeal, noise = random.normal(size=(2, len(user)))
    log_odds = appetite + bias + appeal - 1.5
    rows = {
        "user": user + random.integers(1 << 50),
        "request": np.arange(len(user)) // 5,
        "label": random.random(len(user)) < expit(appetite + (1 + skill) * appeal - 1.5),
    }
    return rows | {"score": expit(log_odds)}, rows | {"score": expit(log_odds + 0.7 * noise)}


def measured(rows):
    """Without the decoder, which would take most of the time."""
    salt = np.full(len(rows["user"]), rows["user"][0], np.uint64)
    keys = {"id": np.arange(len(salt)), "user": rows["user"], "request": rows["request"]}
    keys = {name: mix(salt, of.astype(np.uint64)) for name, of in keys.items()}
    return measured_of(Events(keys | {"score": rows["score"], "label": 1.0 * rows["label"]}))


def test_intervals_hold_the_truth_93_to_97_times_in_a_hundred():
    random, held = np.random.default_rng(0), Counter()
    truth, worse = (overall_of(rows) for rows in traffic(random, 200_000))
    for _ in range(RUNS):
        good, bad = map(measured, traffic(random, USERS))
        elsewhere = measured(traffic(random, USERS)[1])
        for key in KEYS:
            low, high = good.values[f"{key}_ci"][0]
            held[key] += low <= truth[key] <= high
        for design, other in ("paired", bad), ("unpaired", elsewhere):
            for key, change in Difference.of(good, other).estimates.items():
                miss = abs(change.value[0] - (truth[key] - worse[key]))
                held[f"{key} {design}"] += miss <= change.margin[0]
    shares = {name: float(count / RUNS) for name, count in held.items()}
    print(shares)
    assert len(shares) == 12
    assert all(0.93 <= share <= 0.97 for share in shares.values()), shares


def test_one_user_gives_values_but_no_intervals():
    rows = {
        "user": [1] * 4,
        "request": [1, 1, 2, 2],
        "score": [0.1, 0.4, 0.6, 0.5],
        "label": [0, 1, 0, 1],
    }
    found = overall_of(rows)
    assert all(found[key] is not None and found[f"{key}_ci"] is None for key in KEYS)
