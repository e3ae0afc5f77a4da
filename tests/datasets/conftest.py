import json

import pytest

from asktwice.datasets import Dataset


@pytest.fixture
def saved(tmp_path):
    """Save text, bytes, or rows as JSON Lines."""

    def save(content, name=None):
        if isinstance(content, list):
            content, name = "".join(json.dumps(row) + "\n" for row in content), name or "exam.jsonl"
        path = tmp_path / (name or "exam.csv")
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read(saved):
    return lambda content, name=None, **options: list(Dataset(saved(content, name), **options))
