"""Kinds of scored traffic that the alerts were not developed on, as joined rows.

Each has regions that wake at different hours, users of unequal activity, and a model whose skill
wanders from hour to hour. They differ from the demo's feed, and from each other, in the rate of
positives, the shape of the scores and how well the model ranks.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

from monitor.times import HOUR

REGIONS = {"north": 0.42, "south": 0.27, "east": 0.17, "west": 0.09, "isles": 0.05}
CHANNELS = {"app": 0.7, "site": 0.22, "partner": 0.08}
USUAL_SKILL = 0.95


@dataclass(frozen=True)
class Family:
    """The truth is `offset + strength x signal` on the logit scale. `shape` is that of the signal's
    gamma distribution, so a small one is skewed. `rows_a_request` share a user.
    """

    offset: float
    strength: float
    shape: float
    rows_a_request: int
    scores: str  # "chances", "leaves" (400 distinct chances) or "margins" (not chances at all)


FAMILIES = {
    "ads": Family(-5.2, 0.6, 4, 1, "chances"),
    "credit": Family(-1.0, 2.0, 30, 1, "leaves"),
    "fraud": Family(-6.0, 1.3, 1.5, 1, "leaves"),
    "search": Family(-2.0, 0.55, 10, 12, "margins"),
    "video": Family(-0.6, 0.9, 60, 25, "chances"),
}


@dataclass
class Source:
    family: Family
    rows_an_hour: int
    seed: int

    def __post_init__(self) -> None:
        self.random = np.random.default_rng(self.seed)
        self._wander = 0.0
        self._tastes = self.random.normal(0, 0.4, max(5000, self.rows_an_hour))

    def hour(self, start: int, loss: float = 0) -> pl.DataFrame:
        """`loss` is taken off the correlation between the model's signal and the true one."""
        family, random, slate = self.family, self.random, self.family.rows_a_request
        self._wander = 0.7 * self._wander + 0.7 * random.normal(0, 0.004)
        awake = 1 + 0.6 * np.sin(2 * np.pi * (start / HOUR + 3 * np.arange(len(REGIONS))) / 24)
        requests = random.poisson(np.array([*REGIONS.values()]) * awake * self.rows_an_hour / slate)
        count = requests.sum()
        region, channel, user, request, time = (
            column.repeat(slate)
            for column in (
                np.arange(len(REGIONS)).repeat(requests),
                random.choice(len(CHANNELS), count, p=[*CHANNELS.values()]),
                (len(self._tastes) * random.random(count) ** 1.5).astype(np.int64),
                start * 1000 + np.arange(count),
                start + random.integers(HOUR, size=count),
            )
        )
        signal, noise = (random.gamma(family.shape, size=(2, len(time))) - family.shape) / np.sqrt(
            family.shape
        )
        context = family.offset + 0.15 * region - 0.2 * channel
        strength = family.strength * (1.1 - 0.08 * region)
        truth = context + self._tastes[user] + strength * signal
        skill = USUAL_SKILL + self._wander - loss
        belief = context + 0.9 * strength * (skill * signal + np.sqrt(1 - skill**2) * noise)
        if family.scores == "leaves":
            belief = np.round(belief * 25) / 25
        return pl.DataFrame(
            {
                "ts": time,
                "score": 3 * belief + 7 if family.scores == "margins" else _chance(belief),
                "label": (random.random(len(time)) < _chance(truth)).astype(np.int8),
                "user": user,
                "request": request,
                "region": pl.Series([*REGIONS]).gather(region),
                "channel": pl.Series([*CHANNELS]).gather(channel),
            }
        )


def skill_to_lose(family: Family, losses: tuple[float, ...]) -> tuple[float, float, list[float]]:
    """The usual rate of positives and AUC, and the loss of skill that costs each loss of AUC."""
    rows = 1_500_000 if family.offset < -4 else 300_000
    tried, aucs = (0, 0.1, 0.25, 0.5), []
    for loss in tried:  # the same seed gives the same rows and labels, so the differences are close
        sample = Source(replace(family, rows_a_request=1), rows, 0).hour(0, loss)
        aucs.append(roc_auc_score(sample["label"], sample["score"]))
    needed = np.interp(losses, aucs[0] - np.array(aucs), tried)
    return sample["label"].mean(), aucs[0], needed.tolist()


def _chance(logit: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-logit))
