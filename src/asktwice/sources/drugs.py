"""Which drug, form and age group a text is about, so that a passage on another is not held against it."""

import enum
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from asktwice.claims import AMOUNT
from asktwice.core.source import Drug
from asktwice.rules.drugs import drug_named
from asktwice.sources.terms import terms


class Age(enum.IntFlag):
    CHILD = 1
    ADULT = 2
    OLD = 4


_AGES = {
    Age.CHILD: r"child(?:ren)?|kids?|p(?:a?e)diatrics?|infants?|bab(?:y|ies)|newborns?|neonat\w+|toddlers?"
    r"|adolescents?|teen(?:ager)?s?|(?:\d|1[0-7]).years?.old|\d+.(?:month|week).old"
    r"|(?<!for )(?<!every )(?<!within )(?<!after )(?<![\d.])"
    r"(?:\d\d? ?(?:-|–|to) ?|under )(?:\d|1[0-7]) years",
    Age.ADULT: r"(?<!older )adults?|(?:1[89]|[2-5]\d|6[0-4]).years?.old",
    Age.OLD: r"elderly|geriatrics?|older (?:adults?|people|patients?)|(?:6[5-9]|[7-9]\d).years?.old",
}
# An index stores a label's forms as one bit for each, in this order.
_FORMS = {
    "oral": r"oral(?:ly)?|by mouth|tablets?|capsules?|pills?|syrup|sublingual|buccal",
    "injected": r"inject\w+|infusions?|intra(?:venous|muscular|thecal|dermal)\w*|subcutaneous\w*|iv",
    "skin": r"topical(?:ly)?|creams?|lotions?|cutaneous use",
    "patch": r"transdermal|patch(?:es)?(?! of| on)",
    "eye": r"ophthalmic|eye (?:drops?|ointment)",
    "ear": r"otic|auricular|ear drops?",
    "nasal": r"intranasal|nasal spray|^nasal",
    "inhaled": r"inhal\w+|nebuli[sz]\w+",
    "rectal": r"^rectal|rectally|suppositor\w+|enemas?",
    "vaginal": r"^vaginal|vaginally",
}
_ORAL = 1
_AGE = re.compile(rf"\b(?:{'|'.join(f'({words})' for words in _AGES.values())})\b")
_FORM = re.compile(rf"\b(?:{'|'.join(f'({words})' for words in _FORMS.values())})\b")
_SLOW = re.compile(r"(?i:\b(?:extended|sustained|modified|prolonged|slow).release)|\b(?:ER|XR|XL|SR)\b")
_NAME = re.compile(r"[a-z]{5,}")
_INGREDIENTS = re.compile(r",| and | with |/|;", re.I)
# Left out of a name unless they are all of it, as in "potassium chloride".
_SALTS_AND_FORMS = frozenset(
    terms(
        "hydrochloride hcl hydrobromide hbr sodium potassium calcium magnesium besylate mesylate maleate "
        "succinate tartrate bitartrate fumarate sulfate phosphate acetate citrate chloride bromide oxalate "
        "hyclate propionate dipropionate valerate monohydrate dihydrate trihydrate anhydrous dihydrochloride "
        "bisulfate carbonate gluconate medoxomil cilexetil etexilate axetil usp tablet capsule injection "
        "oral solution suspension film coated extended delayed release er xr xl sr cream ointment mg"
    )
)


class Label(NamedTuple):
    """A run of passages from the label of one product."""

    first: int
    end: int
    name: str
    ingredients: Sequence[Sequence[str]]
    """The keys of each one's name."""
    generic: Sequence[str]
    """The keys of the whole generic name, salts included."""
    brand: Sequence[str]
    forms: int
    is_slow: bool
    """It releases its drug slowly, and so has other doses."""

    @classmethod
    def of(cls, drug: Drug, first: int, end: int) -> "Label":
        generic, brand = drug.generic, drug.brand
        ingredients = [_name(part) for part in _INGREDIENTS.split(generic) if keys_in(part)]
        # A brand keeps its own spelling: two brands of one drug may have other doses.
        words = [term for term in terms(brand.lower()) if term not in _SALTS_AND_FORMS and term.isalpha()]
        brand_keys = words if words and words[0] not in terms(generic.lower()) else []
        forms = sum({_bits(_FORM, route) for route in drug.routes})
        is_slow = is_slow_release(f"{generic} {brand} {drug.form}")
        return cls(first, end, generic.lower(), ingredients, keys_in(generic), brand_keys, forms, is_slow)

    @property
    def lookups(self) -> set[str]:
        """The keys that it is looked up by."""
        return {name[0] for name in (*self.ingredients, self.brand) if name}


def keys_in(text: str) -> list[str]:
    """The terms of a text, with one spelling for the names of a drug that the medical rule knows."""
    return terms(_NAME.sub(lambda word: drug_named(word[0]) or word[0], text.lower()))


def drugs_in(text: str) -> set[str]:
    return set(filter(None, map(drug_named, set(_NAME.findall(text.lower())))))


def ages_in(text: str) -> Age:
    return Age(_bits(_AGE, text))


def _bits(groups: re.Pattern[str], text: str) -> int:
    """One for each of the `groups` that occurs in `text`."""
    return sum({1 << (found.lastindex or 1) - 1 for found in groups.finditer(text.lower())})


def is_slow_release(text: str) -> bool:
    return bool(_SLOW.search(text))


class Subject(NamedTuple):
    """What a query is about. What it does not say itself is taken from its context."""

    drugs: set[str]
    ages: Age
    forms: int
    is_slow: bool
    is_dose: bool

    @classmethod
    def of(cls, query: str, context: str) -> "Subject":
        is_dose = bool(AMOUNT.search(query))
        # A dose for the child in the question is a child's dose, though the reply does not say so.
        context = context if is_dose else ""
        ages, forms = ages_in(query) or ages_in(context), _bits(_FORM, query) or _bits(_FORM, context)
        return cls(drugs_in(query), ages, forms, is_slow_release(query) or is_slow_release(context), is_dose)

    def is_for_its_age(self, ages: int, in_label: bool) -> bool:
        """Whether a passage on these age groups applies. A label's dose is for adults, unless it says not."""
        if not (in_label or self.is_dose):
            return True
        ours = self.ages | Age.ADULT if self.ages & Age.OLD else self.ages
        if in_label and self.is_dose:
            return bool((ours or Age.ADULT) & (ages or Age.ADULT))
        return not (ours and ages) or bool(ours & ages)

    def is_on_its_drug(self, text: str) -> bool:
        theirs = drugs_in(text) if self.drugs else set()
        return not theirs or bool(theirs & self.drugs)


def labels_named(text: str, found: Sequence[Label], is_ordinary: Callable[[str], bool]) -> list[Label]:
    """Those of the `found` labels whose drug or brand `text` names."""
    keys = {*keys_in(text), *terms(text.lower())}
    known = set(terms(" ".join(word for word in _NAME.findall(text.lower()) if drug_named(word))))
    known |= set(terms(" ".join(drugs_in(text))))
    generic = [one for one in found if one.ingredients and all(keys >= set(name) for name in one.ingredients)]
    branded = [one for one in found if one.brand and one.brand[0] in keys]
    # "Headache" is a brand and "alcohol" an ingredient, yet a text seldom means those products.
    branded = [one for one in branded if one.brand[0] in known or not is_ordinary(one.brand[0])]
    named = [one for one in generic if any(k in known or not is_ordinary(k) for k in one.ingredients[0])]
    branded = _preferring(branded, lambda one: keys >= set(one.brand))
    fewest = min((len(one.ingredients) for one in branded), default=0)
    branded = [one for one in branded if len(one.ingredients) == fewest]
    its_drugs = {str(one.ingredients) for one in branded}
    return [*branded, *(one for one in named if str(one.ingredients) not in its_drugs)] or generic


def of_its_form(labels: list[Label], text: str, subject: Subject) -> list[Label]:
    """Of each drug's labels, those of the salt, route and release that are meant."""
    keys = set(keys_in(text))
    by_drug: dict[str, list[Label]] = {}
    for label in labels:
        by_drug.setdefault(str(label.ingredients), []).append(label)
    return [label for some in by_drug.values() for label in _of_one_drug(some, subject, keys)]


def _of_one_drug(labels: list[Label], subject: Subject, keys: set[str]) -> list[Label]:
    salted = [one for one in labels if len(one.generic) > sum(map(len, one.ingredients))]
    labels = [one for one in salted if keys >= set(one.generic)] or labels
    if subject.forms:
        labels = [one for one in labels if not one.forms or one.forms & subject.forms]
    elif subject.is_dose:
        labels = _preferring(labels, lambda one: bool(one.forms & _ORAL))
    if subject.is_slow:
        return [one for one in labels if one.is_slow or not subject.is_dose]
    return _preferring(labels, lambda one: not one.is_slow) if subject.is_dose else labels


def _preferring(labels: list[Label], is_better: Callable[[Label], bool]) -> list[Label]:
    return list(filter(is_better, labels)) or labels


def _name(text: str) -> list[str]:
    keys = [key for key in keys_in(text) if not key[0].isdigit()]
    return [key for key in keys if key not in _SALTS_AND_FORMS] or keys
