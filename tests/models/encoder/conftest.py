import pytest

from tests.support.tiny import checker_folder


@pytest.fixture
def prepared_encoders():
    """These tests build graphs of their own, which must not join the shared ones."""


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    return checker_folder(tmp_path_factory.mktemp("checker"))
