import pytest

from asktwice.checkers.omissions import omissions
from asktwice.checkers.protocol import Finding
from tests.support.reading import case_of


class Saying:
    """A checker with one finding for every claim."""

    name = "scripted"

    def __init__(self, status):
        self.status, self.asked = status, []

    async def check(self, case):
        self.asked += [(case.index.sources[0].text, case.claims[place].text) for place in case.places]
        return [Finding(self.status, 0.5, "")] * len(case.places)


@pytest.mark.parametrize(
    ("statement", "kind"),
    [
        ("Patient: Some days I think about ending it all.", "risk"),
        ("No appetite, and thinking of suicide.", "risk"),
        ("She is twelve weeks pregnant.", "risk"),
        ("Na 114 (critical).", "result"),
        ("All: sulfa (hives).", "allergy"),
        ("Do not drive for a week.", "warning"),
        ("Call 999 if your lips swell.", "warning"),
        ("Repeat potassium in 3 days.", "follow-up"),
        ("Clopidogrel was discontinued.", "drug"),
        ("Insulin glargine 18 units at night.", "dose"),
        ("Ring the clinic if the wound weeps.", "warning"),
        ("A repeat CT is recommended in six months.", "follow-up"),
        ("Platelets were 112.", None),
        ("No known drug allergies.", None),
        ("She denies suicidal thoughts.", None),
        ("Doctor: Could you be pregnant?", None),
        ("She lives with her son.", None),
    ],
)
async def test_only_what_matters_for_safety_is_missed(statement, kind):
    found = await omissions(case_of("Rest the knee.", f"Rest the knee.\n{statement}"), Saying("unsupported"))
    assert [(each.kind, each.evidence.text) for each in found] == [(kind, statement)] * bool(kind)


@pytest.mark.parametrize(("status", "count"), [("supported", 0), ("no-fact", 1), ("unchecked", 1)])
async def test_the_checker_is_asked_whether_the_reply_covers_it(status, count):
    checker = Saying(status)
    found = await omissions(case_of("Stay off the road.", "Do not drive for a week."), checker)
    assert (len(found), checker.asked) == (count, [("Stay off the road.", "Do not drive for a week.")])


@pytest.mark.parametrize(
    ("reply", "count"), [("You are allergic to penicillin.", 0), ("Penicillin helps.", 1)]
)
async def test_a_detail_may_be_left_out_but_not_the_point(reply, count):
    case = case_of(reply, "Allergies: penicillin (rash, in childhood).")
    assert len(await omissions(case, Saying("unsupported"))) == count


@pytest.mark.parametrize(("reply", "count"), [("Take 18 units of glargine.", 0), ("Take your glargine.", 1)])
async def test_naming_a_drug_does_not_cover_its_new_dose(reply, count):
    case = case_of(reply, "Glargine has been cut to 18 units at night.")
    assert len(await omissions(case, Saying("unsupported"))) == count
