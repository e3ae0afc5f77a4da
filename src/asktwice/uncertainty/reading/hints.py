"""The choice of a reply that never uses the word "answer", from the strongest sign to the weakest."""

import re
from collections.abc import Iterator

from asktwice.core.question import Question
from asktwice.uncertainty.reading.choices import choice_at
from asktwice.uncertainty.reading.declarations import clause_before
from asktwice.uncertainty.reading.listing import heads_a_list, lists_others_before
from asktwice.uncertainty.reading.mentions import DISMISSED, LINE_END, NO_SINGLE_OPTION, Mention, Scanner
from asktwice.uncertainty.reading.named import (
    CLAUSE_END,
    DOUBT,
    asks_for_exception,
    named_exception,
    named_options,
)

_BEST = r"most (?:likely|appropriate|probable|accurate|suitable|effective|plausible)|best|correct|closest"
_CHOOSING = re.compile(
    r"\b(?:i|we)(?:'d|'ll|'m| would| will| am)?(?: have to| going to)? "
    r"(?:choose|pick|select|say|answer|recommend|suggest|favou?r|opt for|lean(?:ing)? towards?"
    r"|(?:go|going) (?:with|for)|think(?= \(?[b-z]\b[).,]|\W+a[).,]))\b"
    r"|\b(?:which|that|this) leaves(?: us with)?(?= \(?[a-z][).])"
    r"|\bmy (?:choice|pick|guess|vote|selection)(?: is\b|:)"
    r"|(?:^|\n)(?:conclusion|verdict|decision|choice|option):"
)
_LINK = re.compile(r" (?:is|are|be|was)\b|:(?=\s)|\bit's\b")
_PRAISE = re.compile(rf"\b(?:{_BEST}|of choice|most common|next step|greatest)\b")
_PRAISED = re.compile(
    r"[)\]',:.\-\n ]{1,4}"
    r"(?:(?:this (?:option |answer )?)?(?:is|are|seems|appears|would be)(?: to be)?"
    rf"(?: therefore)? (?:the )?|the )(?:{_BEST}|right\b|\w+ of choice)|[)\] ]{{1,2}}fits best"
)
_REJECTING = re.compile(
    r"\b(?:(?:other|remaining) (?:option|choice|answer)|incorrect|wrong|rule[sd]? out|exclud|eliminat"
    r"|le(?:ss|ast) likely|not(?: \w+)?:)"
)
_LETTER = re.compile(r"(?<![\w'./-])[A-Z](?!\w)")
_LETTER_LEAD = re.compile(
    r"(?:^|[,(\[:]|\b(?:option|choice|so|thus|therefore|hence|think|believe|that|making|makes)) ?$"
)
_LINE = re.compile(r"\n[\s#>(-]{0,6}|[.!] \(?(?=(?:[a-z]|yes|no|maybe)\W{0,2}$)")
_LONGEST_HINTED_REPLY = 20_000


def hinted_labels(scanner: Scanner, question: Question) -> list[str]:
    """What the strongest kind of sign in the reply points to; more than one label means no single choice."""
    if len(scanner.text) > _LONGEST_HINTED_REPLY:
        return []
    strong = [*_chosen(scanner), *_praised_letters(scanner)]
    if labels := [mention.label for mention in strong if mention.lettered] or _alone_on_a_line(scanner):
        return labels
    # When the question asks for the exception, the options that a reply affirms are the ones it rejects.
    if asks_for_exception(question) and scanner.letters:
        return named_exception(scanner)
    return [mention.label for mention in strong] or named_options(scanner, question)


def _chosen(scanner: Scanner) -> Iterator[Mention]:
    """As in "I would go with B" and "the most likely diagnosis is gout"."""
    text = scanner.lower
    for verb in _CHOOSING.finditer(text):
        if (mention := choice_at(scanner, verb.end())) and not DISMISSED.match(text, mention.end):
            yield mention
    for link in _LINK.finditer(text):
        if not (mention := choice_at(scanner, link.end())) or DISMISSED.match(text, mention.end):
            continue
        before = clause_before(text, link.end())
        if DOUBT.search(before) or not (mention.lettered or mention.spelled):
            continue
        if mention.lettered:
            asserted = _PRAISE.search(before) or before.endswith(("it is", "it's", "must be", "would be"))
            # "The cause is B. Gout." as the first line needs no praise.
            opens = mention.spelled and link[0] == " is" and len(before) == link.end()
            asserted = asserted or bool(opens and LINE_END.match(text, mention.end))
            if asserted and not (text.startswith((":", "\n"), link.end()) and heads_a_list(scanner, mention)):
                yield mention
        elif _PRAISE.search(before) and CLAUSE_END.match(text, mention.end):
            yield mention


def _praised_letters(scanner: Scanner) -> Iterator[Mention]:
    """As in "Of the four, D is the most likely"."""
    done = 0
    for letter in _LETTER.finditer(scanner.text):
        if letter.start() < done:
            continue
        mention = choice_at(scanner, letter.start())
        done = mention.end if mention and "," in mention.label else 0
        if mention and mention.lettered and _PRAISED.match(scanner.lower, mention.end):
            before = clause_before(scanner.lower, letter.start())
            if _LETTER_LEAD.search(before.lstrip()[-12:]) and not DOUBT.search(before.rpartition(",")[2]):
                yield _checked_against_text(scanner, mention, before)


def _checked_against_text(scanner: Scanner, mention: Mention, before: str) -> Mention:
    """In "heparin (option B) is best", the text before the letter must not be another option's."""
    if not before.endswith(("(", "(option ")):
        return mention
    name = before.rpartition("(")[0].rstrip()
    named = [label for label, text in scanner.texts.items() if name.endswith(text)]
    return mention if not named or mention.label in named else mention._replace(label=NO_SINGLE_OPTION)


def _alone_on_a_line(scanner: Scanner) -> list[str]:
    """An option that completes a lead-in ending in a colon, or that is the whole last line or sentence."""
    text, labels, done = scanner.lower, [], 0
    for line in _LINE.finditer(text):
        if line.end() < done:
            continue
        mention = scanner.mention_at(line.end())
        if mention and scanner.several and (mention := choice_at(scanner, line.end())):
            done = mention.end
        if not mention or not LINE_END.match(text, mention.end):
            continue
        is_last = len(text) - mention.end < 3
        lead_in = clause_before(text[max(0, line.start() - 120) : line.start()].rstrip(), 120)
        if lead_in.endswith(":"):
            named = mention.lettered or is_last
            if named and not _REJECTING.search(lead_in) and not heads_a_list(scanner, mention):
                labels.append(mention.label)
        elif is_last and "-" not in line[0] and not lists_others_before(scanner, line.start(), mention.label):
            labels.append(mention.label)
    return labels
