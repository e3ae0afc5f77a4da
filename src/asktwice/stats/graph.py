"""How far apart samples are, from a symmetric matrix of their similarities (Lin et al. 2023)."""

import numpy as np

_INFORMATIVE_BELOW = 0.9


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
