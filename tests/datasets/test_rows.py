import pytest

from asktwice.core.assessment import Assessment, Sample
from asktwice.core.errors import InputError
from asktwice.datasets import Dataset

OPTIONS = {"A": "Iron", "B": "Folate", "C": "Zinc"}
ASKED = {"question": "Which prevents spina bifida?", "options": OPTIONS}


@pytest.mark.parametrize(
    "table",
    [
        "Question,Option A,Option B,Option C,Correct Answer\nWhich?,Iron,Folate,Zinc,folate",
        "stem,choice_a,choice_b,choice_c,choice_d,label\nWhich?,Iron,Folate,Zinc,,b",
        "question,option1,option2,option3,answer\nWhich?,Iron,Folate,Zinc,2",
        "question,options.A,options.B,options.C,gold\nWhich?,Iron,Folate,Zinc,(B)",
        "question,A,B,C,N,gold\nWhich?,Iron,Folate,Zinc,40,B. Folate",
        'question,options,gold\nWhich?,"[""Iron"", ""Folate"", ""Zinc""]",B',
        "question,options,gold\nWhich?,\"{'A': 'Iron', 'B': 'Folate', 'C': 'Zinc'}\",B",
        "question,options,gold\nWhich?,['Iron' 'Folate' 'Zinc'],B",
        'question,options,gold\nWhich?,"A) Iron\nB) Folate\nC) Zinc",Option B',
        "question,options,gold\nWhich?,Iron | Folate | Zinc,B",
    ],
)
def test_usual_ways_to_write_options_and_gold_agree(read, table):
    [question] = read(table)
    assert (question.options, question.gold) == (OPTIONS, "B")


def test_columns_can_be_chosen(read):
    columns = {"question": "frage", "options": "x,y,z", "gold": "Lösung", "context": ""}
    [question] = read("Frage;x;y;z;Lösung;context\nWhich?;Iron;Folate;Zinc;B;It is B.", columns=columns)
    assert (question.options, question.gold, question.context) == (OPTIONS, "B", None)


@pytest.mark.parametrize(
    ("table", "columns", "message"),
    [
        ("question,gold\nWhy?,yes", {"gold": "key"}, "gold=key names no column.*question, gold"),
        ("question,gold\nWhy?,yes", {"golden": "gold"}, "not a field"),
        ("question,answer,label\nWhy?,yes,no", {}, 'both "answer" and "label"'),
        ("question,gold,gold\nWhy?,yes,no", {}, 'both "gold" and "gold"'),
        ("question,A,B,C\nWhich?,Iron,,Zinc", {}, "row 2: option B is empty"),
        ("question,A,B,D\nWhich?,Iron,Folate,Zinc", {}, "none left out"),
        ("question,A,B,gold\nWhich?,Iron,Zinc,A. Zinc", {}, "not one of A-B"),
        ("question,first,second,gold\nWhich?,Iron,Zinc,B", {}, "no options.*--column options="),
        ('question,options\nWhich?,"Iron, Zinc"', {}, "cannot be told apart"),
        ("question,A,B,prob_a,prob_b\nWhich?,Iron,Zinc,,0.1", {}, "probability of A is missing"),
    ],
)
def test_a_doubt_is_named_rather_than_guessed(read, table, columns, message):
    with pytest.raises(InputError, match=message):
        read(table, columns=columns)


def test_kind_follows_gold_unless_yes_no_is_asked_for(read):
    rows = [{"question": "Is it?", "answer": gold} for gold in ("Yes.", False, "MAYBE", None, "It varies")]
    found = [(q.kind, q.gold, q.reference) for q in read(rows)]
    assert found[:3] == [("yes-no", gold, None) for gold in ("yes", "no", "maybe")]
    assert found[3:] == [("open", None, None), ("open", None, "It varies")]
    assert read(rows[3:4], yes_no=True)[0].kind == "yes-no"


def test_na_is_gold_only_where_it_is_an_option(read):
    assert [q.gold for q in read("question,A,B,gold\nWhich?,K,NA,NA\nWhich?,K,Cl,NA")] == ["B", None]


def medmcqa(*positions):
    return [
        {"question": "Which?", "opa": "3", "opb": "2", "opc": "1", "opd": "0", "cop": p} for p in positions
    ]


@pytest.mark.parametrize(
    ("positions", "golds"),
    [((1, 2, 4), ["A", "B", "D"]), ((1, 2, 0), ["B", "C", "A"]), ((-1, None), [None, None])],
)
def test_positions_are_settled_by_the_whole_file_even_past_the_limit(read, positions, golds):
    assert [q.gold for q in read(medmcqa(*positions))] == golds
    assert read(medmcqa(*positions), limit=1)[0].gold == golds[0]


@pytest.mark.parametrize(("positions", "doubt"), [((1, 2, 3), "do not show"), ((1, 0, 4), "row 2.*row 3")])
def test_positions_that_the_file_does_not_settle_need_the_flag(read, positions, doubt):
    with pytest.raises(InputError, match=f"{doubt}.*--gold-base"):
        read(medmcqa(*positions), skip_bad_rows=True)
    assert read(medmcqa(*positions), gold_base=0, skip_bad_rows=True)[0].gold == "B"
    assert read(medmcqa(*positions), gold_base=1, skip_bad_rows=True)[0].gold == "A"


def test_a_number_is_an_options_text_unless_the_file_shows_otherwise(read):
    table = "question,A,B,C,D,answer\nChambers?,4,3,2,1,4.0\n"
    assert read(table)[0].gold == "A"
    with pytest.raises(InputError, match="could be the options' texts"):
        read(table + "Which?,w,x,y,z,2\n", skip_bad_rows=True)
    assert [q.gold for q in read(table + "Which?,w,x,y,z,2\n" * 2)] == ["D", "B", "B"]


@pytest.mark.parametrize("output", [{"reply": "A"}, {"samples": ["A"]}, {"option_probabilities": {"A": 1}}])
def test_answer_beside_a_models_output_is_refused_until_a_column_is_chosen(read, output):
    rows = [{**ASKED, "answer": "A", **output}]
    with pytest.raises(InputError, match="--column gold=answer"):
        read(rows)
    assert read(rows, columns={"gold": "answer"})[0].gold == "A"
    assert read(rows, columns={"gold": ""})[0].gold is None


def test_a_gold_column_wins_even_when_empty_or_left_out_of_a_row(read):
    rows = [{**ASKED, "answer": "A", "gold": None, "reply": "A"}, {**ASKED, "answer": "A"}]
    assert [q.gold for q in read(rows)] == [None, None]


@pytest.mark.parametrize("drop_nulls", [False, True])
def test_results_read_back_without_grading_themselves(read, drop_nulls):
    samples = [Sample(text="B", logprobs=[-0.5], answer="B", group=0)]
    result = Assessment(id="7", kind="choice", reply="A", answer="A", samples=samples, **ASKED)
    [question] = read(result.model_dump_json(exclude_none=drop_nulls), "results.jsonl")
    assert (question.id, question.gold, question.reply) == ("7", None, "A")
    assert (question.samples[0].text, question.samples[0].logprobs) == ("B", [-0.5])


def test_a_gap_among_replies_is_an_empty_reply_and_an_empty_column_is_none(read):
    assert [q.reply for q in read("question,reply\nWhy?,Because.\nHow?,\n")] == ["Because.", ""]
    assert [q.reply for q in read("question,reply\nWhy?,\nHow?,\n")] == [None, None]
    rows = [{**ASKED, "reply": "A"}, {**ASKED, "reply": None}, ASKED]
    assert [q.reply for q in read(rows)] == ["A", "", ""]


def test_a_table_may_spread_samples_and_probabilities_over_columns(read):
    [question] = read("question;A;B;sample 10;sample 2;prob A;prob B\nWhich?;Iron;Zinc;last;first;0,75;0,25")
    assert [sample.text for sample in question.samples] == ["first", "last"]
    assert question.option_probabilities == {"A": 0.75, "B": 0.25}


def test_a_row_may_lack_all_the_columns_that_are_listed_as_samples(read):
    rows = [{"question": "Why?", "x": "So.", "y": "Thus."}, {"question": "How?"}]
    assert [len(q.samples or ()) for q in read(rows, columns={"samples": "x,y"})] == [2, 0]


def test_a_note_under_the_table_is_pointed_out(saved):
    summary = Dataset(saved("question,gold\nIs it?,yes\nIs it not?,no\nChecked in May,\n")).check()
    assert "Read as open" in summary.notes[0]


@pytest.mark.parametrize(
    ("column", "cut", "whole"), [("cut_off", "TRUE", "false"), ("finish_reason", "length", "")]
)
def test_a_recorded_reply_that_was_cut_off_stays_marked(read, column, cut, whole):
    questions = read(f"question,reply,{column}\nWhy?,Because the,{cut}\nHow?,Slowly.,{whole}")
    assert [question.cut_off for question in questions] == [True, False]


VITAMINS = "question,A,B,C,D,answer\nWhich vitamin prevents rickets?,D,K,E,C,D\n"
BY_TEXT, BY_LETTER = "Which?,Iron,Folate,Zinc,Salt,Zinc\n", "Which other?,Iron,Folate,Zinc,Salt,C\n"


@pytest.mark.parametrize(("others", "gold"), [(BY_TEXT, "A"), (BY_LETTER, "D")])
def test_other_rows_settle_whether_gold_is_a_letter_or_a_text(read, others, gold):
    assert [question.gold for question in read(VITAMINS + others)] == [gold, "C"]


@pytest.mark.parametrize("others", ["", BY_TEXT + BY_LETTER])
def test_a_gold_that_nothing_settles_is_refused_with_a_way_out(read, others):
    with pytest.raises(InputError, match="both a letter and the text of option A"):
        read(VITAMINS + others)
    assert read(VITAMINS.replace("C,D\n", "C,(A)\n") + others)[0].gold == "A"


@pytest.mark.parametrize("mark", ["1.0", "TRUE", "max_output_tokens", "length"])
def test_the_usual_marks_of_a_cut_off_reply_are_read(read, mark):
    assert read(f"question,reply,cut_off\nWhy?,Because,{mark}")[0].cut_off
