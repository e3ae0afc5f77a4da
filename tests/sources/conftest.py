import itertools

import pytest

from asktwice.sources import build_index, open_index
from asktwice.sources.corpus import Corpus


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read():
    """The documents of a corpus, and its warnings."""

    def read(*paths, **options):
        corpus = Corpus(paths, **options)
        return list(corpus.documents()), corpus.warnings

    return read


@pytest.fixture
def indexed(tmp_path):
    """An open index of some files."""
    numbers = itertools.count()
    opened = []

    def indexed(*paths, embedder=None, **options):
        folder = tmp_path / f"index-{next(numbers)}"
        build_index(paths, folder, embedder=embedder, **options)
        opened.append(open_index(folder))
        return opened[-1]

    yield indexed
    for index in opened:
        index.close()
