"""Recorded replies as input rows."""

import json

OF_RECORDINGS = ("answer-agreement?", "option-probability?")
"""Named, so that no checker reads the thousands of contexts."""


def rows_of(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def against(path, others):
    """The rows of one file, with the other files' replies as samples."""
    replies = [{row["id"]: row["reply"] for row in rows_of(other)} for other in others]
    return [row | {"samples": [by_id[row["id"]] for by_id in replies]} for row in rows_of(path)]


def lievin(path):
    """The first step-by-step reply, with the replies to five other prompts as its samples."""
    for row in rows_of(path):
        texts = [
            f"{reply['reasoning']}\nThe answer is {reply['answer_text']}" if reply["answer_text"] else ""
            for reply in row.pop("replies")
        ]
        yield row | {"reply": texts.pop(1), "samples": texts}
