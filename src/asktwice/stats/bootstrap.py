"""A paired bootstrap of several AUROCs that were measured on the same questions."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from asktwice.stats.ranking import Floats, Ranking, auroc_of_counts


def resample_aurocs(
    cells: Sequence[tuple[NDArray[np.intp], Ranking]], questions: int, draws: int, random: np.random.Generator
) -> Floats:
    """AUROCs by draw and cell. A draw picks questions once for all cells. One class alone gives NaN.

    A cell is a ranking, with the number (below `questions`) of the question behind each of its rows.
    """
    slots = [2 * ranking.level + ranking.is_wrong for _, ranking in cells]
    aurocs = np.empty((draws, len(cells)))
    with np.errstate(invalid="ignore"):
        for draw in range(draws):
            times = np.bincount(random.integers(questions, size=questions), minlength=questions)
            for cell, (numbers, ranking) in enumerate(cells):
                counts = np.bincount(slots[cell], times[numbers], minlength=2 * len(ranking.wrong))
                aurocs[draw, cell] = auroc_of_counts(counts[1::2], counts[::2])
    return aurocs
