"""Terms that cannot stand in each other's place: two routes, two sides, a rise and a fall."""

from collections import defaultdict
from functools import lru_cache
from itertools import permutations

from asktwice.prose.words import word_set
from asktwice.rules.vocabulary import LETTERED, term_of

INJECTED = word_set(
    "intravenous intramuscular subcutaneous intrathecal intradermal epidural intravitreal intraperitoneal "
    "intra-articular intra-arterial intraosseous intracardiac intralesional"
)
ROUTES = INJECTED | word_set(
    "injected oral sublingual buccal enteral topical transdermal inhaled intranasal rectally vaginally "
    "in-the-eye in-the-ear"
)
_OVERLAPPING = [
    *({"injected", route} for route in INJECTED),
    *({"oral", route} for route in ("sublingual", "buccal", "enteral")),
    *({"topical", route} for route in ("transdermal", "in-the-eye", "in-the-ear", "intranasal", "vaginally")),
    {"inhaled", "intranasal"},
    {"high", "increase"},
    {"low", "decrease"},
]
# Whom or what a value is for. A value for one member of a set says nothing of the others.
SUBJECTS = {
    **dict.fromkeys(("child", "adult", "infant", "elderly"), "age"),
    **dict.fromkeys(("women", "men"), "sex"),
    **dict.fromkeys(("extended-release", "immediate-release"), "form"),
}
# By what differs. The words between two commas exclude each other.
_GROUPS = {
    "routes": " ".join(ROUTES),
    "sites": "ear eye, ear in-the-eye, eye in-the-ear",
    "sides": "left right bilateral, bilateral unilateral, upper lowermost, above below, anterior posterior, "
    "proximal distal, medial lateral, ipsilateral contralateral, left-to-right right-to-left",
    "directions": "increase decrease, high low, double halve, double decrease, increase halve, better worse, "
    "longer shorter, faster slower, larger smaller, inhibit stimulate, dilate constrict, gain loss, "
    "common rare, likely unlikely, older younger, superior inferior",
    "times": "before after, morning night, with-food fasting, early late, as-needed scheduled",
    "terms": "positive negative, benign malignant, acute chronic, dominant recessive, agonist antagonist, "
    "systolic diastolic, acidosis alkalosis, sensitive resistant, sympathetic parasympathetic, "
    "viral bacterial, abduction adduction, flexion extension, bolus infusion, whole chew, whole crush",
    "names": "folic folinic, tartrate succinate, igg igm iga ige, "
    + ", ".join(" ".join(f"{name}-{letter}" for letter in letters) for name, letters in LETTERED.items()),
}  # fmt: skip
_PREFIXES = "hypo-hyper brady-tachy micro-macro pre-post under-over intra-extra non-"


def _table() -> dict[str, dict[str, str]]:
    rivals: dict[str, dict[str, str]] = defaultdict(dict)
    for kind, groups in _GROUPS.items():
        for group in groups.split(", "):
            for one, other in permutations(map(term_of, group.split()), 2):
                if {one, other} not in _OVERLAPPING:
                    rivals[one][other] = kind
    return rivals


_RIVALS = _table()


@lru_cache(maxsize=65_536)
def rivals_of(term: str) -> dict[str, str]:
    """The terms that cannot stand in this one's place, each with what then differs, such as "routes"."""
    rivals = dict(_RIVALS.get(term, {}))
    if term[-1:] in ("1", "2") and term[:-1].isalpha():
        rivals[term[:-1] + {"1": "2", "2": "1"}[term[-1]]] = "names"  # as COX-1 and COX-2
    for pair in _PREFIXES.split():
        for ours, theirs in permutations(pair.split("-")):
            if term.startswith(ours) and len(term) >= len(ours) + 4:
                rivals.setdefault(theirs + term[len(ours) :], "terms")
    return rivals


def overlaps(first: str, second: str) -> bool:
    """Whether two terms can name one thing, as "injected" and "intravenous" can."""
    return first == second or (first in _RIVALS and {first, second} in _OVERLAPPING)
