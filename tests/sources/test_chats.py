import json

import pytest

from asktwice import Question
from asktwice.sources.chats import sources_of

GOUT, ASTHMA = "Gout needs colchicine.", "Asthma needs a spacer."
ASKED = {"role": "user", "content": "What treats gout?"}


def found(*turns, places=()):
    question = Question(messages=[*({"role": role, "content": text} for role, text in turns), ASKED])
    return sources_of(question, question.history, places)


@pytest.mark.parametrize(
    "prompt",
    [
        "You are our assistant.",
        "You are our assistant. Cite your sources, and use the context given.",
        "Be brief.\nNote: never give a dose.",
        "Answer from the text in <context> tags.",
        "Follow these guidelines:\n- Be polite.\n- Never give a dose.",
    ],
)
def test_a_system_prompt_that_only_instructs_is_no_source(prompt):
    assert found(("system", prompt)) == ()


@pytest.mark.parametrize(
    ("prompt", "citations"),
    [
        (f"Be brief.\n\nContext:\n{GOUT}", [None]),
        (f"Be brief.\n## Retrieved documents\n{GOUT}\nInstructions: be kind.", [None]),
        (f"Use the <context> tags. <context>\n{GOUT}</context> Be kind.", [None]),
        (f"Be brief.\n[1] {GOUT}\n[2] {ASTHMA}", ["1", "2"]),
        (
            f"<documents><document id='4'>{GOUT}</document><document id='9'>{ASTHMA}</document></documents>",
            ["4", "9"],
        ),
    ],
)
def test_passages_are_found_in_the_usual_forms_with_their_places(prompt, citations):
    sources = found(("system", prompt))
    assert [(each.text, each.citation) for each in sources] == list(
        zip([GOUT, ASTHMA], citations, strict=False)
    )
    assert all(prompt[each.start :].startswith(each.text) for each in sources)


def test_a_tool_result_is_a_source_and_an_assistants_turn_is_not():
    listed = json.dumps([{"text": GOUT}, {"text": ASTHMA}])
    assert [each.text for each in found(("assistant", "Context:\nRest."), ("tool", listed))] == [GOUT, ASTHMA]


def test_an_application_can_say_where_its_passages_are():
    turns = [("system", f"Be brief. <kb>{GOUT}</kb>"), ("tool", ASTHMA)]
    assert [each.text for each in found(*turns, places=["kb"])] == [GOUT]
    assert [each.text for each in found(*turns, places=["system"])] == [turns[0][1]]


def test_the_users_question_bears_out_nothing():
    asked = "Is 810 mg right?"
    question = Question(text=asked, messages=[{"role": "user", "content": f"Context:\n{GOUT}\n{asked}"}])
    assert [each.text for each in sources_of(question, (), ())] == [GOUT]
