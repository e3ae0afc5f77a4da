"""How far apart sampled replies are: entropies in nats, and measures of their graph (Lin et al. 2023).

A `similarity` is a symmetric matrix, with a row for each sample.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean

import numpy as np

Logprobs = Sequence[Sequence[float]]

_INFORMATIVE_BELOW = 0.9


def predictive_entropy(logprobs: Logprobs) -> float:
    return 0.0 - fmean(math.fsum(sample) for sample in logprobs)


def length_normalized_entropy(logprobs: Logprobs) -> float:
    return 0.0 - fmean(fmean(sample) for sample in logprobs if sample)


def discrete_semantic_entropy(groups: Sequence[int]) -> float:
    return _entropy(Counter(groups).values())


def semantic_entropy(logprobs: Logprobs, groups: Sequence[int]) -> float:
    """Each sample weighs its likelihood per token."""
    means = [fmean(sample) for sample in logprobs]
    weights: dict[int, float] = defaultdict(float)
    for group, mean in zip(groups, means, strict=True):
        weights[group] += math.exp(mean - max(means))
    return _entropy(weights.values())


def shifted_entropy(logprobs: Logprobs, similarity: np.ndarray, temperature: float = 0.001) -> float:
    """Sentence-level SAR: each sample's likelihood per token is raised by that of the samples like it."""
    means = np.array([fmean(sample) for sample in logprobs])
    support = similarity / temperature
    np.fill_diagonal(support, 1.0)
    with np.errstate(divide="ignore"):
        return float(-np.logaddexp.reduce(np.log(support) + means, axis=1).mean())


def _entropy(weights: Iterable[float]) -> float:
    positive = [weight for weight in weights if weight > 0]
    total = math.fsum(positive)
    return 0.0 - math.fsum(weight / total * math.log(weight / total) for weight in positive)


def degree(similarity: np.ndarray) -> float:
    return float(1 - similarity.mean())


def laplacian_eigenvalues(similarity: np.ndarray) -> float:
    """A soft count of the distinct meanings."""
    return float(np.clip(1 - np.linalg.eigvalsh(_laplacian(similarity)), 0, None).sum())


def eccentricity(similarity: np.ndarray) -> float:
    values, vectors = np.linalg.eigh(_laplacian(similarity))
    points = vectors[:, values < _INFORMATIVE_BELOW]
    return float(np.linalg.norm(points - points.mean(axis=0)))


def _laplacian(similarity: np.ndarray) -> np.ndarray:
    scale = similarity.sum(axis=1) ** -0.5
    laplacian: np.ndarray = np.eye(len(similarity)) - similarity * np.outer(scale, scale)
    return laplacian
