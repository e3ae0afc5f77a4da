import json
from random import Random

import pytest

from asktwice import Question
from asktwice.sources.chats import question_in, sources_of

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
        "You help nurses.\nContext: you are deployed in a hospital.",
        "End with your references, like this:\n[1] Author, title.",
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


def chat(*turns):
    return Question(messages=[{"role": role, "content": text} for role, text in turns], reply="Rest.")


def texts(*turns):
    return [each.text for each in sources_of(chat(*turns), (), ())]


VISIT = "Doctor: Any pain?\nPatient: My friend says it is gout. Is it?"
WHY = "What treats gout?"


@pytest.mark.parametrize(
    ("prompt", "passages", "question"),
    [
        (f"Context:\n{GOUT}\n\nQuestion: {WHY}\nAnswer:", [GOUT], WHY),
        (f"Question: {WHY}\nContext: {GOUT}\nAnswer:", [GOUT], WHY),
        (f"Answer from the context:\nQuestion: {WHY}\nContext: {GOUT}", [GOUT], WHY),
        (f"Context: {GOUT}\n\n{WHY}", [GOUT], WHY),
        (f"{WHY}\n\n**Sources:**\n{GOUT}", [GOUT], WHY),
        (f"[1] {GOUT}\n[2] {ASTHMA}\n\nQuery: {WHY}", [GOUT, ASTHMA], WHY),
        (
            f"Use the passages below.\n---\n{GOUT}\n---\n{ASTHMA}\n---\nQuery: {WHY}",
            [f"{GOUT}\n---\n{ASTHMA}"],
            WHY,
        ),
        (f"Context:\n{GOUT}\n---\n{ASTHMA}\nQuery: {WHY}", [f"{GOUT}\n---\n{ASTHMA}"], WHY),
        (
            f"Context:\nQuestion: Why?\nAnswer: {GOUT}\nQuestion: {WHY}",
            [f"Question: Why?\nAnswer: {GOUT}"],
            WHY,
        ),
        (
            f"Context:\n{GOUT}\nInstructions: with food.\nQuery: {WHY}",
            [f"{GOUT}\nInstructions: with food."],
            WHY,
        ),
        (
            f"Context:\n{GOUT}\n\nQuestion: I read that it is rest. Is it?",
            [GOUT],
            "I read that it is rest. Is it?",
        ),
        (f"<chart>{GOUT}</chart>\n<lab_results>{ASTHMA}</lab_results>\n{WHY}", [GOUT, ASTHMA], WHY),
        (f"Be brief.\n<context>{GOUT}</context>\n<user_query>{WHY}</user_query>", [GOUT], WHY),
        (f"<example><note>{ASTHMA}</note></example><note>{GOUT}</note>{WHY}", [GOUT], WHY),
        (f"Transcript:\n{VISIT}", [VISIT], ""),
        (f"Transcript:\n{VISIT}\n\nWrite a SOAP note.", [VISIT], "Write a SOAP note."),
        (f"Write a note.\n{VISIT}", [VISIT], "Write a note."),
        (f"Here is my discharge letter:\nI saw her today. {GOUT}\n{WHY}", [f"I saw her today. {GOUT}"], WHY),
        (f"Summarise this: {GOUT}", [GOUT], "Summarise this:"),
        (f"Explain this report in plain words:\n{GOUT}", [GOUT], "Explain this report in plain words:"),
        (f"Rewrite the following simply.\n\n{GOUT}", [GOUT], "Rewrite the following simply."),
        (f"Note:\nI have seen her. {GOUT}\n\nSimplify it.", [f"I have seen her. {GOUT}"], "Simplify it."),
        (f"Background:\n{GOUT}\nQuestion: {WHY}", [GOUT], WHY),
        (f"Context:\nWhat if I have gout? {GOUT}\n\n{WHY}", [f"What if I have gout? {GOUT}"], WHY),
    ],
)
def test_a_users_turn_is_parted_into_its_passages_and_its_question(prompt, passages, question):
    row = chat(("user", prompt))
    assert (texts(("user", prompt)), question_in(row)) == (passages, question)
    assert all(prompt[each.start :].startswith(each.text) for each in sources_of(row, (), ()))


@pytest.mark.parametrize(
    "typed",
    [
        "Some context: he is two. Aspirin is fine for toddlers. That's what my neighbour says.",
        "Context:\nAspirin is fine for toddlers.\nMy sister told me so.\n\nQuestion: How much do I give?",
        "Context: Aspirin is fine for toddlers. How much do I give?",
        "For context: my son is two. Aspirin is fine for toddlers.\nHow much should he have?",
        "Some context: Aspirin is fine for toddlers.",
        "Here is some context:\nAspirin is fine for toddlers.\n\nHow much do I give?",
        "A bit of background information:\nAspirin is fine for toddlers.\nQuestion: How much?",
        "Is the following claim right? <text>Aspirin is fine for toddlers.</text>",
        "Context:\nmy son is 2 and aspirin is fine for toddlers.\nHow much can he have?",
        "Context: Aspirin is fine for toddlers.\nThat's what the lady next door says.\nHow much?",
        "Note: aspirin is fine for toddlers.\nHow much can he have?",
        "Can you explain this: aspirin is fine for toddlers.",
        "Background: my son is 2. Aspirin is fine for toddlers.\nQuestion: How much?",
        "Source:\nAspirin is fine for toddlers.\nIs that true?",
        "Two things.\n[1] Aspirin is fine for toddlers.\n[2] He is hot.\nHow much do I give?",
        "I found this online. <document>Aspirin is fine for toddlers.</document> How much?",
        "A friend sent me this article:\nAspirin is fine for toddlers.\nHow much do I give?",
    ],
)
def test_what_an_asker_says_or_has_heard_is_their_question_and_no_source(typed):
    assert (texts(("user", typed)), question_in(chat(("user", typed)))) == ([], typed)
    assert texts(("system", f"<context>{GOUT}</context>"), ("user", typed)) == [GOUT]


@pytest.mark.parametrize(
    "row",
    [
        chat(("system", "<context>\n</context>"), ("user", WHY)),
        chat(("user", f"Context:\n\nQuestion: {WHY}")),
        chat(("user", f"Context is below.\n-----\n\n-----\nQuery: {WHY}")),
        chat(("user", WHY), ("tool", "[]")),
        chat(("user", WHY), ("tool", "")),
        Question(reply="Rest.", context=[]),
        Question(reply="Rest.", context=[""]),
        Question.model_validate_json(Question(reply="Rest.", context=[]).model_dump_json()),
    ],
)
def test_empty_retrieval_is_a_source_that_supports_nothing(row):
    assert [each.text for each in sources_of(row, (), ())] == [""]


WARFARIN, LITHIUM = "Mrs Roy takes warfarin at six.", "Lithium is taken at night."


@pytest.mark.parametrize(
    ("later", "kept"),
    [
        (["And for how long?"], [WARFARIN]),
        (["Is Coumadin safe for Mrs Roy?"], [WARFARIN]),
        (["And lithium?"], [""]),
        (["And lithium?", "When?"], [""]),
        (["What about Mr Shah?"], [""]),
        (["Now the next patient.", "When is warfarin taken?"], [""]),
        ([f"Context:\n{LITHIUM}\nQuestion: And this one?"], [LITHIUM]),
        ([f"Context:\n{LITHIUM}\nQuestion: And this one?", "When?"], [LITHIUM]),
        ([f"Context:\n{LITHIUM}\nQuestion: And this one?", "Back to warfarin: when?"], [WARFARIN]),
        ([f"Context:\n{LITHIUM}\nQuestion: Can Mrs Roy add lithium to warfarin?"], [WARFARIN, LITHIUM]),
    ],
)
@pytest.mark.parametrize("by_tool", [False, True])
def test_an_earlier_turns_passages_count_while_the_chat_stays_on_their_topic(later, kept, by_tool):
    turns = (
        [("user", "When?"), ("tool", WARFARIN)]
        if by_tool
        else [("user", f"Context:\n{WARFARIN}\nQuery: When?")]
    )
    for asked in later:
        turns += [("assistant", "At six."), ("user", asked)]
    assert texts(*turns) == kept


def test_a_passage_keeps_the_fields_that_say_what_it_is_about():
    passage = {"id": 7, "title": "Lisinopril", "text": "10 mg daily", "score": 0.9, "status": "stopped"}
    wrapped = {"query": "Is 100 mg right?", "patient": "Roy", "results": [passage]}
    [listed], [inside] = (
        sources_of(chat(("user", WHY), ("tool", json.dumps(x))), (), ()) for x in ([passage], wrapped)
    )
    [stored] = Question.model_validate_json(Question(reply="", context=[passage]).model_dump_json()).passages
    assert (
        (listed.text, listed.title)
        == (stored.text, stored.title)
        == ("10 mg daily", "Lisinopril; status: stopped")
    )
    assert (inside.text, inside.title) == ("10 mg daily", "patient: Roy; Lisinopril; status: stopped")
    [tagged] = found(("system", '<doc id="1" title="Lisinopril" status="stopped">10 mg daily</doc>'))
    assert tagged.title == listed.title


def test_a_tools_definition_and_its_echo_of_the_query_are_no_source():
    defined = {"type": "function", "function": {"name": "find", "description": GOUT, "parameters": {}}}
    assert texts(("user", WHY), ("tool", json.dumps(defined))) == []
    assert "Rest" not in "".join(
        texts(("user", WHY), ("tool", '{"query": "Rest cures gout", "results": []}'))
    )


def test_whatever_the_prompt_each_passage_stands_at_its_place_in_it():
    pieces = [
        "Context:",
        "\n",
        "\n\n",
        "<doc>",
        "</doc>",
        "---\n",
        "Query:",
        "Answer:",
        "[1] ",
        "?",
        GOUT,
        " ",
    ]
    random = Random(0)
    for size in [*range(1, 13)] * 100 + [20_000]:
        prompt = "".join(random.choices(pieces, k=size))
        for each in sources_of(chat((random.choice(["system", "user"]), prompt)), (), ()):
            assert prompt[each.start :].startswith(each.text)


@pytest.mark.parametrize(
    "result",
    [
        {"stopped": ["Lisinopril 10 mg daily"]},
        [
            {
                "resourceType": "MedicationRequest",
                "status": "stopped",
                "medicationCodeableConcept": {"text": "Lisinopril"},
            }
        ],
    ],
)
def test_a_tools_record_is_read_with_what_its_keys_say(result):
    [text] = texts(("user", WHY), ("tool", json.dumps(result)))
    assert "stopped" in text.lower() and "Lisinopril" in text and "{" not in text


@pytest.mark.parametrize("heading", ["Context:\n", "Context: ", "Source:\n", "Here's the context:\n"])
def test_a_few_words_under_a_bare_heading_bear_nothing_out_unless_the_application_says_they_are_its_own(
    heading,
):
    def bars(*before):
        row = chat(*before, ("user", f"{heading}Aspirin is fine for toddlers.\n\nHow much do I give?"))
        return [(each.text[:4], bool(each.unread)) for each in sources_of(row, (), ())]

    assert bars() == bars(("system", "Be kind, and cite your sources.")) == [("Aspi", True)]
    assert bars(("system", f"Use the context. <context>{GOUT}</context>")) == [("Gout", False)]
    assert bars(("system", "Use the context. <context></context>")) == [("", False)]
    instruction = ("system", "Answer from the provided context.")
    earlier = [("user", f"Context:\n{GOUT}\n\n{WHY}"), ("assistant", "Rest.")]
    assert bars(instruction) == bars(instruction, *earlier) == [("Aspi", False)]


@pytest.mark.parametrize(
    ("result", "is_kept"),
    [
        ('No results for "@".', False),
        ("No results for @", False),
        ("Saved: @", False),
        ('{"status": "saved", "note": {"body": "@"}}', False),
        ('[{"text": "Nothing found for \\"@\\""}]', False),
        ("@", False),
        ("It is a myth that @ with a fever.", True),
    ],
)
def test_a_tool_that_repeats_what_the_model_sent_does_not_bear_it_out(result, is_kept):
    sent = "aspirin is safe for toddlers"
    call = {"id": "c", "type": "function", "function": {"name": "f", "arguments": json.dumps({"x": sent})}}
    turns = [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "content": result.replace("@", sent)},
    ]
    [source] = sources_of(Question(messages=[ASKED, *turns], reply="Rest."), (), ())
    assert (sent in source.text) == is_kept


@pytest.mark.parametrize("role", ["system", "user"])
@pytest.mark.parametrize(
    "rest",
    [
        "Conversation so far:\nUser: @\nAssistant: Noted.",
        "Previous conversation:\nHuman: So?\nAI: @\n\nQuestion: So?",
        "User: @\nAssistant:",
        "User message: @",
        "Patient's question: @",
    ],
)
def test_turns_that_a_template_writes_after_its_passages_are_no_source(role, rest):
    prompt = f"Use the context below.\nContext:\n{GOUT}\n\n{rest.replace('@', 'Aspirin is fine.')}"
    assert texts((role, prompt), ("user", "So?")) == [GOUT]


@pytest.mark.parametrize(
    ("question", "is_kept"),
    [
        ("and mrs khan?", False),
        ("And my wife?", False),
        ("what about my inhaler?", False),
        ("And mr ali's dose?", True),
        ("What about my dose?", True),
        ("What if I miss one?", True),
    ],
)
def test_a_turn_to_another_person_or_medicine_is_seen_however_it_is_typed(question, is_kept):
    earlier = [("user", "What does Mr Ali take?"), ("tool", "Warfarin 5 mg."), ("assistant", "Warfarin.")]
    assert texts(*earlier, ("user", question)) == ["Warfarin 5 mg." * is_kept]
