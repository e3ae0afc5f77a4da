import pytest

from asktwice import Question
from asktwice.cli import screen
from tests.support.reading import reader
from tests.support.script import DOUBTFUL_STEP, QUESTION, STEPS, assess, scripted_model


@pytest.fixture
def shown(monkeypatch):
    monkeypatch.setattr(screen.stdout, "_width", 80)

    def show(question, model=None, threshold=None):
        with screen.stdout.capture() as captured:
            screen.show(assess(question, model, threshold=threshold), None)
        return captured.get()

    return show


def test_the_verdict_comes_first_then_the_marked_answer_then_the_why(shown):
    text = shown(Question(text="Why?", reply=f"{STEPS[0]}\n\n- {DOUBTFUL_STEP}"))
    parts = ["Decision: review", f"{STEPS[0]}\n\n- [!1: {DOUBTFUL_STEP}]", "1. In doubt", "filters lymph"]
    assert [text.index(part) for part in parts] == sorted(text.index(part) for part in parts)
    assert text.startswith(parts[0]) and "2. " not in text


def test_the_wrong_words_are_marked_inside_their_claim(shown):
    reply = "Take aspirin 810 mg daily. I hope this helps!"
    text = shown(Question(reply=reply, context="Start aspirin 81 mg daily."), reader())
    assert "[!1: Take aspirin >>810<< mg daily.] I hope this helps!" in text
    assert "The sources support 0 of 1 claims" in text


def test_what_could_not_be_read_is_named_and_bars_an_accept(shown):
    passage = {"text": "Start aspirin 81 mg daily.", "unread": ["Page 2 is a scan."]}
    text = shown(Question(reply="Start aspirin 81 mg daily.", context=[passage]), reader())
    assert text.startswith("Decision: review") and "Not read:\n    Page 2 is a scan." in text


def test_no_word_is_broken_at_80_columns(shown):
    reply = "The doubtful drug " + "and acetylcysteine " * 30 + "reverse paracetamol."
    text = shown(Question(text="Why?", reply=reply), threshold=0)
    assert max(map(len, text.splitlines())) <= 80 and text.count("acetylcysteine") == 60


def test_an_accept_says_what_was_checked_and_never_that_the_answer_is_correct_or_safe(shown):
    text = " ".join(shown("Why?", scripted_model(answer=STEPS[0])).split())
    assert "scripted checked the reply's one claim from its own knowledge, against no source" in text
    assert "Uncalibrated" in text
    assert "correct" not in text.lower() and "safe" not in text.lower()


def test_steps_are_shown_only_where_they_decide(shown):
    assert "What does aspirin do?" in shown(QUESTION, threshold=0)
    assert "What does aspirin do?" not in shown(QUESTION, scripted_model(answer="Answer: A\n" + STEPS[0]))


def test_thinking_is_not_shown_as_if_it_had_been_checked(shown):
    text = shown(Question(text="Why?", reply=f"<think>Take 40 g.</think>{STEPS[0]}"))
    assert "40 g" not in text and "thinking, not checked" in text


def test_a_models_markup_and_escape_codes_stay_text(shown):
    text = shown("Why?", scripted_model(answer="The doubtful [red]gland\x1b[2J secretes bile."))
    assert "[red]gland" in text and "\x1b" not in text
