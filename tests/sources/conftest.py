import itertools

import pytest

from asktwice.sources import build_index, open_index
from asktwice.sources.corpus import documents_in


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

    def read(*paths, text_field=None):
        warnings = []
        return list(documents_in(paths, warnings, text_field)), warnings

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
