"""AUC in a labelled sample, with an error that allows for users' rows being alike."""

import math
from typing import NamedTuple

import numpy as np

from monitor.columns.compiled import Array, Flags, Floats
from monitor.columns.keys import KeyIndex
from monitor.columns.sample import Sample

_FEWEST_OF_A_CLASS = 5
RANK_VARIANCE = 1 / 12
UNKNOWN_AUC = 0.75  # is taken for a model that has had no label yet


class Estimate(NamedTuple):
    """NaN where there are too few positives or negatives."""

    value: float
    variance: float

    def less(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, self.variance + other.variance)

    @property
    def z(self) -> float:
        return self.value / math.sqrt(self.variance)

    @property
    def interval(self) -> tuple[float, float]:
        """Of an AUC, at 95%."""
        error = 1.96 * math.sqrt(self.variance)
        return max(self.value - error, 0.0), min(self.value + error, 1.0)

    @property
    def evidence(self) -> float:
        """The log likelihood ratio of its being above 0."""
        return self.z**2 / 2 if self.value > 0 else 0.0


def weights_of(sample: Sample) -> Floats:
    """How much of the traffic each row stands for."""
    weights: Floats = sample["weight"] / sample["rate"]
    return weights


def shares_below(scores: Floats, *weights: Floats) -> list[Floats]:
    """For each row, the share of each of the `weights` on lower scores. Ties count half."""
    order, places = np.argsort(scores), np.zeros(len(scores), np.int64)
    ordered = scores[order]
    places[order[1:]] = (ordered[1:] != ordered[:-1]).cumsum()
    masses = (np.bincount(places, of) for of in weights)
    return [((mass.cumsum() - mass / 2) / (mass.sum() or 1))[places] for mass in masses]


def auc_of(scores: Floats, positive: Flags, weights: Floats, clusters: Array) -> Estimate:
    """The variance is DeLong's, with each cluster's rows summed first, as Obuchowski has it."""
    classes = weights * positive, weights * ~positive
    if min(map(np.count_nonzero, classes)) < _FEWEST_OF_A_CLASS:
        return Estimate(math.nan, math.nan)
    positives, negatives = (of / of.sum() for of in classes)
    of_positives, of_negatives = shares_below(scores, positives, negatives)
    auc = float(positives @ of_negatives)
    influence = positives * (of_negatives - auc) + negatives * (1 - of_positives - auc)
    # A few rows that happen to agree must not pass for certainty. So each class gets the scatter of
    # four more rows of random rank, much as in Agresti and Coull's interval for a share.
    added = 4 * RANK_VARIANCE * ((positives @ positives) ** 2 + (negatives @ negatives) ** 2)
    return Estimate(auc, float(np.sum(np.bincount(clusters, influence) ** 2) + added))


def sparsity(positive: Flags, weights: Floats) -> float:
    """One over each class's effective number of rows, summed. An AUC's variance follows it."""
    classes = weights[positive], weights[~positive]
    return sum(float(of @ of / of.sum() ** 2) if of.any() else math.inf for of in classes)


def sample_auc(sample: Sample) -> Estimate:
    clusters = KeyIndex(sample["cluster"]).numbers
    return auc_of(sample["score"], sample["label"] > 0, weights_of(sample), clusters)
