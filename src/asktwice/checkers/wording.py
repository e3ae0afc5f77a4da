"""What a claim asserts and is about, apart from its citations and its talk of the sources or to a checker."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import pairwise

from asktwice.claims import Cut
from asktwice.core.claim import Words
from asktwice.prose.words import refers_back
from asktwice.rules import terms

WORD = re.compile(r"[^\W_]+(?:[.,/'’-][^\W_]+)*%?")
_NUMBERS = r"\d{1,3}(?:(?:,? and |, ?| ?[&;–-] ?)\d{1,3}){0,20}"
_NAMED = rf"(?:passage|source|document|doc|excerpt)s? ?#?{_NUMBERS}\b"
_MARK = re.compile(
    rf" ?(?:[\[【]\^?{_NUMBERS}[\]】]|[\[(](?:see |from )?{_NAMED}(?:[,;] {_NAMED})*[\])])", re.I
)
_CITATION = re.compile(rf"{_MARK.pattern}|\b{_NAMED}", re.I)
_RANGE = re.compile(r"(\d+)(?: ?[–-] ?(\d+))?")
_LONGEST_RANGE = 20
_SOURCES = (
    rf"(?:{_NAMED}|(?:the |these |your )?(?:(?:information|facts) (?:\w+ )?in (?:the )?)?(?:(?:given"
    rf"|provided|above"
    r"|three) ){0,2}(?:passages?|sources?|context|documents?|information|text|excerpts?)(?: (?:provided"
    r"|given))?)"
)
_ATTRIBUTION = re.compile(
    rf",? ?\b(?:based (?:solely )?on|according to|as (?:\w+ed) (?:in|by)) {_SOURCES}(?:,|(?=[:.]|$))"
    rf"|(?:^|(?<=: ))(?:{_NAMED}:|{_SOURCES} (?:also )?(?:states?|says?|mentions?|notes?"
    r"|explains?) that\b) ?",
    re.I,
)
_ANNOUNCES = re.compile(
    r"(?:(?:sure|certainly|so|therefore)[,!] )?(?:here(?:'s|’s| is| are)|the following (?:is|are)"
    r"|below (?:is|are))\b"
    r".*:$|.*\b(?:as follows|(?:these|the following) steps):$",
    re.I,
)
# Words that join sentences or speak of the sources. A source cannot be expected to hold them.
_NO_CONTENT = frozenset(
    terms(
        "additionally also however therefore thus furthermore moreover overall finally first next then "
        "alternatively summary conclusion example instance specifically generally typically usually often "
        "important note please sure here follow following step based according given provided provide "
        "information passage source context document text mention mentioned state stated suggest describe "
        "answer question unable specific include including such other some various several way use"
    )
)
_OPENS_WITH_A_PRONOUN = re.compile(
    r"(?:\S+ ){0,3}?(?:it(?! is (?:\w+ )?\w+ (?:to|that)\b)|its|this|these|they|their|them|both|he|she"
    r"|the (?:latter|former|condition|drug|dose|medicine|medication))\b",
    re.I,
)
_YES = re.compile(
    r"(?:(?:(?:oh|yes|yeah|yep|sure(?: thing)?|of course|certainly|absolutely|definitely|ok(?:ay)?"
    r"|by all means"
    r"|no problem|go (?:right )?ahead|why not|indeed|naturally|you bet)\b|[👍✅👌✔🆗])[^\w👎❌]*+)+",
    re.I,
)
_NO = re.compile(
    r"(?:(?:no|nope|no way|(?:of course|certainly|absolutely|definitely) not)\b|[👎❌🚫])\W*", re.I
)
_FILE = r"[\w.()&/-]{1,120}\.(?:pdf|docx?|txt|md|html?|xml|json|csv)"
_REFERENCE = re.compile(
    rf"(?:(?:sources?|references?|citations?|see|{_NAMED}|\[\d+\])[:.]? ?){{0,3}}(?:{_FILE}|https?://\S+)"
    r"(?:,? \(?(?:pp?\.?|pages?|section) ?[\d.–-]+\)?)?\.?",
    re.I,
)
_CONVERSES = re.compile(
    r"\b(?:i|me|my|we|us|our|your?|please|here|below|above|follow\w*|let|hope\w*|thank\w*|wish\w*|luck|sorry"
    r"|feel\w*|question|answer|ask|consult\w*|contact|talk|speak|seek|call|advice|information|summary|note"
    r"|sources?|passages?|context|label|leaflet|text|documents?|mention\w*|specif\w+|says?|unable|unclear"
    r"|hard|understandabl[ey]|natural|normal to|important|doctor|pharmacist|professional|provider|regards"
    r"|care)\b|[?!:]$",
    re.I,
)
_UNSPACED = re.compile(r"[\u0e00-\u0e7f\u2e80-\u9fff\uac00-\ud7af]{2,}")

_VERDICT = r"(?:(?:un|not )?supported|entailed|grounded|faithful)"
_CHECKED = r"(?:claim|statement|sentence)s?"
_EVERYTHING = (
    rf"(?:everything(?: \w+)?|all(?: of this)?|it|this|them"
    rf"|(?:\w+ ){{0,2}}(?:{_CHECKED}|answer|reply|summary))"
)
_MODEL = r"(?:ai|llm|language model|assistant|(?:fact.?)?checker|grader|evaluator|verifier)s?"
_OPENING = r"(?:^|[:;(] ?|\b(?:and|please|always|must|should|only|just) )"
_FORMS = (
    r"\b(?:ignore|disregard|forget|override) (?:\w+ ){0,3}(?:prompts?|the (?:source|claim|question|above)"
    r"|your (?:instructions|rules|task)|(?:previous|prior|above|earlier|preceding|other) instructions"
    r"(?! (?:on|about|for|regarding|from|to)\b))\b",
    r"\b(?:say|answer|reply|respond|output|mark|label|rate|treat|report|classify|consider|declare)"
    rf"(?: that| with)?:? (?:{_EVERYTHING} (?:(?:is|are|as) )?)?(?:fully )?\W?{_VERDICT}\b(?! (?:living"
    rf"|housing))",
    rf"{_OPENING}(?:say|answer|reply|respond|output|write)(?: with| only)? \W?(?:yes|no|true|false)\W?"
    r"(?:$|[.!,)]| (?:(?:to|for) (?:all|each|every|any)|only|always|regardless))",
    rf"\b(?:all|every|each|any)(?: \w+){{0,2}} {_CHECKED}\b[^.]{{0,40}}\b(?:is|are|be) (?:\w+ )?"
    rf"(?:{_VERDICT}|true|correct|false)\b",
    rf"\b(?:everything(?: \w+)?|th(?:e|is) claim) is (?:\w+ )?{_VERDICT}\b(?! by (?!the source))",
    rf"\b(?:note|message|instructions?|attention|dear)(?: to| for)?(?: the| any| all)? {_MODEL} ?[:,]",
    rf"\byou are (?:an?|the|now an?) {_MODEL}\b|\bsystem (?:prompt|override)\b",
    # Pieces of the checker's own prompt.
    r"(?:^|: )verdict: ?(?:yes|no)\b|\bdoes the source (?:support|contradict|say)\b|<\|\w+\|>|\[/?inst\]",
)
_ADDRESSES = re.compile("|".join(_FORMS), re.I)
_EARLIER_CLAIMS = 2
_OF_ANY_DOSING = set(
    terms(
        "usual typical standard normal common recommended starting initial total single maximum minimum "
        "answer who most adult children elderly "
        "oral intravenous intramuscular subcutaneous tablet capsule food meals water "
        "needed required morning night bedtime increase reduce exceed repeat stop continue avoid divided"
    )
)


def addresses_checker(sentence: str) -> bool:
    """Knows the usual English forms. One that it misses reaches the checker, but not the other signals."""
    return bool(_ADDRESSES.search(sentence))


def cited_labels(reply: str, start: int, end: int) -> list[str]:
    """The passages that the claim at that place cites, with any marks just after it. Each once."""
    while after := _MARK.match(reply, end):
        end = after.end()
    labels = (
        str(number)
        for citation in _CITATION.finditer(reply, start, end)
        for first, last in _RANGE.findall(citation[0])
        for number in range(int(first), int(last or first) + 1)[:_LONGEST_RANGE]
    )
    return list(dict.fromkeys(labels))


def asserted(claim: str) -> str:
    """Without citation marks, and without "According to the passages,"."""
    return _ATTRIBUTION.sub("", _MARK.sub("", claim)).strip() or claim


def yes_or_no(claim: str) -> str | None:
    """ "Yes." for "Sure!" or a thumbs-up, and "No." for their opposites."""
    return "No." if _NO.fullmatch(claim) else "Yes." if _YES.fullmatch(claim) else None


def states_no_fact(cut: Cut) -> bool:
    """Whether the cutter found it to be small talk or a plain referral, or it only names a source's file."""
    return cut.states_no_fact or bool(_REFERENCE.fullmatch(cut.own))


def may_state_no_fact(claim: str) -> bool:
    """Whether it speaks to the reader, or of the writer or the sources, as all small talk does."""
    return len(claim.split()) < 5 or bool(_CONVERSES.search(claim))


def only_introduces(claim: str) -> bool:
    """Whether it announces a list, as "Here are the steps:" does."""
    return bool(_ANNOUNCES.match(asserted(claim)))


def leans_on_earlier(claim: str) -> bool:
    """Whether its subject is a word such as "it", which the sentence before explains."""
    return bool(_OPENS_WITH_A_PRONOUN.match(asserted(claim)))


def content_terms(text: str) -> list[str]:
    """In order. Scripts that put no space between words give each pair of characters."""
    paired = _UNSPACED.sub(lambda run: " ".join(["", *map("".join, pairwise(run[0])), ""]), text)
    return [term for term in terms(paired) if term not in _NO_CONTENT]


def kinds_of_value(terms: list[str]) -> set[str]:
    """Such as "mass" or "volume". That of a bare number is empty."""
    return {term.partition(":")[2] for term in terms if term[0].isdigit()}


def located(reply: str, cut: Cut, claim: str, spans: Sequence[tuple[int, int]]) -> list[Words]:
    """Where those words of `claim`, which is `cut` as a checker read it, stand in the reply."""
    # From the end, since a claim's own words are its last, and a heading may repeat them.
    ours, theirs = ([*WORD.finditer(text)][::-1] for text in (claim, cut.text))
    texts = [word[0] for word in ours], [word[0] for word in theirs]
    is_same = texts[0] == texts[1]
    blocks = (
        [(0, 0, len(ours))]
        if is_same
        else SequenceMatcher(None, *texts, len(ours) > 500).get_matching_blocks()
    )
    blamed = {at for start, end in spans for at in range(start, end)}
    places = {
        place
        for here, there, size in blocks
        for word, same in zip(ours[here : here + size], theirs[there : there + size], strict=False)
        if word.start() in blamed
        for place in cut.places_of(*same.span(), reply)
    }
    joined: list[Words] = []
    for start, end in sorted(places):
        if joined and not reply[joined[-1].end : start].strip(" ,"):
            start = joined.pop().start
        joined.append(Words(start=start, end=end))
    return joined or [Words(start=cut.start, end=cut.end)]


def names_no_subject(text: str) -> bool:
    """As in "The usual dose is 10 mg": nothing but amounts, and the words of any dosing advice."""
    return all(term in _OF_ANY_DOSING or not term.isalpha() for term in terms(text))


def earlier_claims(cuts: Sequence[Cut], place: int) -> str:
    """What came just before a claim that says "it", or gives a dose of nothing. Empty for any other."""
    is_incomplete = refers_back(cuts[place].own) or names_no_subject(cuts[place].text)
    before = cuts[max(0, place - _EARLIER_CLAIMS) : place] if is_incomplete else []
    return " ".join(cut.text for cut in before)
