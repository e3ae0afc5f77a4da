"""The places where a reply says outright which option is its answer."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from asktwice.core.question import YES_NO
from asktwice.uncertainty.reading.mentions import (
    DISMISSED,
    LINE_END,
    NO_SINGLE_OPTION,
    Mention,
    Scanner,
    choice_at,
    heads_a_list,
)

_LINK = (
    r"(?:(?:would|should|must|will|has to|appears to|seems to|is likely to|is going to) "
    r"(?:(?:most )?likely |probably |therefore |then )?be|is|remains)\b"
)
_SCOPE = (
    r"(?:,? (?:i think|i believe|here|then|therefore|thus|now|choice|option|letter|(?:to|for|in|among|from"
    r"|of) [^\n.:?]{1,60}?))?"
)
_AFTER_NOUN = rf"(?:{_SCOPE},? {_LINK}|(?: choice)? ?(?:[:=]|[-–—]+ |\n)| (?:to|as)(?= \(?[a-z]\b))"
MARKER = re.compile(
    rf"answer{_AFTER_NOUN}|(?:answers|correct (?:option|choice|statement)s)(?: are\b| ?:)|boxed\b"
    rf"|correct (?:option|choice|one|response){_AFTER_NOUN}"
    rf"|final (?:option|choice|decision|verdict){_AFTER_NOUN}|right (?:option|choice){_AFTER_NOUN}"
    r"|correction:|ans[:.]"
)
_POSTFIX = re.compile(
    r" (?:the|my) (?:(?:most |single )?(?:correct|right|best|final|likely|appropriate) )?answer\b"
)
_POSTFIX_VERB = re.compile(
    r"[)\]', ]{0,3}(?:is|would be|must be|(?:seems|appears) to be)(?: therefore| likely)?$"
)
_WORD_START = re.compile(r"(?<![\w'-])\w")
_NOT_OURS = re.compile(
    r"(?:\bin|\bnot (?:the|an?) |(?:wrong|incorrect|other|tempting|possible|common|each|remaining"
    r"|permitted) )$"
)
_SUPPOSED = re.compile(
    r"\b(?:if|unless|whether|suppose|format|the form|for example|(?:end|finish) with|thought|initially"
    r"|at first|(?:first|initial|previous|earlier) (?=\w*$)"
    r"|(?:might|may|could) (?:think|say|assume|argue|guess)|tempt\w+|not think|n't think|not sure|cannot say)"
)
_NOT_THIS_BUT = re.compile(r" not \(?[a-z]\)?,? but(?: rather)? ")
_CONDITION = re.compile(r"[)\], ]{1,3}(?:only )?(?:if|unless)\b|[)\]]?\?")
_STOP = re.compile(r" ?(?:[.,;:!\n(–—]|- |$)| (?:because|since|but|as|depending)\b")
_REASON_FOLLOWS = re.compile(r"\. |,? (?:because|since)\b|, (?:as|not) ")
_NOT_A_REPLY = re.compile(
    r"\?|\W{1,3}(?:sorry, )?i(?: am|'m)? (?:can(?:not|'t)|won't|unable|do(?: not|n't) know)"
)
_PREDICATE = re.compile(r"[)\]]? (?:is|are|would|does|can|has|and|or)\b")
_CLOSING = re.compile(
    r"(?:^|[.!?,;\n] ?)(?:(?:so|therefore|thus|hence|overall|in (?:short|summary|conclusion)"
    r"|based on [\w ]{1,40},)[,:]? ){1,3}"
)


class Declaration(NamedTuple):
    label: str
    start: int
    end: int
    supposed: bool = False


def declarations_in(scanner: Scanner) -> list[Declaration]:
    """In order of appearance."""
    declarations = [*_opening(scanner), *_marked(scanner), *_postfixed(scanner), *_closing(scanner)]
    return sorted(declarations, key=lambda declared: declared.start)


def clause_before(text: str, position: int) -> str:
    """The sentence so far, or its last 120 characters."""
    window = text[max(0, position - 120) : position]
    return window[max(window.rfind(mark) for mark in (". ", "\n", "; ", "? ", " but ", " however")) + 1 :]


def _marked(scanner: Scanner) -> Iterator[Declaration]:
    """As in "Answer: B" and "the correct option is epinephrine"."""
    for marker in MARKER.finditer(scanner.lower):
        before = clause_before(scanner.lower, marker.start())
        if _NOT_OURS.search(before[-12:]) or (marker[0] in ("ans:", "ans.") and before[-1:].isalpha()):
            continue
        contrast = _NOT_THIS_BUT.match(scanner.lower, marker.end())
        if not (mention := choice_at(scanner, (contrast or marker).end())):
            continue
        if "," in mention.label and DISMISSED.match(scanner.lower, mention.end):
            mention = mention._replace(label=NO_SINGLE_OPTION)
        on_next_line = "\n" in scanner.lower[marker.end() - 1 : marker.end() + 3]
        if on_next_line and mention.lettered and heads_a_list(scanner, mention):
            continue
        if not _CONDITION.match(scanner.lower, mention.end) or _is_yes_no(scanner, mention):
            yield Declaration(mention.label, marker.start(), mention.end, bool(_SUPPOSED.search(before)))


def _postfixed(scanner: Scanner) -> Iterator[Declaration]:
    """As in "B is the correct answer"."""
    for postfix in _POSTFIX.finditer(scanner.lower):
        before = clause_before(scanner.lower, postfix.start())
        if not before.endswith(("is", "be", "therefore", "likely")):
            continue
        for word in _WORD_START.finditer(scanner.lower, postfix.start() - len(before), postfix.start()):
            mention = choice_at(scanner, word.start())
            if mention and _POSTFIX_VERB.match(scanner.lower, mention.end, postfix.start()):
                if mention.lettered or mention.spelled:
                    yield Declaration(
                        mention.label, word.start(), postfix.end(), bool(_SUPPOSED.search(before))
                    )
                break


def _opening(scanner: Scanner) -> Iterator[Declaration]:
    """A reply that begins with its choice, rather than with a remark on an option."""
    text = scanner.lower
    if text.startswith("answer:") or not (mention := choice_at(scanner, 0)):
        return
    end = mention.end
    if "," in mention.label and "\n" in text[:end] and not scanner.several:
        return
    if DISMISSED.match(text, end) and not _is_yes_no(scanner, mention):
        return
    if mention.lettered:
        chooses = not (
            _PREDICATE.match(text, end) or _CONDITION.match(text, end) or heads_a_list(scanner, mention)
        )
    elif _is_yes_no(scanner, mention):
        chooses = not _NOT_A_REPLY.match(text, end) and bool(text[:5] != "maybe" or _STOP.match(text, end))
    else:
        # "Gout: needles. Pseudogout: rhomboids." and "Gout, a disease of urate, ..." only discuss an option.
        numbers_a_list = text[:end].isdigit() and not LINE_END.match(text, end)
        ends = LINE_END.match(text, end) or _REASON_FOLLOWS.match(text, end)
        chooses = bool(mention.spelled and ends and not numbers_a_list and not heads_a_list(scanner, mention))
    if chooses:
        yield Declaration(mention.label, 0, end)


def _closing(scanner: Scanner) -> Iterator[Declaration]:
    """A last sentence that is only a choice: "So, yes." or "In short: C"."""
    for lead in _CLOSING.finditer(scanner.lower, max(0, len(scanner.lower) - 100)):
        mention = choice_at(scanner, lead.end())
        if mention and len(scanner.lower) - mention.end < 3 and LINE_END.match(scanner.lower, mention.end):
            yield Declaration(mention.label, lead.end(), mention.end)


def _is_yes_no(scanner: Scanner, mention: Mention) -> bool:
    return scanner.texts.get(mention.label) in YES_NO
