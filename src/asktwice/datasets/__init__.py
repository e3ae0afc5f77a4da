"""Questions from users' files and from published benchmarks."""

from asktwice.datasets.dataset import Dataset, questions_in
from asktwice.datasets.summary import Summary

__all__ = ["Dataset", "Summary", "questions_in"]
