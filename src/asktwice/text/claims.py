"""The places where a reply says outright which option is its answer."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from asktwice.core.question import YES_NO
from asktwice.text.mentions import DISMISSED, LINE_END, Mention, Scanner

_LINK = (
    r"(?:(?:would|should|must|will|has to|appears to|seems to|is likely to|is going to) "
    r"(?:(?:most )?likely |probably |therefore |then )?be|is|remains)\b"
)
_SCOPE = (
    r"(?: (?:here|then|therefore|thus|now|choice|option|letter|(?:to|for|in|among|from|of) [^\n.:?]{1,60}?))?"
)
_AFTER_NOUN = rf"(?:{_SCOPE},? {_LINK}|(?: choice)? ?(?:[:=]|[-–—]+ |\n)| (?:to|as)(?= \(?[a-z]\b))"
MARKER = re.compile(
    rf"answer{_AFTER_NOUN}|boxed\b|correct (?:option|choice|one|response){_AFTER_NOUN}"
    rf"|final (?:option|choice|decision|verdict){_AFTER_NOUN}|correction:"
)
_POSTFIX = re.compile(r" the (?:(?:most |single )?(?:correct|right|best|final|likely|appropriate) )?answer\b")
_POSTFIX_VERB = re.compile(
    r"[)\]', ]{0,3}(?:is|would be|must be|(?:seems|appears) to be)(?: therefore| likely)?$"
)
_WORD_START = re.compile(r"(?<![\w'-])\w")
_NOT_OURS = re.compile(
    r"(?:\bin|\bnot (?:the|an?) |(?:wrong|incorrect|other|tempting|possible|common|each) )$"
)
_SUPPOSED = re.compile(
    r"\b(?:if|unless|whether|suppose|thought|initially|at first|(?:first|initial|previous|earlier) (?=\w*$)"
    r"|(?:might|may|could) (?:think|say|assume|argue|guess)|tempt\w+|not think|n't think|not sure|cannot say)"
)
_CONDITION = re.compile(r"[)\], ]{1,3}(?:only )?(?:if|unless)\b|[)\]]?\?")
_OPENING = re.compile(r"[\s#>(\['-]{0,8}(?:(?:option|choice|answer) \(?)?")
_STOP = re.compile(r" ?(?:[.,;:!\n(–—]|- |$)| (?:because|since)\b")
_PREDICATE = re.compile(r"[)\]]? (?:is|are|would|does|can|has|and|or)\b")
_TURNS_TO_OTHERS = re.compile(r"explanation|other|reason|why|because")
_CLOSING = re.compile(r"(?:^|[.!?\n] ?)(?:(?:so|therefore|thus|hence|actually|wait|sorry|i mean)[,:]? ){1,3}")


class Claim(NamedTuple):
    label: str
    start: int
    end: int
    supposed: bool = False


def claims_in(scanner: Scanner) -> list[Claim]:
    """In order of appearance."""
    claims = [*_opening(scanner), *_marked(scanner), *_postfixed(scanner), *_closing(scanner)]
    return sorted(claims, key=lambda claim: claim.start)


def clause_before(text: str, position: int) -> str:
    """The sentence so far, or its last 120 characters."""
    window = text[max(0, position - 120) : position]
    return window[max(window.rfind(mark) for mark in (". ", "\n", "; ", "? ", " but ")) + 1 :]


def _marked(scanner: Scanner) -> Iterator[Claim]:
    """As in "Answer: B" and "the correct option is epinephrine"."""
    for marker in MARKER.finditer(scanner.lower):
        before = clause_before(scanner.lower, marker.start())
        if _NOT_OURS.search(before[-12:]) or not (mention := scanner.choice_at(marker.end())):
            continue
        if not _CONDITION.match(scanner.lower, mention.end) or _is_yes_no(scanner, mention):
            yield Claim(mention.label, marker.start(), mention.end, bool(_SUPPOSED.search(before)))


def _postfixed(scanner: Scanner) -> Iterator[Claim]:
    """As in "B is the correct answer"."""
    for postfix in _POSTFIX.finditer(scanner.lower):
        before = clause_before(scanner.lower, postfix.start())
        if not before.endswith(("is", "be", "therefore", "likely")):
            continue
        for word in _WORD_START.finditer(scanner.lower, postfix.start() - len(before), postfix.start()):
            mention = scanner.choice_at(word.start())
            if mention and _POSTFIX_VERB.match(scanner.lower, mention.end, postfix.start()):
                if mention.lettered or mention.spelled:
                    yield Claim(mention.label, word.start(), postfix.end(), bool(_SUPPOSED.search(before)))
                break


def _opening(scanner: Scanner) -> Iterator[Claim]:
    """A reply that begins with its choice, rather than with a remark on an option."""
    lead = _OPENING.match(scanner.lower)
    start = lead.end() if lead else 0
    if not scanner.mention_at(start) or not (mention := scanner.choice_at(start)):
        return
    text, end = scanner.lower, mention.end
    if DISMISSED.match(text, end) or text.startswith("?", end):
        return
    if mention.lettered:
        if _PREDICATE.match(text, end) or _walks_through_options(scanner, start, end):
            return
    elif not (_STOP.match(text, end) or LINE_END.match(text, end) or _is_yes_no(scanner, mention)):
        return
    # "Gout: needles. Pseudogout: rhomboids." and "Gout, a disease of urate, ..." only discuss an option.
    discusses = not mention.lettered and not _is_yes_no(scanner, mention) and not LINE_END.match(text, end)
    if not discusses or text.startswith((". ", ", because", " because", ", since", ", as ", ", not "), end):
        yield Claim(mention.label, 0, end)


def _walks_through_options(scanner: Scanner, start: int, end: int) -> bool:
    if scanner.lower[start] != "a":
        return False
    second = re.search(r"(?:\n[-• ]{0,3}|[.;,] )(?:option b\b|\(?b[.):])", scanner.lower)
    return bool(second and not _TURNS_TO_OTHERS.search(scanner.lower, end, min(second.start(), end + 30)))


def _closing(scanner: Scanner) -> Iterator[Claim]:
    """A last sentence that is only a choice: "So, yes." or "Actually, C"."""
    for lead in _CLOSING.finditer(scanner.lower, max(0, len(scanner.lower) - 100)):
        mention = scanner.choice_at(lead.end())
        if mention and len(scanner.lower) - mention.end < 3 and LINE_END.match(scanner.lower, mention.end):
            yield Claim(mention.label, lead.end(), mention.end)


def _is_yes_no(scanner: Scanner, mention: Mention) -> bool:
    return scanner.texts.get(mention.label) in YES_NO
