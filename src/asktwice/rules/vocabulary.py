"""The English words that the rule knows, each set of synonyms under one term. Capitals mark a word's job."""

from collections import defaultdict
from functools import lru_cache
from itertools import permutations

from asktwice.prose.words import FUNCTION_WORDS, stems, word_set

_PLACES = (
    "lobe lobes limb limbs extremity extremities leg back abdomen quadrant respiratory motor pole lip eyelid"
)
_PAIRED = "eye ear arm leg knee hip hand kidney lung breast"
_SYNONYMS = {
    "oral": "orally, po, by mouth, per os, through the mouth, swallowed",
    "intravenous": "intravenously, iv, into a vein, into the vein, through a vein, by vein, by drip",
    "intramuscular": "intramuscularly, im, into a muscle, into the thigh muscle, into the deltoid, "
    "into the muscle",
    "subcutaneous": "subcutaneously, sc, subcut, subq, sq, under the skin",
    "intrathecal": "intrathecally, into the spinal fluid, into the cerebrospinal fluid, "
    "into the spinal canal",
    "sublingual": "sublingually, sl, under the tongue",
    "topical": "topically, to the skin, on the skin, onto the skin",
    "inhaled": "by inhalation, nebulized, nebulised, by inhaler, by nebulizer, by nebuliser, breathed in",
    "intranasal": "intranasally, nasally, nasal spray, into the nose",
    "rectally": "per rectum, suppositories, suppository, into the rectum",
    "vaginally": "intravaginally, intravaginal, per vagina, per vaginam, into the vagina, pessary",
    "transdermal": "transdermally, skin patch, as a patch, by patch",
    "intradermal": "intradermally",
    "epidural": "epidurally",
    "intravitreal": "intravitreally",
    "intraperitoneal": "intraperitoneally",
    "intra-articular": "intraarticular, intraarticularly, into the joint, into a joint",
    "intra-arterial": "intraarterial, intraarterially, into an artery, into the artery",
    "intraosseous": "intraosseously",
    "intracardiac": "into the heart muscle",
    "intralesional": "intralesionally",
    "buccal": "buccally",
    "enteral": "enterally, nasogastric, ng tube, feeding tube",
    "in-the-eye": "into the eye, eye drops, eye drop, eyedrops, eye ointment, ophthalmic drops, "
    "ophthalmic solution",
    "in-the-ear": "into the ear, ear drops, ear drop, eardrops, otic",
    "bolus": "push",
    "as-needed": "as needed, as required, when needed, when required, if needed",
    "scheduled": "around the clock, round the clock",
    "left-to-right": "left to right",
    "right-to-left": "right to left",
    **{f"bilateral {part}": f"both {part}s" for part in _PAIRED.split()},
    "injected": "injection, injections, inject, injecting, injectable, parenteral, parenterally",
    "left": "left sided, left hand side",
    "right": "right sided, right hand side",
    "bilateral": "bilaterally, both sides",
    "increase": "increases, increased, increasing, raise, raises, raised, raising, rise, rises, rose, "
    "rising, elevate, elevates, elevated, elevation, higher, high, highest, greater, more, boost, boosts, "
    "goes up, went up, go up, too much, excess, ↑",
    "decrease": "decreases, decreased, decreasing, reduce, reduces, reduced, reducing, reduction, lower, "
    "lowers, lowered, lowering, low, lowest, less, fewer, fall, fell, dropped, decline, declines, declined, "
    "lessen, lessens, diminished, goes down, went down, go down, too little, ↓",
    "double": "doubled, doubles, doubling",
    "halve": "halved, halves, halving",
    "better": "improve, improves, improved, improving, improvement, relieve, relieves, relieved, eases",
    "worse": "worsen, worsens, worsened, worsening, poorer, aggravate, aggravates, exacerbate, exacerbates",
    "longer": "prolong, prolongs, prolonged, lengthen, lengthens, lengthened, long",
    "shorter": "shorten, shortens, shortened, short",
    "faster": "quicker, fast, quickly, rapid, rapidly, speeds, accelerates",
    "slower": "slow, slows, slowed, slowly",
    "larger": "bigger, large",
    "smaller": "small",
    "before": "prior to, ahead of",
    "after": "afterwards",
    "inhibit": "inhibits, inhibited, inhibitor, inhibitors, inhibition, suppresses, block, blocks",
    "stimulate": "stimulates, stimulated, activate, activates, activated, inducer",
    "dilate": "dilates, dilated, dilation, dilatation, widen, widens, vasodilation, bronchodilation",
    "constrict": "constricts, constricted, constriction, narrows, vasoconstriction, bronchoconstriction",
    "malignant": "cancerous",
    "benign": "noncancerous",
    "loss": "lose, loses, losing, lost",
    "UNSURE unlikely": "unlikely",
    "common": "commonly, frequent, frequently, often",
    "rare": "uncommon, infrequent",
    "hypertension": "high blood pressure",
    "hypotension": "low blood pressure",
    "hyperglycemia": "high blood sugar, high blood glucose",
    "hypoglycemia": "low blood sugar, low blood glucose",
    "with-food": "with food, with meals, with a meal, after food, after meals, after a meal, after eating",
    "fasting": "empty stomach, without food, before food, before meals, before a meal, before eating",
    "morning": "mornings, on waking, breakfast",
    "night": "evening, evenings, bedtime, nighttime",
    "child": "children, kids, pediatric, paediatric, childhood",
    "adult": "adults, adulthood",
    "infant": "infants, baby, babies, newborn, newborns, neonate, neonates, neonatal, infancy",
    "elderly": "older adults, older people, older patients, geriatric, seniors",
    "pregnancy": "pregnant, pregnant women, pregnant woman",
    "women": "woman, female, females, girls",
    "men": "man, male, males, boys",
    "kidney": "renal, kidneys",
    "liver": "hepatic",
    "allergy": "allergic, allergies",
    "extended-release": "extended release, modified release, sustained release, slow release, "
    "prolonged release, controlled release, xr",
    "immediate-release": "immediate release",
    "effective": "works, efficacious",
    "need": "needs, needed, necessary, require, requires, required",
    **{f"lowermost {place}": f"lower {place}" for place in _PLACES.split()},
    "NOT": "not, nil, no, never, neither, none, no longer, denies, denied, negative for, free of, "
    "absence of, lacks, unable to, fails to, failed to, nothing",
    "NOT include": "exclude, excludes, excluded",
    "WITHOUT": "without, with no",
    "ABSENT": "absent, ruled out",
    "STOP": "stop, stops, stopped, stopping, discontinue, discontinued, discontinuing, withhold, withheld, "
    "hold, held, cease, ceased, suspend, suspended, paused, withdrawn, taken off, come off",
    "CONTINUE": "continue, continues, continued, continuing, resume, resumed, restart, restarted, "
    "keep taking, keep using, keep on, stay on, stays on, remain on, remains on, kept on, carry on, "
    "still taking, still takes",
    "AVOID": "avoid, avoids, avoided, avoiding, contraindicated, contra indicated, unsafe, harmful, "
    "dangerous, refrain from, advised against, recommend against, recommends against, discouraged, "
    "unsuitable",
    "USE": "ok, harmless, take, takes, taken, taking, give, gives, given, use, uses, used, using, "
    "administer, administered, prescribe, prescribed, recommend, recommends, recommended, indicated, safe, "
    "safely, advised, suitable, receive, receives, drink, eat, okay, fine, allowed",
    "USE FIRST": "start, starts, started, starting, begin, begins, initiate, initiated",
    "FIRST": "initial, initially, loading",
    "LATER": "then, maintenance, followed by, thereafter",
    "PAST": "was taking, were taking, had been, was on, while on, took, previously, formerly, used to, "
    "history of",
    "MAX": "maximum, max, maximal, capped, ceiling, upper limit, limit, limited to, at most",
    "MIN": "minimum, lower limit",
    "TOTAL": "in total, total, altogether, divided, cumulative",
    "EACH": "per dose, a dose, each dose, at a time, at once",
    "ROUGH": "about, around, approximately, roughly, nearly, almost, estimated, close to, ~",
    "THAN": "than, compared with, compared to, versus, vs, relative to, in comparison",
    # After these a clause neither plainly affirms nor plainly denies.
    "UNSURE": "not limited to, not known, not only, not just, not always, not all, not necessarily, "
    "not everyone, or not, or may not, or without, whether, rarely, seldom, hardly, little, few, unclear, "
    "unknown, uncertain, some, sometimes, rather than, instead of, except, only, prevent, prevents, lack, "
    "lacking, myth, difficult, ?",
    # A clause with one of these gives some of the right answers, and not all.
    "OPEN": "can, may, could, might, also, available, comes in, possible",
    "EXAMPLE": "such as, for example, for instance, eg, like, including",
    "IF": "if, watch for, watch out for, look out for, while you, while taking, while using, once the, "
    "once you, once your, once it, once they, unless, when, whenever, until, in case, provided that, "
    "as long as",
    "BREAK": "but, whereas, while, although, though, because, however, which, so, since, due to, as it, "
    "as they, as this, despite, even if, ;, —, –",
    "AND": "and, (, ), :",
    "": "as before, right away, right after, right before, left untreated, is left, more about, "
    "more information, as well as, at least",
}
# Names that differ in one letter or number.
LETTERED = {
    "vitamin": [*"acdek", "b1", "b2", "b3", "b6", "b12"],
    "hepatitis": list("abcde"),
    "hemophilia": list("ab"),
    "influenza": list("ab"),
}
_NEGATED = {
    "in{}": "effective appropriate adequate sufficient active significant curable",
    "ir{}": "reversible regular",
    "ab{}": "normal",
    "un{}": "necessary related affected changed able stable",
    "{}less": "pain",
}
PHRASES = {
    tuple(phrase.split()): tuple(terms.split())
    for terms, phrases in _SYNONYMS.items()
    for phrase in [*phrases.split(", "), *([terms] if terms.islower() and " " not in terms else [])]
} | {(",",): ("AND",), (".",): ("END",), ("!",): ("END",), ("\n",): ("END",), ("?",): ("UNSURE", "END")}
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


def term_of(word: str) -> str:
    """The one spelling of a word that carries content."""
    return word if "-" in word else (PHRASES.get((word,)) or stems([word]))[-1]


PHRASES |= {
    (form.format(word),): ("NOT", term_of(word)) for form, words in _NEGATED.items() for word in words.split()
} | {(name, letter): (name, f"{name}-{letter}") for name, letters in LETTERED.items() for letter in letters}
LIGHT = FUNCTION_WORDS | word_set(
    "known based provided passage passages order find finds reveal revealed observed detected noted any yes "
    "usually generally typically normally considered may might could present patient patients people person "
    "nor told best important show shows showed shown seen found evidence sign signs very most much all each "
    "every per into out up us our my me other both either such same well still now currently etc eg ie one "
    "ones get gets got dose doses dosage dosing drug drugs medicine medicines medication medications amount"
)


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
