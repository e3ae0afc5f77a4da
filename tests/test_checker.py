import shutil
import subprocess
import sys

import pandas
import polars
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import asktwice
from asktwice.checking.deciding import NOT_COMPLETENESS
from asktwice.core.errors import BudgetReached, InputError
from asktwice.core.storage import cache_folder
from asktwice.models.encoder import SHIPPED
from asktwice.sources.files import read_file
from asktwice.testing import ScriptedNli, assert_faithful
from tests.sources.test_corpus import pdf
from tests.support.reading import FAITHFUL, NOTE, check, reader, statuses
from tests.support.script import STEPS, scripted_model
from tests.support.server import ScriptedServer

WRONG = "Aspirin 810 mg daily starts on day 7."


def test_without_a_source_the_checkers_knowledge_alone_is_asked():
    assert [*asktwice.check(STEPS[0], model=scripted_model()).scores] == ["claim-belief"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_source_is_quoted_by_its_place_in_the_file_however_it_was_saved(encoding, ending, tmp_path):
    text = "\n# Drugs – today\n\n| Drug | Dose |\n|---|---|\n| Aspirin | 81 mg daily |\n"
    (path := tmp_path / "note.md").write_bytes(text.replace("\n", ending).encode(encoding))
    [claim] = check(WRONG, None, context_files=[path]).claims
    [quotation] = claim.evidence
    assert (claim.status, quotation.source) == ("contradicted", "note.md")
    assert "81 mg" in quotation.text == text[quotation.start : quotation.end]


def test_a_pdf_is_quoted_by_page_and_its_scanned_pages_are_named(tmp_path):
    (path := tmp_path / "note.pdf").write_bytes(pdf("Rest.", None, "Start aspirin 81 mg daily from day 7."))
    assert check(WRONG, None, context_files=[path]).claims[0].evidence[0].source == "note.pdf, page 3"
    assert "page 2" in read_file(path)[0][0].unread[0]


def test_files_are_cited_after_the_passages(tmp_path):
    (path := tmp_path / "note.txt").write_text(NOTE)
    model = reader(lambda source, _: "Pantoprazole" in source)
    result = check(f"{FAITHFUL} [1]", ["Rest for weeks."], model, context_files=[path])
    assert statuses(result) == ["supported"] and result.claims[0].reason.endswith("[2] does.")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("absent.txt", None, "cannot be read"),
        ("empty.txt", lambda: b" \n", "is empty"),
        ("old.txt", lambda: b"Give 50 \x81g.", "Save it as UTF-8"),
        ("note.docx", lambda: b"PK\3\4...", "cut short or damaged"),
        ("page.pdf", lambda: b"<html>Sign in</html>", "not a PDF"),
        ("scan.pdf", lambda: pdf(None), "is a scan"),
        ("long.txt", lambda: b"word " * 200_001, "limit is 1,000,000"),
    ],
)
def test_a_bad_source_is_refused_with_its_cause(name, content, cause, tmp_path):
    if content:
        (tmp_path / name).write_bytes(content())
    with pytest.raises(InputError, match=cause):
        check(FAITHFUL, None, context_files=[tmp_path / name])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"reply": "<think>Hm.</think>"}, "reply is empty"),
        ({"context": " "}, "context is empty"),
        ({"context": None, "omissions": True}, "needs a source"),
        ({"context": None, "model": "none"}, "no checker"),
    ],
)
def test_a_check_that_would_mean_nothing_is_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        check(**{"reply": FAITHFUL, **arguments})


@pytest.mark.parametrize("context", [[], [""], [" ", None]])
def test_empty_retrieval_supports_nothing_and_belief_is_not_asked(context):
    result = check("The vaccine is not live.", context, model := reader())
    assert (statuses(result), result.grounded, model.requests) == (["unsupported"], True, [])


def test_faithfulness_is_the_share_of_facts_that_are_supported():
    assert check(f"{FAITHFUL} {WRONG}").faithfulness == 0.5
    assert check("Thank you for your question!").faithfulness is None


@pytest.mark.parametrize("reply", ["Hello! How can I help you today?", '{"title": "Sprained ankle care"}'])
def test_a_reply_with_no_fact_passes_with_no_source_and_no_call(reply):
    result = asktwice.check(reply, model=(model := scripted_model()))
    assert (result.decision, set(statuses(result)), model.requests) == ("accept", {"no-fact"}, [])


def test_an_accept_says_that_completeness_was_not_checked_unless_it_was():
    assert NOT_COMPLETENESS in check(FAITHFUL).notes
    assert NOT_COMPLETENESS not in check(NOTE, omissions=True).notes


def test_an_omission_is_named_and_still_bars_an_accept_without_its_text():
    model = reader(lambda source, claim: 0.01 if "penicillin" in claim else 0.99)
    result = check("Rest and fluids.", "Allergic to penicillin. Rest and fluids.", model, omissions=True)
    assert result.decision == "review" and "Allergic to penicillin" in result.reasons[0]
    stored = result.without_text()
    assert "penicillin" not in stored.model_dump_json()
    assert asktwice.Assessor(reader()).decide(stored).decision == "review"


def test_a_check_leaves_nothing_on_disk():
    with ScriptedServer(lambda _: "Yes") as server:
        asktwice.check(FAITHFUL, context=NOTE, checker="openai:checker", base_url=server.url)
    assert server.requests and not list(cache_folder().glob("calls*"))


ROWS = [{"reply": FAITHFUL, "context": NOTE}, {"reply": WRONG, "context": NOTE}]


@pytest.mark.parametrize("kind", [list, polars.DataFrame, pandas.DataFrame])
def test_one_checker_checks_many_rows_in_order(kind):
    with asktwice.Checker(reader()) as checker:
        assert [each.decision for each in checker.check_many(kind(ROWS))] == ["accept", "review"]


def test_the_way_out_that_an_unread_column_is_given_can_be_taken():
    rows = [{"question": "What do I take?", "bot_answer": WRONG, "context": NOTE}]
    with asktwice.Checker(reader()) as checker:
        with pytest.raises(InputError, match=r'pass columns={"reply": "bot_answer"}'):
            checker.check_many(rows)
        assert checker.check_many(rows, columns={"reply": "bot_answer"})[0].decision == "review"


def test_a_row_with_no_reply_is_refused_and_never_answered():
    with asktwice.Checker(reader()) as checker, pytest.raises(InputError, match=r"(?i)row 1"):
        checker.check_many([{"question": "What do I take?", "context": NOTE}])


async def test_a_checker_works_in_async_code_until_it_is_closed():
    async with asktwice.Checker(reader()) as checker:
        assert (await checker.check_async(WRONG, context=NOTE)).decision == "review"
    with pytest.raises(asktwice.AskTwiceError, match="closed"):
        await checker.check_async(WRONG, context=NOTE)


@settings(max_examples=30)
@given(
    st.lists(st.sampled_from([FAITHFUL, WRONG, *STEPS, "Thanks!", "I don't know.", "Why?"]), min_size=1),
    st.sampled_from([NOTE, None, []]),
)
def test_a_checker_and_an_assessor_give_one_reply_the_same_assessment(sentences, context):
    row = asktwice.Question(text="What do I take?", reply=" ".join(sentences), context=context)
    model = scripted_model() if context is None else reader()
    with asktwice.Assessor(model, nli=ScriptedNli()) as assessor:
        assessed = assessor.assess(row)
    checked = asktwice.check(row.reply, question=row.text, context=context, model=model)
    assert checked.model_dump(exclude={"answer"}) == assessed.model_dump(exclude={"answer"})


def test_a_failed_assertion_gives_the_claim_its_wrong_words_and_the_sources_line():
    assert assert_faithful(FAITHFUL, NOTE, checker=reader()).faithfulness == 1
    with pytest.raises(AssertionError) as failure:
        assert_faithful(f"{FAITHFUL} {WRONG}", NOTE, question="What now?", checker=reader())
    assert all(
        part in str(failure.value) for part in (WRONG, "'810'", "Start aspirin 81 mg daily from day 7.")
    )
    assert FAITHFUL not in str(failure.value)


def test_a_trained_checkers_folder_is_recorded_without_its_path(tmp_path):
    folder = shutil.copytree(SHIPPED["small"], tmp_path / "ward-checker")
    result = asktwice.check("Thank you for asking!", context=NOTE, checker=str(folder))
    with asktwice.Assessor("none", checker=str(folder)) as assessor:
        recorded = result.model_dump_json() + assessor.setup.model_dump_json()
    assert recorded.count("ward-checker") == 2 and tmp_path.name not in recorded


@pytest.mark.parametrize("options", [{"model": "gpt-4o"}, {"checker": "absent"}, {"prompts": "absent"}])
def test_a_wrong_name_is_refused_before_any_check_needs_it(options):
    with pytest.raises(asktwice.AskTwiceError, match=r"gpt-4o|absent"):
        asktwice.Checker(**{"checker": "asktwice", **options})


def test_rows_with_and_without_options_share_one_budget():
    open_row = {"question": "Why?", "reply": STEPS[0]}
    choice = {"question": "Which?", "options": ["Aspirin", "Heparin"], "reply": "Answer: A"}
    with asktwice.Checker(scripted_model(), nli=ScriptedNli()) as checker:
        calls = [each.usage.calls for each in checker.check_many([open_row, choice])]
    with asktwice.Checker(scripted_model(), nli=ScriptedNli(), max_calls=max(calls)) as checker:
        checker.check_many([open_row])
        with pytest.raises(BudgetReached):
            checker.check_many([choice])


FILES_RUN = """
import sys, threading
from asktwice import check

def note(frame, event, _):
    if event == "call" and "/asktwice/" in (name := frame.f_code.co_filename):
        while frame and (frame.f_code.co_name != "<module>" or frame.f_code.co_filename == "<string>"):
            frame = frame.f_back
        files.update(() if frame else [name])

files = set()
threading.setprofile(note), sys.setprofile(note)
result = check(sys.argv[1], context=sys.argv[2])
sys.setprofile(None)
print(result.claims[0].status, result.usage.calls, len(files), *sys.modules)
"""


@pytest.mark.real_model
def test_the_default_check_runs_through_few_files_with_no_chat_model_torch_or_method_of_the_papers():
    printed = subprocess.check_output([sys.executable, "-c", FILES_RUN, WRONG, NOTE], text=True)
    status, calls, files, *loaded = printed.split()
    assert (status, calls) == ("contradicted", "0") and 10 < int(files) <= 45
    unneeded = ("uncertainty", "assessor", "models.nli", "models.inprocess", "models.server")
    assert not {"torch", "transformers", *(f"asktwice.{name}" for name in unneeded)} & {*loaded}


@pytest.mark.real_model
def test_an_assessor_checks_a_logged_reply_with_the_encoder_and_never_reaches_its_model():
    with ScriptedServer() as server, asktwice.Assessor("openai:doctor", base_url=server.url) as assessor:
        result = assessor.assess(asktwice.Question(reply=FAITHFUL, context=NOTE))
    assert (result.decision, server.requests) == ("accept", []) and result.notes[0].startswith("asktwice ")
