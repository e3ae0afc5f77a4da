import pytest

from asktwice.core.decoding import decode
from asktwice.core.question import Question
from asktwice.core.source import Source


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", ["50 µg", "Give 50 µg.\n", "½ tablet – “twice” at 37 °C", "é", ""])
def test_each_documented_encoding_gives_the_same_text(text, encoding):
    assert decode(text.replace("\n", "\r\n").encode(encoding)) == text


def test_bytes_in_no_documented_encoding_are_refused():
    with pytest.raises(UnicodeError):
        decode(b"50 \x81g")


def test_what_could_not_be_read_survives_a_questions_serialisation():
    sources = [Source("a.pdf, page 1", "Rest."), Source("a.pdf, page 2", "", unread=("Page 2 is a scan.",))]
    question = Question(reply="Rest.", context=sources)
    again = Question.model_validate_json(question.model_dump_json(by_alias=True))
    assert [passage.unread for passage in again.passages] == [(), ("Page 2 is a scan.",)]
