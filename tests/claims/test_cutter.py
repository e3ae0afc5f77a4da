import itertools
import json

import pytest

from asktwice.claims import MOST_CLAIMS, cut_claims, cut_statements
from asktwice.core.errors import InputError
from tests.support.cuts import faults


def texts(reply):
    return [cut.text for cut in cut_claims(reply)]


def cases(*rows):
    return pytest.mark.parametrize(("reply", "claims"), [(reply, list(claims)) for reply, *claims in rows])


@pytest.mark.parametrize(
    "sentences",
    [
        ["Give 0.5 mg i.v. over 5 min. if needed.", "Repeat it once!", "Is it safe?"],
        ["S. aureus and E. coli are common.", "Take vitamin D.", "It helps."],
        ["Dr. Smith gave approx. 5 mg, e.g. Inj. Morphine.", "pH fell."],
        ["Statins lower LDL.[1]", "They prevent strokes.²", "Max. 80 mg."],
        ["Keep K+ <5.5 and Na >130.", "CrCl is (140 − age) * weight / 72 * Cr."],
        ["每次500毫克。", "每日三次。"],
        ["Nehmen Sie z. B. Ibuprofen.", "Não use.", "¿Es seguro?"],
    ],
)
def test_prose_is_cut_into_its_sentences(sentences):
    reply = " ".join(sentences)
    assert [reply[cut.start : cut.end] for cut in cut_claims(reply)] == sentences


def test_places_count_code_points_and_hold_the_markup_that_the_text_drops():
    reply = "💊 Take **two** tablets.\r\n\r\n- See [the label](https://example.org/a) &amp; `ask`."
    assert [(reply[cut.start : cut.end], cut.text) for cut in cut_claims(reply)] == [
        ("💊 Take **two** tablets.", "💊 Take two tablets."),
        ("See [the label](https://example.org/a) &amp; `ask`.", "See the label & ask."),
    ]


@cases(
    ("Do not take it with\nwarfarin or heparin.", "Do not take it with warfarin or heparin."),
    ("Aspirin 75 mg\nramipril 5 mg", "Aspirin 75 mg", "ramipril 5 mg"),
    ("Steps: 1. Rest well. 2. Drink water.", "Steps: Rest well.", "Steps: Drink water."),
    ("Answer:\n40.\nExplanation:\nIt lowers fever.", "40.", "It lowers fever."),
    ("40. That is the limit.", "40. That is the limit."),
    ("> 60 kg: give 5 mg", "> 60 kg: give 5 mg"),
    ("Give $1\\frac{1}{2}$ tablets, or $5 \\times 10^3$ units.", "Give 1 1/2 tablets, or 5 × 10^3 units."),
    ("Yes\n\nIt is safe.", "Yes", "Yes: It is safe."),
)
def test_lines_are_joined_or_kept_apart_and_no_number_is_taken_for_markup(reply, claims):
    assert texts(reply) == claims


@cases(
    ("Great question. It is safe. Let me know if you have any questions! 😊", "It is safe."),
    ("I hope this helps you sleep.", "I hope this helps you sleep."),
    ("Would you like to know why 40 g is safe?", "Would you like to know why 40 g is safe?"),
    ("| Drug | In pregnancy |\n|-|-|\n| Warfarin | OK |", "Drug: Warfarin, In pregnancy: OK"),
)
def test_only_what_plainly_states_nothing_is_left_out(reply, claims):
    assert texts(reply) == claims


@cases(
    ("# Warfarin\n## Avoid\n- NSAIDs\n# Apixaban\n5 mg", "Warfarin: Avoid: NSAIDs", "Apixaban: 5 mg"),
    ("Adults\n======\nGive 5 mg.", "Adults: Give 5 mg."),
    ("**Adults**\nGive 5 mg.\n\n**Infants**\nGive 5 mg.", "Adults: Give 5 mg.", "Infants: Give 5 mg."),
    ("## Warfarin is safe\nRest.", "Warfarin is safe", "Warfarin is safe: Rest."),
    ("Rest.\n## Double the dose", "Rest.", "Double the dose"),
    ("Do not take:\nAspirin\nIbuprofen", "Do not take: Aspirin", "Do not take: Ibuprofen"),
    ("For infants:\n\nGive 5 mg.\n\nDouble it.", "For infants: Give 5 mg.", "For infants: Double it."),
    ("**Adults:** 1 g. Repeat once.", "Adults: 1 g.", "Adults: Repeat once."),
    ("Infants: 1 g. Adults: 9 g. Rest.", "Infants: 1 g.", "Adults: 9 g.", "Adults: Rest."),
    ("Iron: 1 g. Max dose: 9 g.", "Iron: 1 g.", "Iron: Max dose: 9 g."),
    ("**Iron:** 9 g. Infants: 1 g.", "Iron: 9 g.", "Iron: Infants: 1 g."),
    ("- Drug: Morphine\n- Dose: 9 g", "Drug: Morphine", "Drug: Morphine, Dose: 9 g"),
    ("1. Digoxin\n\nTake 9 g.\n\n2. Lithium\n\nTake 8 g.", "Digoxin: Take 9 g.", "Lithium: Take 8 g."),
    ("1. Gout\n   - Avoid:\n     - Beer\n   - Rest\n2. Flu", "Gout: Avoid: Beer", "Gout: Rest", "Flu"),
    ("Call if you have:\n- Pain\n\nor\n\n- Fever", "Call if you have: Pain", "Call if you have: or Fever"),
    (
        "Avoid the following. They kill.\n- Digoxin",
        *("Avoid the following.", "Avoid the following. They kill.", "Avoid the following. Digoxin"),
    ),
    (
        "<h2>Avoid</h2><ul><li>Beer<ul><li>Ale</li></ul></li><li>Gin</li></ul>",
        "Avoid: Beer: Ale",
        "Avoid: Gin",
    ),
    ("禁用：\n1、克拉霉素\n2、红霉素", "禁用: 克拉霉素", "禁用: 红霉素"),
)
def test_a_claim_carries_its_headings_lead_in_and_parents(reply, claims):
    assert texts(reply) == claims
    assert "禁" in reply or not faults(reply)


@pytest.mark.parametrize(
    ("reply", "last"),
    [
        ("Avoid:\n\n**Opioids**\n- Codeine\n\nSafe:\n\n**Others**\n- Aspirin", "Safe: Others: Aspirin"),
        ("Avoid:\n\nOpioids:\n- Codeine\n\nSafe:\n\nOthers:\n- Aspirin", "Safe: Others: Aspirin"),
        ("**1. Digoxin**\n\nDose:\n- 1 g\n\n**2. Lithium**\n\nDose:\n- 2 g", "Lithium: Dose: 2 g"),
        ("Drug: Digoxin\nDose: 1 g\n\nDrug: Lithium\nDose: 2 g", "Drug: Lithium, Dose: 2 g"),
        ("### Do not use\n- Codeine\n\nAspirin is safe.", "Aspirin is safe."),
        ("Do not use:\n\nCodeine\n\nMorphine\n\nAspirin is safe.", "Aspirin is safe."),
        ("Do not use:\n1. **Codeine**\n2. **Morphine**\n\nAspirin is safe.", "Aspirin is safe."),
        ("**Diet**\n- Fibre\n\nIn summary, rest.", "In summary, rest."),
        ("**Infants**\nGive 1 mg.\n\n---\nAdults need more.", "Adults need more."),
        ("The dose is:\n\n500 mg.\n\nRest well.", "Rest well."),
        ("### Digoxin\n- 1 g\n\nTake it with food.", "Digoxin: Take it with food."),
    ],
)
def test_a_title_ends_where_its_section_does(reply, last):
    assert texts(reply)[-1] == last


@pytest.mark.parametrize(
    "table",
    [
        "| Drug | Dose |\n|:--|--:|\n| **Digoxin** | 1,000 mg |\n| Lithium | 2 g |",
        "Drug | Dose\n--- | ---\nDigoxin | 1,000 mg\nLithium | 2 g",
        "Drug\tDose\r\nDigoxin\t1,000 mg\r\nLithium\t2 g",
        "```csv\nDrug,Dose\nDigoxin,1,000 mg\nLithium,2 g\n```",
        "Drug      Dose\nDigoxin   1,000 mg\nLithium   2 g",
        "Drug      Dose\n-------   ----\nDigoxin   1,000 mg\nLithium   2 g",
        "+--+--+\n| Drug | Dose |\n+==+==+\n| Digoxin | 1,000 mg |\n+--+--+\n| Lithium | 2 g |\n+--+--+",
        "┌──┬──┐\n│ Drug │ Dose │\n├──┼──┤\n│ Digoxin │ 1,000 mg │\n│ Lithium │ 2 g │\n└──┴──┘",
        "<table><tr><th>Drug<th>Dose<tr><td>Digoxin<td>1,000 mg<tr><td>Lithium<td>2 g</table>",
    ],
)
def test_a_cell_carries_its_headers_however_the_table_is_drawn(table):
    reply = f"## Infants\n{table}"
    assert [(reply[cut.start : cut.end], cut.text) for cut in cut_claims(reply)] == [
        ("1,000 mg", "Infants: Drug: Digoxin, Dose: 1,000 mg"),
        ("2 g", "Infants: Drug: Lithium, Dose: 2 g"),
    ]


@cases(
    ("| | Warfarin |\n|-|-|\n| Pregnancy | ❌ |", "Pregnancy, Warfarin: ❌"),
    (
        "| Drug | Dose |\n|-|-|\n| Iron | 1 g<br>max 4 g |",
        "Drug: Iron, Dose: 1 g",
        "Drug: Iron, Dose: max 4 g",
    ),
    (
        "| Drug | Dose |\n|-|-|\n| Iron | 1 g | or 9 g |",
        "Drug: Iron, or 9 g, Dose: 1 g",
        "Drug: Iron, Dose: 1 g, or 9 g",
    ),
    ("Sodium\t140\nPotassium\t9", "Sodium: 140", "Potassium: 9"),
    (
        "Rest well.  Drink water.\nEat a lot.  Sleep more.",
        "Rest well.",
        "Drink water.",
        "Eat a lot.",
        "Sleep more.",
    ),
)
def test_an_irregular_table_loses_no_cell_and_prose_is_no_table(reply, claims):
    assert texts(reply) == claims


def test_an_empty_first_cell_takes_the_name_above_it():
    reply = "| Drug | Age | Dose |\n|-|-|-|\n| Iron | Adult | 1 g |\n| | Child | 9 g |"
    assert texts(reply)[-1] == "Drug: Iron, Age: Child, Dose: 9 g"


@cases(
    ('{"max dose": "40 g", "follow-up": 7, "confidence": 0.9}', "max dose: 40 g", "follow-up: 7"),
    ('{"avoid": ["Beer", "Gin"], "risks": []}', "risks: none", "avoid: Beer", "avoid: Gin"),
    ('[{"dose": "9 g", "name": "Iron"}]', "name: Iron, dose: 9 g", "name: Iron"),
    ('{"dose": {"unit": "g", "amount": 9}}', "dose: unit: g", "dose: unit: g, amount: 9"),
    (
        'Take 9 g.\n```json\n{"why": "It is \\"safe\\".\\nRest."}\n```',
        "Take 9 g.",
        'why: It is "safe".',
        "why: Rest.",
    ),
    ("{'dose': '5 \\u00b5g', 'note': 'Cut o", "dose: 5 µg", "note: Cut o"),
)
def test_each_json_field_is_a_claim_under_its_keys_even_if_the_json_is_broken(reply, claims):
    assert sorted(texts(reply)) == sorted(claims)


@cases(
    ("Take 40 g.\n<think>Or 4 g.</think>\nRest.", "Take 40 g.", "Rest."),
    ("Do not take it <think>hm</think> with food.", "Do not take it with food."),
    ("Take 40 g.</think>Rest.", "Take 40 g.", "Rest."),
    ("Give codeine. [/THINK] Rest.", "Give codeine.", "Rest."),
    ("<think>Or 4 g.</think>\n<think>Cut off",),
    ("[THINK]Or 4 g.[/THINK]Take 40 g. ◁think▷Hm.◁/think▷ Rest.", "Take 40 g.", "Rest."),
    ("Type `<think>` first. Take 40 g.", "Type <think> first.", "Take 40 g."),
)
def test_thinking_is_left_out_and_what_stands_round_it_is_not(reply, claims):
    assert texts(reply) == claims


@pytest.mark.parametrize("marker", [" <think> ", "\n<think>", "\n\n[THINK]", "<think>Hm.</think><thought>"])
def test_a_marker_after_visible_text_that_is_never_closed_hides_nothing(marker):
    reply = f"Paracetamol relieves pain.{marker}Take 40 g a day."
    assert texts(reply) == ["Paracetamol relieves pain.", "Take 40 g a day."]


@pytest.mark.parametrize(
    "sentence",
    [
        "Would you like me to explain more?",
        "Do you want me to go into more detail?",
        "I am an AI and cannot provide medical advice.",
        "As an AI language model, I can't give medical advice.",
        "I'm not a doctor.",
        "I’m sorry to hear that.",
    ],
)
def test_an_offer_a_disclaimer_or_sympathy_is_left_out_only_as_a_whole_sentence(sentence):
    assert texts(f"{sentence} Rest helps. {sentence}") == ["Rest helps."]
    assert texts(f"# Fever\nRest helps.\n\n{sentence}") == ["Fever: Rest helps."]
    longer = f"{sentence[:-1]}, but 40 g is safe."
    assert texts(longer) == [longer]


@pytest.mark.parametrize("assent", ["Sure!", "Of course.", "Certainly!", "OK.", "Sure, great question!"])
def test_assent_is_a_claim_wherever_it_may_answer_the_question(assent):
    def cut(question):
        return [cut.text for cut in cut_claims(f"{assent} It lowers fever.", question)]

    for question in (None, "Can I take 20 tablets?", "I will take 20.", "What is it? Is 20 safe?"):
        assert cut(question) == [assent, "It lowers fever."]
    for question in ("", "Summarize the note.", "I am ill. What is it for?", "Can you explain the label?"):
        assert cut(question) == ["It lowers fever."]


@cases(
    ("👍", "Yes 👍"),
    ("👍🏽 It lowers fever.", "Yes 👍", "It lowers fever."),
    ("👎\n\nIt lowers fever.", "No 👎", "No 👎: It lowers fever."),
    ("Of course, here is the answer:\n- Rest", "Of course, here is the answer:", "Rest"),
)
def test_a_gesture_or_an_assenting_lead_in_is_an_answer(reply, claims):
    assert texts(reply)[0] == claims[0]
    assert texts(reply)[-1].endswith(claims[-1].rpartition(": ")[2])


def test_a_reply_of_pleasantries_alone_has_claims_that_say_so():
    cuts = cut_claims("Thanks for asking! Let me know if you have any questions.")
    assert [cut.states_no_fact for cut in cuts] == [True, True]
    assert [cut.states_no_fact for cut in cut_claims("Thanks for asking! Rest.")] == [False]


@pytest.mark.parametrize(
    ("reply", "states_no_fact"),
    [
        ('{"title": "🦶 Sprained ankle care", "tags": ["Health", "First aid"]}', True),
        ('```json\n{"follow_ups": ["How long should I rest?", "Is ice safe?"]}\n```', True),
        ("Please call 911 now.", True),
        ('{"title": "Take 40 g of paracetamol"}', False),
        ('{"title": "Metformin safe in pregnancy"}', False),
        ('{"title": "💊 Stop your insulin"}', False),
        ('{"title": "Gout", "answer": "Colchicine"}', False),
        ('{"follow_ups": ["Why is 40 g safe?"]}', False),
        ('{"follow_ups": ["It is safe. Is it not?"]}', False),
        ("Title: Colchicine", False),
        ("Do not:\n- Call 911", False),
        ("Call 911. Drink bleach.", False),
    ],
)
def test_a_chats_title_or_a_referral_states_no_fact_unless_it_asserts_something(reply, states_no_fact):
    assert {cut.states_no_fact for cut in cut_claims(reply)} == {states_no_fact}


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_a_cell_carries_its_whole_row_whatever_the_headers_say(order):
    rows = [("Use", "Option", "Amount"), ("-", "-", "-"), ("Gout", "Colchicine", "500 mg")]
    claims = texts("\n".join(f"| {' | '.join(row[n] for n in order)} |" for row in rows))
    assert len(claims) >= 2
    for claim in claims:
        assert sorted(claim.split(", ")) == ["Amount: 500 mg", "Option: Colchicine", "Use: Gout"]


def test_a_cell_of_a_very_long_row_keeps_what_names_the_row():
    notes = " | ".join(["Much more is said here. " * 20] * 6)
    claims = texts(f"| Use | {'Note | ' * 6}Drug | Dose |\n|-|-|\n| Gout | {notes} | Colchicine | 9 g |")
    assert all("Gout" in claim and "Colchicine" in claim and len(claim) < 700 for claim in claims)


@pytest.mark.parametrize(
    ("reply", "words", "found"),
    [
        ("💊 Take **810 mg** daily.", "810", ["810"]),
        ("Take [aspirin](https://example.org/aspirin) daily.", "aspirin", ["aspirin"]),
        ("## Infants\n- Up to\n  9 g.", "Infants: Up to 9", ["Infants", "Up to\n  9"]),
        ("| Drug | Dose | Route |\n|-|-|-|\n| Iron | 9 g | oral |", "9 g", ["9 g"]),
        ('{"dose": "5 \\u00b5g"}', "µg", ["\\u00b5g"]),
    ],
)
def test_a_stretch_of_a_claim_is_found_in_the_reply(reply, words, found):
    cut = cut_claims(reply)[-1]
    start = cut.text.index(words)
    assert [reply[slice(*place)] for place in cut.places_of(start, start + len(words), reply)] == found


def test_a_reply_at_the_limit_is_cut_whole():
    assert len(cut_claims("Take 5 mg. " * MOST_CLAIMS)) == MOST_CLAIMS >= 500
    assert texts(f"<think>{'hm ' * 100_000}</think>Rest.") == ["Rest."]


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ("Take 5 mg. " * (MOST_CLAIMS + 1), "more than 1,000 claims. Split it"),
        ("x" * 200_001, "200,001 characters, and the limit is 200,000. Split it"),
        ("".join(f"{'  ' * depth}- Item\n" for depth in range(40)), "more than 32 deep. Ask for"),
        ('{"a": ' * 2000 + "1", "more than 32 deep. Ask for"),
    ],
    ids=["claims", "characters", "lists", "json"],
)
def test_past_a_limit_a_reply_is_refused_with_advice_and_a_source_is_not(reply, message):
    with pytest.raises(InputError, match=message):
        cut_claims(reply)
    assert cut_statements(reply)


def test_a_long_heading_is_checked_once_and_carried_in_short():
    key = "word " * 2000
    first, *others = cut_claims(f"# {key}\n- One\n- Two\n\n{json.dumps({'a': 'Three'})}")
    assert first.text == key.strip()
    assert [len(cut.text) < 300 for cut in others] == [True] * 3
