import csv
import io
import json

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from asktwice.core.errors import InputError

reusing_files = settings(suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])

NAMES = st.sampled_from(
    [
        *(
            "id",
            "question",
            "kind",
            "options",
            "A",
            "B",
            "option_1",
            "option_2",
            "context",
            "contexts",
            "gold",
        ),
        *("answer", "cop", "must_have", "reply", "replies", "reasoning", "answer_text", "samples", "text"),
        *("logprobs", "option_probabilities", "prob_a", "data", "key", "value"),
    ]
)
TRICKY = st.sampled_from(
    [
        "A",
        "yes",
        "choice",
        "0",
        "-1",
        "[",
        "['a', 'b']",
        "{1, 2}",
        "{(): 1}",
        "['\\ud800', 'b']",
        "[b'a', 1j]",
    ]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | TRICKY,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=3),
    max_leaves=6,
)
ROWS = st.lists(
    st.dictionaries(NAMES, VALUES, max_size=4).map(lambda r: {"question": "Why?", **r}), max_size=4
)


def is_read_or_refused(read, content, name):
    try:
        questions = read(content, name, skip_bad_rows=True)
    except InputError as error:
        return name in str(error)
    stored = [question.model_dump_json() for question in questions]
    return len({question.id for question in questions}) == len(stored) > 0


@reusing_files
@given(ROWS, VALUES)
def test_any_json_is_read_or_refused(read, rows, document):
    assert is_read_or_refused(read, rows, "exam.jsonl")
    assert is_read_or_refused(read, json.dumps(document), "exam.json")


@reusing_files
@given(st.lists(NAMES, max_size=4), st.lists(TRICKY | st.sampled_from(',,,;\t"\n\r\0'), max_size=20))
def test_any_table_is_read_or_refused(read, names, pieces):
    assert is_read_or_refused(read, ",".join(["question", *names]) + "\n" + "".join(pieces), "exam.csv")


@pytest.fixture(scope="module")
def whole_files():
    table = pl.DataFrame({"question": ["Is it é?", "Is it not?"], "gold": ["yes", "no"]})
    table.write_excel(workbook := io.BytesIO())
    table.write_parquet(parquet := io.BytesIO())
    texts = {"csv": table.write_csv(), "json": table.write_json(), "jsonl": table.write_ndjson()}
    return {"xlsx": workbook.getvalue(), "parquet": parquet.getvalue()} | {
        k: v.encode() for k, v in texts.items()
    }


@pytest.mark.parametrize("suffix", ["csv", "json", "jsonl", "xlsx", "parquet"])
@reusing_files
@given(st.integers(0, 10_000), st.binary(min_size=1, max_size=4), st.booleans())
def test_a_damaged_file_is_read_or_refused(read, whole_files, suffix, place, noise, cut):
    whole = whole_files[suffix]
    place %= len(whole)
    damaged = whole[:place] + noise + (b"" if cut else whole[place + len(noise) :])
    assert is_read_or_refused(read, damaged, f"exam.{suffix}")


WORDS = st.text(st.characters(categories=["L", "N", "P", "S"]) | st.sampled_from(' ,;\t"\n'), max_size=30)


@reusing_files
@given(
    st.lists(WORDS, min_size=1, max_size=4), st.sampled_from(",;\t|"), st.sampled_from(["utf-8", "utf-16"])
)
def test_any_text_survives_a_table(read, texts, separator, encoding):
    texts = [f"Why {text}?" for text in texts]
    table = io.StringIO()
    csv.writer(table, delimiter=separator).writerows([["question", "gold"], *([t, "no"] for t in texts)])
    assert [question.text for question in read(table.getvalue().encode(encoding))] == texts


@pytest.mark.parametrize(
    "unit", ["['", "'a' ", "\\'", "[", " ", "A) x\n", "a\u0301", "\u0301\u0323", "|", "1"]
)
@pytest.mark.parametrize("field", ["options", "gold", "context"])
def test_a_megabyte_built_to_make_patterns_backtrack_is_read_or_refused(read, field, unit):
    """Work that grew with the square of the input would not end before the test's time limit."""
    cells = [
        start + unit * (size // len(unit)) + "!" for start in ("[", "A.") for size in (190_000, 1_000_000)
    ]
    rows = [{"question": "Why?", "options": ["x", "y"], field: cell} for cell in cells]
    assert is_read_or_refused(read, rows, "exam.jsonl")
