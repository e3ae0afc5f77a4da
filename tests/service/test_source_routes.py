import base64

import pytest

from tests.support.sources import at, pdf

TEXT = "Give 50 µg.\nThen stop."


def upload(client, name, content):
    return client.post("/v1/sources", json={"name": name, "content": base64.b64encode(content).decode()})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_text_file_becomes_a_passage_that_an_answer_is_checked_against(client, encoding):
    passages = upload(client, "Note.TXT", TEXT.replace("\n", "\r\n").encode(encoding)).json()["passages"]
    assert passages == [{"name": "Note.TXT", "text": TEXT}]
    assert client.post("/v1/assess", json={"question": "How much?", "context": passages}).is_success


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("note.txt", b" \n", "it is empty"),
        ("note.txt", b"word " * 300_000, "the limit is 500,000"),
    ],
    ids=["empty", "long"],
)
def test_a_file_that_cannot_be_used_is_named_with_the_cause(client, name, content, cause):
    message = upload(client, name, content).json()["error"]["message"]
    assert message.startswith(f"{name}: ") and cause in message


def test_what_could_not_be_read_of_an_upload_reaches_the_check_and_bars_an_accept(client):
    inked = pdf(at(72, 100, "Rest."), annotations=["/Subtype/Ink/Rect[72 600 200 650]"])
    read = upload(client, "note.pdf", inked).json()
    found = client.post("/v1/assess", json={"question": "How much?", "context": read["passages"]}).json()
    assert read["warnings"] and (found["unread"], found["decision"]) == (read["warnings"], "review")
