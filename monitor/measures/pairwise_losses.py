"""The pairwise losses that ranking models are trained on, from sampled pairs."""

from functools import partial

import numpy as np

from monitor.columns.compiled import Floats
from monitor.config.measures import MeasureSettings
from monitor.measures.pairs import NEGATIVE, POSITIVE, Pairs
from monitor.measures.weights import row_weights
from monitor.measures.window_scan import Band, Scan
from monitor.windows.rows import ALL_TRAFFIC

# The sampling error is then at most about a thousandth of the spread of one pair's loss.
MOST_PAIRS = 1_000_000


def pairwise_losses(
    scan: Scan, pairs: Pairs, positives: int, settings: MeasureSettings
) -> dict[str, Floats]:
    """Each class is sampled systematically by weight, and the two samples are paired at random.

    The samples depend on the scores and weights alone, so not on how the rows are stored.
    """
    if not pairs.weights[ALL_TRAFFIC].all():
        return {}
    count = min(positives * settings.negatives_per_positive, MOST_PAIRS)
    random = np.random.default_rng(settings.seed)
    job = partial(_draw, whole=pairs.weights[ALL_TRAFFIC], count=count, offsets=random.random(2))
    samples = []
    for of_bands in zip(*scan.map_bands(job), strict=True):
        scores, draws = np.hstack(of_bands)
        samples.append(scores.take(draws.searchsorted(np.arange(count), "right"), mode="clip"))
    gaps = samples[POSITIVE] - random.permutation(samples[NEGATIVE])
    losses = {
        "pairwise_hinge_loss": (settings.margin - gaps).clip(min=0),
        "pairwise_logistic_loss": np.logaddexp(0, -gaps / settings.temperature),
    }
    return {key: (loss / count).sum(keepdims=True) for key, loss in losses.items()}


def _draw(band: Band, whole: Floats, count: int, offsets: Floats) -> list[Floats]:
    """For each class: the scores that are drawn, and the number of draws up to and with each."""
    rows, weights, found = band.ranked.rows, row_weights(band.ranked), []
    for label in NEGATIVE, POSITIVE:
        own = rows["positive"] == label
        cumulative = np.append(band.below[ALL_TRAFFIC, label], weights[own]).cumsum()
        draws = np.floor(cumulative / whole[label] * count + offsets[label])
        drawn = np.diff(draws) > 0
        found.append(np.array([rows["score"][own][drawn], draws[1:][drawn]]))
    return found
