import openai
import pytest

from tests.service.harness import service


@pytest.fixture(scope="module")
def client():
    """Of a service with default options, on the scripted doctor."""
    with service() as client:
        yield client


@pytest.fixture(scope="module")
def official(client):
    with openai.OpenAI(base_url=f"{client.base_url}/v1", api_key="unused", max_retries=0) as official:
        yield official
