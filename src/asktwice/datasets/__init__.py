"""Questions from users' files and from published benchmarks."""

from asktwice.datasets.dataset import Dataset, Summary, questions_in

__all__ = ["Dataset", "Summary", "questions_in"]
