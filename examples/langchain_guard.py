"""A LangChain chain that passes on only the answers that asktwice accepts.

Start `asktwice serve`, then: python examples/langchain_guard.py "How does aspirin prevent clots?"
"""

import argparse
import os

from langchain_core.messages import AIMessage
from langchain_openai import ChatOpenAI

parser = argparse.ArgumentParser()
parser.add_argument("question")
parser.add_argument("--base-url", default="http://127.0.0.1:8000/v1")
arguments = parser.parse_args()

model = ChatOpenAI(
    base_url=arguments.base_url,
    api_key=os.environ.get("ASKTWICE_API_KEY", "unused"),
    # LangChain drops the `asktwice` field of a reply, and keeps the headers.
    include_response_headers=True,
)


def route(reply: AIMessage) -> str:
    if reply.response_metadata["headers"].get("x-asktwice-decision") == "accept":
        return reply.text
    return "This question needs a clinician."


print((model | route).invoke(arguments.question))
