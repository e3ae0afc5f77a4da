import re

from hypothesis import given, settings
from hypothesis import strategies as st

from asktwice.claims import cut_claims, cut_statements

MARKS = [
    *("\n", "\n", "\n\n", "\r\n", " ", "  ", "\t", ". ", ": ", ":\n", "? ", ", ", ",", "。", "\u200b", "😊"),
    *(
        "\n- ",
        "\n  - ",
        "\n    * ",
        "\n• ",
        "\n# ",
        "\n### ",
        "\n> ",
        "\n---\n",
        "\n===\n",
        "\n```\n",
        "\nor\n",
    ),
    *("\n| ", " | ", " |\n", "\n|---|---|\n", "**", "*", "_", "`", "$", "\\", "(", ")", "[", "]"),
    *('{"', '": "', '", "', '"}', '": [', '": {"', "}", '"', "<br>", "<li>", "<td>", "<tr>", "<table>"),
    *("\n1. ", "\n2. ", "\nDrug: ", "Do not use", "Avoid these"),
    *("\nALLERGIES\n", "\n\nFamily history\n", "\nDoctor: ", "\nPatient: ", "\n+ ", "Sure! ", "👍"),
]


@st.composite
def replies(draw):
    """Numbered words, so that each can be looked for, in any tangle of markup."""
    gaps = draw(st.lists(st.lists(st.sampled_from(MARKS), min_size=1, max_size=3), max_size=25))
    stems = st.sampled_from(["Word", "word"])
    return "".join(f"{''.join(gap)}{draw(stems)}{n}x" for n, gap in enumerate(gaps))


@settings(max_examples=400)
@given(replies())
def test_every_word_is_in_a_claim_or_carried_by_one(reply):
    cuts = cut_claims(reply)
    assert_in_order(cuts, reply)
    # A link's address and a fence's language are markup.
    shown = re.sub(r"\]\(\S*", lambda found: " " * len(found[0]), reply)
    for word in re.finditer(r"[Ww]ord\d+x", shown):
        holders = [
            cut
            for cut in cuts
            if any(start <= word.start() and word.end() <= end for start, end in (cut[:2], *cut.carried))
        ]
        assert any(word[0][1:] in cut.text for cut in holders), word[0]


@given(replies())
def test_each_word_of_a_claim_is_found_where_the_reply_has_it(reply):
    for cut in cut_claims(reply):
        for word in re.finditer(r"[Ww]ord\d+x", cut.text):
            assert [reply[slice(*place)] for place in cut.places_of(*word.span(), reply)] == [word[0]]


@given(replies())
def test_a_source_loses_no_word(text):
    said = " ".join(cut.text for cut in cut_statements(text))
    assert all(word in said for word in re.findall(r"ord\d+x", re.sub(r"\]\(\S*", "", text)))


@given(st.text() | st.text(alphabet='{}[]":,\\|-*#<>$\n\t 1.aA'))
def test_any_text_is_cut_into_spans_that_lie_in_it_in_order(text):
    assert_in_order(cut_claims(text), text)
    assert_in_order(cut_statements(text), text)


def assert_in_order(cuts, reply):
    edges = [0, *(edge for cut in cuts for edge in cut[:2]), len(reply)]
    assert edges == sorted(edges)
    assert all(cut.start < cut.end and cut.text.endswith(cut.own) for cut in cuts)
