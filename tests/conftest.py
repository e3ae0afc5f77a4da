import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings
from platformdirs import user_cache_path

from tests.support.paths import SHARED

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")


def pytest_collection_finish():
    # A full collection of all that the tests import can take 2 s, which is longer than some tests' timeouts.
    gc.freeze()


@pytest.fixture(autouse=True)
def private_environment(tmp_path_factory, monkeypatch):
    """No test sees the user's keys, servers or cached calls."""
    monkeypatch.setenv("ASKTWICE_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
    for name in (
        "OPENAI_API_KEY",
        "OPENAI_BASE_URL",
        "ASKTWICE_API_KEY",
        "ASKTWICE_REVIEW_KEY",
        "RAY_ADDRESS",
    ):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def shared():
    """The folder of datasets and cases beside the checkout."""
    if not SHARED.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{SHARED} is absent")
    return SHARED


@pytest.fixture
def converted_models(private_environment):
    """Shares converted models between tests and test runs, since a conversion takes a minute."""
    kept = user_cache_path("asktwice") / "models"
    kept.mkdir(mode=0o700, parents=True, exist_ok=True)
    Path(os.environ["ASKTWICE_CACHE_DIR"], "models").symlink_to(kept)


@pytest.fixture(autouse=True)
def prepared_encoders(private_environment):
    """Shares the encoders' graphs between tests and test runs, since building one takes seconds."""
    kept = user_cache_path("asktwice") / "encoders"
    kept.mkdir(mode=0o700, parents=True, exist_ok=True)
    Path(os.environ["ASKTWICE_CACHE_DIR"], "encoders").symlink_to(kept)
